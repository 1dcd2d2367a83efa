"""Showing a bad value in a message, unless it may be a student's ID that slipped into another column."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.grades import STANDARD_SCALE
from pipeline.data.schema import STATUSES
from pipeline.sources.mapping import Frame

SHOWN, LONGEST, MOST_CODES = 8, 30, 40
_CODES = pa.array([*STATUSES, *STANDARD_SCALE])


def _shapes(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.replace_substring_regex(texts, r"\pL", "x"), r"\d", "#")


class Quoter:
    def __init__(self, frames: Iterable[Frame]) -> None:
        columns = [frame.columns["student_id"].values for frame in frames if "student_id" in frame.columns]
        self.students = pa.chunked_array(columns, pa.string())

    @cached_property
    def _shapes(self) -> set[str]:
        return {shape for shape in pc.unique(_shapes(self.students)).to_pylist() if "#" in shape}

    def quote(self, frame: Frame, column: str, bad: np.ndarray) -> str:
        """The values of the bad rows, in the order met, as the end of a sentence."""
        coded = frame.columns[column]
        codes, first = np.unique(coded.codes[bad], return_index=True)
        if column == "student_id" or not len(codes):
            return ""
        shown = codes[np.argsort(first)][:SHOWN]
        # Codes are few. A column with many strange values is the wrong column, perhaps of IDs or names.
        personal = "student_id" in frame.columns
        hidden = coded.codes[bad & self._out_of_place(frame)] if personal else []
        quoted = []
        for code in shown:
            text = coded.values[code].as_py()
            shape = _shapes(pa.array([text[:LONGEST]]))[0].as_py()
            unsafe = code in hidden or (personal and (len(codes) > MOST_CODES or shape in self._shapes))
            quoted.append(
                f"one shaped like {shape!r}" if unsafe or self._names_someone(text) else f'"{text}"'
            )
        more = f" and {len(codes) - SHOWN:,} more" if len(codes) > SHOWN else ""
        return f": {', '.join(dict.fromkeys(quoted))}{more}"

    def _names_someone(self, text: str) -> bool:
        if len(text) > LONGEST or "@" in text or not text.isprintable():
            return True
        words = pa.array([text, *re.split(r"[\s,;|]+", text)])
        return bool(pc.any(pc.is_in(self.students, value_set=words)).as_py())

    @staticmethod
    def _out_of_place(frame: Frame) -> np.ndarray:
        """Rows whose student cell is empty or holds what belongs in another column."""
        student = frame.columns["student_id"]
        shifted = (student.codes < 0) | student.among(_CODES)
        for name, other in frame.columns.items():
            if name != "student_id" and name[0] != "@" and other.values.type == pa.string():
                shifted |= student.among(other.values)
        return shifted
