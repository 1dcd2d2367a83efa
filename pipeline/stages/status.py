"""What is published, and what needs attention. It takes no lock and asks nothing of MLflow."""

from dataclasses import asdict
from typing import Any

from pipeline.publish.publisher import Holding
from pipeline.stages.forgotten import Forgotten
from pipeline.stages.night import STAGES_OF_A_RUN, Failed, Night, Outdated, Registered, Reviewed, Rollback
from pipeline.stages.places import missing_places


def status(night: Night) -> dict[str, Any]:
    """Ready for JSON. It names no student."""
    publisher, published = night.publisher, night.published
    current, earlier = publisher.current(), publisher.rollback_target()
    registered, reviewed = (
        (published.find(Registered), published.find(Reviewed)) if published else (None, None)
    )
    unseen = [Holding(name, None, why) for name, why in missing_places(night.settings).items()]
    begun = Rollback.read(night.store, Rollback.NAME)
    return {
        "published": current.model_dump(mode="json") if current else None,
        "fitted_as_of": {
            target: str(champion.fitted_as_of)
            for target, champion in (registered.champions if registered else {}).items()
        },
        "alerts": reviewed.model_dump()["alerts"] if reviewed else [],
        "destinations": [asdict(holding) for holding in (*publisher.status(), *unseen)],
        "unfinished_runs": _unfinished(night),
        "unfinished_rollback": begun.to if begun else None,
        "unfinished_erasure": bool(publisher.erasing()) or Forgotten(night.settings.workdir).pending,
        "rolled_back_models": {
            target: [recipe.model for recipe in recipes]
            for target, recipes in night.vetoes.recipes.items()
            if recipes
        },
        "rollback_to": earlier.run_id if earlier else None,
        "kept_runs": [run.run_id for run in publisher.runs()],
    }


def _unfinished(night: Night) -> list[dict[str, Any]]:
    """Oldest first, from the published run on."""
    since = published.began if (published := night.published) else None
    found = []
    for run in night.unfinished():
        # One that had written its tables when a rollback came has nothing left to do.
        moot = run.find(Outdated) and night.publisher.manifest(run.run_id)
        if (began := run.began) and not moot and (since is None or began >= since):
            failed, done = run.find(Failed), run.times()
            reached = max(
                (place + 1 for place, name in enumerate(STAGES_OF_A_RUN) if name in done), default=0
            )
            found.append(
                {
                    "run_id": run.run_id,
                    "began": began.isoformat(timespec="seconds"),
                    "stage": failed.stage if failed else STAGES_OF_A_RUN[reached],
                    "failure": failed.cause if failed else None,
                }
            )
    return sorted(found, key=lambda run: run["began"])
