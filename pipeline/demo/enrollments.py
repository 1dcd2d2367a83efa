"""The simulated attempts, as far as the registrar knows of them today."""

from datetime import date

import numpy as np
import pyarrow as pa

from pipeline.demo.calendar import Term, term_ids
from pipeline.demo.catalogue import course_ids
from pipeline.demo.curriculum import NONE, Curriculum
from pipeline.demo.dice import Dice
from pipeline.demo.people import People
from pipeline.demo.registration import GRADES, TRANSFERRED, WITHDRAWN
from pipeline.demo.timetable import Timetable, section_ids

EARLY_SHARE = 0.12
TRANSFER_CREDITS = 4.0
POINTS = {"F": 0, "D": 1, "C-": 1.7, "C": 2, "C+": 2.3, "B-": 2.7, "B": 3, "B+": 3.3, "A-": 3.7, "A": 4}


def known_attempts(
    attempts: np.ndarray, people: People, dice: Dice, terms: list[Term], today: date
) -> np.ndarray:
    """All attempts in terms whose registration has closed, and the bookings of a few early students."""
    student = attempts["student"]
    term = attempts["term"]
    is_closed = np.array([each.registration_ends <= today for each in terms])
    is_graded = np.array([each.end < today for each in terms])
    coming = terms[-1]

    is_early = dice.chance(f"early {coming.term_id}", EARLY_SHARE) & (people.first_term < coming.number)
    # Nobody books the retake of a course that they have yet to fail.
    awaits_grade = (attempts["last_tried"] != NONE) & ~is_graded[attempts["last_tried"]]
    is_early[student[awaits_grade & ~is_closed[term]]] = False
    choices_booked = 1 + dice.below(f"bookings {coming.term_id}", 4)
    # Summer courses are all booked, since the fall's may build on them.
    is_chosen = (term < len(terms) - 1) | (attempts["priority"] < choices_booked[student])
    return attempts[is_closed[term] | (is_early[student] & is_chosen)]


def enrollments_table(
    attempts: np.ndarray,
    student_ids: pa.Array,
    curriculum: Curriculum,
    timetable: Timetable,
    terms: list[Term],
    today: date,
) -> pa.Table:
    """A row for each attempt. A booking for the coming term has a second row for its lab section."""
    labs = attempts[(attempts["term"] == len(terms) - 1) & (attempts["lab"] != NONE)]
    rows = np.concatenate([attempts, labs])
    section = np.concatenate([attempts["lecture"], labs["lab"]])
    is_lab = np.arange(len(rows)) >= len(attempts)

    has_begun = np.array([term.start <= today for term in terms])[rows["term"]]
    has_ended = np.array([term.end < today for term in terms])[rows["term"]]
    is_transfer = rows["grade"] == TRANSFERRED
    statuses = {
        "transferred": is_transfer,
        "registered": ~has_begun,
        "in_progress": ~has_ended,
        "withdrawn": rows["grade"] == WITHDRAWN,
        "completed": has_ended,
    }
    first_that_holds = np.argmax(list(statuses.values()), axis=0)
    return pa.table(
        {
            "student_id": student_ids.take(rows["student"]),
            "course_id": pa.array(course_ids(curriculum)).take(rows["course"]),
            "term_id": term_ids(terms).take(rows["term"]),
            "status": pa.array(list(statuses)).take(first_that_holds),
            "grade": pa.array(GRADES).take(pa.array(rows["grade"], mask=~has_ended)),
            "section_id": section_ids(timetable).take(pa.array(section, mask=section == NONE)),
            "credits": pa.array(np.where(is_transfer, TRANSFER_CREDITS, 0), mask=~(is_transfer | is_lab)),
        }
    )


def grade_point_averages(attempts: np.ndarray, students: int, terms: list[Term], today: date) -> np.ndarray:
    """NaN for a student who has no letter grade yet."""
    points = np.array([POINTS.get(grade or "", np.nan) for grade in GRADES])[attempts["grade"]]
    has_ended = np.array([term.end < today for term in terms])[attempts["term"]]
    counts = has_ended & ~np.isnan(points)
    student = attempts["student"][counts]
    totals = np.bincount(student, points[counts], students)
    grades = np.bincount(student, minlength=students)
    return totals / np.where(grades > 0, grades, np.nan)
