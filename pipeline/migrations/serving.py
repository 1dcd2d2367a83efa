"""Format 1 of a serving model and of its two parts."""

from typing import Any, TypeVar

import numpy as np

from pipeline.migrations import academics, recommenders
from pipeline.migrations.fields import renaming
from pipeline.models.registry import MODELS
from pipeline.packing import Read, Upgrade, pack, unpack
from pipeline.serving.model import FORMAT, FittedModel, ServingModel, TermRules

T = TypeVar("T")


def unpack_format_1(kind: type[T], data: bytes) -> T:
    return unpack(kind, data, UPGRADES)


def _fitted_model(stored: dict[str, Any], read: Read) -> dict[str, Any]:
    packed = read(np.ndarray, stored["state"]).tobytes()
    recommender = unpack_format_1(MODELS[stored["name"]], packed)
    return {
        "format": FORMAT,
        "name": stored["name"],
        "state": np.frombuffer(pack(recommender), np.uint8),
        "reason_links": stored["grounds"],
        "catalogue": stored["catalogue"],
    }


UPGRADES: dict[type, Upgrade] = {
    **academics.UPGRADES,
    **recommenders.UPGRADES,
    FittedModel: _fitted_model,
    TermRules: renaming(moment="point_in_time"),
    ServingModel: renaming(trained="fitted_model", edition="term_rules"),
}
