"""Microsoft School Data Sync: the classic files, and version 2.1, which is a dialect of OneRoster."""

from pipeline.errors import BadInput
from pipeline.sources.findings import Finding
from pipeline.sources.presets import oneroster
from pipeline.sources.presets.drafting import Draft, columns_of, read_rows
from pipeline.sources.readers.opening import Sources

VERSION_2 = oneroster.Dialect(
    sessions="sessionSourcedIds",
    code="code",
    subject="subject",
    grade="grade",
    teachers=("teacher", "professor", "instructor", "lecturer", "faculty"),
)
_NO_COURSES = (
    "The School Data Sync export does not say which course each class belongs to, so students would be "
    "offered other classes of what they have taken. Export it with {}."
)
_COURSE_NAMES = ("Course SIS ID", "Course Number", "Course Name")
_CATALOGUE = {"title": "Course Name", "description": "Course Description", "subject": "Course Subject"}
_TERM = {"term_id": "Term SIS ID", "start_date": "Term StartDate", "end_date": "Term EndDate"}


def fits(sources: Sources) -> bool:
    if _is_classic(sources):
        return True
    # OneRoster's classes have a schoolSourcedId and termSourcedIds instead.
    classes = columns_of(sources, "classes", "orgSourcedId", "sessionSourcedIds", "termSourcedIds")
    return oneroster.fits(sources) and bool(classes) and "termSourcedIds" not in classes


def tables(sources: Sources, findings: list[Finding]) -> dict[str, Draft]:
    return _classic(sources) if _is_classic(sources) else _version_2(sources, findings)


def _is_classic(sources: Sources) -> bool:
    return bool(columns_of(sources, "StudentEnrollment", "Section SIS ID"))


def _version_2(sources: Sources, findings: list[Finding]) -> dict[str, Draft]:
    sources.require("School Data Sync", "enrollments", "classes", "users", "roles")
    classes = read_rows(sources, "classes", ["sourcedId"], ["courseSourcedId"])
    if not sources.open().has("courses") or not any(row["courseSourcedId"] for row in classes):
        raise BadInput(_NO_COURSES.format("courses.csv, and courseSourcedId in classes.csv"))
    drafts = oneroster.Roster(sources, VERSION_2, absent=set()).tables(findings)
    # A class need not belong to a course or a session.
    courseless = [row["sourcedId"] for row in classes if not row["courseSourcedId"]]
    for name in ("enrollments", "course_instructors"):
        drafts[name]["where_not"]["classSourcedId"] = courseless
    if "offerings" in drafts:
        drafts["offerings"]["where_not"] |= {"courseSourcedId": "", VERSION_2.sessions: ""}
    return drafts


def _classic(sources: Sources) -> dict[str, Draft]:
    """Section.csv repeats its course and its term on every row."""
    sources.require("School Data Sync", "Section", "Student")
    titles = [*_COURSE_NAMES, *_CATALOGUE.values(), *_TERM.values(), "Term Name", "Status"]
    sections = read_rows(sources, "Section", ["SIS ID"], titles)
    filled = {title for title in titles if any(row[title] for row in sections)}
    course = next((title for title in _COURSE_NAMES if title in filled), None)
    if course is None:
        raise BadInput(_NO_COURSES.format("Course SIS ID in Section.csv"))
    term = next((title for title in ("Term SIS ID", "Term Name", "Term StartDate") if title in filled), None)

    catalogue = {column: title for column, title in _CATALOGUE.items() if title in filled}
    newest = ["Term StartDate", "SIS ID"] if "Term StartDate" in filled else ["SIS ID"]
    drafts = {
        "enrollments": _in_section("StudentEnrollment", "student_id", course),
        "students": _classic_students(sources),
        "courses": {
            "table": "Section",
            "where_not": {course: ""},
            "columns": {"course_id": course, **catalogue},
            "latest_by": newest,
        },
    }
    if sources.open().has("TeacherRoster"):
        drafts["course_instructors"] = _in_section("TeacherRoster", "instructor_id", course)
    if term:
        drafts["enrollments"]["columns"]["term_id"] = f"sections.{term}"
        closed = {"Status": "Inactive"} if "Status" in filled else {}
        drafts["offerings"] = {
            "table": "Section",
            "where_not": {course: "", term: ""} | closed,
            "columns": {"course_id": course, "term_id": term},
        }
    if term and "Term StartDate" in filled:
        dates = {column: title for column, title in _TERM.items() if title in filled}
        drafts["terms"] = {"table": "Section", "where_not": {term: ""}, "columns": dates | {"term_id": term}}
    return drafts


def _in_section(file: str, person_column: str, course: str) -> Draft:
    return {
        "table": file,
        "lookups": {"sections": {"table": "Section", "match": "Section SIS ID", "key": "SIS ID"}},
        "columns": {person_column: "SIS ID", "course_id": f"sections.{course}"},
    }


def _classic_students(sources: Sources) -> Draft:
    given = columns_of(sources, "Student", "Grade", "Status")
    draft: Draft = {"table": "Student", "columns": {"student_id": "SIS ID"}}
    if "Grade" in given:
        draft["columns"]["level"] = "Grade"
    if "Status" in given:
        draft["columns"]["active"] = "Status"
        draft["values"] = {"active": {"Active": True, "Inactive": False}}
    return draft
