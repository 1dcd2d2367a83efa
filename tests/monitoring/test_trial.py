"""The trial's arms and its intervals, in simulation."""

import numpy as np
import pyarrow as pa
import pytest

from pipeline.academics.calendar import day_number
from pipeline.monitoring.trial import compare_arms, effect
from pipeline.outputs.trial import Trial
from tests.worlds import TERM_ROWS, TERMS, TODAY, World, took

IDS = pa.array([f"S{number:05}" for number in range(1500)])
TRIALS = 600


def simulated(rise):
    """Each trial draws its own arms, over students who differ in how likely they are to follow a list."""
    random = np.random.default_rng(0)
    for number in range(TRIALS):
        withheld = Trial(name=f"trial {number}", holdout=0.2).in_holdout(IDS, seed=0)
        chance = np.linspace(0.2, 0.6, len(IDS)) + rise * ~withheld
        took_listed = (random.random(len(IDS)) < chance).astype(float)
        yield effect(took_listed[~withheld], took_listed[withheld])


def test_the_interval_covers_a_planted_effect():
    found = list(simulated(rise=0.09))
    assert np.mean([each.low <= 0.09 <= each.high for each in found]) == pytest.approx(0.95, abs=0.025)
    # A rise of 9 points is what the page would call detectable for arms of these sizes.
    assert np.mean([each.low > 0 for each in found]) == pytest.approx(0.8, abs=0.06)


def test_with_no_effect_one_is_claimed_in_about_one_trial_of_twenty():
    claims = [not each.low <= 0 <= each.high for each in simulated(rise=0)]
    assert np.mean(claims) == pytest.approx(0.05, abs=0.025)


def test_a_students_arm_depends_on_nobody_else():
    trial = Trial(name="spring", holdout=0.25)
    withheld = trial.in_holdout(IDS, seed=0)
    assert withheld.mean() == pytest.approx(0.25, abs=0.04)
    assert (trial.in_holdout(IDS[700:], seed=0) == withheld[700:]).all()
    assert (Trial(name="autumn", holdout=0.25).in_holdout(IDS, seed=0) != withheld).any()


@pytest.mark.parametrize("term", ["T5", "running", "coming"])
def test_the_arms_are_compared_on_what_is_known_by_then(term):
    students = IDS[:40].to_pylist()
    # Of twenty in each arm, fifteen and five take the listed course, and five of each fail another.
    follows = students[:15] + students[20:25]
    finished = term == "T5"
    rows = [took(student, "earlier", "T1", "completed", "B") for student in students]
    rows += [took(student, "listed", term, grade="A" if finished else None) for student in follows]
    rows += [took(student, "other", term, grade="F" if finished else None) for student in students[::4]]
    courses = [
        {"course_id": name, "hours": hours} for name, hours in (("earlier", 3), ("listed", 4), ("other", 2))
    ]
    world = World({"enrollments": rows, "terms": TERM_ROWS, "courses": courses})
    arms = {
        "student_id": students,
        "arm": ["shown"] * 20 + ["holdout"] * 20,
        "courses": [["gone", "listed"]] * 40,
    }
    enrolled = pa.table(arms | {"trial": ["t"] * 40, "term_id": [term] * 40})

    result = compare_arms(enrolled, world.data, day_number(TODAY))
    means = {name: (each.shown, each.holdout) for name, each in result.effects.items()}
    expected = {"took_listed": (0.75, 0.25), "credits_registered": (3.5, 1.5)} if TERMS[term] < TODAY else {}
    assert means == expected | ({"credits_passed": (3, 1)} if finished else {})
    assert result.detectable == pytest.approx(2.8 * 0.5 * 0.1**0.5)
