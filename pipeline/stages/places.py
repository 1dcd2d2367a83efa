"""Where a work folder's data is, so that an erasure misses nothing and pruning takes only what is ours."""

import re
from typing import Any

from pipeline.errors import BadInput
from pipeline.settings import Settings
from pipeline.stages.night import Record
from pipeline.store import Store

NAME = "places.json"
REMEDIES = {
    "store": "Give the nights' --config.",
    "publish.object_storage": "Give the nights' --config.",
    "publish.sql": "Give the nights' --config, or set NEXTTERM_PUBLISH_SQL.",
}


class Places(Record, frozen=True):
    settings: list[str]
    """Those that the last run to publish had set. An Airflow Connection may set one that a shell lacks."""


def remember_places(settings: Settings) -> None:
    Places(settings=_set_in(settings)).write(Store(str(settings.workdir)), NAME)


def missing_places(settings: Settings) -> dict[str, str]:
    """By setting, why these settings fall short of the last run's."""
    last = Places.read(Store(str(settings.workdir)), NAME)
    return {
        name: f"The last run had {name} set, and this command does not. {REMEDIES[name]}"
        for name in (last.settings if last else ())
        if name not in _set_in(settings)
    }


def check_places(settings: Settings) -> None:
    if missing := missing_places(settings):
        raise BadInput("\n".join(missing.values()))


def our_files(store: Store, folder: str) -> dict[str, dict[str, Any]]:
    """The details of each file that is named by a digest, whole or partial. A bucket may hold others' too."""
    found = store.fs.find(store.path(folder), detail=True)
    named = {path.removeprefix(f"{store.path()}/"): details for path, details in found.items()}
    ours = re.compile(rf"{folder}/([a-z_]+/)?\.?[0-9a-f]{{24}}\b")
    return {name: details for name, details in named.items() if ours.match(name)}


def _set_in(settings: Settings) -> list[str]:
    elsewhere = settings.storage != Store(str(settings.workdir / "store"))
    values = (elsewhere, settings.publish.object_storage, settings.publish.sql)
    return [name for name, value in zip(REMEDIES, values, strict=True) if value]
