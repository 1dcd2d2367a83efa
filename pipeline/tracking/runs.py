"""MLflow runs: one for each night, and a child for each target and model. Every call is safe to repeat."""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any
from urllib.parse import urlsplit

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
# Its default backs off for minutes, and the scheduler retries anyway.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")

import mlflow
import requests
import sqlalchemy as sa
from filelock import FileLock
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from pipeline.errors import BadInput, Transient
from pipeline.evaluation.results import ComparisonResult
from pipeline.redaction import redact
from pipeline.store import Store
from pipeline.tracking.config import Tracking

LONGEST_PARAM = 6000


class Tracker:
    def __init__(self, config: Tracking, workdir: Path) -> None:
        self.config, self.workdir, self.uri = config, workdir, config.uri(workdir)
        self.served = self.uri.startswith(("http://", "https://"))

    @contextmanager
    def connected(self) -> Iterator["Tracker"]:
        """Turns MLflow's failures into one that says a retry may help, with no password in it."""
        try:
            yield self
        except (MlflowException, sa.exc.SQLAlchemyError, requests.RequestException) as error:
            cause = redact(str(error).partition("\n")[0])
            raise Transient(f"MLflow at {redact(self.uri)} failed: {cause}") from None

    @cached_property
    def client(self) -> mlflow.MlflowClient:
        if file := self.config.own_store(self.workdir):
            _create_store(file.parent)
        elif self.uri.startswith(("postgresql", "mysql", "mssql")):
            _reach_database(self.uri)
        return mlflow.MlflowClient(self.uri, self.uri)

    @cached_property
    def experiment(self) -> str:
        if found := self.client.get_experiment_by_name(self.config.experiment):
            if found.lifecycle_stage != "active":
                raise BadInput(
                    f'The MLflow experiment "{found.name}" is deleted. Restore it, or set mlflow.experiment.'
                )
            return str(found.experiment_id)
        artifacts = None if self.served else (self.workdir / "mlflow" / "artifacts").as_uri()
        # Without this tag, MLflow's pages open in their mode for language models.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return str(self.client.create_experiment(self.config.experiment, artifacts, kind))

    @cached_property
    def site(self) -> str:
        """Tells this work folder from others that use the same MLflow."""
        folder = Store(str(self.workdir / "mlflow"))
        with FileLock(folder.path(".lock")):
            if not folder.exists("site"):
                folder.write("site", token_hex(8).encode())
        return folder.read("site").decode()

    def open_night(self, run_id: str, as_of: date) -> str:
        return self.open(f"{as_of} {run_id}", {"run_id": run_id, "site": self.site})

    def discard(self, night: str) -> None:
        """Delete a night's run and its children, if this MLflow has them."""
        for wanted in ("tags.`mlflow.parentRunId`", "attributes.run_id"):
            for run in self.client.search_runs([self.experiment], f"{wanted} = '{night}'"):
                self.client.delete_run(run.info.run_id)

    def abandon_all_but(self, run_ids: Collection[str]) -> None:
        """End this work folder's other nights, which a kill would leave running for ever."""
        wanted = f"tags.site = '{self.site}' and attributes.status = 'RUNNING'"
        for run in self.client.search_runs([self.experiment], wanted):
            if run.data.tags["run_id"] not in run_ids:
                self.client.set_terminated(run.info.run_id, "KILLED")

    def url(self, run: str) -> str:
        address = urlsplit(self.uri)
        server = address._replace(netloc=address.netloc.rpartition("@")[2], query="").geturl()
        base = self.config.ui_url or (server if self.served else "http://127.0.0.1:5000")
        return f"{base.rstrip('/')}/#/experiments/{self.experiment}/runs/{run}"

    def open(self, name: str, tags: Mapping[str, str], parent: str | None = None) -> str:
        """The run with these tags, created unless an earlier try did that. Tag values hold no quotes."""
        tags = {**tags, **({"mlflow.parentRunId": parent} if parent else {})}
        wanted = " and ".join(f"tags.`{tag}` = '{value}'" for tag, value in tags.items())
        found = self.client.search_runs([self.experiment], wanted, max_results=1)
        return str(
            (
                found[0] if found else self.client.create_run(self.experiment, tags=tags, run_name=name)
            ).info.run_id
        )

    def log(
        self,
        run: str,
        metrics: Mapping[str, float | list[float]] | None = None,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        """Nested params get dotted names, and a list is a metric's steps. What the run has stays."""
        has, now = self.client.get_run(run).data, int(time.time() * 1000)
        series = {name: values for name, values in (metrics or {}).items() if name not in has.metrics}
        self.client.log_batch(
            run,
            [
                Metric(name, float(value), now, step)
                for name, values in series.items()
                for step, value in enumerate(values if isinstance(values, list) else [values])
            ],
            [
                Param(name, str(value)[:LONGEST_PARAM])
                for name, value in _dotted(params or {})
                if name not in has.params
            ],
            [RunTag(name, str(value)[:LONGEST_PARAM]) for name, value in (tags or {}).items()],
        )

    def log_snapshot(self, run: str, digest: str) -> None:
        self.client.log_inputs(
            run, [DatasetInput(Dataset("snapshot", digest, "nextterm", f"snapshots/{digest}"))]
        )

    def log_comparison(self, night: str, target: str, comparison: ComparisonResult) -> dict[str, str]:
        """A child run for each contender, by label, and the verdict on the night's own run."""
        children, verdict = {}, comparison.verdict
        for label, result in comparison.results.items():
            child = children[label] = self.open(
                f"{target}-{label}", {"target": target, "model": label}, night
            )
            metrics: dict[str, float | list[float]] = {}
            for name, estimate in result.metrics.items():
                metrics[name] = estimate.mean
                if estimate.folds:
                    metrics |= {f"spread/{name}": estimate.spread, f"folds/{name}": estimate.folds}
                if estimate.low is not None and estimate.high is not None and "ndcg" in name:
                    metrics |= {f"low/{name}": estimate.low, f"high/{name}": estimate.high}
            role = "winner" if verdict and label == verdict.winner else "rejected"
            self.log(child, metrics, result.settings | {"tuned": result.tuned}, {"verdict": role})
            self.close(child)
        if verdict:
            winner = comparison.results[verdict.winner]
            metrics = {
                f"{target}/{name}": estimate.mean
                for name, estimate in winner.metrics.items()
                if name.count("/") == 1
            }
            gain = verdict.gain.model_dump(include={"mean", "low", "high"}) if verdict.gain else {}
            metrics |= {f"{target}/gate/gain_{name}": value for name, value in gain.items()}
            metrics[f"{target}/gate/promoted"] = verdict.promoted
            self.log(
                night, metrics, tags={f"{target}/champion": winner.model, f"{target}/verdict": verdict.reason}
            )
        return children

    def close(self, run: str, failure: str | None = None) -> None:
        if failure:
            self.log(run, tags={"failure": failure})
        elif "failure" in self.client.get_run(run).data.tags:
            self.client.delete_tag(run, "failure")
        self.client.set_terminated(run, "FAILED" if failure else "FINISHED")


def _dotted(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _reach_database(uri: str) -> None:
    """MLflow itself would keep trying for minutes."""
    patience = {"connect_timeout": 10} if uri.startswith(("postgresql", "mysql")) else {}
    try:
        engine = sa.create_engine(uri, poolclass=sa.NullPool, connect_args=patience)
    except (ImportError, ValueError, sa.exc.ArgumentError):
        raise BadInput(
            f"Cannot use {redact(uri)} for MLflow. Check the URL, and install its driver."
        ) from None
    engine.connect().close()


def _create_store(folder: Path) -> None:
    """Processes that create a SQLite store together, or one killed half way, leave it broken for good."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not (folder / "mlflow.db").exists():
            from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

            partial = folder / f".{os.getpid()}-{time.time_ns()}.db"
            SqlAlchemyStore(f"sqlite:///{partial}", (folder / "artifacts").as_uri()).engine.dispose()
            partial.replace(folder / "mlflow.db")
