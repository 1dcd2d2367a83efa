"""The model registry: one model for each target, and its aliases."""

import json
import logging
import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.types import ColSpec, Schema

from pipeline.data.schema import TARGETS
from pipeline.tracking.bundle import ABOUT, Bundle
from pipeline.tracking.runs import Tracker

log = logging.getLogger(__name__)

CHAMPION = "champion"
USED_BY = "used_by."
"""With a work folder's mark, the tag that keeps another folder from pruning a version that both use."""
SERVING_NEEDS = (
    "mlflow",
    "fsspec",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "safetensors",
    "scipy",
)


def registered_name(tracker: Tracker, target: str) -> str:
    return f"{tracker.config.model_prefix}-{target}"


def find(tracker: Tracker, target: str, content: str) -> ModelVersion | None:
    wanted = f"name = '{registered_name(tracker, target)}' and tags.content = '{content}'"
    return next(iter(tracker.client.search_model_versions(wanted, 1, ["version_number ASC"])), None)


def register(tracker: Tracker, run: str, target: str, content: str, make: Callable[[], Bundle]) -> str:
    """The version that holds this content. It is new only if none does, whatever was cut short before."""
    client, name = tracker.client, registered_name(tracker, target)
    try:
        client.create_registered_model(
            name, description=f"Ranks {TARGETS[target].catalogue} for a student's record."
        )
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    found, mark = find(tracker, target, content), USED_BY + tracker.site
    if found and mark not in found.tags:
        client.set_model_version_tag(name, found.version, mark, "true")
    if found and "ready" in found.tags:
        return str(found.version)
    with (
        tempfile.TemporaryDirectory(dir=tracker.workdir, prefix=".model-") as scratch,
        _as_default(tracker.uri),
    ):
        bundle, folder = make(), Path(scratch, "nextterm")
        bundle.write(folder)
        if found:
            entry = found
        else:
            logged = _log_model(tracker, run, bundle, folder)
            tags = {
                "content": content,
                "model": bundle.serving_model.fitted_model.name,
                "as_of": str(bundle.stamp.as_of),
                "logged_model": logged,
                mark: "true",
            }
            entry = client.create_model_version(name, f"models:/{logged}", run, tags, model_id=logged)
        # Only now is the version's number known, which the model puts in its answers.
        replace(bundle, stamp=replace(bundle.stamp, model_version=str(entry.version))).write_about(folder)
        client.log_model_artifact(entry.tags["logged_model"], str(folder / ABOUT), "artifacts/nextterm")
    client.set_model_version_tag(name, entry.version, "ready", "true")
    return str(entry.version)


def point(tracker: Tracker, target: str, alias: str, model_version: str) -> None:
    tracker.client.set_registered_model_alias(registered_name(tracker, target), alias, model_version)


def claim(tracker: Tracker, target: str) -> None:
    """Note that this work folder moves the aliases, with a warning if another did so last."""
    name = registered_name(tracker, target)
    if (owner := tracker.client.get_registered_model(name).tags.get("site")) != tracker.site:
        if owner:
            log.warning(
                "Another work folder set the aliases of %s last. If both are in use, give each its own "
                "mlflow.model_prefix.",
                name,
            )
        tracker.client.set_registered_model_tag(name, "site", tracker.site)


def prune(tracker: Tracker, needed: Mapping[str, Collection[str]]) -> int:
    """Delete the versions that only this work folder used, and that neither it nor any alias needs."""
    client, mark, deleted = tracker.client, USED_BY + tracker.site, 0
    for target in TARGETS:
        name, in_use = registered_name(tracker, target), set()
        if not (versions := list(_pages(partial(client.search_model_versions, f"name = '{name}'")))):
            continue
        spared = {*needed.get(target, ()), *map(str, client.get_registered_model(name).aliases.values())}
        for entry in versions:
            users = {tag for tag in entry.tags if tag.startswith(USED_BY)}
            if str(entry.version) not in spared and users == {mark}:
                client.delete_model_version(name, entry.version)
                deleted += 1
                continue
            if str(entry.version) not in spared and mark in users:
                client.delete_model_version_tag(name, entry.version, mark)
            in_use.add(entry.tags.get("logged_model"))
        # This also finds the files of a registration that was killed before it made a version.
        ours = f"tags.site = '{tracker.site}' AND tags.registered_as = '{name}'"
        for model in list(_pages(partial(client.search_logged_models, [tracker.experiment], ours))):
            if model.model_id not in in_use:
                get_artifact_repository(model.artifact_location, tracker.uri).delete_artifacts()
                client.delete_logged_model(model.model_id)
    return deleted


def _pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


@contextmanager
def _as_default(uri: str) -> Iterator[None]:
    """Only for a while: MLflow passes its default on through the environment, where settings read it."""
    before = os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(before)  # type: ignore[arg-type]


def _log_model(tracker: Tracker, run: str, bundle: Bundle, folder: Path) -> str:
    serving_model = bundle.serving_model
    target, items = (
        TARGETS[serving_model.target],
        serving_model.fitted_model.catalogue.items[serving_model.target],
    )
    row = {target.column: items.ids[0].as_py()} | ({"rank": 1} if serving_model.target == "major" else {})
    example = pd.DataFrame(
        {"student_id": ["synthetic-example"], "record": [json.dumps({target.interactions: [row]})]}
    )
    kinds = {
        "int32": "integer",
        "double": "double",
        "bool": "boolean",
        "string": "string",
        "date32[day]": "datetime",
    }
    answer = bundle.answer(example["student_id"].tolist(), example["record"].tolist())
    outputs: list[Any] = [
        ColSpec(kinds[str(field.type)], field.name, required=field.name not in ("because_of", "term_id"))
        for field in answer.schema
    ]
    signature = ModelSignature(Schema([ColSpec("string", name) for name in example]), Schema(outputs))
    with mlflow.start_run(run, experiment_id=tracker.experiment):
        logged = mlflow.pyfunc.log_model(
            name=f"{serving_model.target}-{serving_model.fitted_model.name}",
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"nextterm": str(folder)},
            signature=signature,
            tags={"site": tracker.site, "registered_as": registered_name(tracker, serving_model.target)},
            input_example=example,
            pip_requirements=[f"{package}=={version(package)}" for package in SERVING_NEEDS],
        )
    return str(logged.model_id)
