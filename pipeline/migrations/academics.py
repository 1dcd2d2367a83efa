"""Format 1 of the calendar, the catalogue and the rules that a model carries."""

from pipeline.academics.eligibility import Eligibility
from pipeline.migrations.fields import renaming
from pipeline.packing import Upgrade

UPGRADES: dict[type, Upgrade] = {Eligibility: renaming(regulations="course_rules")}
