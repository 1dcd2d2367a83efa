"""The lines that map each table, with a remark on whatever is guessed or left to a person."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pipeline.academics.grades import Grades
from pipeline.data.layout import FLAG
from pipeline.data.schema import LAYOUTS, STATUSES
from pipeline.sources.mapping.flags import FLAGS
from pipeline.sources.mapping.numbers import read_small
from pipeline.sources.mapping.parsing import NULL_VALUES, STATUS_BY_NAME
from pipeline.sources.proposal.matching import Sample, match_columns
from pipeline.sources.proposal.synonyms import (
    GRADE_WORDS,
    INSTITUTIONS,
    STATUS_CODES,
    WITHDRAWAL_DATES,
    WITHDRAWAL_FLAGS,
)
from pipeline.sources.readers.raw import plain

MOST_CODES = 40
MOST_LISTED = 60
# A year and then digits, or PeopleSoft's four digits, or a year and a letter that no season begins with.
_SORTABLE_TERM = re.compile(r"(19|20)\d\d[-_/.]?\d{0,2}|[12]\d{3}|(19|20)\d\d[B-EGI-RT]")
_EPOCH_TIME = re.compile(r"\d{9,13}")


@dataclass
class ProposedTable:
    table: str
    sample: Sample
    columns: dict[str, list[str]]
    """The titles that make each column."""
    settings: list[str] = field(default_factory=list)
    """Further lines of the mapping."""
    guesses: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a column, meanings of its codes that the usual ones do not give."""
    filtered_by: str | None = None
    ordered_by_term: bool = False

    def codes(self, column: str) -> list[str]:
        """A column's values, if they are few enough to be codes and none is a student's ID."""
        if column not in self.columns:
            return []
        texts = [text for text in self._values(column) if text.upper() not in NULL_VALUES]
        words = {text for text in texts if read_small(text) is None}
        students = self._values("student_id") if "student_id" in self.columns else []
        return [] if len(words) > MOST_CODES or words & set(students) else texts

    def lines(self) -> Iterator[str]:
        yield f"  {self.table}:"
        yield f"    table: {as_yaml(self.sample.name)}"
        if self.sample.problem:
            yield f"    # TODO: {one_line(self.sample.problem)}"
        yield "    columns:" if self.columns else "    columns: {}"
        yield from (f"      {line}" for line in self._column_lines())
        yield from (f"    {line}" for line in (*self.settings, *self._value_lines()))

    def _values(self, column: str) -> list[str]:
        return self.sample.values(self.columns[column][0])

    def _column_lines(self) -> Iterator[str]:
        layout = LAYOUTS[self.table]
        for column in layout.columns:
            titles = self.columns.get(column)
            if titles:
                is_exact = [plain(title) for title in titles] == [plain(column)]
                remark = "" if is_exact else "  # guessed from its name"
                yield f"{column}: {as_yaml(titles[0] if len(titles) == 1 else titles)}{remark}"
            elif column in layout.required:
                yield f"# TODO {column}: required, and no column's name suggests it"
        absent = [column for column in layout.optional if column not in self.columns]
        if absent:
            yield f"# Optional, not found: {', '.join(absent)}"
        used = {title for titles in self.columns.values() for title in titles} | {self.filtered_by}
        unused = [title for title in self.sample.header if title not in used]
        if unused:
            yield f"# Not read: {listed(unused)}"

    def _value_lines(self) -> list[str]:
        lines = []
        for column in self.columns:
            if column == "status":
                unknown = [code for code in self.codes(column) if plain(code) not in STATUS_BY_NAME]
                lines += _meanings(column, unknown, STATUS_CODES | self.guesses.get(column, {}), STATUSES)
            elif LAYOUTS[self.table].columns[column].type == FLAG:
                unknown = [code for code in self.codes(column) if code.lower() not in FLAGS]
                guesses = {"active": "true", "inactive": "false"} if column == "active" else {}
                lines += _meanings(column, unknown, guesses, ("true", "false"))
        return ["values:", *lines] if lines else []


def _meanings(column: str, codes: list[str], guesses: dict[str, str], choices: tuple[str, ...]) -> list[str]:
    lines = [f"  {column}:"] if codes else []
    for code in codes[:MOST_CODES]:
        if plain(code) in guesses:
            lines.append(f"    {as_yaml(code)}: {guesses[plain(code)]}  # guessed")
        else:
            # A code mapped to itself is still unknown, so `validate` keeps asking for it.
            lines.append(f"    {as_yaml(code)}: {as_yaml(code)}  # TODO: one of {', '.join(choices)}")
    return lines


def propose_tables(chosen: dict[str, Sample]) -> dict[str, ProposedTable]:
    """A mapping for each chosen table, and for a catalogue that the enrolments carry with them."""
    tables = {
        table: ProposedTable(table, sample, match_columns(table, sample.header))
        for table, sample in chosen.items()
    }
    enrollments = tables.get("enrollments")
    if enrollments is None:
        return tables
    _find_withdrawals(enrollments)
    _find_order(enrollments, has_terms="terms" in tables)
    if "courses" not in tables:
        _separate_institutions(tables, enrollments)
        _find_catalogue(tables, enrollments)
    return tables


