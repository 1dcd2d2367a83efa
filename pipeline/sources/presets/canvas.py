"""Canvas: SIS import files, and the SIS Export and Provisioning reports.

A Canvas course is one term's run of a course. Its short name is what recurs.
"""

from pipeline.errors import BadInput
from pipeline.sources.findings import Finding, Place
from pipeline.sources.presets.drafting import Draft, columns_of, optional_lookup, read_rows
from pipeline.sources.readers.opening import Sources

DELETED = {"status": "deleted"}
NEVER_TAKEN = ["deleted", "invited", "creation_pending", "rejected"]
# Past terms' enrolments are usually left active, so that status says no more than "taken".
STATUSES = {"active": None, "deleted_last_completed": None, "concluded": "completed", "inactive": "withdrawn"}
_COLUMNS = (
    *("user_id", "user_integration_id", "integration_id", "role", "role_id", "base_role_type"),
    *("course_id", "canvas_course_id", "section_id", "canvas_section_id", "term_id", "account_id"),
    *("xlist_course_id", "canvas_xlist_course_id", "nonxlist_course_id", "canvas_nonxlist_course_id"),
    *("status", "start_date", "date_override_enrollment_type"),
)


def fits(sources: Sources) -> bool:
    columns = columns_of(sources, "enrollments", *_COLUMNS)
    names_user = columns & {"user_id", "user_integration_id"}
    names_role = columns & {"role", "role_id", "base_role_type"}
    return bool(names_user and names_role)


def tables(sources: Sources, findings: list[Finding]) -> dict[str, Draft]:
    sources.require("Canvas", "enrollments", "courses")
    export = _Export(sources)
    export.note_missing_history(findings)
    drafts = {
        "enrollments": export.enrollments(),
        "courses": export.courses(),
        "course_instructors": export.instructors(),
        "students": export.students(),
        "terms": export.dated_terms or {"skip": True},
        "offerings": export.offerings(),
        "equivalences": export.equivalences(),
    }
    return {name: draft for name, draft in drafts.items() if draft}


