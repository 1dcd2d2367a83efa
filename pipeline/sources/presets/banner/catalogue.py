"""Banner's courses and their rules. Each table holds versions, by the term in which they take effect."""

from pipeline.errors import BadInput
from pipeline.sources.mapping.numbers import read_small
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
from pipeline.sources.presets.student_system import StudentSystem, grouped, in_force, written_out

# A table, the attribute that it restricts, its column for include or exclude, and its column of codes.
RESTRICTIONS = (
    ("scrrmaj", "major", "major_ind", "majr_code"),
    ("scrrcls", "level", "class_ind", "clas_code"),
    ("scrrlvl", "career", "levl_ind", "levl_code"),
    ("scrrcam", "campus", "camp_ind", "camp_code"),
    ("scrrprg", "program", "program_ind", "program"),
)
# Restrictions that the input tables cannot express: a table, its subject, and its column of codes.
UNREADABLE_RESTRICTIONS = (
    ("scrrcol", "college", "coll_code"),
    ("scrrdeg", "degree", "degc_code"),
    ("scrrdep", "department", "dept_code"),
    ("scrratt", "student attribute", "atts_code"),
    ("scrrchr", "cohort", "chrt_code"),
)
CHECKED_ELSEWHERE = ("C", "D")
"""The methods of checking prerequisites that leave it to CAPP and to Degree Works."""
_EFFECTIVE = ("eff_term", "term_code_eff")


