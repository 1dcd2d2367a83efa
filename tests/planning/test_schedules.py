"""Schedules for small sources, as an adviser would read them."""

import numpy as np
from scipy.sparse import csr_array

from pipeline.ids import positions
from pipeline.outputs.seats import look_further
from pipeline.planning.enrolments import Enrolments
from pipeline.planning.schedules.proposal import propose
from pipeline.planning.schedules.registration import Registration
from pipeline.planning.schedules.wish_lists import CRITICAL, REQUIRED, wish_lists
from tests.worlds import TERM_ROWS, World, table_rows, took


def section(course, name="1", seats=None, when=None, component=None):
    days, start, end = when.split() if when else (None, None, None)
    where = {"course_id": course, "term_id": "coming", "section_id": name, "component": component}
    return where | {"seats_left": seats, "days": days, "start_time": start, "end_time": end}


def schedules(offerings, students, booked=(), bonuses=(), load=15, seed=0, **tables):
    """Courses have 3 credits, and are the more popular the earlier their first offering stands."""
    courses = list(dict.fromkeys(row["course_id"] for row in offerings))
    history = [
        took(f"past{number}", course, "T5", "completed", "A")
        for place, course in enumerate(courses)
        for number in range(len(courses) - place)
    ]
    rows = {
        "terms": TERM_ROWS,
        "courses": [{"course_id": course, "hours": 3} for course in courses],
        "students": [{"student_id": each} if isinstance(each, str) else each for each in students],
        "enrollments": [*history, *booked],
        "offerings": offerings,
    }
    world = World(rows | tables, term="coming")
    model = world.serving_model("popular")
    names = sorted(row["student_id"] for row in rows["students"])
    batch = world.data.students[np.array([world.students.index(name) for name in names])]
    extra = np.zeros((len(names), len(courses)))
    for student, course, bonus in bonuses:
        extra[names.index(student), world.items().index(course)] = bonus
    lists = wish_lists(batch, model.candidates(batch), model.term_rules.rules, csr_array(extra))
    enrolments = Enrolments.read(world.tables, world.data.catalogue, world.encoded.point_in_time, "coming")
    registration = Registration.of(enrolments, lists.ids, enrolments.course_ids, load, seed)

    def further(wanting, filled, bonuses):
        everyone = world.data.students
        return look_further(model, everyone[positions(wanting, everyone.ids)], filled, bonuses)

    held = propose(registration, lists, further)
    found = {name: set() for name in names}
    for row in registration.rows(held).to_pylist():
        found[row["student_id"]].add(f"{row['course_id']}-{row['section_id']}")
    return found


def test_a_schedule_fills_the_load_around_the_booked_sections():
    offerings = [
        section("A", "1", when="MW 09:00 10:00"),
        section("A", "2", when="MW 10:00 11:00"),
        section("B", when="F 14:30 15:30"),
        *(section(course) for course in "CDE"),
        section("Z", "1", when="W 09:30 10:00", component="lecture"),
        section("Z", "L1", when="F 14:00 17:00", component="lab"),
        section("Z", "L2", when="R 14:00 17:00", component="lab"),
    ]
    booked = [took("ann", "Z", "coming", "registered", section_id=name) for name in ("1", "L1")]
    booked.append(took("ann", "C", "coming", "waitlisted"))
    found = schedules(offerings, [{"student_id": "ann", "load": 9}], booked)
    assert found == {"ann": {"A-2", "D-1"}}


def test_a_course_comes_with_its_lab_and_corequisite_or_not_at_all():
    offerings = [
        section("A", "1", component="lecture"),
        section("A", "L", component="lab"),
        section("B"),
        section("C"),
        section("Z", seats=1),
    ]
    needs = table_rows("course_id required_course_id concurrent", ("A", "Z", True))
    found = schedules(
        offerings, ["ann", "bob"], load=6, prerequisites=needs, bonuses=[("ann", "A", REQUIRED)]
    )
    assert found == {"ann": {"A-1", "A-L", "Z-1"}, "bob": {"B-1", "C-1"}}


def test_a_corequisite_beyond_the_candidates_is_added():
    offerings = [section(f"C{number:02}") for number in range(70)]
    needs = table_rows("course_id required_course_id concurrent", ("C00", "C69", True))
    found = schedules(offerings, ["ann"], load=6, prerequisites=needs, bonuses=[("ann", "C00", REQUIRED)])
    assert found == {"ann": {"C00-1", "C69-1"}}


def test_courses_that_exclude_each_other_never_come_together():
    barred = table_rows("course_id barred_by_course_id", ("B", "A"))
    found = schedules([section(course) for course in "ABC"], ["ann"], antirequisites=barred)
    assert found == {"ann": {"A-1", "C-1"}}


def test_scarce_seats_go_to_critical_and_then_to_required_students():
    offerings = [section("A"), section("B"), section("Z", seats=3)]
    students = [f"s{number:02}" for number in range(30)]
    bonuses = [(name, "Z", CRITICAL) for name in students[-2:]]
    bonuses += [(name, "Z", REQUIRED) for name in students[10:15]]
    found = schedules(offerings, students, bonuses=bonuses)
    seated = {name for name, sections in found.items() if "Z-1" in sections}
    assert seated >= set(students[-2:])
    assert len(seated & set(students[10:15])) == 1


def test_everyone_gets_one_course_before_anyone_gets_two():
    students = [f"s{number}" for number in range(6)]
    bonuses = [("s0", course, REQUIRED) for course in "ABC"]
    found = schedules([section(course, seats=2) for course in "ABC"], students, bonuses=bonuses)
    assert [len(sections) for sections in found.values()] == [1] * 6


def test_when_the_candidates_fill_the_next_best_courses_are_used():
    offerings = [section(f"C{number:03}", seats=1) for number in range(170)]
    found = schedules(offerings, [f"s{number}" for number in range(12)])
    assert [len(sections) for sections in found.values()] == [5] * 12
    assert set().union(*found.values()) == {f"C{number:03}-1" for number in range(60)}
    found = schedules(offerings, [f"s{number}" for number in range(170)], load=3)
    assert [len(sections) for sections in found.values()] == [1] * 170


def test_the_order_of_ids_gives_no_advantage():
    students = [f"s{number:03}" for number in range(400)]
    winners = []
    for seed in (0, 1):
        found = schedules([section("A", seats=200), section("B")], students, load=3, seed=seed)
        winners.append({name for name, sections in found.items() if "A-1" in sections})
        assert len(winners[-1]) == 200
        assert 80 < len(winners[-1] & set(students[:200])) < 120
    assert 80 < len(winners[0] & winners[1]) < 120
