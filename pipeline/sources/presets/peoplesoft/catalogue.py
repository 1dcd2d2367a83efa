"""PeopleSoft's courses and their rules. Each table holds versions, by the date on which they take effect."""

import operator
from itertools import pairwise

from pipeline.errors import BadInput
from pipeline.sources.presets.drafting import Draft, Row
from pipeline.sources.presets.requisites import (
    Condition,
    Course,
    Groups,
    Option,
    Rules,
    Score,
    Token,
    Unreadable,
    as_groups,
)
from pipeline.sources.presets.student_system import (
    StudentSystem,
    Term,
    grouped,
    in_force,
    literal,
    lowest_letter_with,
    written_out,
)

ATTRIBUTES = {"PL": "major", "PPL": "major", "PR": "program", "PPR": "program"}
"""The condition codes for a plan and a programme, and the attribute that each restricts."""
COMPARISONS = {
    "EQ": operator.eq,
    "NE": operator.ne,
    "GE": operator.ge,
    "GT": operator.gt,
    "LE": operator.le,
    "LT": operator.lt,
}
_CONDITION = ("condition_code", "condition_operator", "condition_data")
_LINE = (
    *("rq_grp_line_nbr", "rq_grp_line_type", "rq_connect", "parenthesis", "requisite_type", "crse_id"),
    *("grade_points_min", "test_id", "test_component", "score", *_CONDITION),
)