def _find_withdrawals(enrollments: ProposedTable) -> None:
    if "status" in enrollments.columns:
        return
    flag = enrollments.sample.title_among(WITHDRAWAL_FLAGS)
    day = enrollments.sample.title_among(WITHDRAWAL_DATES)
    if flag:
        enrollments.columns["status"] = [flag]
        enrollments.guesses["status"] = {
            plain(word): "withdrawn" if is_yes else '""' for word, is_yes in FLAGS.items()
        }
    elif day and not _has_withdrawn_grade(enrollments):
        enrollments.filtered_by = day
        no_date = ["", *(text for text in enrollments.sample.values(day) if text.upper() in NULL_VALUES)]
        remark = "guessed: a row with this date was withdrawn, and is left out"
        enrollments.settings.append(f"where: {{{as_yaml(day)}: {as_yaml(no_date)}}}  # {remark}")


def _has_withdrawn_grade(enrollments: ProposedTable) -> bool:
    return any(_outcome(grade) == "withdrawn" for grade in enrollments.codes("grade"))


def _find_order(enrollments: ProposedTable, has_terms: bool) -> None:
    columns = enrollments.columns
    times = enrollments.sample.values(columns["enrolled_at"][0]) if "enrolled_at" in columns else []
    if times and all(map(_EPOCH_TIME.fullmatch, times)):
        columns.setdefault("sequence", columns.pop("enrolled_at"))
    if has_terms or "term_id" not in columns or "sequence" in columns:
        return
    terms = enrollments.sample.values(columns["term_id"][0])
    if len({len(term) for term in terms}) == 1 and all(map(_SORTABLE_TERM.fullmatch, terms)):
        enrollments.ordered_by_term = True
        enrollments.settings.append("sequence_from_term: true  # guessed: the term codes sort in time order")
    else:
        enrollments.settings += [
            "# TODO: there is no terms table. If the term codes sort in time order, uncomment:",
            "# sequence_from_term: true",
        ]


def _separate_institutions(tables: dict[str, ProposedTable], enrollments: ProposedTable) -> None:
    """MATH 101 at one institution is not MATH 101 at the next."""
    institution = enrollments.sample.title_among(INSTITUTIONS)
    naming_courses = [table for table in tables.values() if "course_id" in table.columns]
    if institution and naming_courses == [enrollments] and len(enrollments.sample.values(institution)) > 1:
        enrollments.columns["course_id"].insert(0, institution)


def _find_catalogue(tables: dict[str, ProposedTable], enrollments: ProposedTable) -> None:
    """A transcript often repeats each course's title and hours. They change, so the newest row holds."""
    if "course_id" not in enrollments.columns or any(
        "course_id" in table.columns for table in tables.values() if table is not enrollments
    ):
        return
    course = enrollments.columns["course_id"]
    found = match_columns("courses", enrollments.sample.header)
    described = {column: titles for column, titles in found.items() if column in ("title", "hours")}
    # A bare "name" beside a student's ID may well be the student's.
    title = described.get("title", [""])[0]
    if "course" not in plain(title) or title in course:
        return
    term = enrollments.columns["term_id"] if enrollments.ordered_by_term else []
    newest = [*term, *(titles[0] for titles in described.values())]
    tables["courses"] = ProposedTable("courses", enrollments.sample, {"course_id": course, **described})
    tables["courses"].settings.append(f"latest_by: {as_yaml(newest)}")


def grade_lines(grades: list[str]) -> Iterator[str]:
    """The settings that these grades need beyond the standard scale."""
    numbers = [number for number in map(read_small, grades) if number is not None]
    if numbers and not 100 / 3 < max(numbers) <= 100:
        yield f"# TODO: numeric grades go up to {max(numbers):g}."
        yield "# Set grades.maximum to the best grade and grades.pass_mark to the lowest that passes."
    unknown = [grade for grade in grades if read_small(grade) is None and not Grades().read(grade)]
    guessed = [grade for grade in unknown if _outcome(grade)]
    left = [grade for grade in unknown if grade not in guessed]
    if guessed:
        yield from ("grades:", "  scale:")
        yield from (f"    {as_yaml(grade)}: {_outcome(grade)}  # guessed" for grade in guessed)
    if left:
        choices = "a number, or one of pass, fail, withdrawn, pending, audit"
        yield f"# TODO: under grades.scale, say what these mean ({choices}): {listed(left)}"
    if left and guessed:
        yield from (f"    # {as_yaml(grade)}:" for grade in left)
    elif left:
        yield from ("# grades:", "#   scale:", *(f"#     {as_yaml(grade)}:" for grade in left))


def _outcome(grade: str) -> str | None:
    """What a grade such as Pass or S/P seems to mean."""
    outcomes = set()
    for part in grade.split("/"):
        standard = Grades().read(part)
        outcomes.add(standard.outcome if standard else GRADE_WORDS.get(plain(part)))
    return outcomes.pop() if len(outcomes) == 1 else None


def as_yaml(value: str | list[str]) -> str:
    """JSON is YAML, and keeps 007, NO and line breaks as the text they are."""
    return json.dumps(value, ensure_ascii=False)


def one_line(text: str) -> str:
    """The text as it can stand in a comment."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return one_line(", ".join(names[:MOST_LISTED])) + more
