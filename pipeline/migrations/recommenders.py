"""Format 1 of the recommenders' own fields."""

from pipeline.packing import Upgrade

UPGRADES: dict[type, Upgrade] = {}
