"""Sharing out the seats of a large, synthetic and crowded university."""

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.bench import SEED, SYNTHETIC, Bench
from benchmarks.rows import Row, higher, require, timed
from benchmarks.seats.checker import check_schedules
from pipeline.data.schema import conform
from pipeline.kernels.schedules import Timetable, Wishes
from pipeline.planning.schedules.links import needed_places
from pipeline.planning.schedules.sections import build_sections
from pipeline.planning.schedules.sharing import share_seats, upper_bound

STUDENTS, QUICK_STUDENTS = 60_000, 600
STUDENTS_PER_COURSE, COURSES_PER_SUBJECT = 12, 50
CANDIDATES, LOAD = 30, 15
LECTURE_SEATS, LAB_SEATS = 60, 24
LECTURE_TIMES = [("MWF", 60 * hour, 50) for hour in range(8, 17)]
LECTURE_TIMES += [("TR", start, 75) for start in range(480, 1020, 90)]
LAB_TIMES = [(day, start, 170) for day in "MTWRF" for start in (540, 780, 1080)]


def seats_large(bench: Bench) -> list[Row]:
    students = QUICK_STUDENTS if bench.quick else STUDENTS
    share_seats(*university(QUICK_STUDENTS)[1:])  # Compiles the kernels.
    offerings, timetable, wishes = university(students)
    seconds, allocation = timed(lambda: share_seats(timetable, wishes))
    value = checked_value(offerings, timetable, wishes, allocation.sections)
    bound = upper_bound(timetable, wishes, allocation.prices)
    notes = {
        "data": f"{SYNTHETIC} {students:,}",
        "seconds": seconds,
        "empty": int((allocation.sections[:, 0] < 0).sum()),
    }
    return [
        higher("seats_large", value, bound, "Lagrangian upper bound", "total value", target=0.98, **notes)
    ]


def university(students: int, seed: int = SEED) -> tuple[pd.DataFrame, Timetable, Wishes]:
    """Students favour their own subject and its popular courses. Seats follow demand only loosely."""
    random = np.random.default_rng(seed)
    courses = students // STUDENTS_PER_COURSE
    draws = (students, 8 * CANDIDATES)
    subjects = courses // COURSES_PER_SUBJECT
    home = random.integers(subjects, size=(students, 1))
    subject = np.where(random.random(draws) < 0.5, home, subjects * random.random(draws) ** 2).astype(int)
    drawn = subject * COURSES_PER_SUBJECT + (COURSES_PER_SUBJECT * random.random(draws) ** 2).astype(int)
    candidates = np.array([pd.unique(row)[:CANDIDATES] for row in drawn], np.int32)
    chances = 0.5 * random.uniform(0.6, 1.4, candidates.shape) / np.arange(1, CANDIDATES + 1) ** 0.7

    wanted = np.bincount(candidates.ravel(), chances.ravel(), courses)
    seats = wanted * (4.5 * students / wanted.sum()) * random.lognormal(0, 0.4, courses)
    offerings = _offerings(seats, random)
    ids = pa.array([str(course) for course in range(courses)])
    credits = random.choice([1, 3, 4], courses, p=[0.05, 0.7, 0.25])
    timetable = build_sections(conform("offerings", pa.table(offerings)), "fall", ids, credits).timetable

    corequisites = np.where(candidates % 20 == 1, candidates - 1, -1)
    needs, possible = needed_places(candidates, corequisites[:, :, None])
    wishes = Wishes(
        courses=np.where(possible, candidates, -1),
        values=chances,
        needs=needs,
        bars=np.zeros_like(needs),
        room=np.full(students, float(LOAD)),
        busy=np.zeros((students, timetable.times.shape[1]), np.int64),
        floor=np.full(students, 20.0),
    )
    return offerings, timetable, wishes


def _offerings(seats: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    """In the order of a timetable's sections. A fifth of the courses have a lab."""
    rows = []
    for course, total in enumerate(seats):
        components = [("lab", LAB_SEATS, LAB_TIMES)] if course % 5 == 2 else []
        for component, size, times in [*components, ("lecture", LECTURE_SEATS, LECTURE_TIMES)]:
            count = min(int(total // size) + 1, 12)
            for number in range(count):
                days, start, minutes = times[random.integers(len(times))]
                rows.append(
                    {
                        "course_id": str(course),
                        "term_id": "fall",
                        "section_id": f"{component}{number:02}",
                        "component": component,
                        "seats_left": round(total / count),
                        "days": days,
                        "start_time": _clock(start),
                        "end_time": _clock(start + minutes),
                    }
                )
    return pd.DataFrame(rows)


def _clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def checked_value(offerings: pd.DataFrame, timetable: Timetable, wishes: Wishes, held: np.ndarray) -> float:
    """The total value of schedules that keep every rule."""
    schedules = offerings.iloc[held[held >= 0]].assign(student_id=np.nonzero(held >= 0)[0])
    check_schedules(schedules, offerings)
    taken = schedules[["student_id", "course_id"]].drop_duplicates().astype(int)
    student, course = taken.to_numpy().T
    require((np.bincount(student, timetable.credits[course]) <= LOAD).all(), "A student is above their load.")
    partners = taken[course % 20 == 1].assign(course_id=lambda rows: rows["course_id"] - 1)
    require(len(partners.merge(taken)) == len(partners), "A course lacks its co-requisite.")
    wished = wishes.courses[student] == course[:, None]
    require(wished.any(axis=1).all(), "A student has a course that was not their candidate.")
    return float(wishes.values[student][wished].sum())
