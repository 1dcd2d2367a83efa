"""What a model's reasons may cite, and the documented codes."""

import re
from collections import Counter
from pathlib import Path

import pytest

from pipeline.ranking.codes import REASONS, SHORT_REASONS
from tests.worlds import World, took

LATER = [f"later{number}" for number in range(8)]


def reasons(*own, followers=20, strangers=30, first=("A",), model="transitions"):
    """The reader's rows, where some students took the `first` courses and then all of LATER."""
    rows = [took("reader", course, grade=grade, sequence=0) for course, grade in own]
    for number in range(followers):
        rows += [took(f"follower{number}", course, grade="B", sequence=0) for course in first]
        rows += [took(f"follower{number}", course, grade="B", sequence=1) for course in LATER]
    rows += [took(f"stranger{number}", "other", grade="B", sequence=0) for number in range(strangers)]
    published = World({"enrollments": rows}).published(model)
    return [row for row in published if row["student_id"] == "reader" and row["course_id"] in LATER]


def cited(rows):
    return Counter(row["because_of"] for row in rows)


def test_one_course_is_cited_three_times_at_most_and_then_another():
    assert cited(reasons(("A", "B"))) == {"A": 3, None: 5}
    rows = reasons(("A", "B"), ("B", "B"), first="AB")
    assert cited(rows) == {"A": 3, "B": 3, None: 2}
    assert max(Counter(row["reason"] for row in rows).values()) == 3


def test_a_failed_course_is_not_cited():
    assert cited(reasons(("A", "F"), ("B", "B"), first="AB")) == {"B": 3, None: 5}


def test_a_course_that_most_students_take_is_not_cited():
    assert cited(reasons(("A", "B"), strangers=15)) == {None: 8}


@pytest.mark.parametrize(
    ("model", "code"), [("itemknn", "taken_together"), ("transitions", "taken_after"), ("popular", "popular")]
)
@pytest.mark.parametrize("followers", [10, 11])
def test_a_reason_never_rests_on_fewer_than_ten_others(model, code, followers):
    # Ten are too few, since one of them could be the reader.
    first = reasons(("A", "B"), followers=followers, model=model)[0]
    assert first["reason_code"] == (code if followers > 10 else "available")


@pytest.mark.parametrize(
    ("heading", "codes"), [("Reason codes", REASONS), ("Short list codes", SHORT_REASONS)]
)
def test_the_codes_are_documented(heading, codes):
    page = (Path(__file__).parents[2] / "docs" / "lists.md").read_text("utf-8")
    section = page.split(f"### {heading}\n")[1].split("\n#")[0]
    assert dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", section, re.M)) == codes
