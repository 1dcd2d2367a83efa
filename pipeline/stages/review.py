"""What a night says about itself before its tables go out."""

from dataclasses import dataclass

from pipeline.publish.manifest import Manifest
from pipeline.snapshot.schema import Tables
from pipeline.stages.night import Night, Plan, Registered
from pipeline.stages.tables import Output
from pipeline.tracking.alerts import Alert


@dataclass(frozen=True)
class Review:
    alerts: list[Alert]
    metrics: dict[str, float]
    files: dict[str, bytes]
    """For the run's folder and MLflow, by name."""


def review(night: Night, plan: Plan, manifest: Manifest, snapshot: Tables, output: Output) -> Review:
    alerts = [
        Alert(
            code="old_weights",
            message=f"The {target} lists come from weights that are {(plan.request.as_of - champion.fitted_as_of).days} days old: {champion.stale_because}.",
        )
        for target, champion in night.need(Registered).champions.items()
        if champion.stale_because
    ]
    return Review(alerts, {f"rows/{table}": rows for table, rows in plan.rows.items()}, {})
