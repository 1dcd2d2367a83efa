"""The model registry: one model for each target, and its aliases."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import mlflow
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from pipeline.snapshot.schema import TARGETS
from pipeline.tracking.bundle import ABOUT, Bundle
from pipeline.tracking.runs import Tracker

CHAMPION = "champion"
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


def registered_name(target: str) -> str:
    return f"nextterm-{target}"


def register(tracker: Tracker, run: str, target: str, content: str, make: Callable[[], Bundle]) -> str:
    """The version that holds this content. It is new only if no version does, whatever was cut short before."""
    client, name = tracker.client, registered_name(target)
    try:
        client.create_registered_model(
            name, description=f"Ranks {TARGETS[target].catalogue} for a student's record."
        )
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    found = client.search_model_versions(f"name = '{name}' and tags.content = '{content}'", max_results=1)
    if found and "ready" in found[0].tags:
        return str(found[0].version)
    with tempfile.TemporaryDirectory(dir=tracker.workdir, prefix=".model-") as scratch:
        bundle, folder = make(), Path(scratch, "nextterm")
        bundle.write(folder)
        if found:
            entry = found[0]
        else:
            logged = _log_model(tracker, run, bundle, folder)
            tags = {
                "content": content,
                "model": bundle.adviser.trained.name,
                "as_of": str(bundle.stamp.as_of),
                "logged_model": logged,
            }
            entry = client.create_model_version(name, f"models:/{logged}", run, tags, model_id=logged)
        # Only now is the version's number known, which the model puts in its answers.
        replace(bundle, stamp=replace(bundle.stamp, model_version=str(entry.version))).write_about(folder)
        client.log_model_artifact(entry.tags["logged_model"], str(folder / ABOUT), "artifacts/nextterm")
    client.set_model_version_tag(name, entry.version, "ready", "true")
    return str(entry.version)


def point(tracker: Tracker, target: str, alias: str, model_version: str) -> None:
    tracker.client.set_registered_model_alias(registered_name(target), alias, model_version)


def _log_model(tracker: Tracker, run: str, bundle: Bundle, folder: Path) -> str:
    adviser = bundle.adviser
    target, items = TARGETS[adviser.target], adviser.trained.catalogue.items[adviser.target]
    row = {target.column: items.ids[0].as_py()} | ({"rank": 1} if adviser.target == "major" else {})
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
    outputs = [
        ColSpec(kinds[str(field.type)], field.name, required=field.name not in ("because_of", "term_id"))
        for field in answer.schema
    ]
    signature = ModelSignature(Schema([ColSpec("string", name) for name in example]), Schema(outputs))
    with mlflow.start_run(run, experiment_id=tracker.experiment):
        logged = mlflow.pyfunc.log_model(
            name=f"{adviser.target}-{adviser.trained.name}",
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"nextterm": str(folder)},
            signature=signature,
            input_example=example,
            pip_requirements=[f"{package}=={version(package)}" for package in SERVING_NEEDS],
        )
    return str(logged.model_id)
