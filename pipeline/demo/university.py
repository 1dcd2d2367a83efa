"""The synthetic university's records, as its student information system would hold them today."""

from datetime import date

import numpy as np
import pyarrow as pa

from pipeline.data.schema import conform
from pipeline.demo.catalogue import catalogue_tables, course_ids, major_ids, plan_catalogue
from pipeline.demo.chance import STUDY_TERMS, Dice, start_of, term_ids, terms_around
from pipeline.demo.clubs import club_tables
from pipeline.demo.names import PROGRAMS
from pipeline.demo.people import People, admit
from pipeline.demo.transcripts import GRADES, POINTS, WITHDRAWN, study
from pipeline.errors import BadInput

SIZES = {"students": (100, 5_000_000), "courses": (32, 500_000)}


def generate(students: int, courses: int, seed: int, today: date) -> dict[str, pa.Table]:
    """Every input table. Each new term adds a cohort and a few courses, and drops the oldest of both."""
    for name, size in {"students": students, "courses": courses}.items():
        least, most = SIZES[name]
        if not least <= size <= most:
            raise BadInput(f"The demo cannot have {size:,} {name}. Give --{name} from {least} to {most:,}.")
    terms = terms_around(today)
    running = len(terms) - 2
    catalogue = plan_catalogue(courses, seed, terms)
    people = admit(students, seed, terms, catalogue)
    dice = Dice(seed, people.number)
    ids = pa.array([f"S{number:07}" for number in (people.number % 10**7).tolist()])

    taken, grades = study(people, catalogue, load=min(7, courses // 20 + 1))
    term = (people.joined[:, None] + np.arange(STUDY_TERMS))[:, :, None]
    # A few students have registered for one course, though not to retake one that they have yet to fail.
    early = dice.chance(f"registered {terms[-1]}", 0.12) & (people.joined <= running)
    registered = np.zeros(taken.shape, bool)
    registered[:, 1:, 0] = early[:, None] & (taken[:, 1:, :1] != taken[:, :-1]).all(axis=2)
    student, step, slot = np.nonzero(
        (taken >= 0) & catalogue.listed[taken] & ((term <= running) | registered)
    )
    when, grade = people.joined[student] + step, grades[student, step, slot]
    status = np.select([when > running, when == running, grade == WITHDRAWN], [3, 2, 1], 0)
    enrollments = {
        "student_id": ids.take(student),
        "course_id": course_ids(catalogue).take(taken[student, step, slot]),
        "term_id": term_ids(terms).take(when),
        "status": pa.array(["completed", "withdrawn", "in_progress", "registered"]).take(status),
        "grade": pa.array(GRADES).take(pa.array(grade, mask=when >= running)),
    }
    graded = (when < running) & ~np.isnan(POINTS)[grade]
    marks = np.bincount(student[graded], minlength=students)
    gpa = np.bincount(student[graded], POINTS[grade[graded]], students) / np.where(marks, marks, np.nan)

    majors = major_ids(catalogue)
    answered = dice.chance("ranked majors", np.where(people.joined > running, 0.6, 0.9))
    chooser, rank = np.nonzero(answered[:, None] & (np.arange(3) < 3 - dice.chance("two", 0.15)[:, None]))
    preferences = {
        "student_id": ids.take(chooser),
        "major_id": majors.take(people.choices[chooser, rank]),
        "rank": rank + 1,
    }
    tables = {
        "enrollments": pa.table(enrollments),
        "major_preferences": pa.table(preferences),
        "students": _students(people, dice, ids, majors, gpa, running),
        "terms": pa.table({"term_id": term_ids(terms), "start_date": [start_of(term) for term in terms]}),
        **catalogue_tables(catalogue, seed, terms),
        **club_tables(people, ids, seed, terms),
    }
    tables = {name: conform(name, table) for name, table in tables.items()}
    gender = pa.array(["female", "male", "non-binary"]).take(np.digitize(dice.uniform("gender"), [0.5, 0.97]))
    return tables | {"students": tables["students"].append_column("gender", gender)}


def _students(
    people: People, dice: Dice, ids: pa.Array, majors: pa.Array, gpa: np.ndarray, running: int
) -> pa.Table:
    finished = running - people.joined
    return pa.table(
        {
            "student_id": ids,
            "active": finished < STUDY_TERMS,
            "opt_out": people.number % 83 == 7,
            "program": pa.array(PROGRAMS).take(people.major % len(PROGRAMS)),
            "major_id": majors.take(pa.array(people.major, mask=finished < 3 + dice.below("declared", 2))),
            "level": np.clip(finished // 2 + 1, 1, 4),
            "gpa": pa.array(gpa.round(2), from_pandas=True),
            "monthly_spend": np.exp(6.4 + 0.4 * people.wealth).round(),
        }
    )
