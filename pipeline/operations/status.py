"""What is published, and what needs attention. It takes no lock and asks nothing of MLflow."""

from dataclasses import asdict
from typing import Any

from pipeline.publish.publisher import Holding
from pipeline.runs import erasure
from pipeline.runs.champions import published_champions
from pipeline.runs.events import Prepared, Reviewed
from pipeline.runs.places import missing_places
from pipeline.runs.run import published_run
from pipeline.runs.unfinished import unfinished_runs
from pipeline.runs.workspace import Workspace


def status_of(workspace: Workspace) -> dict[str, Any]:
    """Ready for JSON. It names no student."""
    publisher = workspace.publisher
    current = publisher.current()
    published = published_run(workspace)
    prepared = published.find(Prepared) if published else None
    reviewed = published.find(Reviewed) if published else None
    champions = published_champions(workspace)
    unseen = [Holding(name, None, why) for name, why in missing_places(workspace.settings).items()]
    barred = workspace.vetoes.recipes
    return {
        "published": current.model_dump(mode="json") if current else None,
        "term": prepared.term if prepared else None,
        "fitted_as_of": {target: str(champion.fitted_as_of) for target, champion in champions.items()},
        "alerts": [alert.model_dump() for alert in reviewed.alerts] if reviewed else [],
        "destinations": [asdict(holding) for holding in (*publisher.status(), *unseen)],
        "damaged_runs": _damaged_runs(workspace),
        "unfinished_runs": [asdict(run) for run in unfinished_runs(workspace)],
        "unfinished_rollback": workspace.unfinished_rollback(),
        "unfinished_erasure": erasure.is_unfinished(workspace),
        "rolled_back_models": {
            target: [recipe.model for recipe in recipes] for target, recipes in barred.items() if recipes
        },
        "rollback_to": workspace.rollback_target(),
        "kept_runs": [run.run_id for run in publisher.runs()],
    }


def _damaged_runs(workspace: Workspace) -> dict[str, str]:
    home = workspace.publisher.home
    found = {run_id: home.damage(run_id, thorough=False) for run_id in home.store.names("runs")}
    return {run_id: damage for run_id, damage in found.items() if damage}