class Catalogue:
    def __init__(self, system: StudentSystem, term: str) -> None:
        self.system = system
        self.term = term
        columns = ("title", "dept_code", "credit_hr_low", "csta_code", "prereq_chk_method_cde")
        versions = self._versions("scbcrse", *columns)
        # A course that begins later is described as it will begin, since it may have sections already.
        self.term_of = {
            course: max(term, min(row["effective"] for row in rows)) for course, rows in versions.items()
        }
        self.courses = {course: rows[0] for course, rows in self._in_force(versions).items()}
        statuses = system.table_rows("stvcsta", ["stvcsta_code", "stvcsta_active_ind"])
        open_statuses = {row["stvcsta_code"] for row in statuses if row["stvcsta_active_ind"] in ("A", "Y")}
        self.active = {course for course, row in self.courses.items() if row["csta_code"] in open_statuses}
        self.rules = self._rules()

    def tables(self) -> dict[str, Draft]:
        equivalences = [
            {"course_id": other, "same_as_course_id": course, "one_way": "true"}
            for course, other in self._pairs("screqiv", "eqiv", gives="equivalences")
        ]
        antirequisites = [
            {"course_id": course, "barred_by_course_id": other}
            for course, other in self._pairs("scrmexc", "mexc", gives="antirequisites")
        ]
        tags = [
            {"course_id": course, "relation": "attribute", "value": row["attr_code"]}
            for course, rows in self._current("scrattr", "attr_code", gives="course attributes").items()
            for row in rows
            if row["attr_code"]
        ]
        mentioned = self.rules.named("required_course_id")
        mentioned |= {row["course_id"] for row in equivalences}
        mentioned |= {row["barred_by_course_id"] for row in antirequisites}
        return written_out(
            courses=self._course_rows(mentioned),
            prerequisites=self.rules.prerequisites,
            restrictions=self.rules.restrictions,
            equivalences=equivalences,
            antirequisites=antirequisites,
            course_tags=tags,
        )

    def _course_rows(self, mentioned: set[str]) -> list[Row]:
        """The catalogue and, as inactive, what only history and rules name, such as transferred electives."""
        taken = self.system.rows(f"""
            SELECT shrtckn_subj_code AS subj, shrtckn_crse_numb AS numb FROM {self.system.prefix}shrtckn
            UNION
            SELECT shrtrce_subj_code, shrtrce_crse_numb FROM {self.system.prefix}shrtrce""")
        named = mentioned | {_course_id(row["subj"], row["numb"]) for row in taken}
        rows = [
            {
                "course_id": course,
                "title": row["title"],
                "subject": row["subj_code"],
                "number": row["crse_numb"],
                "department": row["dept_code"],
                "hours": row["credit_hr_low"],
                "active": "true" if course in self.active else "false",
            }
            for course, row in self.courses.items()
        ]
        return rows + [
            {"course_id": course, "active": "false"} for course in sorted(named - {"", *self.courses})
        ]

    def _rules(self) -> Rules:
        asked = self._prerequisites()
        for course, other in self._pairs("scrcorq", "corq", gives="corequisites"):
            asked.setdefault(course, []).append(frozenset([Course(other, concurrent=True)]))
        for course, option in self._restrictions():
            asked.setdefault(course, []).append(frozenset([option]))
        rules = Rules()
        for course in sorted(self.active & asked.keys()):
            rules.add(course, asked[course])
        for course in sorted(self.active & self._needing_approval()):
            rules.ask_consent(course, "consent")
        rules.note_unreadable(self.system.findings)
        return rules

    def _prerequisites(self) -> dict[str, Groups]:
        columns = ["seqno", "connector", "lparen", "rparen", "tesc_code", "test_score"]
        columns += ["subj_code_preq", "crse_numb_preq", "min_grde", "concurrency_ind"]
        lines = self._current("scrrtst", *columns, gives="prerequisites")
        asked = {course: as_groups(_tokens(rows)) for course, rows in lines.items()}
        for course, row in self.courses.items():
            if row["prereq_chk_method_cde"] in CHECKED_ELSEWHERE:
                asked[course] = [frozenset([Unreadable()])]
        return asked

    def _restrictions(self) -> list[tuple[str, Option]]:
        """A version has one row that says include or exclude, and one row for each code."""
        found: list[tuple[str, Option]] = []
        for table, attribute, indicator, code in RESTRICTIONS:
            current = self._current(table, indicator, code, gives=f"restrictions by {attribute}")
            for course, rows in current.items():
                values = frozenset(row[code] for row in rows if row[code])
                indicators = {row[indicator] for row in rows if row[indicator]}
                if values and len(indicators) == 1:
                    found.append((course, Condition(attribute, values, exclude=indicators == {"E"})))
                elif values:
                    found.append((course, Unreadable()))
        for table, subject, code in UNREADABLE_RESTRICTIONS:
            current = self._current(table, code, gives=f"restrictions by {subject}")
            found += [
                (course, Unreadable()) for course, rows in current.items() if any(row[code] for row in rows)
            ]
        return found

    def _needing_approval(self) -> set[str]:
        """The courses in which every open section of the term asks for special approval."""
        prefix = self.system.prefix
        sections = self.system.rows(f"""
            SELECT ssbsect_term_code AS term, ssbsect_subj_code AS subj, ssbsect_crse_numb AS numb
            FROM {prefix}ssbsect JOIN {prefix}stvssts ON stvssts_code = ssbsect_ssts_code
            WHERE stvssts_reg_ind = 'Y'
            GROUP BY ssbsect_term_code, ssbsect_subj_code, ssbsect_crse_numb
            HAVING COUNT(ssbsect_sapr_code) = COUNT(*)""")
        return {_course_id(row["subj"], row["numb"]) for row in sections if row["term"] == self.term}

    def _pairs(self, table: str, suffix: str, gives: str) -> list[tuple[str, str]]:
        """Each course with each other course that the table names for it."""
        subject = f"subj_code_{suffix}"
        number = f"crse_numb_{suffix}"
        return [
            (course, _course_id(row[subject], row[number]))
            for course, rows in self._current(table, subject, number, gives=gives).items()
            for row in rows
            if row[subject] and row[number]
        ]

    def _current(self, table: str, *columns: str, gives: str) -> dict[str, list[Row]]:
        """Each course's rows in force, from an optional table."""
        return self._in_force(self._versions(table, *columns)) if self.system.has(table, gives=gives) else {}

    def _in_force(self, versions: dict[str, list[Row]]) -> dict[str, list[Row]]:
        return {
            course: in_force(rows, "effective", self.term_of[course])
            for course, rows in versions.items()
            if course in self.term_of
        }

    def _versions(self, table: str, *columns: str) -> dict[str, list[Row]]:
        """Each course's rows, with the table's name taken off its columns' names."""
        needed = ("subj_code", "crse_numb", *columns)
        written = self.system.table_rows(table, [f"{table}_{column}" for column in (*needed, *_EFFECTIVE)])
        rows = [{name.removeprefix(f"{table}_"): cell for name, cell in row.items()} for row in written]
        if not rows:
            return {}
        effective = next((column for column in _EFFECTIVE if column in rows[0]), _EFFECTIVE[0])
        missing = [f"{table}_{column}" for column in (*needed, effective) if column not in rows[0]]
        if missing:
            raise BadInput(f"The preset banner needs {', '.join(missing)}, which {table} does not have.")
        dated = [row | {"effective": row[effective]} for row in rows]
        return grouped(dated, lambda row: _course_id(row["subj_code"], row["crse_numb"]))


def _course_id(subject: str, number: str) -> str:
    return f"{subject} {number}" if subject and number else ""


def _tokens(lines: list[Row]) -> list[Token]:
    """A line may hold a bracket alone. One that holds nothing ends a course's prerequisites."""
    tokens: list[Token] = []
    for line in sorted(lines, key=lambda line: float(line["seqno"] or 0)):
        if line["connector"] and tokens and tokens[-1] != "(":
            tokens.append("or" if line["connector"] == "O" else "and")
        if line["lparen"]:
            tokens.append("(")
        if line["tesc_code"] or line["subj_code_preq"]:
            tokens.append(_option(line))
        if line["rparen"]:
            tokens.append(")")
    return tokens


def _option(line: Row) -> Option:
    if line["tesc_code"]:
        is_number = read_small(line["test_score"]) is not None
        return Score(line["tesc_code"], line["test_score"]) if is_number else Unreadable()
    course = _course_id(line["subj_code_preq"], line["crse_numb_preq"])
    return Course(course, line["min_grde"], line["concurrency_ind"] == "Y") if course else Unreadable()
