"""Text to typed values, one distinct value at a time."""

import re
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded
from pipeline.data.layout import DATE, FLAG, TEXT, WHOLE, Column
from pipeline.data.schema import STATUSES
from pipeline.sources.config import Extraction
from pipeline.sources.mapping.dates import Ambiguous, read_dates, read_times, without_clock
from pipeline.sources.mapping.flags import FLAGS
from pipeline.sources.mapping.frame import LATEST, Frame
from pipeline.sources.mapping.numbers import read_amounts, read_credits, read_small, read_wholes
from pipeline.sources.mapping.quoting import Quoter
from pipeline.sources.mapping.timetable import UNSCHEDULED, read_days, read_time, read_year
from pipeline.sources.readers.raw import cell_text, plain

STATUS_BY_NAME = {plain(status): status for status in STATUSES}
NULL_VALUES = ("NULL", "\\N", "NA", "N/A", "#N/A", "NAN", "NAT", "<NA>", "NONE", "-", "–", "—")
# In text, only what a database writes for null is empty: NA is an ID.
NULL_TEXT = ("NULL", "\\N")
_MEETING_COLUMNS = {"days", "start_time", "end_time"}

# Two IDs of this length still fit in one entry of a PostgreSQL index.
LONGEST_ID = 255
_BROKEN_IDS = (
    (r"^\d[.,]\d+E\+\d\d$", "was rounded to scientific notation", "Export the column as text."),
    (r"\n|^#(N/A|REF!|VALUE!|NAME\?)$", "holds a line break or a formula's error", "Correct the cell."),
    (rf"(?s)^.{{{LONGEST_ID + 1}}}", f"is longer than {LONGEST_ID} characters", "Correct the cell."),
)


@dataclass(frozen=True)
class _Reading:
    values: list[Any]
    """None for each text that cannot be read."""
    expected: str
    """Completes "a value that is not ..."."""
    remedy: str


