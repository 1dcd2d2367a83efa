"""The commands for whoever is on call: status, rollback and forget."""

import json
from argparse import Namespace
from typing import Any

from pipeline.cli.context import settings_of, show_logs
from pipeline.cli.display import show_table
from pipeline.stages.night import Night
from pipeline.stages.status import status as status_of


def status(options: Namespace) -> None:
    night = Night(settings_of(options))
    found = status_of(night)
    if options.json:
        print(json.dumps(found, indent=2))
        return
    if run := found["published"]:
        print(f"Published: run {run['run_id']}, as of {run['as_of']}")
        print(f"Rollback:  {found['rollback_to'] or 'no earlier run is kept'}")
        models = (
            (target, served["model"], served["model_version"], found["fitted_as_of"].get(target))
            for target, served in run["targets"].items()
        )
        show_table("Models", ["target", "model", "version", "fitted as of"], models)
        show_table("Tables", ["table", "rows"], ((name, f"{rows:,}") for name, rows in run["rows"].items()))
        held = (
            (each["destination"], each["run_id"], each["problem"] or "ok") for each in found["destinations"]
        )
        show_table("Destinations", ["destination", "run", "state"], held)
        print()
    else:
        print(f"Nothing is published in {night.settings.workdir}.")
    for line in _notes(found):
        print(line)


def rollback(options: Namespace) -> None:
    from pipeline.stages.rollback import rollback

    show_logs()
    run = rollback(Night(settings_of(options)), options.run)
    print(f"Run {run.run_id}, as of {run.as_of}, is current.")
    for target, served in run.targets.items():
        print(f"The {target} champion is version {served.model_version} ({served.model}).")


def forget(options: Namespace) -> None:
    from pipeline.stages.erasure import forget

    show_logs()
    students = list(dict.fromkeys(options.students))
    found = forget(Night(settings_of(options)), students)
    print(f"Erased {found} of the {len(students)} given. All of them are kept out of later extracts.")
    if found < len(students):
        print("The rest are unknown, opted out or already forgotten. IDs must match exactly.")


def _notes(found: dict[str, Any]) -> list[str]:
    skipped = found["published"]["skipped"] if found["published"] else {}
    lines = [f"Skipped {target}: {why}." for target, why in skipped.items()]
    lines += [f"Alert {alert['code']}: {alert['message']}" for alert in found["alerts"]]
    for target, models in found["rolled_back_models"].items():
        lines.append(f"Rolled back for {target}, and barred until named with --model: {', '.join(models)}.")
    for run in found["unfinished_runs"][-3:]:
        state = (
            f"failed in {run['stage']}: {run['failure']}"
            if run["failure"]
            else f"has not finished {run['stage']}. It is still running, or was killed."
        )
        lines.append(f"Run {run['run_id']}, begun {run['began']}, {state}")
    if found["unfinished_rollback"]:
        lines.append(
            f"A rollback to {found['unfinished_rollback']} is unfinished. Run `nextterm rollback` again."
        )
    if found["unfinished_erasure"]:
        lines.append("An erasure is unfinished. Run `nextterm forget` again, or wait for the next run.")
    return lines
