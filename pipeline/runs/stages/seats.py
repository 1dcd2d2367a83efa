"""Forecast the demand for each course, tell the models which are crowded, and share out the seats."""

import logging
from dataclasses import replace

from pipeline.outputs.seats import Seats
from pipeline.planning.demand.courses import Demand
from pipeline.runs.events import Extracted, Fit, Fitted, Prepared
from pipeline.runs.run import Run

log = logging.getLogger(__name__)


def seats(run: Run) -> None:
    fitted = run.need(Fitted)
    if "course" not in fitted.champions:
        return
    champion = fitted.champions["course"]
    settings = run.settings
    found = Seats(
        snapshot=run.snapshot().tables,
        snapshot_name=run.need(Extracted).snapshot,
        dataset_name=run.need(Prepared).dataset,
        blocks=run.blocks(champion),
        pool=run.workspace.pool,
    )
    found.schedules(
        settings.planning.load, settings.seed, lambda ids: ~settings.trial.in_holdout(ids, settings.seed)
    )

    demand = found.demand()
    if demand is None:
        return
    log.info("Demand forecast: %s", demand.method)
    aliased = {
        alias: _with_crowding(run, fit, demand) for alias, fit in fitted.aliased.get("course", {}).items()
    }
    champions = fitted.champions | {"course": _with_crowding(run, champion, demand)}
    run.record(Fitted(champions=champions, aliased=fitted.aliased | {"course": aliased}))


def _with_crowding(run: Run, fit: Fit, demand: Demand) -> Fit:
    model = run.model(fit).load()
    chances = demand.seat_chances(model.catalogue.items["course"].ids)
    term_rules = run.workspace.store.add("term-rules", replace(model.term_rules, seat_chances=chances))
    return fit.model_copy(update={"term_rules": term_rules})
