"""The scheduler against brute force, HiGHS and SciPy's matching."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from pipeline.kernels.schedules import MOST_SECTIONS, best_schedule
from pipeline.planning.schedules.sections import UNLIMITED
from pipeline.planning.schedules.sharing import share_seats, upper_bound
from tests.planning.timetables import RandomTerm, overlap, random_meeting, sections_of, wishes_of


def listed(row):
    return frozenset(row[row >= 0].tolist())


def untimed(seats):
    names = [f"{course:03}" for course in range(len(seats))]
    rows = [{"course_id": name, "seats_left": int(left)} for name, left in zip(names, seats, strict=True)]
    return sections_of(rows, names).timetable


def test_sections_clash_exactly_when_two_of_their_meetings_overlap():
    random = np.random.default_rng(0)
    meetings = [[random_meeting(random) for _ in range(random.integers(1, 3))] for _ in range(60)]
    for section in meetings:
        for meeting in section:
            if meeting["days"]:
                meeting["start_time"] = meeting["start_time"][:4] + str(random.integers(10))
    rows = [
        {"course_id": "A", "section_id": f"{number:02}", **meeting}
        for number, section in enumerate(meetings)
        for meeting in section
    ]
    times = sections_of(rows, ["A"]).timetable.times
    expected = [[any(overlap(a, b) for a in one for b in other) for other in meetings] for one in meetings]
    assert times.shape[1] > 1
    assert (times[:, None] & times).any(axis=2).tolist() == expected


def test_a_section_has_its_seats_once_and_a_row_with_no_name_is_a_section():
    rows = [
        {"course_id": "A", "section_id": "1", "seats_left": 5, "days": "M"},
        {"course_id": "A", "section_id": "1", "seats_left": 5, "days": "T"},
        {"course_id": "A", "section_id": "2", "seats_left": 9, "term_id": "another"},
        {"course_id": "C", "section_id": None, "seats_left": 3},
        {"course_id": "C", "section_id": None, "seats_left": None},
    ]
    sections = sections_of(rows, ["A", "B", "C"])
    assert sections.courses.tolist() == [0, 2, 2]
    assert sections.timetable.seats.tolist() == [5, 3, UNLIMITED]


@pytest.mark.parametrize("seed", range(25))
def test_the_search_finds_the_best_of_all_valid_schedules(seed):
    term = RandomTerm(seed, students=4)
    random = np.random.default_rng(seed)
    for student in range(4):
        prices = random.choice([0, 0, 0.2, 0.7, 3, np.inf], len(term.rows))
        nets = {
            sections: value - prices[list(sections)].sum() if sections else -term.wishes.floor[student]
            for sections, value in term.schedules(student).items()
        }
        found = np.full(MOST_SECTIONS, -1, np.int32)
        net, _ = best_schedule(term.timetable, term.wishes, student, prices, nets[frozenset()], found)
        assert net == pytest.approx(max(nets.values()))
        assert nets[listed(found)] == pytest.approx(net)


def optimum(term, schedules):
    """HiGHS picks one valid schedule for each student."""
    columns = [(student, each) for student, own in enumerate(schedules) for each in own]
    uses = np.zeros((len(schedules) + len(term.rows), len(columns)))
    for column, (student, sections) in enumerate(columns):
        uses[[student, *(len(schedules) + section for section in sections)], column] = 1
    values = np.array([schedules[student][each] for student, each in columns])
    limits = LinearConstraint(uses, ub=[1] * len(schedules) + [row["seats_left"] for row in term.rows])
    return -milp(-values, constraints=limits, integrality=np.ones(len(values)), bounds=Bounds(0, 1)).fun


def test_schedules_are_valid_and_near_the_optimum_which_the_bound_exceeds():
    reached = best = 0
    for seed in range(12):
        term = RandomTerm(seed, students=6)
        wishes = term.wishes._replace(floor=np.zeros(6))
        schedules = [term.schedules(student) for student in range(6)]
        allocation = share_seats(term.timetable, wishes)
        held = allocation.sections
        filled = np.bincount(held[held >= 0], minlength=len(term.rows))
        assert (filled <= [row["seats_left"] for row in term.rows]).all()
        reached += sum(own[listed(row)] for own, row in zip(schedules, held, strict=True))
        proved = optimum(term, schedules)
        best += proved
        assert upper_bound(term.timetable, wishes, allocation.prices) >= proved - 1e-6
    assert reached >= 0.98 * best


@pytest.mark.parametrize("seed", range(15))
def test_as_many_students_get_a_course_as_a_maximum_matching_allows(seed):
    random = np.random.default_rng(seed)
    seats = random.integers(3, size=60)
    timetable = untimed(seats)
    courses = np.array([random.permutation(60)[:3] for _ in range(55)])
    held = share_seats(
        timetable, wishes_of(timetable, courses, random.random(courses.shape), room=9)
    ).sections
    wanted = (courses[:, :, None] == np.arange(60).repeat(seats)).any(axis=1)
    assert (held[:, 0] >= 0).sum() == (maximum_bipartite_matching(csr_array(wanted)) >= 0).sum()


def test_a_long_chain_of_students_moves_up_to_seat_the_last():
    timetable = untimed([1] * 80)
    courses = [[course, course + 1] for course in range(79)] + [[0, -1]]
    held = share_seats(timetable, wishes_of(timetable, courses, [[0.9, 0.01]] * 80, room=3)).sections
    assert held[:, 0].tolist() == [*range(1, 80), 0]


def test_bookings_block_their_section_or_else_what_all_sections_share():
    def meeting(course, section, start, end):
        return {"course_id": course, "section_id": section, "days": "M", "start_time": start, "end_time": end}

    rows = [
        meeting("A", "1", "09:00", "10:00"),
        meeting("A", "2", "11:00", "12:00"),
        meeting("B", "1", "13:00", "14:00"),
        *(meeting("C", str(hour), f"{hour:02}:30", f"{hour:02}:45") for hour in (9, 11, 13)),
    ]
    sections = sections_of(rows, ["A", "B", "C"])
    busy = sections.booked_times(3, np.arange(3), np.array([0, 0, 1]), pa.array(["2", None, None]))
    clashes = (busy[:, None] & sections.timetable.times[3:]).any(axis=2)
    assert [sections.ids[3:].filter(row).to_pylist() for row in clashes] == [["11"], [], ["13"]]
