"""PeopleSoft's students, their records and the classes, each as a query."""

from pipeline.sources.presets.drafting import Draft
from pipeline.sources.presets.student_system import StudentSystem, Terms, literal

# Status W is waitlisted. A withdrawal is the grade W on a row that stays enrolled.
STATUSES = {"E": "registered", "D": "dropped", "W": "waitlisted"}
_CLASS_KEY = ("crse_id", "crse_offer_nbr", "strm", "session_code", "class_section")
_PROGRAM_KEY = ("emplid", "acad_career", "stdnt_car_nbr", "effdt", "effseq")
_TIME_OF_DAY = r"(\d\d:\d\d)"


class Records:
    def __init__(self, system: StudentSystem, institution: str, terms: Terms) -> None:
        """`institution` is an SQL literal."""
        self.system = system
        self.prefix = system.prefix
        self.settings = system.sources.config.peoplesoft
        self.institution = institution
        self.terms = terms
        self.day = system.day(terms.coming.start)
        self.credit_tables = ["ps_trns_crse_dtl"]
        for table, gives in (("ps_trns_test_dtl", "test credits"), ("ps_trns_othr_dtl", "other credits")):
            if system.has(table, gives=gives):
                self.credit_tables.append(table)

    def tables(self, tests: set[str]) -> dict[str, Draft]:
        """`tests` are those that some prerequisite asks for. No other score is stored."""
        drafts = {
            "students": self._students(),
            "declarations": self._declarations(),
            "majors": self._majors(),
            "enrollments": self._enrollments(),
            "offerings": self._offerings(),
        }
        if tests and self.system.has("ps_stdnt_test_comp", gives="test scores"):
            drafts["test_scores"] = self._test_scores(tests)
        if self.system.has("ps_class_instr", gives="instructors"):
            drafts["course_instructors"] = self._instructors()
        return drafts

    def courses_taken(self) -> set[str]:
        queries = [
            f"SELECT crse_id AS course FROM {self.prefix}{table} WHERE institution = {self.institution}"
            for table in ("ps_class_tbl", *self.credit_tables)
        ]
        return {row["course"] for row in self.system.rows(" UNION ".join(queries))} - {""}

    def _programs(self) -> str:
        """Each programme of each student as the coming term begins. Their main one has place 1."""
        active = f"CASE WHEN v.prog_status IN ({literal(*self.settings.active_statuses)}) THEN 1 ELSE 0 END"
        return f"""
            SELECT v.*, {active} AS active,
                   ROW_NUMBER() OVER (
                       PARTITION BY v.emplid
                       ORDER BY {active} DESC, v.stdnt_car_nbr, v.effdt DESC, v.acad_career
                   ) AS place
            FROM (
                SELECT {", ".join(_PROGRAM_KEY)}, acad_prog, prog_status, campus, exp_grad_term, req_term,
                       ROW_NUMBER() OVER (
                           PARTITION BY emplid, acad_career, stdnt_car_nbr ORDER BY effdt DESC, effseq DESC
                       ) AS recency
                FROM {self.prefix}ps_acad_prog
                WHERE institution = {self.institution} AND effdt <= {self.day}) v
            WHERE v.recency = 1"""

    def _plan_types(self) -> str:
        """Each plan as it is defined when the coming term begins, or else as it will first be."""
        return f"""
            SELECT d.acad_plan, d.descr,
                   CASE WHEN d.acad_plan_type IN ({literal(*self.settings.major_plan_types)})
                        THEN 1 ELSE 0 END AS is_major,
                   CASE WHEN d.eff_status = 'A' AND d.effdt <= {self.day} THEN 1 ELSE 0 END AS is_open
            FROM {self.prefix}ps_acad_plan_tbl d
            WHERE d.institution = {self.institution} AND d.effdt = (
                SELECT COALESCE(MAX(CASE WHEN x.effdt <= {self.day} THEN x.effdt END), MIN(x.effdt))
                FROM {self.prefix}ps_acad_plan_tbl x
                WHERE x.institution = d.institution AND x.acad_plan = d.acad_plan)"""

    def _students(self) -> Draft:
        query = f"""
            SELECT p.emplid AS student_id, p.active, p.acad_career AS career, p.acad_prog AS program,
                   p.campus, p.exp_grad_term, p.req_term, m.acad_plan AS major_id,
                   t.acad_level_bot AS acad_level, NULLIF(t.cum_gpa, 0) AS gpa
            FROM ({self._programs()}) p
            LEFT JOIN (
                SELECT {", ".join(f"a.{column}" for column in _PROGRAM_KEY)}, a.acad_plan,
                       ROW_NUMBER() OVER (
                           PARTITION BY {", ".join(f"a.{column}" for column in _PROGRAM_KEY)}
                           ORDER BY a.plan_sequence, a.acad_plan
                       ) AS place
                FROM {self.prefix}ps_acad_plan a JOIN ({self._plan_types()}) k ON k.acad_plan = a.acad_plan
                WHERE k.is_major = 1) m ON {_same("m", "p", _PROGRAM_KEY)} AND m.place = 1
            LEFT JOIN (
                SELECT emplid, acad_career, acad_level_bot, cum_gpa,
                       ROW_NUMBER() OVER (PARTITION BY emplid, acad_career ORDER BY strm DESC) AS recency
                FROM {self.prefix}ps_stdnt_car_term
                WHERE institution = {self.institution} AND strm <= {literal(self.terms.coming.id)}) t
              ON t.emplid = p.emplid AND t.acad_career = p.acad_career AND t.recency = 1
            WHERE p.place = 1"""
        return {
            "query": query,
            "lookups": {"catalog": self.terms.lookup("req_term"), "last": self.terms.lookup("exp_grad_term")},
            "columns": {"level": "acad_level", "catalog_year": "catalog.year", "graduates_on": "last.end"},
            "values": {"level": self.settings.levels},
        }

    def _declarations(self) -> Draft:
        query = f"""
            SELECT a.emplid AS student_id, a.acad_plan AS major_id
            FROM ({self._programs()}) p
            JOIN {self.prefix}ps_acad_plan a ON {_same("a", "p", _PROGRAM_KEY)}
            WHERE p.active = 1 OR p.place = 1"""
        return {"query": query}

    def _majors(self) -> Draft:
        query = f"""
            SELECT k.acad_plan AS major_id, k.descr AS title, k.is_major * k.is_open AS active
            FROM ({self._plan_types()}) k"""
        return {"query": query}

    def _enrollments(self) -> Draft:
        """Classes, and the transfer, test and other credit that has been posted."""
        classes = f"""
            SELECT e.emplid AS student_id, c.crse_id AS course_id, e.strm AS term, e.crse_grade_off AS grade,
                   e.unt_taken AS credits, e.class_nbr AS section_id,
                   CASE WHEN e.stdnt_enrl_status <> 'E' THEN e.stdnt_enrl_status
                        WHEN e.enrl_status_reason = 'WDRW' THEN 'withdrawn'
                        WHEN e.crse_grade_off <> ' ' THEN 'completed'
                        ELSE 'E' END AS status
            FROM {self.prefix}ps_stdnt_enrl e
            JOIN {self.prefix}ps_class_tbl c ON c.strm = e.strm AND c.class_nbr = e.class_nbr
            WHERE e.institution = {self.institution}"""
        credits = [
            f"""
            SELECT emplid, crse_id, articulation_term, crse_grade_off, unt_trnsfr, NULL, 'transferred'
            FROM {self.prefix}{table}
            WHERE institution = {self.institution}
              AND trnsfr_stat = 'P' AND earn_credit = 'Y' AND crse_id <> ' '"""
            for table in self.credit_tables
        ]
        return {
            "query": " UNION ALL ".join([classes, *credits]),
            "lookups": {"terms": self.terms.lookup("term")},
            "columns": {"term_id": "terms.id"},
            "values": {"status": STATUSES},
        }

    def _test_scores(self, tests: set[str]) -> Draft:
        query = f"""
            SELECT emplid AS student_id, test_id AS test_code, test_component, score
            FROM {self.prefix}ps_stdnt_test_comp
            WHERE emplid IN (SELECT p.emplid FROM ({self._programs()}) p)"""
        test = ["test_code", "test_component"]
        asked = {
            "rows": [{"test": name} for name in sorted(tests)],
            "match": test,
            "key": "test",
            "optional": True,
        }
        return {
            "query": query,
            "lookups": {"asked": asked},
            "where_not": {"asked.test": ""},
            "columns": {"test_id": test},
        }

    def _offerings(self) -> Draft:
        columns: Draft = {"seats_left": "seats_left"}
        meeting = ""
        join = ""
        if self.system.has("ps_class_mtg_pat", gives="meeting times"):
            names = ("mon", "tues", "wed", "thurs", "fri", "sat", "sun")
            days = self.system.days_of_week(f"m.{name} = 'Y'" for name in names)
            meeting = f", {days} AS days, m.meeting_time_start, m.meeting_time_end"
            # A meeting on one date alone is no part of the weekly timetable.
            join = f"""LEFT JOIN {self.prefix}ps_class_mtg_pat m
                ON {_same("m", "c", _CLASS_KEY)} AND m.start_dt < m.end_dt"""
            # Oracle has no type for a time of day, and gives it with a date.
            columns["start_time"] = {"join": "meeting_time_start", "pattern": _TIME_OF_DAY}
            columns["end_time"] = {"join": "meeting_time_end", "pattern": _TIME_OF_DAY}
        # Students enrol in a class of type E, and take one of each other component with it.
        query = f"""
            SELECT c.crse_id AS course_id, c.strm AS term_id, c.class_nbr AS section_id,
                   CASE WHEN c.enrl_stat = 'C' THEN 0 ELSE c.enrl_cap - c.enrl_tot END AS seats_left,
                   CASE WHEN c.class_type = 'E' THEN 'main' ELSE c.ssr_component END AS component {meeting}
            FROM {self.prefix}ps_class_tbl c {join}
            WHERE c.institution = {self.institution} AND c.class_stat = 'A'"""
        return {"query": query, "columns": columns}

    def _instructors(self) -> Draft:
        query = f"""
            SELECT DISTINCT c.crse_id AS course_id, i.emplid AS instructor_id
            FROM {self.prefix}ps_class_instr i
            JOIN {self.prefix}ps_class_tbl c ON {_same("i", "c", _CLASS_KEY)}
            WHERE c.institution = {self.institution}"""
        return {"query": query}


def _same(one: str, other: str, columns: tuple[str, ...]) -> str:
    """The condition that joins two tables on these columns."""
    return " AND ".join(f"{one}.{column} = {other}.{column}" for column in columns)
