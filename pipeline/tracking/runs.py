"""MLflow runs: one for each night, and a child for each target and model. Every call is safe to repeat.

Here `run` is the ID of an MLflow run, `night` is that of a parent run, and `run_id` is nextterm's own.
"""

import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pipeline.tracking.environment  # noqa: F401

# isort: split
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from pipeline.errors import BadInput
from pipeline.evaluation.results import ComparisonResult
from pipeline.redaction import redact
from pipeline.tracking import comparisons, connection, sqlite_store
from pipeline.tracking.config import Tracking
from pipeline.tracking.site import read_mark

log = logging.getLogger(__name__)

LONGEST_VALUE = 6000
LOCAL_UI = "http://127.0.0.1:5000"
# Without these two, MLflow's pages open in their mode for language models, which hides runs and models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
UI_MODE = "?workflowType=machine_learning"


class Tracker:
    """One work folder's view of MLflow. Use it inside `connected()`."""

    def __init__(self, config: Tracking, workdir: Path) -> None:
        self.config = config
        self.workdir = workdir
        self.uri = config.uri(workdir)
        self.served = connection.is_server(self.uri)

    @contextmanager
    def connected(self) -> Iterator[Tracker]:
        """Turn MLflow's failures into ours, which hold no secret and say whether a retry can help."""
        try:
            yield self
        except connection.FAILURES as error:
            raise connection.explain(error, self.uri) from None

    @cached_property
    def client(self) -> MlflowClient:
        return connection.open_client(self.config, self.workdir)

    @cached_property
    def experiment(self) -> str:
        """The ID of the experiment, which is created on first use."""
        name = self.config.experiment
        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            artifacts = None if self.served else sqlite_store.artifact_folder(self.workdir).as_uri()
            with unless_it_exists():
                self.client.create_experiment(name, artifacts, EXPERIMENT_TAGS)
            experiment = self.client.get_experiment_by_name(name)
        if experiment is None or experiment.lifecycle_stage != "active":
            raise BadInput(
                f'The MLflow experiment "{name}" is deleted. Restore it, or set mlflow.experiment.'
            )
        return str(experiment.experiment_id)

    @cached_property
    def site(self) -> str:
        """The mark that tells this work folder from others that use the same MLflow."""
        shared = not self.config.own_store(self.workdir)
        return read_mark(self.workdir, shared, self._first_used_here)

    def open_night(self, run_id: str, as_of: date) -> str:
        """The parent run for one of nextterm's runs."""
        return self.open(f"{as_of} {run_id}", {"run_id": run_id, "site": self.site})

    def open(self, name: str, tags: Mapping[str, str], parent: str | None = None) -> str:
        """The run with these tags, created unless an earlier try did that. Tag values hold no quotes."""
        tags = dict(tags)
        if parent:
            tags["mlflow.parentRunId"] = parent
        found = self._search(" and ".join(f"tags.`{tag}` = '{value}'" for tag, value in tags.items()))
        run = found[0] if found else self.client.create_run(self.experiment, tags=tags, run_name=name)
        return str(run.info.run_id)

    def url(self, run: str) -> str:
        """Where a person opens the run."""
        base = self.config.ui_url or (self.uri if self.served else LOCAL_UI)
        return f"{connection.without_login(base)}/#/experiments/{self.experiment}/runs/{run}{UI_MODE}"

    def log(
        self,
        run: str,
        metrics: Mapping[str, float | list[float]] | None = None,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        """Add to a run. Nested params get dotted names, and a list is a metric's steps.

        The metrics and params that the run has already stay as they are.
        """
        logged = self.client.get_run(run).data
        now = int(time.time() * 1000)
        new_metrics = []
        for name, values in (metrics or {}).items():
            if name not in logged.metrics:
                steps = values if isinstance(values, list) else [values]
                new_metrics += [Metric(name, float(value), now, step) for step, value in enumerate(steps)]
        new_params = [
            Param(name, _as_text(value)) for name, value in _dotted(params or {}) if name not in logged.params
        ]
        new_tags = [RunTag(name, _as_text(value)) for name, value in (tags or {}).items()]
        self.client.log_batch(run, new_metrics, new_params, new_tags)

    def log_snapshot(self, run: str, digest: str) -> None:
        """Name the snapshot as the run's dataset."""
        dataset = Dataset("snapshot", digest, "nextterm", f"snapshots/{digest}")
        self.client.log_inputs(run, [DatasetInput(dataset)])

    def log_comparison(self, night: str, target: str, comparison: ComparisonResult) -> dict[str, str]:
        """Log a child run for each model, and the verdict on the night. Returns the children, by label."""
        winner = comparison.verdict.winner if comparison.verdict else None
        children = {}
        for label, result in comparison.results.items():
            child = self.open(f"{target}-{label}", {"target": target, "model": label}, night)
            self.log(
                child,
                metrics=comparisons.model_metrics(result.metrics),
                params=result.settings | {"tuned": result.tuned},
                tags={"verdict": "winner" if label == winner else "rejected"},
            )
            self.close(child)
            children[label] = child
        if comparison.verdict:
            champion = comparison.results[comparison.verdict.winner]
            self.log(
                night,
                metrics=comparisons.verdict_metrics(target, champion.metrics, comparison.verdict),
                tags={f"{target}/champion": champion.model, f"{target}/verdict": comparison.verdict.reason},
            )
        return children

    def close(self, run: str, failure: str | None = None) -> None:
        """End a run, as failed if there is a cause. A retry that succeeds clears the cause."""
        if failure:
            self.log(run, tags={"failure": failure})
        elif "failure" in self.client.get_run(run).data.tags:
            self.client.delete_tag(run, "failure")
        self.client.set_terminated(run, "FAILED" if failure else "FINISHED")

    def mark_rollback(self, restored: str, undone: Collection[str]) -> None:
        """Mark the night that a rollback restored, and those it undid. All are nextterm's run IDs."""
        when = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        for run_id in undone:
            note = f"Undone by a rollback to run {restored} on {when}."
            self._tag_night(run_id, {"published": "false", "rollback": "undone", "rollback/note": note})
        note = f"Restored by a rollback on {when}."
        self._tag_night(restored, {"published": "true", "rollback": "restored", "rollback/note": note})

    def discard(self, night: str) -> None:
        """Delete a night's run and its children, if this work folder has them in this MLflow."""
        if self._search(f"attributes.run_id = '{night}' and tags.site = '{self.site}'"):
            for child in self._search(f"tags.`mlflow.parentRunId` = '{night}'"):
                self.client.delete_run(child.info.run_id)
            self.client.delete_run(night)

    def abandon_all_but(self, run_ids: Collection[str]) -> None:
        """End this work folder's other nights, which a kill would leave running for ever."""
        for run in self._search(f"tags.site = '{self.site}' and attributes.status = 'RUNNING'"):
            if run.data.tags["run_id"] not in run_ids:
                self.client.set_terminated(run.info.run_id, "KILLED")

    def _search(self, condition: str) -> list[Run]:
        return list(self.client.search_runs([self.experiment], condition))

    def _tag_night(self, run_id: str, tags: Mapping[str, str]) -> None:
        found = self._search(f"tags.run_id = '{run_id}' and tags.site = '{self.site}'")
        if not found:
            log.info("Run %s is not marked in MLflow, which does not have it from this work folder.", run_id)
        for run in found:
            self.log(run.info.run_id, tags=tags)

    def _first_used_here(self, mark: str) -> bool:
        """Whether the first night with this mark ran in a folder of this path."""
        wanted = f"tags.site = '{mark}' and params.workdir LIKE '%'"
        first = self.client.search_runs([self.experiment], wanted, max_results=1, order_by=["start_time ASC"])
        return bool(first) and first[0].data.params["workdir"] == str(self.workdir)


@contextmanager
def unless_it_exists() -> Iterator[None]:
    """For creating something that an earlier try, or another process, may have created."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _as_text(value: Any) -> str:
    """Everyone who can open MLflow reads params and tags, so each is masked, whoever wrote it."""
    return redact(str(value))[:LONGEST_VALUE]


def _dotted(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
