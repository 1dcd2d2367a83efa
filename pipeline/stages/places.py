"""Where a work folder's data is, so that no night or erasure misses any and pruning takes only ours."""

import re
from typing import Any

from pipeline.errors import BadInput, NexttermError
from pipeline.settings import Settings
from pipeline.stages.night import Record
from pipeline.store import Store

NAME, MLFLOW = "places.json", "mlflow.tracking_uri"
REMEDIES = {
    "store": "Give the nights' --config.",
    "publish.object_storage": "Give the nights' --config.",
    "publish.sql": "Give the nights' --config, or set NEXTTERM_PUBLISH_SQL.",
    MLFLOW: "Give the nights' --config, or set MLFLOW_TRACKING_URI.",
}


class Places(Record, frozen=True):
    settings: list[str]
    """Those that the last run to publish had set. An Airflow Connection may set one that a shell lacks."""


def remember_places(settings: Settings) -> None:
    Places(settings=_set_in(settings)).write(Store(str(settings.workdir)), NAME)


def missing_places(settings: Settings, mlflow: bool = False) -> dict[str, str]:
    """By setting, why these settings fall short of the last run's."""
    last = Places.read(Store(str(settings.workdir)), NAME)
    return {
        name: f"The last run had {name} set, and this command does not. {REMEDIES[name]}"
        for name in (last.settings if last else ())
        if name not in _set_in(settings) and (mlflow or name != MLFLOW)
    }


def check_places(settings: Settings, error: type[NexttermError] = BadInput, mlflow: bool = False) -> None:
    """A night's error is worth a retry, since a secrets backend that is down looks empty to Airflow."""
    if missing := missing_places(settings, mlflow):
        leaving = f"To stop using it, remove what it holds, and delete {settings.workdir / NAME}."
        raise error("\n".join([*missing.values(), leaving]))


def our_files(store: Store, folder: str) -> dict[str, dict[str, Any]]:
    """The details of each file that is named by a digest, whole or partial. A bucket may hold others' too."""
    found = store.fs.find(store.path(folder), detail=True)
    named = {path.removeprefix(f"{store.path()}/"): details for path, details in found.items()}
    ours = re.compile(rf"{folder}/([a-z_]+/)?\.?[0-9a-f]{{24}}\b")
    return {name: details for name, details in named.items() if ours.match(name)}


def _set_in(settings: Settings) -> list[str]:
    elsewhere = settings.storage != Store(str(settings.workdir / "store"))
    served = not settings.mlflow.own_store(settings.workdir)
    values = (elsewhere, settings.publish.object_storage, settings.publish.sql, served)
    return [name for name, value in zip(REMEDIES, values, strict=True) if value]