@dataclass(frozen=True)
class Parser:
    config: Extraction
    quoter: Quoter

    def parse(self, text: Frame) -> Frame:
        """The frame with typed columns. Values that cannot be read are reported and left null."""
        columns = dict(text.columns)
        for name, column in text.layout.columns.items():
            if name not in columns:
                continue
            is_plain_text = column.type == TEXT and column.form in (None, "label") and not column.choices
            columns[name] = (
                self._text(text, name, column) if is_plain_text else self._typed(text, name, column)
            )
        for name in text.extras(LATEST):
            columns[LATEST + name] = self._recency(text, LATEST + name)
        if text.name == "restrictions" and {"attribute", "value"} <= columns.keys():
            columns["value"] = self._credit_minimums(text, columns["attribute"], columns["value"])
        return replace(text, columns=columns)

    def _report(self, text: Frame, name: str, bad: np.ndarray, fault: str, remedy: str) -> None:
        if not bad.any():
            return
        text.unreadable[name] = bad
        text.report(
            name,
            bad,
            fault + self.quoter.quote(text, name, bad),
            remedy,
            firm=_is_surely_meant(text, name, bad),
        )

    def _text(self, text: Frame, name: str, column: Column) -> Coded:
        coded = text.columns[name]
        if name.endswith("_id"):
            for pattern, fault, remedy in _BROKEN_IDS:
                broken = coded.spread(pc.match_substring_regex(coded.values, pattern))
                self._report(text, name, broken, f"a {name} that {fault}", remedy)
                if name in text.tentative:
                    coded = coded.emptied(broken)
        if column.form == "label":
            coded = _one_spelling(coded)
        if column.required:
            return coded
        return _without_marks(text, name, coded, coded.among(pa.array(NULL_TEXT)))

    def _typed(self, text: Frame, name: str, column: Column) -> Coded:
        coded = text.columns[name]
        if column.type == DATE:
            coded = coded.recode(without_clock(coded.values))
        is_mark = pc.is_in(pc.utf8_upper(coded.values), value_set=pa.array(self._marks_for_empty(column)))
        coded = _without_marks(text, name, coded, coded.spread(is_mark))
        texts = [normalize("NFKC", value) for value in coded.values.to_pylist()]
        try:
            reading = self._read(text, name, column, texts)
        except Ambiguous as doubt:
            setting = "date_order to dmy or mdy" if column.type == DATE else 'decimal to "." or ","'
            fault = f"a value of {name} that can be read in two ways"
            self._report(text, name, coded.spread(doubt.which), fault, f"Set formats.{setting}.")
            text.unreadable[name] = coded.codes >= 0
            return coded.recode(pa.nulls(len(coded.values), column.type))
        bad = coded.spread([value is None for value in reading.values])
        self._report(text, name, bad, f"a value of {name} that is not {reading.expected}", reading.remedy)
        return coded.recode(pa.array(reading.values, column.type))

    def _marks_for_empty(self, column: Column) -> list[str]:
        if column.form == "grade":
            return sorted(set(NULL_VALUES) - self._own_grades())
        if column.form in ("days", "time"):
            return [*NULL_VALUES, *UNSCHEDULED]
        if column.type == DATE:
            return [*NULL_VALUES, "0000-00-00"]  # As MySQL writes no date.
        return list(NULL_VALUES)

    def _read(self, text: Frame, name: str, column: Column, texts: list[str]) -> _Reading:
        formats = self.config.formats
        decimal = "." if name in text.numeric else formats.decimal
        setting = f"tables.{text.name}.values.{name}"
        correct = f"Correct the source, or say what it stands for under {setting}."
        if column.choices:
            by_name = {plain(choice): choice for choice in column.choices}
            remedy = f"Map it to one of {', '.join(column.choices)} under {setting}."
            return _Reading([by_name.get(plain(value)) for value in texts], f"a known {name}", remedy)
        match column.form:
            case "grade":
                remedy = self.config.grades.remedy
                return _Reading([self._grade(value) for value in texts], "in the grade scale", remedy)
            case "amount":
                return _Reading(read_amounts(texts, decimal), "a number", correct)
            case "credits":
                return _Reading(read_credits(texts, decimal), "a number of credits", correct)
            case "rank":
                wholes = read_wholes(texts, decimal)
                ranks = [whole if whole is not None and whole >= 1 else None for whole in wholes]
                return _Reading(ranks, "a whole number from 1 up", correct)
            case "year":
                return _Reading([read_year(value) for value in texts], "a year such as 2024-25", correct)
            case "days":
                return _Reading(read_days(texts), "days such as MWF, TR or Mo We", correct)
            case "time":
                expected = "a time such as 13:30, 1330 or 1:30 PM"
                return _Reading([read_time(value) for value in texts], expected, correct)
        if column.type == FLAG:
            remedy = f"Map it to true or false under {setting}."
            return _Reading([FLAGS.get(value.lower()) for value in texts], "yes or no", remedy)
        if column.type == DATE:
            remedy = "Write the column's dates in one form, such as 2026-08-24, or check formats.date_order."
            return _Reading(read_dates(texts, formats.date_order), "a date", remedy)
        if column.type == WHOLE:
            return _Reading(read_wholes(texts, decimal), "a whole number", correct)
        return _Reading([read_small(value) for value in texts], "a number", correct)

    def _own_grades(self) -> set[str]:
        return {grade.strip().upper() for grade in self.config.grades.scale}

    def _grade(self, written: str) -> str | None:
        """The grade as the scale spells it."""
        own = self._own_grades()
        name = written.upper().replace("−", "-").replace("–", "-")
        number = read_small(name)
        if number is not None:
            # The scale may define a number, such as 5.0 for a fail; any spelling of it then means that.
            defined = [grade for grade in sorted(own) if read_small(grade) == number]
            name = defined[0] if defined else cell_text(number)
        elif name not in own and re.search(r"\d", name):
            return None  # Python would read 8_5 as a number.
        return name if self.config.grades.read(name) else None

    def _credit_minimums(self, text: Frame, attribute: Coded, value: Coded) -> Coded:
        """The values of restrictions, with each minimum of credits spelt as a plain number."""
        is_minimum = attribute.among(pa.array(["min_credits"]))
        numbers = [read_small(written) for written in value.values.to_pylist()]
        spelt = pa.array([None if number is None else cell_text(number) for number in numbers], pa.string())
        bad = is_minimum & value.spread(spelt.is_null())
        self._report(text, "value", bad, "a min_credits that is not a number", "Correct the source.")
        return Coded.of(pc.if_else(pa.array(is_minimum), value.recode(spelt).decode(), value.decode()))

    def _recency(self, text: Frame, name: str) -> Coded:
        """The column with codes that rise with time: as numbers, else as times, else as codes."""
        coded = text.columns[name]
        shown = name.removeprefix(LATEST)
        if pc.all(pc.match_substring_regex(coded.values, r"^\d+(\.\d+)?$")).as_py():
            return coded.recode(coded.values.cast(pa.float64()))
        try:
            times = read_times(coded.values, self.config.formats.date_order)
        except Ambiguous:
            fault = f"a date in {shown} whose day and month may be either way round"
            self._report(text, name, coded.codes >= 0, fault, "Set formats.date_order to dmy or mdy.")
            return coded
        if not any(times):
            return in_code_order(coded)
        bad = coded.spread([time is None for time in times])
        fault = f"a value of {shown} that is not a date like the others"
        self._report(text, name, bad, fault, "Correct the source.")
        return coded.recode(pa.array(times, pa.timestamp("us", "UTC")))


def _is_surely_meant(text: Frame, name: str, bad: np.ndarray) -> bool:
    """Whether a tentative column is so clearly the standard one that a guess at a bad cell would mislead."""
    if name == "min_score":
        return not text.filled("required_course_id")[bad].all()
    if name in _MEETING_COLUMNS:
        return text.columns.keys() >= _MEETING_COLUMNS and 2 * bad.sum() <= text.filled(name).sum()
    return False


def _one_spelling(coded: Coded) -> Coded:
    """Values that differ only in case or punctuation, all spelt as the first of them."""
    spellings: dict[str, str] = {}
    values = [spellings.setdefault(plain(value) or value, value) for value in coded.values.to_pylist()]
    return coded.recode(pa.array(values, pa.string()))


def _without_marks(text: Frame, name: str, coded: Coded, marked: np.ndarray) -> Coded:
    text.place.rows(text.lines[marked], f'a mark such as "NULL" for {name}', "Read as empty.", column=name)
    return coded.emptied(marked)


def in_code_order(coded: Coded) -> Coded:
    """Each code's place from 1 up, with runs of digits compared as numbers: T9 comes before T10."""
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), code) for code in coded.values.to_pylist()]
    places = Coded.of(pa.array(padded, pa.string())).codes + 1
    return coded.recode(pa.array(places, pa.int64()))
