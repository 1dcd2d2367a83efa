"""Canvas SIS CSV. A Canvas course is one term's run of a course; its short name is what recurs."""

from typing import Any

from pipeline.errors import BadInput
from pipeline.sources.readers.opening import Sources

LIVE = {"status": "deleted"}
# Canvas allows terms with no start date. Their courses count, at no known time.
DATED = {"start_date": ""}
# Past terms' enrolments are usually left active, so that status says no more than "taken".
STATUSES = {"active": None, "deleted_last_completed": None, "inactive": "withdrawn"}


def canvas(sources: Sources) -> dict[str, dict[str, Any]]:
    sources.require("Canvas", "enrollments", "courses")
    has = sources.open().has
    given = sources.peek("enrollments", "course_id", "section_id", "role", "role_id", whole=True)
    own = sources.config.tables.get("enrollments")
    named = "role" in given and ("role_id" not in given or (given["role"].codes >= 0).all())
    if not named and not (own and own.where):
        raise BadInput(
            "enrollments.csv gives roles by role_id, which differs between Canvas accounts. List the student "
            "roles' IDs in the settings, such as tables.enrollments.where: {role_id: [3]}."
        )
    students = own.where if own and own.where else {"role": ["student", "StudentEnrollment"]}
    described = sources.peek("courses", "course_id", "term_id", "account_id")
    dated = (
        "term_id" in described
        and has("terms")
        and "start_date" in sources.peek("terms", "term_id", "start_date")
    )

    lookups = _course_of_enrollment(sources, set(given))
    places = [name for name in ("moved", "courses") if name in lookups]
    term = {"first_of": [f"{name}.term_id" for name in places]} if "term_id" in described else None
    if dated:
        lookups["terms"] = _maybe(term, "term_id", where_not=DATED)
    if has("users"):
        lookups["users"] = _maybe("user_id", "user_id")
    deleted = LIVE | {
        f"{name}.status": "deleted" for name in ("sections", "courses", "users") if name in lookups
    }
    enrolled = {"table": "enrollments", "lookups": lookups, "where_not": deleted}
    course = {"course_id": {"first_of": [f"{name}.short_name" for name in places]}}
    runs = {
        "table": "courses",
        "lookups": {"terms": _maybe("term_id", "term_id", where_not=DATED)} if dated else {},
    }
    department = "account_id" if "account_id" in described else None

    tables: dict[str, dict[str, Any]] = {
        "enrollments": {
            **enrolled,
            "where": students,
            "columns": {**course, "student_id": "user_id", "term_id": "terms.term_id" if dated else term},
            "values": {"status": STATUSES},
        },
        "courses": {
            **runs,
            "where_not": LIVE,
            "columns": {"course_id": "short_name", "title": "long_name", "department": department},
            "latest_by": ["terms.start_date", "course_id"] if dated else ["course_id"],
        },
    }
    if "role" in given:
        tables["course_instructors"] = {
            **enrolled,
            "where": {"role": ["teacher", "TeacherEnrollment"]},
            "columns": {**course, "instructor_id": "user_id"},
        }
    if has("users"):
        # users.csv does not say who is a student; their enrolments do.
        tables["students"] = {
            "table": "users",
            "lookups": {"enrollments": _maybe("user_id", "user_id", where=students)},
            "where_not": LIVE | {"enrollments.user_id": ""},
            "columns": {"student_id": "user_id", "active": "status"},
            "values": {"active": {"active": True, "suspended": False}},
        }
    if dated:
        tables["terms"] = {"where_not": DATED}
        tables["offerings"] = {
            **runs,
            "where_not": LIVE | {"terms.term_id": ""},
            "columns": {"course_id": "short_name"},
        }
    elif has("terms"):
        tables["terms"] = {"skip": True}
    if "sections" in lookups and "moved" in lookups:
        tables["equivalences"] = {
            "table": "xlists",
            "lookups": {
                "sections": lookups["sections"],
                "home": _maybe("sections.course_id", "course_id", table="courses", where_not=LIVE),
                "moved": _maybe("xlist_course_id", "course_id", table="courses", where_not=LIVE),
            },
            "where": {"status": "active"},
            "where_not": {"home.short_name": "", "moved.short_name": ""},
            "columns": {"course_id": "home.short_name", "same_as_course_id": "moved.short_name"},
        }
    return tables


def _course_of_enrollment(sources: Sources, given: set[str]) -> dict[str, Any]:
    """Lookups that lead to the section's own course, `courses`, and to where it is cross-listed, `moved`."""
    lookups: dict[str, Any] = {}
    pointers = ["course_id"] if "course_id" in given else []
    if not pointers:
        sources.require("Canvas", "sections")
    if sources.open().has("sections") and ("section_id" in given or not pointers):
        lookups["sections"] = _maybe("section_id", "section_id")
        pointers.insert(0, "sections.course_id")
    lookups["courses"] = {"match": {"first_of": pointers}, "key": "course_id"}
    if "section_id" in given and sources.open().has("xlists"):
        lookups["xlists"] = _maybe("section_id", "section_id", where={"status": "active"})
        lookups["moved"] = _maybe("xlists.xlist_course_id", "course_id", table="courses", where_not=LIVE)
    return lookups


def _maybe(match: Any, key: str, **selection: Any) -> dict[str, Any]:
    return {"match": match, "key": key, "optional": True, **selection}
