"""Rows that lack a value, or point to nothing. They are set aside and counted, or stop the run."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded
from pipeline.data.layout import TEXT, IfUnknown
from pipeline.data.schema import OVERRIDE_TARGETS, TARGETS
from pipeline.ids import positions
from pipeline.sources.mapping.frame import UNMATCHED, Frame
from pipeline.sources.mapping.parsing import NULL_TEXT, NULL_VALUES
from pipeline.sources.mapping.quoting import Quoter
from pipeline.sources.withheld import Withheld

_OUTCOMES = {
    "set aside": "Set aside.",
    "keep": "Listed with the rows set aside, and kept as a prerequisite that nobody meets.",
    "empty": "Listed with the rows set aside, and kept without it.",
}


@dataclass(frozen=True)
class _Fault:
    column: str
    description: str
    """Completes "3 rows with ..."."""
    rows: np.ndarray
    action: IfUnknown = "set aside"
    quotable: bool = False
    remedy: str = "Correct the source."
    """For a fault that stops the run."""


@dataclass(frozen=True)
class References:
    known: dict[str, pa.Array]
    """The IDs of each table that others point to, where the source has that table."""
    quoter: Quoter
    withheld: Withheld
    max_set_aside: float

    def check(self, text: Frame, typed: Frame) -> tuple[Frame, pa.Table | None]:
        """The typed rows that stay, and the faulty ones as written, with their lines and reasons."""
        faults = [*_unmatched(text), *_incomplete(typed), *self._unknown(typed), *self._swapped(typed)]
        first_fault = np.full(len(text), -1)
        leaving = np.zeros(len(text), bool)
        for number, fault in enumerate(faults):
            first_fault[fault.rows & (first_fault < 0)] = number
            if fault.action == "empty":
                typed.columns[fault.column] = typed.columns[fault.column].emptied(fault.rows)
            elif fault.action != "keep":
                leaving |= fault.rows
        faulty = np.flatnonzero(first_fault >= 0)
        if not len(faulty):
            return typed, None
        for number, fault in enumerate(faults):
            self._report(text, fault, first_fault == number, share=len(faulty) / len(text))
        reasons = pa.array([fault.description for fault in faults]).take(first_fault[faulty])
        return typed.take(~leaving), self._as_written(text.take(faulty), reasons)

    def _report(self, text: Frame, fault: _Fault, rows: np.ndarray, share: float) -> None:
        if not rows.any():
            return
        blocking = fault.action == "stop" or share > self.max_set_aside
        if fault.action == "stop":
            then = fault.remedy
        elif blocking:
            then = (
                f"In all, {share:.1%} of the table points to nothing, and checks.max_set_aside "
                f"allows {self.max_set_aside:.1%}. Correct the export or the mapping, or raise that setting."
            )
        else:
            then = _OUTCOMES[fault.action]
        quoted = self.quoter.quote(text, fault.column, rows) if fault.quotable else ""
        text.place.rows(
            text.lines[rows], fault.description + quoted, then, column=fault.column, blocking=blocking
        )

    def _as_written(self, text: Frame, reasons: pa.Array) -> pa.Table:
        cells = {name: text.columns[name] for name in text.layout.columns if name in text.columns}
        cells |= {f"{alias} lookup": coded for alias, coded in text.extras(UNMATCHED).items()}
        # In a row whose cells have slipped, the ID of a student who must be left out may be anywhere.
        private = np.logical_or.reduce([self.withheld.mentioned_in(coded) for coded in cells.values()])
        written = {name: coded.emptied(private).decode() for name, coded in cells.items()}
        if not text.place.parts:
            return pa.table({"line": text.lines, "reason": reasons, **written})
        parts = [text.place.parts[position] for position in text.place.part_of(text.lines)]
        lines = text.lines - [part.lines_before for part in parts]
        return pa.table({"line": lines, "reason": reasons, **written, "file": [part.name for part in parts]})

    def _unknown(self, typed: Frame) -> list[_Fault]:
        faults = []
        for name, column in typed.layout.columns.items():
            if column.refers_to in self.known and name in typed.columns:
                faults.append(self._not_in(column.refers_to, typed, name, column.if_unknown))
        if typed.name == "overrides":
            target = typed.column("target")
            unstated = ~typed.filled("target") & ~typed.unreadable.get("target", np.False_)
            for name, table in OVERRIDE_TARGETS.items():
                if table in self.known:
                    aimed = target.among(pa.array([name])) | (unstated & (name == "course"))
                    faults.append(self._not_in(table, typed, "item_id", "stop", aimed))
        return faults

    def _not_in(
        self, table: str, typed: Frame, name: str, action: IfUnknown, rows: np.ndarray | bool = True
    ) -> _Fault:
        unknown = rows & typed.filled(name) & ~typed.column(name).among(self.known[table])
        description = f"a value of {name} that is not in {table}"
        remedy = f"Correct it, or add it to {table}."
        return _Fault(name, description, unknown, action, quotable=True, remedy=remedy)

    def _swapped(self, typed: Frame) -> list[_Fault]:
        """With no catalogue to catch it, a student's ID in the item's cell would be stored as an item."""
        for target in TARGETS.values():
            if typed.name != target.interactions or target.catalogue in self.known:
                continue
            student = typed.columns["student_id"]
            item = typed.columns[target.column]
            students = student.values.filter(
                _counts(student, student.values) >= _counts(item, student.values)
            )
            names_student = item.among(students) | item.spread(self.withheld.among(item.values))
            names_item = typed.filled("student_id") & ~student.among(students)
            # Where students and items share numbers, either sign occurs alone, and means nothing.
            if np.array_equal(names_student, names_item):
                return [_Fault(target.column, f"its student_id and {target.column} swapped", names_item)]
        return []


def _counts(column: Coded, ids: pa.Array) -> np.ndarray:
    """How many of the column's rows hold each of the IDs."""
    per_value = np.bincount(column.codes[column.codes >= 0], minlength=len(column.values))
    return np.append(per_value, 0)[positions(ids, column.values)]


def without_idle_rows(text: Frame) -> Frame:
    """Leave out the rows that have nothing to say, such as those of a section with no instructor yet."""
    for name, column in text.layout.columns.items():
        if column.may_be_pending:
            marks = NULL_TEXT if column.type == TEXT else NULL_VALUES
            cells = text.column(name)
            idle = ~text.filled(name) | cells.recode(pc.utf8_upper(cells.values)).among(pa.array(marks))
            text.place.rows(text.lines[idle], f"no {name}", "Not used.", column=name)
            text = text.take(~idle)
    return text


def _unmatched(text: Frame) -> list[_Fault]:
    return [
        _Fault(alias, f"a reference that is not in {alias}", coded.codes >= 0, text.layout.if_incomplete)
        for alias, coded in text.extras(UNMATCHED).items()
    ]


def _incomplete(typed: Frame) -> list[_Fault]:
    layout = typed.layout
    needs = [(name,) for name in layout.required] + ([layout.one_of] if layout.one_of else [])
    faults = []
    for alternatives in needs:
        # A value that could not be read is null too, but is reported already.
        given = [typed.filled(name) | typed.unreadable.get(name, np.False_) for name in alternatives]
        lacking = ~np.logical_or.reduce(given)
        faults.append(
            _Fault(alternatives[0], f"no {' or '.join(alternatives)}", lacking, layout.if_incomplete)
        )
    return faults
