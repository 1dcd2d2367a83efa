"""The curriculum as input tables: what each course is, and who may take it."""

from typing import Any

import pyarrow as pa

from pipeline.data.schema import LAYOUTS
from pipeline.demo import names
from pipeline.demo.curriculum import (
    ADVANCED,
    CAPSTONE,
    MIN_GRADE,
    MIN_SCORE,
    NONE,
    TOPIC_TERMS,
    WORKSHOP,
    Course,
    Curriculum,
)

Row = dict[str, Any]
YEARS = range(1, 6)  # The values of `students.level`. Graduate students are in the fifth.


def course_number(course: Course) -> int:
    """The level in hundreds, and then the place. Special topics all end in 95."""
    ending = 95 if course.place == NONE else course.place + 1
    return 100 * (course.level + 1) + ending


def course_ids(curriculum: Curriculum) -> list[str]:
    """Each course's ID, by position."""
    ids = []
    for course in curriculum.courses:
        code = names.subject_code(course.subject)
        if course.place == NONE:
            ids.append(f"{code}-T{course.serial % (10 * len(curriculum.courses))}")
        else:
            ids.append(f"{code}-{course_number(course)}")
    return ids


def tables_of(rows: dict[str, list[Row]]) -> dict[str, pa.Table]:
    """Input tables from plain rows, which may leave out their empty cells."""
    return {name: pa.Table.from_pylist(part, LAYOUTS[name].schema) for name, part in rows.items()}


def catalogue_tables(curriculum: Curriculum, coming_term: int) -> dict[str, pa.Table]:
    """`courses`, and every table that has rows for a course alone."""
    ids = course_ids(curriculum)
    rows: dict[str, list[Row]] = {}
    for position, course in enumerate(curriculum.courses):
        own_rows = {
            "courses": [_description(position, curriculum, coming_term)],
            "course_instructors": [{"instructor_id": f"I{course.instructor:05}"}],
            "course_tags": _tags(course),
            "prerequisites": _prerequisites(course, ids),
            "restrictions": _restrictions(course, curriculum),
            "antirequisites": _antirequisites(course, ids),
            "equivalences": _equivalences(position, curriculum, ids),
        }
        for name, part in own_rows.items():
            rows.setdefault(name, []).extend({"course_id": ids[position]} | row for row in part)
    return tables_of(rows)


def _theme(course: Course) -> str:
    repeat, theme = divmod(course.theme, len(names.THEMES))
    return names.numbered(names.THEMES[theme], repeat)


def _description(position: int, curriculum: Curriculum, coming_term: int) -> Row:
    course = curriculum.courses[position]
    # Cross-listed courses are one course under two codes, so they share their wording.
    original = curriculum.courses[min(position, course.counts_as)] if curriculum.is_twin(position) else course
    _, field, *topics = names.FIELDS[original.subject % len(names.FIELDS)]
    topic = topics[original.serial // curriculum.subjects % len(topics)]
    is_retired = course.place == NONE and course.debut + TOPIC_TERMS < coming_term
    return {
        "title": _title(original, topic),
        "description": f"{topic} for students of {field.lower()}, with cases from {_theme(course).lower()}.",
        "subject": names.subject_name(course.subject),
        "department": f"School of {names.PROGRAMS[course.subject % len(names.PROGRAMS)]}",
        "number": str(course_number(course)),
        "level": str(100 * (course.level + 1)),
        "hours": course.credits,
        "active": not is_retired,
        "repeatable": course.repeatable,
    }


def _title(course: Course, topic: str) -> str:
    if course.place == NONE:
        return f"Special Topics in {topic}: {_theme(course)}"
    if course.is_lab:
        return f"{topic} Laboratory"
    if course.place == CAPSTONE:
        return f"Capstone in {names.subject_name(course.subject)}"
    if course.barred_by != NONE:
        return f"Survey of {topic}" if course.counts_as == NONE else f"Honours {topic}"
    return f"{names.LEVELS[course.level]} {topic}: {_theme(course)}"


def _tags(course: Course) -> list[Row]:
    rows = [{"relation": "theme", "value": _theme(course)}]
    if course.place in (ADVANCED, WORKSHOP):
        rows.append({"relation": "attribute", "value": names.WRITING_TAG})
    return rows


def _prerequisites(course: Course, ids: list[str]) -> list[Row]:
    min_grade = MIN_GRADE if course.needs_grade else None
    ways_in: list[Row] = [
        {"required_course_id": ids[required], "min_grade": min_grade, "concurrent": False}
        for required in (course.required, course.alternative)
        if required != NONE
    ]
    if course.by_placement:
        ways_in.append({"test_id": names.PLACEMENT_TEST, "min_score": MIN_SCORE})
    group = "1" if len(ways_in) > 1 else None
    rows = [row | {"group": group} for row in ways_in]
    if course.corequisite != NONE:
        rows.append({"required_course_id": ids[course.corequisite], "concurrent": True})
    return rows


def _restrictions(course: Course, curriculum: Curriculum) -> list[Row]:
    rows: list[Row] = []
    if course.majors_only or course.not_for_majors:
        for major in curriculum.majors_in(course.subject):
            rows.append(
                {"attribute": "major", "value": names.major_id(major), "exclude": course.not_for_majors}
            )
    if course.program != NONE:
        rows.append({"attribute": "program", "value": names.PROGRAMS[course.program]})
    if course.career != NONE:
        rows.append({"attribute": "career", "value": names.CAREERS[course.career]})
    if course.campus != NONE:
        rows.append({"attribute": "campus", "value": names.CAMPUSES[course.campus]})
    if course.min_year:
        rows.extend({"attribute": "level", "value": str(year)} for year in YEARS if year >= course.min_year)
    if course.min_credits:
        rows.append({"attribute": "min_credits", "value": str(course.min_credits)})
    if course.needs_consent:
        rows.append({"attribute": "consent"})
    return rows


def _antirequisites(course: Course, ids: list[str]) -> list[Row]:
    if course.barred_by == NONE:
        return []
    return [{"barred_by_course_id": ids[course.barred_by]}]


def _equivalences(position: int, curriculum: Curriculum, ids: list[str]) -> list[Row]:
    other = curriculum.courses[position].counts_as
    is_twin = curriculum.is_twin(position)
    # One row says it for both twins.
    if other == NONE or (is_twin and other < position):
        return []
    return [{"same_as_course_id": ids[other], "one_way": not is_twin}]
