"""Put tonight's models in MLflow's registry. No alias moves until their tables are published."""

from dataclasses import replace
from datetime import timedelta

from pipeline.packing import digest
from pipeline.runs.events import Champion, Fit, Fitted, Registered, RunStarted
from pipeline.runs.run import Run
from pipeline.serving.model import Stamp
from pipeline.serving.parts import TermRules
from pipeline.tracking import registry
from pipeline.tracking.bundle import Bundle


def register(run: Run) -> None:
    fitted = run.need(Fitted)
    champions = {}
    aliases = {}
    for target, champion in fitted.champions.items():
        aliased = fitted.aliased.get(target, {})
        aliases[target] = {alias: _registered(run, target, fit).version for alias, fit in aliased.items()}
        champions[target] = _registered(run, target, champion)
    run.record(Registered(champions=champions, aliases=aliases))


def _registered(run: Run, target: str, fit: Fit) -> Champion:
    started = run.need(RunStarted)
    as_of = started.request.as_of
    is_live = as_of >= started.at.date() - timedelta(days=1)
    term_rules = run.workspace.store.shared(fit.term_rules, TermRules)
    # The day alone makes no new version: the same weights and rules give the same lists.
    on_any_day = replace(term_rules, point_in_time=replace(term_rules.point_in_time, as_of=0))
    content = digest(fit.fitted_model, on_any_day)

    def bundle() -> Bundle:
        return Bundle(run.model(fit).load(), Stamp("", run.run_id, as_of), is_live)

    with run.workspace.tracker.connected() as tracker:
        version = registry.register(tracker, fit.mlflow_run_id, target, content, bundle)
    return Champion(**dict(fit), version=version, content=content)
