"""A campus small enough to work out by hand what `popular` should list for one student."""

from tests.worlds import TERM_ROWS, World, table_rows, took

COMMON = [f"E{number:02}" for number in range(40)]
"""Electives, from the most popular to the least."""
RARE = ["CALC1", "CALC2", "CHEM", "LAB", "SEMINAR"]
"""Nobody else has taken these, so they are not among a student's 30 candidates."""
CALCULUS = table_rows("course_id required_course_id min_grade", ("CALC2", "CALC1", "C"))


def campus(*enrollments, major=None, **tables):
    """Sixty past students, and one called "reader" with the given rows."""
    others = [
        took(f"past{student:02}", course, "T3", "completed", "B")
        for place, course in enumerate(COMMON)
        for student in range(60 - place)
    ]
    past = sorted({row["student_id"] for row in others})
    return World(
        {
            "terms": TERM_ROWS,
            "students": [
                *({"student_id": student, "active": False} for student in past),
                {"student_id": "reader", "active": True, "major_id": major},
            ],
            "majors": table_rows("major_id title", ("BIO", "Biology"), ("ART", "Art")),
            "courses": [
                {"course_id": course, "title": course.title(), "hours": 3} for course in COMMON + RARE
            ],
            "enrollments": others + [took("reader", *row) for row in enrollments],
        }
        | tables
    )


def pins(*courses):
    return [{"student_id": "reader", "item_id": course, "action": "pin"} for course in courses]
