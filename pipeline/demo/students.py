"""What the university has on file about each student, apart from their courses and clubs."""

from datetime import timedelta

import numpy as np
import pyarrow as pa

from pipeline.demo import names
from pipeline.demo.calendar import Term, main_term
from pipeline.demo.catalogue import Row, course_ids, tables_of
from pipeline.demo.curriculum import NONE, Curriculum
from pipeline.demo.degrees import PLACEMENT_RULE, catalog_year_of, degree_ids, rule_id
from pipeline.demo.dice import Dice
from pipeline.demo.people import DECLARED_BY, FULL_LOAD, People
from pipeline.demo.registration import GRADUATE_YEAR


def students_table(
    people: People, ids: pa.Array, dice: Dice, curriculum: Curriculum, coming: Term, gpa: np.ndarray
) -> pa.Table:
    """Level and major are as they stand for the coming term. Graduates stay active until it begins."""
    terms_done = coming.number - people.first_term
    is_graduate = people.career == names.GRADUATE
    has_declared = ~is_graduate & (terms_done >= DECLARED_BY - dice.below("declared", 3))
    year = np.minimum(terms_done // 2 + 1, 4)
    last_terms, last_term = np.unique(people.first_term + people.study_terms - 1, return_inverse=True)
    last_days = pa.array([main_term(number).end for number in last_terms.tolist()])
    return pa.table(
        {
            "student_id": ids,
            "active": terms_done <= people.study_terms,
            "opt_out": people.number % 83 == 7,
            "program": pa.array(names.PROGRAMS).take(people.program),
            "major_id": pa.array(degree_ids(curriculum)).take(pa.array(people.major, mask=~has_declared)),
            "level": np.where(is_graduate, GRADUATE_YEAR, year),
            "gpa": pa.array(gpa.round(2), from_pandas=True),
            "monthly_spend": np.exp(6.4 + 0.4 * people.wealth).round(),
            "career": pa.array(names.CAREERS).take(people.career),
            "campus": pa.array(names.CAMPUSES).take(people.campus),
            "graduates_on": last_days.take(last_term),
            "load": pa.array(people.load, mask=people.load == FULL_LOAD),
            "catalog_year": catalog_year_of(people.first_term),
        }
    )


def preferences_table(
    people: People, ids: pa.Array, dice: Dice, curriculum: Curriculum, coming: Term
) -> pa.Table:
    """Most undergraduates rank two or three majors, and many do so before they start."""
    is_new = people.first_term == coming.number
    answered = dice.chance("ranked majors", np.where(is_new, 0.6, 0.9)) & (people.career != names.GRADUATE)
    ranked = np.where(dice.chance("two", 0.15), 2, 3) * answered
    choices = np.stack([people.first_choice, people.second_choice, people.third_choice], axis=1)
    student, rank = np.nonzero(np.arange(3) < ranked[:, None])
    return pa.table(
        {
            "student_id": ids.take(student),
            "major_id": pa.array(degree_ids(curriculum)).take(choices[student, rank]),
            "rank": rank + 1,
        }
    )


def declarations_table(people: People, ids: pa.Array, curriculum: Curriculum, coming: Term) -> pa.Table:
    """Second majors and minors, under the catalogue of the year in which they were declared."""
    declared_in = people.first_term + DECLARED_BY
    student = np.flatnonzero((people.second_degree != NONE) & (declared_in <= coming.number))
    return pa.table(
        {
            "student_id": ids.take(student),
            "major_id": pa.array(degree_ids(curriculum)).take(people.second_degree[student]),
            "catalog_year": catalog_year_of(declared_in[student]),
        }
    )


def scores_table(people: People, ids: pa.Array) -> pa.Table:
    """The scores of those who sat the placement test on admission."""
    student = np.flatnonzero(people.test_score != NONE)
    return pa.table(
        {
            "student_id": ids.take(student),
            "test_id": pa.repeat(names.PLACEMENT_TEST, len(student)),
            "score": people.test_score[student],
        }
    )


def overrides_table(
    people: People, ids: pa.Array, dice: Dice, curriculum: Curriculum, coming: Term, activities: list[str]
) -> pa.Table:
    """Waivers, dismissals, advisers' pins, and placements that have been signed off."""
    courses = course_ids(curriculum)
    degrees = degree_ids(curriculum)
    student_ids = ids.to_pylist()
    rows: list[Row] = []

    def add(action: str, target: str, items: list[str], chosen: np.ndarray, **cells: object) -> None:
        for student in np.flatnonzero(chosen != NONE):
            row = {"student_id": student_ids[student], "item_id": items[chosen[student]]}
            rows.append(row | {"action": action, "target": target} | cells)

    def sometimes(what: str, share: float, chosen: np.ndarray) -> np.ndarray:
        return np.where(dice.chance(what, share), chosen, NONE)

    add("allow", "course", courses, people.waived)
    add("deny", "course", courses, people.dismissed)
    add("deny", "major", degrees, sometimes("dismissed major", 0.03, people.third_choice))
    activity = dice.below("dismissed activity", len(activities))
    add("deny", "activity", activities, sometimes("dismissed an activity", 0.03, activity))

    # Advisers pin a course of the home subject for one registration. Last term's pins have run out.
    for term in (main_term(coming.number - 1), coming):
        place = dice.below(f"pinned place {term.term_id}", curriculum.standing // curriculum.subjects)
        pinned = sometimes(f"pin {term.term_id}", 0.06, place * curriculum.subjects + people.home)
        is_studying = (people.first_term <= term.number) & (
            term.number < people.first_term + people.study_terms
        )
        is_free = (pinned != people.dismissed) & (pinned != people.waived)
        until = term.registration_ends - timedelta(days=1)
        add("pin", "course", courses, np.where(is_studying & is_free, pinned, NONE), until=until)

    is_senior = (coming.number - people.first_term >= 6) & (people.career != names.GRADUATE)
    is_placed = is_senior & (people.program == names.ENGINEERING) & dice.chance("placed", 0.9)
    catalog_year = catalog_year_of(people.first_term)
    for student in np.flatnonzero(is_placed):
        rule = rule_id(degrees[people.major[student]], catalog_year[student], PLACEMENT_RULE)
        rows.append(
            {"student_id": student_ids[student], "item_id": rule, "action": "allow", "target": "rule"}
        )
    return tables_of({"overrides": rows})["overrides"]