class Catalogue:
    def __init__(self, system: StudentSystem, institution: str, term: Term) -> None:
        self.system = system
        self.institution = institution
        self.term = term
        self.day = term.start.isoformat()
        columns = (
            "eff_status",
            "course_title_long",
            "descr",
            "units_minimum",
            "crse_repeatable",
            "equiv_crse_id",
        )
        self.courses = {}
        for course, rows in self._versions("ps_crse_catalog", "crse_id", *columns).items():
            # A course that begins later is described as it will begin, since it may have classes already.
            current = in_force(rows, "effdt", self.day) or [min(rows, key=lambda row: row["effdt"])]
            self.courses[course] = current[0]
        self.offers = self._offers()
        self.active = {course for course in self.offers if self.courses[course]["eff_status"] == "A"}
        levels = system.rows(f"SELECT DISTINCT acad_level_bot AS code FROM {system.prefix}ps_stdnt_car_term")
        self.levels = {row["code"] for row in levels if row["code"]} | set(
            system.sources.config.peoplesoft.levels
        )
        self.rules = self._rules()

    def tables(self, taken: set[str]) -> dict[str, Draft]:
        """`taken` are the courses that classes and transfer credit name."""
        mentioned = {*self.offers, *taken, *self.rules.named("required_course_id")}
        courses = [self._course_row(course) for course in sorted(mentioned)]
        own = [self.courses[course] for course in sorted(mentioned & self.courses.keys())]
        by_group = grouped((row for row in own if row["equiv_crse_id"]), lambda row: row["equiv_crse_id"])
        equivalences = [
            {"course_id": one["crse_id"], "same_as_course_id": other["crse_id"]}
            for rows in by_group.values()
            for one, other in pairwise(rows)
        ]
        return written_out(
            courses=courses,
            prerequisites=self.rules.prerequisites,
            restrictions=self.rules.restrictions,
            equivalences=equivalences,
            course_tags=self._tags(),
        )

    def _course_row(self, course: str) -> Row:
        row = {"course_id": course, "active": "true" if course in self.active else "false"}
        if course in self.courses:
            entry = self.courses[course]
            row["title"] = entry["course_title_long"] or entry["descr"]
            row["hours"] = entry["units_minimum"]
            row["repeatable"] = entry["crse_repeatable"]
        if course in self.offers:
            offer = self.offers[course][0]
            row |= {
                "subject": offer["subject"],
                "number": offer["catalog_nbr"],
                "department": offer["acad_org"],
            }
        return row

    def _offers(self) -> dict[str, list[Row]]:
        """The institution's offers of each course, in their order. A cross-listed course has several."""
        columns = ("crse_offer_nbr", "institution", "subject", "catalog_nbr", "acad_org", "acad_career")
        offers = {}
        for course, rows in self._of_current_courses("ps_crse_offer", *columns, "rqrmnt_group").items():
            own = [row for row in rows if literal(row["institution"]) == self.institution]
            if own:
                offers[course] = sorted(own, key=lambda row: int(row["crse_offer_nbr"]))
        return offers

    def _tags(self) -> list[Row]:
        if not self.system.has("ps_crse_attributes", gives="course attributes"):
            return []
        attributes = self._of_current_courses("ps_crse_attributes", "crse_attr", "crse_attr_value")
        return [
            {
                "course_id": course,
                "relation": "attribute",
                "value": f"{row['crse_attr']} {row['crse_attr_value']}",
            }
            for course in sorted(attributes.keys() & self.offers.keys())
            for row in attributes[course]
        ]

    def _rules(self) -> Rules:
        asked = self._requirement_groups()
        rules = Rules()
        for course in sorted(self.active):
            offers = self.offers[course]
            rules.add(course, asked.get(offers[0]["rqrmnt_group"], []))
            careers = frozenset(offer["acad_career"] for offer in offers)
            rules.restrict(course, Condition("career", careers), origin="career")
        for course in sorted(self.active & self._needing_consent()):
            rules.ask_consent(course, "consent")
        rules.note_unreadable(self.system.findings)
        return rules

    def _needing_consent(self) -> set[str]:
        """The courses in which every class of the term that students enrol in asks for consent."""
        rows = self.system.rows(f"""
            SELECT crse_id AS course FROM {self.system.prefix}ps_class_tbl
            WHERE institution = {self.institution} AND strm = {literal(self.term.id)}
              AND class_stat = 'A' AND class_type = 'E'
            GROUP BY crse_id
            HAVING MIN(CASE WHEN consent IN ('D', 'I') THEN 1 ELSE 0 END) = 1""")
        return {row["course"] for row in rows}

    def _requirement_groups(self) -> dict[str, Groups]:
        if not self.system.has("ps_rq_grp_tbl", "ps_rq_grp_detl_tbl", gives="prerequisites"):
            return {}
        headers = self._versions("ps_rq_grp_tbl", "rqrmnt_group", "eff_status", "rq_connect_type")
        details = self._versions("ps_rq_grp_detl_tbl", "rqrmnt_group", *_LINE)
        asked = {}
        for group, versions in headers.items():
            for header in in_force(versions, "effdt", self.day):
                lines = [line for line in details.get(group, []) if line["effdt"] == header["effdt"]]
                if header["eff_status"] == "A":
                    asked[group] = as_groups(self._tokens(lines, header["rq_connect_type"]))
        return asked

    def _tokens(self, lines: list[Row], usual_connector: str) -> list[Token]:
        tokens: list[Token] = []
        for line in sorted(lines, key=lambda line: line["rq_grp_line_nbr"].zfill(4)):
            if tokens:
                tokens.append("or" if (line["rq_connect"] or usual_connector) == "OR" else "and")
            if line["parenthesis"] == "(":
                tokens.append("(")
            tokens.append(self._option(line))
            if line["parenthesis"] == ")":
                tokens.append(")")
        return tokens

    def _option(self, line: Row) -> Option:
        if line["rq_grp_line_type"] == "CRSE" and line["crse_id"]:
            min_grade = lowest_letter_with(float(line["grade_points_min"] or 0))
            return Course(line["crse_id"], min_grade, concurrent=line["requisite_type"] == "CO")
        if line["rq_grp_line_type"] != "COND":
            return Unreadable()
        code, comparison, value = (line[column] for column in _CONDITION)
        if code == "TST" and comparison == "GE":
            return Score(f"{line['test_id']} {line['test_component']}", line["score"])
        if code in ATTRIBUTES and comparison in ("EQ", "NE"):
            return Condition(ATTRIBUTES[code], frozenset([value]), exclude=comparison == "NE")
        if code == "LVL" and comparison in COMPARISONS:
            names = self.system.sources.config.peoplesoft.levels
            levels = [level for level in self.levels if COMPARISONS[comparison](level, value)]
            return Condition("level", frozenset(names.get(level, level) for level in levels))
        return Unreadable()

    def _of_current_courses(self, table: str, *columns: str) -> dict[str, list[Row]]:
        """The rows of a child table that belong to each course's version in force."""
        return {
            course: [row for row in rows if row["effdt"] == self.courses[course]["effdt"]]
            for course, rows in self._versions(table, "crse_id", *columns).items()
            if course in self.courses
        }

    def _versions(self, table: str, key: str, *columns: str) -> dict[str, list[Row]]:
        needed = (key, "effdt", *columns)
        rows = self.system.table_rows(table, needed)
        missing = [column for column in needed if rows and column not in rows[0]]
        if missing:
            raise BadInput(f"The preset peoplesoft needs {', '.join(missing)}, which {table} does not have.")
        return grouped(rows, lambda row: row[key])
