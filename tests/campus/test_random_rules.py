"""Under random rules and calendars, nothing barred is listed, and nothing eligible is left out."""

from datetime import datetime, time

import pytest

from tests.campus.random_sources import COURSES, RandomSource
from tests.checker import Checker
from tests.worlds import World

SEEDS_A_TEST = 25


def faults_of(seed):
    source = RandomSource(seed)
    # Now and then the setting `term` names another term than the one being registered for.
    term = "2027-fall" if seed % 10 == 9 else None
    world = World(source.rows, source.as_of, term, exported_at=datetime.combine(source.exported_on, time(12)))
    checker = Checker(source.rows, source.as_of, term, source.blocked, source.exported_on)
    faults = []
    for target, top_n in [("course", len(COURSES)), ("course", 2), ("major", 3)]:
        blocked = source.blocked if target == "course" else []
        published = world.published("popular", target, top_n=top_n, blocked=blocked)
        faults += checker.list_faults(published, target, top_n)
        faults += [(row["student_id"], f"says {row}") for row in checker.reason_faults(published, target)]
    return faults


@pytest.mark.parametrize("first", range(0, 75, SEEDS_A_TEST))
def test_lists_hold_exactly_what_the_checker_allows(first):
    for seed in range(first, first + SEEDS_A_TEST):
        assert faults_of(seed) == [], f"seed {seed}"