class _Export:
    """Which files and columns an export has, and the mappings that follow from that."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        # Canvas imports xlists.csv, and exports xlist.csv.
        self.xlist_file = "xlists" if sources.open().has("xlists") else "xlist"
        files = {name: name for name in ("enrollments", "courses", "sections", "terms", "users")}
        files["xlists"] = self.xlist_file
        self.has = {name: columns_of(sources, file, *_COLUMNS) for name, file in files.items()}
        # In a Provisioning report everything has Canvas's own ID, and only some things an SIS ID.
        all_have_own_ids = all(
            columns & {"canvas_course_id", "canvas_section_id"}
            for name, columns in self.has.items()
            if columns and name not in ("terms", "users")
        )
        self.prefix = "canvas_" if all_have_own_ids else ""
        self.course_key = f"{self.prefix}course_id"
        self.section_key = f"{self.prefix}section_id"
        self.dated_terms = self._dated_terms()
        self.kinds = read_rows(sources, "enrollments", [], ["role", "role_id", "base_role_type", "status"])
        self.student_roles = self._student_roles()

    def note_missing_history(self, findings: list[Finding]) -> None:
        statuses = {kind["status"].lower() for kind in self.kinds}
        if not statuses & {"concluded", "completed", "deleted"}:
            Place("enrollments", "enrollments.csv", findings).say(
                'none is concluded. Canvas exports those only with "Include deleted objects". If your '
                "courses are concluded at the end of term, export again with it, or students will be "
                "offered what they have taken."
            )

    def enrollments(self) -> Draft:
        draft = self._enrolled(self.student_roles, "student_id")
        term = None
        if "term_id" in self.has["courses"]:
            term = {"first_of": [f"{run}.term_id" for run in _runs(draft["lookups"])]}
        if self.dated_terms:
            draft["lookups"]["terms"] = optional_lookup(term, "term_id", **self.dated_terms)
        draft["columns"]["term_id"] = "terms.term_id" if self.dated_terms else term
        return draft | {"values": {"status": STATUSES}}

    def instructors(self) -> Draft | None:
        if "base_role_type" in self.has["enrollments"]:
            return self._enrolled({"base_role_type": "TeacherEnrollment"}, "instructor_id")
        if "role" in self.has["enrollments"]:
            return self._enrolled({"role": ["teacher", "TeacherEnrollment"]}, "instructor_id")
        return None

    def courses(self) -> Draft:
        department = "account_id" if "account_id" in self.has["courses"] else None
        return {
            **self._course_runs(),
            "columns": {"course_id": "short_name", "title": "long_name", "department": department},
            "latest_by": ["terms.start_date", self.course_key] if self.dated_terms else [self.course_key],
        }

    def offerings(self) -> Draft | None:
        if not self.dated_terms:
            return None
        return {
            **self._course_runs(),
            "where_not": DELETED | {"terms.term_id": ""},
            "columns": {"course_id": "short_name"},
        }

    def students(self) -> Draft | None:
        """users.csv does not say who is a student. Their enrolments do."""
        if not self.has["users"]:
            return None
        studying = {"table": "enrollments", "where": self.student_roles}
        lookups = {}
        if "user_id" in self.has["enrollments"]:
            lookups["enrollments"] = optional_lookup("user_id", "user_id", **studying)
        if self._uses_integration_ids:
            lookups["integrated"] = optional_lookup("integration_id", "user_integration_id", **studying)
            lookups["logins"] = self._login_of("integrated.user_integration_id")
        found = [f"{name}.user_id" for name in ("enrollments", "logins") if name in lookups]
        lookups["enrolled"] = optional_lookup({"first_of": found}, "user_id", table="users")
        return {
            "table": "users",
            "lookups": lookups,
            "where_not": DELETED | {"enrolled.user_id": ""},
            "columns": {"student_id": "user_id", "active": "status"},
            "values": {"active": {"active": True, "suspended": False}},
        }

    def equivalences(self) -> Draft | None:
        """A cross-listed section's own course is the same as the one that it was moved to."""
        if not self.has["xlists"]:
            return None
        lookups = {}
        # In what Canvas exports, sections.csv gives the course that the section was moved to.
        home = f"{self.prefix}nonxlist_course_id"
        if home not in self.has["xlists"]:
            if not self.has["sections"]:
                return None
            lookups["sections"] = optional_lookup(self.section_key, self.section_key)
            home = f"sections.{self.course_key}"
        lookups["home"] = self._live_course(home)
        lookups["moved"] = self._live_course(f"{self.prefix}xlist_course_id")
        return {
            "table": self.xlist_file,
            "lookups": lookups,
            "where": {"status": "active"},
            "where_not": {"home.short_name": "", "moved.short_name": ""},
            "columns": {"course_id": "home.short_name", "same_as_course_id": "moved.short_name"},
        }

    def _student_roles(self) -> Draft:
        own = self.sources.config.tables.get("enrollments")
        if own and own.where:
            return dict(own.where)
        if "base_role_type" in self.has["enrollments"]:
            return {"base_role_type": "StudentEnrollment"}
        if not all(kind["role"] for kind in self.kinds if kind["role_id"]):
            raise BadInput(
                "enrollments.csv gives roles by role_id, which differs between Canvas accounts. List the "
                "student roles' IDs in the settings, such as tables.enrollments.where: {role_id: [3]}."
            )
        return {"role": ["student", "StudentEnrollment"]}

    def _dated_terms(self) -> Draft | None:
        """Canvas allows terms with no start date. Their courses count, at no known time."""
        if "term_id" not in self.has["courses"] or "start_date" not in self.has["terms"]:
            return None
        left_out = {"start_date": "", "term_id": ""} | (DELETED if "status" in self.has["terms"] else {})
        # A date override is a second row of its term, which gives one role other dates of access.
        override = "date_override_enrollment_type"
        return {"where": {override: ""} if override in self.has["terms"] else {}, "where_not": left_out}

    def _course_runs(self) -> Draft:
        lookups = {}
        if self.dated_terms:
            lookups["terms"] = optional_lookup("term_id", "term_id", **self.dated_terms)
        return {"table": "courses", "lookups": lookups, "where_not": DELETED}

    def _enrolled(self, roles: Draft, person_column: str) -> Draft:
        """The live enrolments in these roles, each with its person and its course."""
        lookups = self._course_lookups()
        person = ["user_id"] if "user_id" in self.has["enrollments"] else []
        left_out: Draft = {"status": NEVER_TAKEN}
        if self._uses_integration_ids:
            lookups["logins"] = self._login_of("user_integration_id")
            person.insert(0, "logins.user_id")
        elif not person:
            raise BadInput(
                "enrollments.csv names users by user_integration_id. Export users.csv with integration_id."
            )
        elif self.prefix:
            left_out["user_id"] = ""  # An account made by hand, which the student system does not know.
        if self.has["users"]:
            lookups["users"] = optional_lookup({"first_of": person}, "user_id")
        for name in ("sections", "courses", "users"):
            if name in lookups:
                left_out[f"{name}.status"] = "deleted"
        course = [f"{run}.short_name" for run in _runs(lookups)]
        return {
            "table": "enrollments",
            "lookups": lookups,
            "where": roles,
            "where_not": left_out,
            "columns": {"course_id": {"first_of": course}, person_column: {"first_of": person}},
        }

    def _course_lookups(self) -> Draft:
        """They lead to the section's own course, `courses`, and to where it is cross-listed, `moved`."""
        lookups = {}
        names_section = self.section_key in self.has["enrollments"]
        pointers = [self.course_key] if self.course_key in self.has["enrollments"] else []
        if not pointers:
            self.sources.require("Canvas", "sections")
        if self.has["sections"] and (names_section or not pointers):
            lookups["sections"] = optional_lookup(self.section_key, self.section_key)
            pointers.insert(0, f"sections.{self.course_key}")
        lookups["courses"] = {"match": {"first_of": pointers}, "key": self.course_key}
        if names_section and self.has["xlists"]:
            lookups["xlists"] = optional_lookup(
                self.section_key, self.section_key, table=self.xlist_file, where={"status": "active"}
            )
            lookups["moved"] = self._live_course(f"xlists.{self.prefix}xlist_course_id")
        return lookups

    def _live_course(self, pointer: str) -> Draft:
        return optional_lookup(pointer, self.course_key, table="courses", where_not=DELETED)

    def _login_of(self, pointer: str) -> Draft:
        return optional_lookup(pointer, "integration_id", table="users")

    @property
    def _uses_integration_ids(self) -> bool:
        return "user_integration_id" in self.has["enrollments"] and "integration_id" in self.has["users"]


def _runs(lookups: Draft) -> list[str]:
    """The lookups that may give an enrolment's Canvas course. A cross-listing comes first."""
    return [name for name in ("moved", "courses") if name in lookups]
