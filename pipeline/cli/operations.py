"""The commands for whoever is on call: status, rollback and forget."""

import json
from argparse import Namespace
from typing import Any

from pipeline.cli.context import workspace_of
from pipeline.cli.display import show, show_row_counts, show_table
from pipeline.operations import forgetting
from pipeline.operations.rollback import roll_back
from pipeline.operations.status import status_of
from pipeline.runs.present import update_page

RUNS_SHOWN = 3


def status(options: Namespace) -> None:
    workspace = workspace_of(options)
    found = status_of(workspace)
    if workspace.history():
        update_page(workspace)
    if options.json:
        print(json.dumps(found, indent=2))
        return
    if found["published"]:
        _show_published(found)
    else:
        show(f"Nothing is published in {workspace.folder}.")
    show(*_notes(found))


def rollback(options: Namespace) -> None:
    run = roll_back(workspace_of(options), options.run)
    show(f"Run {run.run_id}, as of {run.as_of}, is current.")
    for target, served in run.targets.items():
        show(f"The {target} champion is version {served.model_version} ({served.model}).")


def forget(options: Namespace) -> None:
    workspace = workspace_of(options)
    students = list(dict.fromkeys(options.students))
    if options.undo:
        forgetting.undo(workspace, students)
        show(f"The {len(students)} given are let back into later extracts. Nothing that was erased returns.")
        return
    unknown = forgetting.forget(workspace, students)
    erased = len(students) - len(unknown)
    show(f"Erased {erased} of the {len(students)} given. All of them are kept out of later extracts.")
    if unknown:
        show(
            f"Not found: number {', '.join(map(str, unknown))} of those given, who may be unknown, "
            "opted out or already forgotten. IDs must match exactly. "
            "Take a mistyped one back with `nextterm forget --undo`."
        )


def _show_published(found: dict[str, Any]) -> None:
    run = found["published"]
    show(f"Published: run {run['run_id']}, as of {run['as_of']}")
    show(f"Term:      {found['term'] or 'none'}")
    show(f"Rollback:  {found['rollback_to'] or 'no earlier run is kept'}")
    models = [
        (target, served["model"], served["model_version"], found["fitted_as_of"].get(target))
        for target, served in run["targets"].items()
    ]
    show_table("Models", ["target", "model", "version", "fitted as of"], models)
    show_row_counts("Tables", run["rows"])
    held = [(each["destination"], each["run_id"], each["problem"] or "ok") for each in found["destinations"]]
    show_table("Destinations", ["destination", "run", "state"], held)
    show("")


def _notes(found: dict[str, Any]) -> list[str]:
    skipped = found["published"]["skipped"] if found["published"] else {}
    lines = [f"Skipped {target}: {why}." for target, why in skipped.items()]
    lines += [f"Alert {alert['code']}: {alert['message']}" for alert in found["alerts"]]
    for target, models in found["rolled_back_models"].items():
        lines.append(f"Rolled back for {target}, and barred until named with --model: {', '.join(models)}.")
    for run_id, damage in found["damaged_runs"].items():
        lines.append(f"Run {run_id} is damaged, and cannot become current: {damage}")
    for run in found["unfinished_runs"][-RUNS_SHOWN:]:
        state = f"has not finished {run['stage']}. It is still running, or was killed."
        if run["failure"]:
            state = f"failed in {run['stage']}: {run['failure']}"
        lines.append(f"Run {run['run_id']}, begun {run['began']}, {state}")
    if found["unfinished_rollback"]:
        lines.append(
            f"A rollback to {found['unfinished_rollback']} is unfinished. Run `nextterm rollback` again."
        )
    if found["unfinished_erasure"]:
        lines.append("An erasure is unfinished. Run `nextterm forget` again, or wait for the next run.")
    return lines
