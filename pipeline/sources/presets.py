"""Ready mappings for two standard exports. A table's own settings are laid over them.

OneRoster follows the 1EdTech CSV bindings 1.1 and 1.2; Canvas follows Instructure's SIS import format.
"""

from typing import Any

from pipeline.errors import BadInput
from pipeline.sources.config import Selection, TableMapping
from pipeline.sources.findings import Finding, Place
from pipeline.sources.opening import Sources
from pipeline.sources.raw import Raw, plain

Preset = dict[str, dict[str, Any]]


def mappings(sources: Sources, findings: list[Finding]) -> dict[str, TableMapping]:
    config = sources.config
    if config.preset is None:
        return dict(config.tables)
    preset = {"oneroster": _oneroster, "canvas": _canvas}[config.preset](sources, findings)
    tables = {name: TableMapping.model_validate(mapping) for name, mapping in preset.items()}
    for name, own in config.tables.items():
        if name not in tables or own.source or own.query or own.rows is not None:
            tables[name] = own
            continue
        changes = {setting: getattr(own, setting) for setting in own.model_fields_set}
        for setting in changes.keys() & {"columns", "values", "lookups", "where_not"}:
            changes[setting] = getattr(tables[name], setting) | changes[setting]
        tables[name] = tables[name].model_copy(update=changes)
    return tables


def recognise(sources: Sources) -> str | None:
    source = sources.open()
    if all(map(source.has, ("users", "classes", "enrollments"))):
        return (
            "oneroster" if "usersourcedid" in _peek(sources, "enrollments", "userSourcedId").columns else None
        )
    if source.has("enrollments") and source.has("courses"):
        columns = _peek(sources, "enrollments", "user_id", "role", "role_id").columns
        return "canvas" if "userid" in columns and len(columns) > 1 else None
    return None


def _peek(sources: Sources, name: str, *columns: str, whole: bool = False) -> Raw:
    return sources.read(Selection(), name, set(map(plain, columns)), Place(name, name), sample=not whole)


def _require(sources: Sources, what: str, *names: str) -> None:
    if missing := [f"{name}.csv" for name in names if not sources.open().has(name)]:
        raise BadInput(f"The {what} export lacks {' and '.join(missing)}. Export the full set of files.")


def _check_manifest(sources: Sources, findings: list[Finding]) -> None:
    if not sources.open().has("manifest"):
        text = "missing, so the files are taken to be a full export and not a delta."
        Place("manifest", "manifest.csv", findings).say(text)
        return
    columns = _peek(sources, "manifest", "propertyName", "value").columns
    if len(columns) < 2:
        raise BadInput("manifest.csv lacks the columns propertyName and value. Export it again.")
    names, values = (columns[name].decode().fill_null("").to_pylist() for name in ("propertyname", "value"))
    stated = {name.lower(): value.lower() for name, value in zip(names, values, strict=True)}
    if not stated.get("oneroster.version", "1.1").startswith(("1.1", "1.2")):
        raise BadInput("manifest.csv names a OneRoster version other than 1.1 and 1.2. Export one of those.")
    for name in ("academicSessions", "classes", "courses", "enrollments", "roles", "users"):
        mode = stated.get(f"file.{name.lower()}")
        if mode == "delta":
            raise BadInput(
                f"manifest.csv says that {name}.csv is a delta, with changes only. Make a bulk export."
            )
        if mode == "bulk":
            _require(sources, "OneRoster", name)


def _oneroster(sources: Sources, findings: list[Finding]) -> Preset:
    _check_manifest(sources, findings)
    _require(sources, "OneRoster", "enrollments", "classes", "courses", "users")
    source = sources.open()
    has = {
        name: set(_peek(sources, name, "sourcedId", "status", "role", "grades", "subjects").columns)
        for name in ("academicSessions", "classes", "courses", "enrollments", "roles", "users")
        if source.has(name)
    }

    def live(own: str, *joined: str) -> dict[str, list[str]]:
        files = {"status": own} | {f"{name}.status": name for name in joined}
        # Version 1.0 said "inactive", which the later ones read as a removal.
        return {
            column: ["tobedeleted", "inactive"] for column, name in files.items() if "status" in has[name]
        }

    def first(column: str) -> dict[str, str]:
        return {"join": column, "pattern": "^([^,]*)"}

    of_class = {
        "table": "enrollments",
        "lookups": {
            "classes": {"match": "classSourcedId", "key": "sourcedId"},
            "users": {"match": "userSourcedId", "key": "sourcedId", "optional": True},
        },
        "where_not": live("enrollments", "classes", "users"),
    }
    course = {"course_id": "classes.courseSourcedId"}
    preset: Preset = {
        "enrollments": of_class
        | {
            "where": {"role": "student"},
            "columns": course
            | {"student_id": "userSourcedId", "term_id": first("classes.termSourcedIds"), "status": None},
        },
        "course_instructors": of_class
        | {"where": {"role": "teacher"}, "columns": course | {"instructor_id": "userSourcedId"}},
        "students": {
            "table": "users",
            "where": {"role": "student"},
            "where_not": live("users"),
            "columns": {"student_id": "sourcedId", "active": "enabledUser"}
            | ({"level": first("grades")} if "grades" in has["users"] else {}),
        },
        # A removed course stays as history for those who took it.
        "courses": {
            "columns": {"course_id": "sourcedId", "department": "orgSourcedId"}
            | ({"subject": first("subjects")} if "subjects" in has["courses"] else {})
            | ({"level": first("grades")} if "grades" in has["courses"] else {})
            | ({"active": "status"} if "status" in has["courses"] else {}),
            "values": {"active": {"active": True, "tobedeleted": False, "inactive": False}}
            if "status" in has["courses"]
            else {},
        },
        "offerings": {
            "table": "classes",
            "where_not": live("classes"),
            "columns": {"course_id": "courseSourcedId", "term_id": {"join": "termSourcedIds", "split": ","}},
        },
    }
    if "academicSessions" in has:
        preset["terms"] = {
            "table": "academicSessions",
            "columns": {"term_id": "sourcedId", "start_date": "startDate"},
        }
    if "roles" in has:
        role = {"match": "sourcedId", "key": "userSourcedId", "optional": True}
        preset["students"] |= {
            "lookups": {"roles": role | {"where": {"role": "student"}, "where_not": live("roles")}},
            "where": {"roles.role": "student"},
        }
    return preset


