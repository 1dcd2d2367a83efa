"""Where a work folder's data is, so that no night or erasure misses any, and none touches another's."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from pipeline.errors import BadInput, Damaged, NexttermError, check_format
from pipeline.packing import digest
from pipeline.redaction import public_address
from pipeline.runs.journal import FORMAT
from pipeline.settings import Settings
from pipeline.store import Store

FILE_NAME = "places.json"
"""A file of its own beside the journal, since an operator deletes it to give a place up."""
MLFLOW = "mlflow.tracking_uri"
REMEDIES = {
    "store": "Give the nights' --config.",
    "publish.object_storage": "Give the nights' --config.",
    "publish.sql": "Give the nights' --config, or set NEXTTERM_PUBLISH_SQL.",
    MLFLOW: "Give the nights' --config, or set MLFLOW_TRACKING_URI.",
}


class Places(BaseModel, frozen=True):
    format: int = FORMAT
    settings: list[str] = []
    """Those that the last run to publish had set. An Airflow Connection may set one that a shell lacks."""
    workdir: Path | None = None
    addresses: dict[str, str] = {}
    """By setting, a digest of where it led."""


def remember_places(settings: Settings) -> None:
    addresses = _addresses(settings)
    places = Places(settings=list(addresses), workdir=settings.workdir, addresses=addresses)
    Store(str(settings.workdir)).write_json(FILE_NAME, places.model_dump(mode="json"))


def missing_places(settings: Settings, mlflow: bool = False) -> dict[str, str]:
    """By setting, why these settings fall short of the last run's."""
    missing = [name for name in _last_places(settings).settings if name not in _addresses(settings)]
    return {
        name: f"The last run had {name} set, and this command does not. {REMEDIES[name]}"
        for name in missing
        if mlflow or name != MLFLOW
    }


def check_places(settings: Settings, error: type[NexttermError] = BadInput, mlflow: bool = False) -> None:
    """A night's error is worth a retry, since a secrets backend that is down looks empty to Airflow."""
    missing = missing_places(settings, mlflow)
    if missing:
        leaving = f"To stop using it, remove what it holds, and delete {settings.workdir / FILE_NAME}."
        raise error("\n".join([*missing.values(), leaving]))
    _check_not_a_copy(settings)


def our_files(store: Store, folder: str) -> dict[str, dict[str, Any]]:
    """The details of each file that is named by a digest, whole or partial. A bucket may hold others' too."""
    found = store.fs.find(store.path(folder), detail=True)
    named = {path.removeprefix(f"{store.path()}/"): details for path, details in found.items()}
    ours = re.compile(rf"{folder}/([\w-]+/)?\.?[0-9a-f]{{24}}\b")
    return {name: details for name, details in named.items() if ours.match(name)}


def _check_not_a_copy(settings: Settings) -> None:
    """A copy of a work folder would prune and overwrite what the original keeps outside it."""
    last = _last_places(settings)
    if (
        last.workdir is None
        or not (last.workdir / FILE_NAME).exists()
        or last.workdir.samefile(settings.workdir)
    ):
        return
    addresses = _addresses(settings).items()
    shared = [name for name, address in addresses if name != MLFLOW and last.addresses.get(name) == address]
    if shared:
        raise BadInput(
            f"{settings.workdir} is a copy of {last.workdir}, and has the same {' and '.join(shared)}. "
            "Give the copy its own, or remove the original if the copy replaces it."
        )


def _last_places(settings: Settings) -> Places:
    try:
        places = Places.model_validate(Store(str(settings.workdir)).read_json(FILE_NAME, {}))
    except Damaged, ValidationError:
        raise Damaged(
            f"{settings.workdir / FILE_NAME} is damaged. Check that every destination is set, and delete it."
        ) from None
    check_format(FILE_NAME, places.format, FORMAT)
    return places


def _addresses(settings: Settings) -> dict[str, str]:
    """By setting, for each that is in use."""
    publish = settings.publish
    used = {}
    if settings.storage != Store(str(settings.workdir / "store")):
        used["store"] = settings.storage.url
    if publish.object_storage:
        used["publish.object_storage"] = publish.object_storage
    if publish.sql:
        used["publish.sql"] = f"{public_address(publish.sql.get_secret_value())} {publish.sql_schema}"
    if not settings.mlflow.own_store(settings.workdir):
        used[MLFLOW] = ""
    return {name: digest(address) for name, address in used.items()}
