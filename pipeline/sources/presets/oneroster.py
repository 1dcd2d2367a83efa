"""OneRoster CSV 1.1 and 1.2: enrollments point to classes, and classes to courses and sessions."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from pipeline.errors import BadInput
from pipeline.sources.findings import Finding, Place
from pipeline.sources.presets.drafting import (
    Draft,
    Row,
    columns_of,
    dates_by_text,
    optional_lookup,
    read_rows,
)
from pipeline.sources.presets.sessions import REMOVED, Sessions, early_ends
from pipeline.sources.readers.opening import Sources

REQUIRED_FILES = ("enrollments", "classes", "courses", "users")
FILES = (*REQUIRED_FILES, "academicSessions", "roles")


@dataclass(frozen=True)
class Dialect:
    """The names in which School Data Sync 2.1 differs from OneRoster."""

    sessions: str = "termSourcedIds"
    code: str = "courseCode"
    subject: str = "subjects"
    grade: str = "grades"
    teachers: tuple[str, ...] = ("teacher",)


def fits(sources: Sources) -> bool:
    return len(columns_of(sources, "enrollments", "classSourcedId", "userSourcedId")) == 2


def tables(sources: Sources, findings: list[Finding]) -> dict[str, Draft]:
    absent = _absent_by_manifest(sources, findings)
    sources.require("OneRoster", *REQUIRED_FILES)
    return Roster(sources, Dialect(), absent).tables(findings)


def _absent_by_manifest(sources: Sources, findings: list[Finding]) -> set[str]:
    """The files that the manifest calls absent. If one is there, an earlier export left it behind."""
    if not sources.open().has("manifest"):
        text = "missing, so the files are taken to be a full export and not a delta."
        Place("manifest", "manifest.csv", findings).say(text)
        return set()
    rows = read_rows(sources, "manifest", ["propertyName", "value"])
    stated = {row["propertyName"].lower(): row["value"].lower() for row in rows}
    if not stated.get("oneroster.version", "1.1").startswith(("1.1", "1.2")):
        raise BadInput("manifest.csv names a OneRoster version other than 1.1 and 1.2. Export one of those.")
    modes = {name: stated.get(f"file.{name.lower()}") for name in FILES}
    for name, mode in modes.items():
        if mode == "delta":
            raise BadInput(f"manifest.csv says that {name}.csv is a delta of changes. Make a bulk export.")
        if mode == "bulk":
            sources.require("OneRoster", name)
        if mode == "absent" and name in REQUIRED_FILES:
            raise BadInput(f"manifest.csv says that {name}.csv is absent from this export. Export it too.")
        if mode == "absent" and sources.open().has(name):
            Place(name, f"{name}.csv", findings).say("not read, since manifest.csv says that it is absent.")
    return {name for name, mode in modes.items() if mode == "absent"}


class Roster:
    """Which files and columns an export has, and the mappings that follow from that."""

    def __init__(self, sources: Sources, dialect: Dialect, absent: set[str]) -> None:
        self.sources = sources
        self.dialect = dialect
        columns = ["sourcedId", "userSourcedId", "status", "enabledUser", "orgSourcedId", "endDate"]
        columns += [dialect.sessions, dialect.subject, dialect.grade]
        self.has = {name: set() if name in absent else columns_of(sources, name, *columns) for name in FILES}

        classes = read_rows(sources, "classes", ["sourcedId", "courseSourcedId"], [dialect.sessions])
        self.listed = {row["sourcedId"]: row[dialect.sessions] for row in classes}
        sessions = []
        if self.has["academicSessions"]:
            optional = ["type", "status", "endDate"]
            sessions = read_rows(sources, "academicSessions", ["sourcedId", "startDate"], optional)
        self.ends = []
        if "endDate" in self.has["enrollments"]:
            rows = read_rows(sources, "enrollments", ["classSourcedId", "endDate", "role"])
            self.ends = [row for row in rows if row["role"].lower() == "student"]
        texts = [row["startDate"] for row in sessions] + [row["endDate"] for row in sessions + self.ends]
        self.dates = dates_by_text(sources, "The dates of academicSessions.csv and enrollments.csv", texts)
        self.sessions = Sessions(sessions, self.dates)
        self.first_terms = {
            listed: self.sessions.first_term(listed) for listed in self.listed.values() if listed
        }
        self.recurring = self._recurring_courses()

    def tables(self, findings: list[Finding]) -> dict[str, Draft]:
        drafts = {
            "enrollments": self._enrollments(),
            "course_instructors": self._in_class(list(self.dialect.teachers), "instructor_id"),
            "students": self._students(),
            "courses": self._courses(),
        }
        if self.first_terms:
            offerings = {"table": "classes", "where_not": self._removed("classes")}
            drafts["offerings"] = self._with_term(self._with_course(offerings, "courseSourcedId"), "")
        if self.first_terms and self.has["academicSessions"]:
            drafts["terms"] = self._terms()
        if self.recurring:
            text = "courses are known by their codes, so that each school year's row is the same course."
            Place("courses", "courses.csv", findings).say(text)
        return drafts

    def _enrollments(self) -> Draft:
        draft = self._in_class(["student"], "student_id")
        draft["columns"]["status"] = None
        left = early_ends(self.ends, self.listed, self.sessions, self.dates, self.sources.as_of)
        if left:
            draft["lookups"]["left"] = optional_lookup(
                ["classSourcedId", "endDate"], ["class", "end"], rows=left
            )
            draft["columns"]["status"] = "left.status"
        return self._with_term(draft, "classes.") if self.first_terms else draft

    def _in_class(self, roles: list[str], person_column: str) -> Draft:
        draft = {
            "table": "enrollments",
            "lookups": {
                "classes": {"match": "classSourcedId", "key": "sourcedId"},
                "users": optional_lookup("userSourcedId", "sourcedId"),
            },
            "where": {"role": roles},
            "where_not": self._removed("enrollments", "classes", "users"),
            "columns": {person_column: "userSourcedId"},
        }
        return self._with_course(draft, "classes.courseSourcedId")

    def _students(self) -> Draft:
        columns = {"student_id": "sourcedId", **self._described("users", level=self.dialect.grade)}
        if "enabledUser" in self.has["users"]:
            columns["active"] = "enabledUser"
        draft = {"table": "users", "where_not": self._removed("users"), "columns": columns}
        if not self.has["roles"]:
            return draft | {"where": {"role": "student"}}
        role = optional_lookup(
            "sourcedId", "userSourcedId", where={"role": "student"}, where_not=self._removed("roles")
        )
        return draft | {
            "lookups": {"roles": role},
            "where_not": self._removed("users") | {"roles.userSourcedId": ""},
        }

    def _courses(self) -> Draft:
        columns = self._described(
            "courses",
            department="orgSourcedId",
            subject=self.dialect.subject,
            level=self.dialect.grade,
            active="status",
        )
        draft = self._with_course({"columns": columns}, "sourcedId")
        if "active" in columns:
            # A removed course stays as history for those who took it.
            draft["values"] = {"active": {"active": True, **dict.fromkeys(REMOVED, False)}}
        if self.recurring:
            draft["latest_by"] = "recurring.recency"
        return draft

    def _terms(self) -> Draft:
        is_unchanged = "terms" not in self.sources.config.tables
        if is_unchanged and self.sessions.by_id.keys().isdisjoint(self.first_terms.values()):
            raise BadInput(
                f"academicSessions.csv has none of the terms that classes.csv names, such as "
                f'"{min(self.first_terms)}". '
                "Export them too or, to run without order in time, set tables.terms.skip to true."
            )
        end = "endDate" if "endDate" in self.has["academicSessions"] else None
        return {
            "table": "academicSessions",
            "where_not": {"sourcedId": self.sessions.idle(set(self.first_terms.values()))},
            "columns": {"term_id": "sourcedId", "start_date": "startDate", "end_date": end},
        }

    def _with_course(self, draft: Draft, pointer: str) -> Draft:
        """The draft with the course_id of the course row that the pointer names."""
        course = [pointer]
        if self.recurring:
            lookup = optional_lookup(pointer, "sourcedId", rows=self.recurring)
            draft.setdefault("lookups", {})["recurring"] = lookup
            course.insert(0, "recurring.course_id")
        draft.setdefault("columns", {})["course_id"] = {"first_of": course}
        return draft

    def _with_term(self, draft: Draft, prefix: str) -> Draft:
        """The draft with the term in which its class begins."""
        draft["columns"]["term_id"] = prefix + self.dialect.sessions
        return draft | {"values": {"term_id": self.first_terms}}

    def _removed(self, own: str, *joined: str) -> Draft:
        files = {"status": own} | {f"{name}.status": name for name in joined}
        return {column: REMOVED for column, name in files.items() if "status" in self.has[name]}

    def _described(self, file: str, **titles: str) -> Draft:
        """Those of the columns that the file has. Of a cell that lists several values, the first."""
        return {
            column: {"join": title, "pattern": "^([^,]*)"}
            for column, title in titles.items()
            if title in self.has[file]
        }

    def _recurring_courses(self) -> list[Row]:
        """The lasting ID of each course row, and which is newest. Empty where sourcedId serves as the ID."""
        optional = ["title", "status", "orgSourcedId", "schoolYearSourcedId", self.dialect.code]
        rows = read_rows(self.sources, "courses", ["sourcedId"], optional)
        courses = _rows_by_code(rows, self.dialect.code)
        choice = self.sources.config.oneroster.course_id
        repeats = any(len(years) > 1 for years in courses.values())
        if choice == "sourcedId" or (choice == "auto" and not repeats):
            return []

        def recency(row: Row) -> tuple[bool, date, str, str]:
            year = row["schoolYearSourcedId"]
            is_live = row["status"].lower() not in REMOVED
            return is_live, self.sessions.start_of(year) or date.min, year, row["sourcedId"]

        return [
            {"sourcedId": row["sourcedId"], "course_id": course_id, "recency": str(place)}
            for course_id, years in courses.items()
            for place, row in enumerate(sorted(years, key=recency))
        ]


def _rows_by_code(rows: list[Row], code_column: str) -> dict[str, list[Row]]:
    """Each course's rows under its code. A code that is shared by different courses is left out."""
    by_code: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        code = row[code_column] or (row["title"] if row["schoolYearSourcedId"] else "")
        if code:
            by_code[code][row["orgSourcedId"]].append(row)
    courses = {}
    for code, by_school in by_code.items():
        for school, own in by_school.items():
            years = {row["schoolYearSourcedId"] for row in own}
            titled_years = {(row["schoolYearSourcedId"], row["title"]) for row in own}
            if len(titled_years) == len(years):
                courses[code if len(by_school) == 1 else f"{school} {code}".strip()] = own
    return courses