def _canvas(sources: Sources, findings: list[Finding]) -> Preset:
    _require(sources, "Canvas", "enrollments", "courses")
    source = sources.open()
    given = _peek(sources, "enrollments", "course_id", "section_id", "role", "role_id", whole=True).columns
    own = sources.config.tables.get("enrollments")
    named = "role" in given and ("roleid" not in given or (given["role"].codes >= 0).all())
    if not named and not (own and own.where):
        raise BadInput(
            "enrollments.csv gives roles by role_id, which differs between Canvas accounts. List the student "
            "roles' IDs in the settings: tables.enrollments.where: {role_id: [3]}."
        )
    if "courseid" not in given:
        _require(sources, "Canvas", "sections")

    # A Canvas course is one term's run of a course. Its short name is what stays the same between terms.
    lookups: dict[str, Any] = {}
    home = ["course_id"] if "courseid" in given else []
    sectioned = "sectionid" in given and source.has("sections")
    if sectioned:
        lookups["sections"] = {"match": "section_id", "key": "section_id", "optional": True}
        home.insert(0, "sections.course_id")
    lookups["courses"] = {"match": {"first_of": home}, "key": "course_id"}
    courses = ["courses"]
    moved = {"table": "courses", "key": "course_id", "optional": True}
    if "sectionid" in given and source.has("xlists"):
        crossed = {
            "match": "section_id",
            "key": "section_id",
            "optional": True,
            "where": {"status": "active"},
        }
        lookups |= {"xlists": crossed, "moved": moved | {"match": "xlists.xlist_course_id"}}
        courses.insert(0, "moved")
    removed = ["status", *(["sections.status"] if sectioned else []), "courses.status"]
    if source.has("users"):
        lookups["users"] = {"match": "user_id", "key": "user_id", "optional": True}
        removed.append("users.status")

    with_term = "termid" in _peek(sources, "courses", "course_id", "term_id").columns
    dated = (
        with_term
        and source.has("terms")
        and "startdate" in _peek(sources, "terms", "term_id", "start_date").columns
    )
    term = {"first_of": [f"{name}.term_id" for name in courses]} if with_term else None
    # Canvas allows terms with no start date. Their courses count, at no known time.
    terms = {"key": "term_id", "optional": True, "where_not": {"start_date": ""}}
    if dated:
        lookups["terms"], term = terms | {"match": term}, {"first_of": ["terms.term_id"]}
    of_course = {"table": "enrollments", "lookups": lookups, "where_not": dict.fromkeys(removed, "deleted")}
    course = {"course_id": {"first_of": [f"{name}.short_name" for name in courses]}}
    catalogue = {
        "table": "courses",
        "where_not": {"status": "deleted"},
        "lookups": {"terms": terms | {"match": "term_id"}} if dated else {},
    }
    preset: Preset = {
        "enrollments": of_course
        | {
            "where": {"role": ["student", "StudentEnrollment"]},
            "columns": course | {"student_id": "user_id", "term_id": term},
            # Canvas leaves past terms' enrolments active, so that status says only "taken".
            "values": {
                "status": {"active": None, "inactive": "withdrawn", "deleted_last_completed": "dropped"}
            },
        },
        "courses": catalogue
        | {
            "columns": {"course_id": "short_name", "title": "long_name"},
            "latest_by": [*(["terms.start_date"] if dated else []), "course_id"],
        },
    }
    if "accountid" in _peek(sources, "courses", "course_id", "account_id").columns:
        preset["courses"]["columns"]["department"] = "account_id"
    if "role" in given:
        teachers = {"where": {"role": ["teacher", "TeacherEnrollment"]}}
        preset["course_instructors"] = (
            of_course | teachers | {"columns": course | {"instructor_id": "user_id"}}
        )
    if source.has("users"):
        # users.csv does not say who is a student; their enrolments do.
        role = own.where if own and own.where else preset["enrollments"]["where"]
        preset["students"] = {
            "table": "users",
            "lookups": {
                "enrollments": {"match": "user_id", "key": "user_id", "optional": True, "where": role}
            },
            "where_not": {"status": "deleted", "enrollments.user_id": ""},
            "columns": {"student_id": "user_id", "active": "status"},
            "values": {"active": {"active": True, "suspended": False}},
        }
    if dated:
        preset["terms"] = {"where_not": {"start_date": ""}}
        preset["offerings"] = catalogue | {
            "where_not": {"status": "deleted", "terms.term_id": ""},
            "columns": {"course_id": "short_name"},
        }
    if sectioned and "moved" in lookups:
        preset["equivalences"] = {
            "table": "xlists",
            "lookups": {
                "sections": lookups["sections"],
                "home": moved | {"match": "sections.course_id", "where_not": {"status": "deleted"}},
                "moved": moved | {"match": "xlist_course_id", "where_not": {"status": "deleted"}},
            },
            "where": {"status": "active"},
            "where_not": {"home.short_name": "", "moved.short_name": ""},
            "columns": {"course_id": "home.short_name", "same_as_course_id": "moved.short_name"},
        }
    return preset
