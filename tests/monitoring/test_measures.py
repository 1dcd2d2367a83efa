"""List health, churn, demand and drift, against plain definitions."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from pipeline.academics.catalogue import Items, build_catalogue
from pipeline.academics.grades import Grades
from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import build_dataset
from pipeline.demo import generate
from pipeline.errors import BadInput
from pipeline.monitoring.capacity import by_course, demand
from pipeline.monitoring.course_map import lay_out
from pipeline.monitoring.drift import Mix, distance, drift
from pipeline.monitoring.lists import Lists, change, health

IDS = pa.array([f"C{number:02}" for number in range(30)])


def random_lists(random, students, items):
    return {
        f"S{student:03}": [
            (f"C{item:02}", random.choice(["popular", "available", "taken_after"]))
            for item in random.permutation(items)[: random.integers(4)]
        ]
        for student in students
    }


def measured(lists, students, n=3):
    rows = [
        {"student_id": student, "course_id": item, "rank": rank, "reason_code": code}
        for student, theirs in lists.items()
        for rank, (item, code) in enumerate(theirs, 1)
    ]
    return Lists.of(pa.Table.from_pylist(rows), "course_id", pa.array(list(students)), IDS, n)


def fallback(theirs):
    return bool(theirs) and all(code != "taken_after" for _, code in theirs)


@pytest.mark.parametrize("seed", range(5))
def test_health_and_change_match_their_definitions(seed):
    random = np.random.default_rng(seed)
    # Some students have left and some are new, and last night had courses that are now gone.
    before, now = random_lists(random, range(100), 35), random_lists(random, range(20, 130), 25)
    found = health(measured(now, now), np.ones(30, bool))
    counts = np.array([sum(item in dict(theirs) for theirs in now.values()) for item in IDS.to_pylist()])
    assert found.coverage == np.mean(counts > 0)
    assert found.gini == pytest.approx(np.abs(counts[:, None] - counts).mean() / counts.mean() / 2)
    assert found.curve[5] == pytest.approx(np.sort(counts)[-3:].sum() / counts.sum(), abs=1e-3)
    assert found.short == np.mean([len(theirs) < 3 for theirs in now.values()])
    assert found.fallback == np.mean([fallback(theirs) for theirs in now.values()])

    moved, both = change(measured(now, now), measured(before, now)), [s for s in now if before.get(s)]
    assert moved.churn == np.mean([item not in dict(before[s]) for s in both for item, _ in now[s]])
    assert moved.fallback_rise == pytest.approx(
        np.mean([fallback(now[s]) - fallback(before[s]) for s in both])
    )
    assert moved.short_rise == pytest.approx(
        np.mean([(len(now[s]) < 3) - (len(before[s]) < 3) for s in both])
    )


def test_no_lists_at_all_are_short_lists():
    schema = pa.schema(
        {"student_id": "string", "course_id": "string", "rank": "int32", "reason_code": "string"}
    )
    lists = Lists.of(schema.empty_table(), "course_id", pa.array(list("abcdefghijk")), IDS, 3)
    assert lists.short.all()
    assert health(lists, np.ones(30, bool)).short == 1


def test_demand_counts_the_offered_courses_and_their_known_seats():
    table = {
        "course_id": ["C00", "C01", "C02", "C03"],
        "expected": [20.0, 20.0, 20.0, 99.0],
        "low": [0] * 4,
        "high": [99] * 4,
        "needed_by": [7, 30, 0, 12],
        "seats_left": [5, None, 50, 0],
        "offered": [True, True, True, False],
    }
    courses = by_course(pa.table(table), Items(IDS, pa.nulls(30, pa.string()), IDS, {}, "terms"))
    assert dict(demand(courses)) == {"overflow": pytest.approx(15 / 60), "most_crowded": ["C00"]}
    assert {each.course: each.delayed for each in courses} == {"C00": 2, "C01": 0, "C02": 0, "C03": 12}
    assert demand(courses[1:2]) is None


def test_distance_leaves_out_chance():
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.ones(200))
    assert max(distance(*random.multinomial(1000, shares, 2)) for _ in range(50)) < 0.08
    assert distance(np.array([7e6, 3e6]), np.array([4e6, 6e6])) == pytest.approx(0.3, abs=1e-3)


def night(day, edit=lambda rows: rows, without=()):
    tables = {name: table for name, table in generate(1500, 120, 1, day).items() if name not in without}
    tables["enrollments"] = pa.Table.from_pandas(
        edit(tables["enrollments"].to_pandas()), preserve_index=False
    )
    tables = Snapshot.of(tables).tables
    data = build_dataset(tables, build_catalogue(tables, Grades(), False), day).dataset
    return Mix.of(data, "course"), data


@pytest.mark.parametrize("eve", [date(2026, 1, 14), date(2026, 8, 24)])
def test_a_new_term_is_no_drift_unless_its_choices_moved(eve):
    first_day, (before, _) = eve.replace(day=eve.day + 1), night(eve)
    now, data = night(first_day)
    usual = drift(now, before, data, "course")
    assert usual.arrived
    assert usual.distance < 0.1

    one_subject = now.ids[:8].to_pylist()

    def crowd(rows):
        moved = (rows.status == "in_progress") & (rows.index % 5 < 3)
        rows.loc[moved, "course_id"] = np.resize(one_subject, moved.sum())
        return rows

    now, data = night(first_day, crowd)
    moved = drift(now, before, data, "course")
    assert moved.distance > 0.2
    assert moved.gainer.endswith(tuple(f"({course})" for course in one_subject))
    assert drift(now, now, data, "course").distance == 0


def test_renumbering_drifts_where_there_is_no_calendar():
    def undated(rows):
        return rows[rows.status == "completed"].assign(term_id=None)

    day, without = date(2026, 3, 1), ("terms", "offerings", "courses")
    before, _ = night(day, undated, without)
    now, data = night(day, lambda rows: undated(rows).assign(course_id=lambda r: r.course_id + "X"), without)
    assert drift(now, before, data, "course").distance > 0.9


def test_a_later_format_is_refused():
    with pytest.raises(BadInput, match="Upgrade"):
        Mix(2, IDS, np.empty(0), np.empty(0))


def test_the_map_keeps_clusters_together():
    random, cluster = np.random.default_rng(0), np.arange(200) % 10
    vectors = (random.normal(size=(10, 50))[cluster] + random.normal(size=(200, 50))).astype(np.float32)
    places = lay_out(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    nearest = np.argsort(np.linalg.norm(places[:, None] - places, axis=2))[:, 1]
    assert np.mean(cluster[nearest] == cluster) > 0.95
