"""Format 1 of the recommenders' own fields."""

from typing import Any

import numpy as np

from pipeline.models.blend.content import FACETS
from pipeline.models.blend.signals import Signals
from pipeline.models.when.model import When
from pipeline.packing import Read, Upgrade


def _signals(stored: dict[str, Any], read: Read) -> dict[str, Any]:
    """The blend's members were fixed fields, beside one table of links and one of the items' traits."""
    links = stored["links"]
    traits = stored["traits"]
    ordered = stored["transitions"] is not None
    takers = {
        name.removeprefix("popular:"): values
        for name, values in traits.items()
        if name.startswith("popular:") and name != "popular:order"
    }
    takers_of_others = np.stack([read(np.ndarray, traits[f"others_by_{facet}"]) for facet in FACETS])
    members = {
        "ease": {"model": stored["ease"], "two_steps": links["two_steps"], "ordered": ordered},
        "popular": {"popularity": stored["popularity"], "related": stored["related"], "takers": takers},
        "content": {
            "target": stored["target"],
            "content": stored["content"],
            "takers_of_others": takers_of_others,
            "ordered": ordered,
        },
        "record": {"level": traits["level"], "prerequisites": traits["prerequisites"]},
    }
    if ordered:
        members["transitions"] = {
            "model": stored["transitions"],
            "straight_after": links["next"],
            "usual_order": traits["popular:order"],
        }
    for name in ("when", "fkgcf"):
        if stored[name] is not None:
            members[name] = {"model": stored[name]}
    if "required" in links:
        members["requirements"] = {"links": links["required"]}
    return {"target": stored["target"], "fitted": members}


def _when(stored: dict[str, Any], read: Read) -> dict[str, Any]:
    """It also held a predictor of ratings, which no list ever read."""
    return {name: part for name, part in stored.items() if name != "graded"} | {"rating": None}


UPGRADES: dict[type, Upgrade] = {Signals: _signals, When: _when}
