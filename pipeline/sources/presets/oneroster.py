"""OneRoster CSV 1.1 and 1.2: enrollments point to classes, and classes to courses and terms."""

from typing import Any

from pipeline.errors import BadInput
from pipeline.sources.findings import Finding, Place
from pipeline.sources.readers.opening import Sources

FILES = ("academicSessions", "classes", "courses", "enrollments", "roles", "users")
# Exporters still write version 1.0's "inactive" for a removal.
REMOVED = ["tobedeleted", "inactive"]


def oneroster(sources: Sources, findings: list[Finding]) -> dict[str, dict[str, Any]]:
    _check_manifest(sources, findings)
    sources.require("OneRoster", "enrollments", "classes", "courses", "users")
    has = {
        name: sources.peek(name, "sourcedId", "status", "grades", "subjects", "orgSourcedId").keys()
        for name in FILES
        if sources.open().has(name)
    }

    def removed(own: str, *joined: str) -> dict[str, list[str]]:
        files = {"status": own} | {f"{name}.status": name for name in joined}
        return {column: REMOVED for column, name in files.items() if "status" in has[name]}

    def optional(file: str, **columns: str) -> dict[str, Any]:
        return {column: _first(name) for column, name in columns.items() if name in has[file]}

    def in_class(role: str, **columns: Any) -> dict[str, Any]:
        return {
            "table": "enrollments",
            "lookups": {
                "classes": {"match": "classSourcedId", "key": "sourcedId"},
                "users": {"match": "userSourcedId", "key": "sourcedId", "optional": True},
            },
            "where": {"role": role},
            "where_not": removed("enrollments", "classes", "users"),
            "columns": {"course_id": "classes.courseSourcedId", **columns},
        }

    catalogue = optional(
        "courses", department="orgSourcedId", subject="subjects", level="grades", active="status"
    )
    # A removed course stays as history for those who took it.
    activity = {"active": {"active": True, **dict.fromkeys(REMOVED, False)}} if "active" in catalogue else {}
    tables = {
        "enrollments": in_class(
            "student", student_id="userSourcedId", term_id=_first("classes.termSourcedIds"), status=None
        ),
        "course_instructors": in_class("teacher", instructor_id="userSourcedId"),
        "students": {
            "table": "users",
            "where": {"role": "student"},
            "where_not": removed("users"),
            "columns": {
                "student_id": "sourcedId",
                "active": "enabledUser",
                **optional("users", level="grades"),
            },
        },
        "courses": {"columns": {"course_id": "sourcedId", **catalogue}, "values": activity},
        "offerings": {
            "table": "classes",
            "where_not": removed("classes"),
            "columns": {"course_id": "courseSourcedId", "term_id": {"join": "termSourcedIds", "split": ","}},
        },
    }
    if "academicSessions" in has:
        tables["terms"] = {
            "table": "academicSessions",
            "where_not": {"sourcedId": _idle_sessions(sources)},
            "columns": {"term_id": "sourcedId", "start_date": "startDate"},
        }
    if "roles" in has:
        role = {"match": "sourcedId", "key": "userSourcedId", "optional": True, "where": {"role": "student"}}
        tables["students"] |= {
            "lookups": {"roles": role | {"where_not": removed("roles")}},
            "where": {"roles.role": "student"},
        }
    return tables


def _first(column: str) -> dict[str, str]:
    return {"join": column, "pattern": "^([^,]*)"}


def _rows(sources: Sources, file: str, *columns: str) -> list[tuple[str, ...]]:
    found = sources.peek(file, *columns, whole=True)
    if missing := [column for column in columns if column not in found]:
        raise BadInput(
            f"{file}.csv lacks the column {missing[0]}, which OneRoster requires. Export it again."
        )
    return list(zip(*(coded.decode().fill_null("").to_pylist() for coded in found.values()), strict=True))


def _idle_sessions(sources: Sources) -> list[str]:
    """School years, grading periods and removed terms that no class runs in. None may be the target term."""
    used = {
        term.strip() for (terms,) in _rows(sources, "classes", "termSourcedIds") for term in terms.split(",")
    }
    columns = ["sourcedId", "type", *sources.peek("academicSessions", "status")]
    return [
        session
        for session, *marks in _rows(sources, "academicSessions", *columns)
        if session not in used
        and {mark.lower() for mark in marks} & {"schoolyear", "gradingperiod", *REMOVED}
    ]


def _check_manifest(sources: Sources, findings: list[Finding]) -> None:
    if not sources.open().has("manifest"):
        text = "missing, so the files are taken to be a full export and not a delta."
        Place("manifest", "manifest.csv", findings).say(text)
        return
    stated = {
        name.lower(): value.lower() for name, value in _rows(sources, "manifest", "propertyName", "value")
    }
    if not stated.get("oneroster.version", "1.1").startswith(("1.1", "1.2")):
        raise BadInput("manifest.csv names a OneRoster version other than 1.1 and 1.2. Export one of those.")
    for name in FILES:
        mode = stated.get(f"file.{name.lower()}")
        if mode == "delta":
            raise BadInput(f"manifest.csv says that {name}.csv is a delta of changes. Make a bulk export.")
        if mode == "bulk":
            sources.require("OneRoster", name)
