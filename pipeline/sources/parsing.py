"""Text to typed values, one distinct value at a time. What cannot be read blocks the run."""

import re
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.checks import misfit_scale
from pipeline.data.coded import Coded
from pipeline.data.schema import DATE, FLAG, LAYOUTS, NUMBER, STATUSES, WHOLE
from pipeline.sources.config import Extraction
from pipeline.sources.dates import Ambiguous, read_dates, read_times, without_clock
from pipeline.sources.mapping import FLAGS, LATEST, Frame
from pipeline.sources.numbers import read_amounts, read_small, read_whole
from pipeline.sources.quoting import Quoter
from pipeline.sources.raw import cell_text, plain

STATUS_BY_NAME = {plain(status): status for status in STATUSES}
AMOUNTS = ("monthly_spend", "hours")
# In text, only what a database writes for null is empty: NA is an ID.
_NULL_TEXT = ("NULL", "\\N")
NULL_VALUES = ("NULL", "\\N", "NA", "N/A", "#N/A", "NAN", "NAT", "<NA>", "NONE", "-", "–", "—")


@dataclass(frozen=True)
class Parser:
    config: Extraction
    quoter: Quoter

    def parse(self, frame: Frame) -> Frame:
        """Values that cannot be read are reported and left null."""
        columns = dict(frame.columns)
        for field in LAYOUTS[frame.place.table].schema:
            if field.name in columns:
                columns[field.name] = self._column(frame, field)
        for name in frame.extras(LATEST):
            columns[LATEST + name] = self._recency(frame, LATEST + name)
        return replace(frame, columns=columns)

    def _report(self, frame: Frame, name: str, bad: np.ndarray, what: str, remedy: str) -> None:
        if not bad.any():
            return
        frame.unreadable[name] = bad
        what += self.quoter.quote(frame, name, bad)
        frame.place.rows(frame.lines[bad], what, remedy, column=name.removeprefix(LATEST), blocking=True)

    def _blank(self, frame: Frame, name: str, coded: Coded, which: Any) -> Coded:
        marked = coded.spread(which)
        frame.place.rows(
            frame.lines[marked], f'a mark such as "NULL" for {name}', "Read as empty.", column=name
        )
        return Coded(np.where(marked, -1, coded.codes), coded.values).compact() if marked.any() else coded

    def _column(self, frame: Frame, field: pa.Field) -> Coded:
        name, coded = field.name, frame.columns[field.name]
        if field.type == pa.string() and name not in ("status", "grade", "min_grade"):
            return self._text(frame, name)
        if field.type == DATE:
            coded = coded.recode(without_clock(coded.values))
        own = {grade.strip().upper() for grade in self.config.grades.scale} if "grade" in name else set()
        nulls = pa.array(sorted(set(NULL_VALUES) - own), pa.string())
        coded = self._blank(frame, name, coded, pc.is_in(pc.utf8_upper(coded.values), value_set=nulls))
        try:
            values, expected, remedy = self._read(
                frame, field, [normalize("NFKC", text) for text in coded.values.to_pylist()]
            )
        except Ambiguous as doubt:
            setting = "date_order to dmy or mdy" if field.type == DATE else 'decimal to "." or ","'
            what = f"a value of {name} that can be read in two ways"
            self._report(frame, name, coded.spread(doubt.which), what, f"Set formats.{setting}.")
            return coded.recode(pa.nulls(len(coded.values), field.type))
        bad = coded.spread([value is None for value in values])
        self._report(frame, name, bad, f"a value of {name} that is not {expected}", remedy)
        coded = coded.recode(pa.array(values, field.type))
        if "grade" in name and (highest := misfit_scale(coded, self.config.grades)) is not None:
            frame.place.rows(
                frame.lines[coded.spread([text[0].isdigit() for text in coded.values.to_pylist()])],
                f"a numeric {name}, nearly all at most {highest:g} and so failing on a scale that goes up to "
                f"{self.config.grades.maximum:g}",
                "Set grades.maximum to the best grade, and grades.pass_mark to the lowest that passes.",
                column=name,
                blocking=True,
            )
        return coded

    def _text(self, frame: Frame, name: str) -> Coded:
        coded = frame.columns[name]
        if name.endswith("_id"):
            rounded = coded.spread(pc.match_substring_regex(coded.values, r"^\d[.,]\d+E\+\d\d$"))
            what, remedy = "that was rounded to scientific notation", "Export the column as text."
            self._report(frame, name, rounded, f"a {name} {what}", remedy)
            broken = coded.spread(pc.match_substring_regex(coded.values, r"\n|^#(N/A|REF!|VALUE!|NAME\?)$"))
            what, remedy = "that holds a line break or a formula's error", "Correct the cell."
            self._report(frame, name, broken, f"a {name} {what}", remedy)
        if name in LAYOUTS[frame.place.table].required:
            return coded
        return self._blank(frame, name, coded, pc.is_in(coded.values, value_set=pa.array(_NULL_TEXT)))

    def _read(self, frame: Frame, field: pa.Field, texts: list[str]) -> tuple[list[Any], str, str]:
        """The values, what they should be, and what to do about those that are not."""
        name, formats = field.name, self.config.formats
        translate = f"under tables.{frame.place.table}.values.{name}."
        correct = f"Correct the source, or say what it stands for {translate}"
        if name == "status":
            remedy = f"Map it to one of {', '.join(STATUSES)} {translate}"
            return [STATUS_BY_NAME.get(plain(text)) for text in texts], "a known status", remedy
        if "grade" in name:
            remedy = "Add it under grades.scale or, for a number, set grades.maximum."
            return [self._grade(text) for text in texts], "in the grade scale", remedy
        if field.type == FLAG:
            return (
                [FLAGS.get(text.lower()) for text in texts],
                "yes or no",
                f"Map it to true or false {translate}",
            )
        if field.type == DATE:
            remedy = "Write the column's dates in one form, such as 2026-08-24, or check formats.date_order."
            return read_dates(texts, formats.date_order), "a date", remedy
        if name == "rank":
            ranks = [rank if rank is not None and rank >= 1 else None for rank in map(read_whole, texts)]
            return ranks, "a whole number from 1 up", correct
        if field.type == WHOLE:
            return list(map(read_whole, texts)), "a whole number", correct
        assert field.type == NUMBER
        if name in AMOUNTS:
            return read_amounts(texts, "." if name in frame.numeric else formats.decimal), "a number", correct
        return list(map(read_small, texts)), "a number", correct

    def _grade(self, text: str) -> str | None:
        grades, name = self.config.grades, text.upper().replace("−", "-").replace("–", "-")
        own = {grade.strip().upper() for grade in grades.scale}
        if (number := read_small(name)) is not None:
            # The scale may define a number, such as 5.0 for a fail; any spelling of it then means that.
            name = next((grade for grade in sorted(own) if read_small(grade) == number), cell_text(number))
        elif name not in own and re.search(r"\d", name):
            return None  # Python would read 8_5 as a number.
        return name if grades.read(name) else None

    def _recency(self, frame: Frame, name: str) -> Coded:
        """The column with codes that rise with time: as numbers, else as moments, else as codes."""
        coded = frame.columns[name]
        if pc.all(pc.match_substring_regex(coded.values, r"^\d+(\.\d+)?$")).as_py():
            return coded.recode(coded.values.cast(pa.float64()))
        try:
            times = read_times(coded.values, self.config.formats.date_order)
        except Ambiguous:
            what = f"a date in {name.removeprefix(LATEST)} whose day and month may be either way round"
            self._report(frame, name, coded.codes >= 0, what, "Set formats.date_order to dmy or mdy.")
            return coded
        if not any(times):
            return in_code_order(coded)
        what = f"a value of {name.removeprefix(LATEST)} that is not a date like the others"
        self._report(frame, name, coded.spread([time is None for time in times]), what, "Correct the source.")
        return coded.recode(pa.array(times, pa.timestamp("us", "UTC")))


def in_code_order(coded: Coded) -> Coded:
    """Each code's place from 1 up, with runs of digits compared as numbers: T9 comes before T10."""
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), text) for text in coded.values.to_pylist()]
    return coded.recode(pa.array(Coded.of(pa.array(padded, pa.string())).codes + 1, pa.int64()))
