"""Courses: a standing core in subjects and levels, and special topics that come and go."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.demo.chance import COHORTS, Dice, term_ids
from pipeline.demo.names import FIELDS, LEVELS, PROGRAMS, THEMES, numbered

TOPIC_TERMS = 8
MIN_GRADE = "C"


class Catalogue(NamedTuple):
    """Arrays by course, core first and then topics from the oldest. -1 stands for no course."""

    subjects: int
    core: int
    number: np.ndarray  # The same on any day, unlike the position.
    listed: np.ndarray  # False for topics so old that the records no longer show them.
    subject: np.ndarray
    level: np.ndarray
    theme: np.ndarray
    instructor: np.ndarray
    offered: np.ndarray  # By term, then course.
    repeatable: np.ndarray
    sequel: np.ndarray
    required: np.ndarray
    alternative: np.ndarray
    needs_grade: np.ndarray
    corequisite: np.ndarray
    same_as: np.ndarray


def count_majors(catalogue: Catalogue) -> int:
    return int(np.clip(catalogue.subjects, 2 * len(PROGRAMS), len(FIELDS)))


def plan_catalogue(courses: int, seed: int, terms: np.ndarray) -> Catalogue:
    each_term = max(1, courses // 120)
    span = COHORTS + TOPIC_TERMS - 1
    core = courses - min(span * each_term, courses // 4)
    subjects = len(PROGRAMS) * max(1, core // 12 // len(PROGRAMS))
    topics = np.arange((terms[-1] + 1 - span) * each_term, (terms[-1] + 1) * each_term)
    number = np.concatenate([np.arange(core), core + topics])
    dice, course = Dice(seed, number), np.arange(len(number))
    standing = course < core

    subject = np.where(standing, course % subjects, dice.below("subject", subjects))
    per_level = max(1, round(core / subjects / len(LEVELS)))
    place = course // subjects
    level = np.where(standing, np.minimum(place // per_level, 3), 1 + dice.below("level", 2))
    stride = per_level * subjects
    required = np.where(standing & (level > 0) & dice.chance("required", 0.55), course - stride, -1)
    # The alternative is at the same level as the required course, in a neighbouring subject.
    beside = required - subject + (subject + 1) % subjects
    alternative = np.where((required >= 0) & dice.chance("alternative", 0.3), beside, -1)
    laboratory = standing & (place > 0) & (required < 0) & dice.chance("corequisite", 0.15)
    same_as = np.full(len(course), -1)
    twins = core - 1 - 2 * np.arange(max(1, subjects // 6))
    same_as[twins], same_as[twins - 1] = twins - 1, twins

    age = terms[:, None] - (number - core) // each_term
    in_season = (level == 0) | dice.chance("all year", 0.65) | (terms[:, None] % 2 == dice.below("season", 2))
    return Catalogue(
        subjects=subjects,
        core=core,
        number=number,
        listed=standing | (course >= len(course) - (courses - core)),
        subject=subject,
        level=level,
        theme=dice.below("theme", max(len(THEMES) // 2, core // 20)),
        instructor=subject * 4 + dice.below("instructor", 4),
        offered=np.where(standing, in_season, (age >= 0) & (age < TOPIC_TERMS)),
        repeatable=standing & (course % 37 == 11),
        sequel=np.where(course + stride < core, course + stride, -1),
        required=required,
        alternative=alternative,
        needs_grade=dice.chance("needs grade", 0.3),
        corequisite=np.where(laboratory, course - subjects, -1),
        same_as=same_as,
    )


def course_ids(catalogue: Catalogue) -> pa.Array:
    codes = [FIELDS[subject % len(FIELDS)][0] for subject in catalogue.subject]
    serials = catalogue.number.copy()
    serials[catalogue.core :] %= 10 * len(serials)
    return pa.array(
        f"{code}-{level + 1}{serial:02}" if course < catalogue.core else f"{code}-T{serial}"
        for course, (code, level, serial) in enumerate(zip(codes, catalogue.level, serials, strict=True))
    )


def major_ids(catalogue: Catalogue) -> pa.Array:
    return pa.array([f"M-{field[0]}" for field in FIELDS[: count_majors(catalogue)]])


def catalogue_tables(catalogue: Catalogue, seed: int, terms: np.ndarray) -> dict[str, pa.Table]:
    ids, majors, listed = course_ids(catalogue), major_ids(catalogue), catalogue.listed
    dice = Dice(seed, catalogue.number)
    themes = [numbered(THEMES[theme % len(THEMES)], theme // len(THEMES)) for theme in catalogue.theme]
    courses = pa.Table.from_pylist([_describe(catalogue, *pair) for pair in enumerate(themes)])
    for name, column in {
        "course_id": ids,
        "hours": np.array([16.0, 32, 32, 48, 48, 64])[dice.below("hours", 6)],
        "active": catalogue.offered[-2:].any(axis=0),
        "repeatable": catalogue.repeatable,
    }.items():
        courses = courses.append_column(name, pa.array(column))

    term, offered = np.nonzero(catalogue.offered & listed)
    seats = np.where(dice.chance(f"full {terms[-1]}", 0.07), 0, 1 + dice.below(f"seats {terms[-1]}", 40))
    twins = np.flatnonzero(catalogue.same_as > np.arange(len(ids)))
    major, counted = np.nonzero(
        catalogue.subject[: catalogue.core] == np.arange(len(majors))[:, None] % catalogue.subjects
    )
    tags = {"course_id": ids, "relation": ["theme"] * len(ids), "value": themes}
    teaching = {"course_id": ids, "instructor_id": [f"I{teacher:05}" for teacher in catalogue.instructor]}
    return {
        "courses": courses.filter(listed),
        "course_instructors": pa.table(teaching).filter(listed),
        "course_tags": pa.table(tags).filter(listed),
        "offerings": pa.table(
            {
                "course_id": ids.take(offered),
                "term_id": term_ids(terms).take(term),
                "seats_left": pa.array(seats[offered], mask=term < len(terms) - 1),
            }
        ),
        "prerequisites": _prerequisites(catalogue, ids),
        "equivalences": pa.table(
            {"course_id": ids.take(twins), "same_as_course_id": ids.take(catalogue.same_as[twins])}
        ),
        "majors": pa.table(
            {
                "major_id": majors,
                "title": [field[1] for field in FIELDS[: len(majors)]],
                "active": [True] * len(majors),
            }
        ),
        "requirements": pa.table({"major_id": majors.take(major), "course_id": ids.take(counted)}),
    }


def _describe(catalogue: Catalogue, course: int, theme: str) -> dict[str, str]:
    # Cross-listed courses are one course under two codes, so they share their wording.
    original = max(course, catalogue.same_as[course])
    _, field, *topics = FIELDS[catalogue.subject[original] % len(FIELDS)]
    topic = topics[catalogue.number[original] // catalogue.subjects % len(topics)]
    kind = LEVELS[catalogue.level[original]] if course < catalogue.core else "Special Topics in"
    repeat, own = divmod(int(catalogue.subject[course]), len(FIELDS))
    return {
        "title": f"{kind} {topic}" if catalogue.same_as[course] >= 0 else f"{kind} {topic}: {theme}",
        "description": f"{topic} for students of {field.lower()}, with cases from {theme.lower()}.",
        "subject": numbered(FIELDS[own][1], repeat),
        "department": f"School of {PROGRAMS[own % len(PROGRAMS)]}",
        "level": str(100 * (catalogue.level[course] + 1)),
    }


def _prerequisites(catalogue: Catalogue, ids: pa.Array) -> pa.Table:
    rules = np.stack([catalogue.required, catalogue.alternative, catalogue.corequisite], axis=1)
    course, rule = np.nonzero(rules >= 0)
    concurrent = rule == 2
    return pa.table(
        {
            "course_id": ids.take(course),
            "required_course_id": ids.take(rules[course, rule]),
            "group": pa.array(np.full(len(course), "1"), mask=catalogue.alternative[course] < 0),
            "min_grade": pa.array(
                np.full(len(course), MIN_GRADE), mask=concurrent | ~catalogue.needs_grade[course]
            ),
            "concurrent": concurrent,
        }
    )
