"""A bundle as an MLflow model, with its signature, an example and its requirements."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pipeline.tracking.environment  # noqa: F401

# isort: split
import mlflow
import pandas as pd
import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from pipeline.data.schema import TARGETS
from pipeline.tracking.bundle import Bundle
from pipeline.tracking.runs import Tracker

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
MLFLOW_TYPES = {
    pa.bool_(): "boolean",
    pa.date32(): "datetime",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.string(): "string",
}


def log_model(tracker: Tracker, run: str, bundle: Bundle, folder: Path, tags: dict[str, str]) -> str:
    """Log the bundle that is written in `folder`, and return the logged model's ID."""
    model = bundle.serving_model
    example = _example(bundle)
    signature = _signature(bundle, example)
    with as_default(tracker.uri), mlflow.start_run(run, experiment_id=tracker.experiment):
        logged = mlflow.pyfunc.log_model(
            name=f"{model.target}-{model.fitted_model.name}",
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={"nextterm": str(folder)},
            signature=signature,
            tags=tags,
            input_example=example,
            pip_requirements=[f"{package}=={version(package)}" for package in SERVING_NEEDS],
        )
    return str(logged.model_id)


@contextmanager
def as_default(uri: str) -> Iterator[None]:
    """Make this MLflow the default, for the calls that take no client.

    It is put back, because MLflow passes its default on through the environment, where settings read it.
    """
    before = os.environ.get("MLFLOW_TRACKING_URI")
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(before)  # type: ignore[arg-type]


def _example(bundle: Bundle) -> pd.DataFrame:
    """A made-up student who has chosen the catalogue's first item."""
    model = bundle.serving_model
    target = TARGETS[model.target]
    items = model.fitted_model.catalogue.items[model.target]
    row = {target.column: items.ids[0].as_py()}
    if model.target == "major":
        row["rank"] = 1
    record = json.dumps({target.interactions: [row]})
    return pd.DataFrame({"student_id": ["synthetic-example"], "record": [record]})


def _signature(bundle: Bundle, example: pd.DataFrame) -> ModelSignature:
    answer = bundle.answer(example["student_id"].tolist(), example["record"].tolist())
    inputs: list[Any] = [ColSpec("string", name) for name in example.columns]
    outputs: list[Any] = [
        ColSpec(MLFLOW_TYPES[field.type], field.name, required=not field.nullable) for field in answer.schema
    ]
    return ModelSignature(Schema(inputs), Schema(outputs))
