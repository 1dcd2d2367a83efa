import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.academics.catalogue import Items
from pipeline.academics.history import History
from pipeline.monitoring.group_audit import POOLED, UNSTATED, Exposure, groupings
from pipeline.monitoring.lists import Lists

MAJORS = Items(pa.array(list("ABCD")), pa.array(["Art", "Biology", "Computing", "Drama"]), None, {}, "none")


def grouped(values):
    students = pa.array([f"S{number}" for number in range(len(values))], pa.string())
    audit = {
        "student_id": students,
        "attribute": ["gender"] * len(values),
        "value": pa.array(values, pa.string()),
    }
    return next(groupings({"audit": pa.table(audit)}, students), None)


def sizes_of(grouping):
    return dict(zip(grouping.names, np.bincount(grouping.group).tolist(), strict=True))


def audited(values, first, own, quality):
    size = len(values)
    history = History(np.arange(size + 1), own, *np.zeros((3, size)), np.full(size, 3.0))
    exposure = Exposure.of("major", MAJORS, Lists(first[:, None], np.ones(size, bool), 4), history, quality)
    return {group.name: group for group in exposure.by(grouped(values)).groups}


def test_a_small_group_takes_the_next_smallest_with_it():
    values = ["f"] * 50 + ["m"] * 40 + ["x"] * 3 + [None] * 60
    assert sizes_of(grouped(values)) == {"f": 50, UNSTATED: 60, POOLED: 43}
    assert grouped(["f"] * 50 + ["x"] * 3) is None
    assert grouped([f"name {number}" for number in range(500)]) is None


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 30), min_size=1, max_size=30))
def test_neither_a_group_nor_a_remainder_is_under_ten(sizes):
    grouping = grouped([f"g{group}" for group, size in enumerate(sizes) for _ in range(size)])
    if sum(size >= 10 for size in sizes) > 2:
        assert grouping
    if grouping:
        shown = sizes_of(grouping)
        assert min(shown.values()) >= 10
        assert sum(shown.values()) == sum(sizes)
        assert all(sizes[int(name[1:])] == size for name, size in shown.items() if name != POOLED)


def test_planted_steering_is_found_and_named():
    random, values = np.random.default_rng(0), np.repeat(["f", "m"], 5000)
    own, fair = random.integers(4, size=(2, 10_000))
    steered = np.where((values == "m") & (random.random(10_000) < 0.4), 2, fair)
    quality = np.where(values == "f", 0.2, 0.5)
    men = audited(values, steered, own, quality)["m"]
    assert (men.favoured, men.quality) == ("Computing (C)", 0.5)
    assert (men.steering, men.favoured_by, men.own_gap) == pytest.approx((0.3, 0.3, 0), abs=0.03)
    assert audited(values, fair, own, quality)["m"].steering < 0.02


def test_quality_is_hidden_where_few_were_measured_and_where_the_total_would_tell():
    values, quality = np.repeat(["a", "b", "c"], [40, 30, 50]), np.ones(120)
    quality[4:40] = np.nan
    groups = audited(values, np.arange(120) % 4, np.arange(120) % 4, quality)
    assert [group.quality for group in groups.values()] == [None, None, 1]
