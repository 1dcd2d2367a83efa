"""The synthetic university's records, as its student information system would hold them today."""

from datetime import date

import numpy as np
import pyarrow as pa

from pipeline.data.schema import conform
from pipeline.demo import students as files
from pipeline.demo.calendar import Term, terms_on_record, terms_table
from pipeline.demo.catalogue import catalogue_tables
from pipeline.demo.clubs import activities_table, participations_table
from pipeline.demo.curriculum import NONE, Curriculum, plan_curriculum
from pipeline.demo.degrees import degree_tables
from pipeline.demo.dice import Dice
from pipeline.demo.enrollments import enrollments_table, grade_point_averages, known_attempts
from pipeline.demo.people import admit
from pipeline.demo.timetable import Timetable, offerings_table, plan_timetable, seats_left
from pipeline.demo.transcripts import study
from pipeline.errors import BadInput

SIZES = {"students": (100, 5_000_000), "courses": (32, 500_000)}
GENDERS = {"female": 0.5, "male": 0.47, "non-binary": 0.03}


def generate(students: int, courses: int, seed: int, today: date) -> dict[str, pa.Table]:
    """Every input table. A later day continues the same history.

    Each new term adds a cohort and a few courses, and drops the oldest cohort with its first term.
    """
    _check_size("students", students)
    _check_size("courses", courses)
    terms = terms_on_record(today)
    coming = terms[-1]
    curriculum = plan_curriculum(courses, seed, coming.number)
    timetable = plan_timetable(curriculum, seed, terms)
    people = admit(students, seed, terms, curriculum)
    dice = Dice(seed, people.number)
    ids = pa.array([f"S{number % 10**7:07}" for number in people.number.tolist()])

    attempts = known_attempts(study(people, curriculum, timetable, terms), people, dice, terms, today)
    gpa = grade_point_averages(attempts, students, terms, today)
    seats = _seats_left(attempts, curriculum, timetable, seed, terms)
    activities = activities_table(students)
    activity_ids = activities["activity_id"].to_pylist()
    tables = {
        "terms": terms_table(terms),
        **catalogue_tables(curriculum, coming.number),
        **degree_tables(curriculum, terms),
        "offerings": offerings_table(curriculum, timetable, terms, seats),
        "activities": activities,
        "students": files.students_table(people, ids, dice, curriculum, coming, gpa),
        "enrollments": enrollments_table(attempts, ids, curriculum, timetable, terms, today),
        "participations": participations_table(people, ids, dice, activities, curriculum.majors, terms),
        "major_preferences": files.preferences_table(people, ids, dice, curriculum, coming),
        "declarations": files.declarations_table(people, ids, curriculum, coming),
        "test_scores": files.scores_table(people, ids),
        "overrides": files.overrides_table(people, ids, dice, curriculum, coming, activity_ids),
    }
    tables = {name: conform(name, table) for name, table in tables.items()}

    # No standard column: it is there for the group audit, and no choice depends on it.
    gender = pa.array(list(GENDERS)).take(dice.weighted("gender", list(GENDERS.values())))
    tables["students"] = tables["students"].append_column("gender", gender)
    return tables


def _check_size(name: str, size: int) -> None:
    least, most = SIZES[name]
    if not least <= size <= most:
        raise BadInput(f"The demo cannot have {size:,} {name}. Give --{name} from {least} to {most:,}.")


def _seats_left(
    attempts: np.ndarray, curriculum: Curriculum, timetable: Timetable, seed: int, terms: list[Term]
) -> np.ndarray:
    coming = len(terms) - 1
    year_before = coming - 3  # A year has three terms.
    courses_taken = attempts["course"][attempts["term"] == year_before]
    last_year = np.bincount(courses_taken, minlength=len(curriculum.courses))
    bookings = attempts[attempts["term"] == coming]
    sections = np.concatenate([bookings["lecture"], bookings["lab"]])
    booked = np.bincount(sections[sections != NONE], minlength=len(timetable.course))
    dice = Dice(seed, np.array([course.serial for course in curriculum.courses]))
    return seats_left(timetable, dice, terms[coming], last_year, booked)
