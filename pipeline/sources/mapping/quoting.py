"""Showing a bad value in a message, unless it may be a student's ID that slipped into another column."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.grades import STANDARD_SCALE
from pipeline.data.schema import STATUSES
from pipeline.sources.mapping.frame import Frame

MOST_SHOWN = 8
LONGEST_SHOWN = 30
# Codes are few. A column with more strange values than this is the wrong column, perhaps of IDs or names.
MOST_CODES = 40
_CODES = pa.array([*STATUSES, *STANDARD_SCALE])


class Quoter:
    """Knows the students of the frames and, through `is_withheld`, those who must be left out."""

    def __init__(
        self, frames: Iterable[Frame], is_withheld: Callable[[pa.Array], np.ndarray] | None = None
    ) -> None:
        columns = [frame.column("student_id").values for frame in frames]
        self._students = pa.chunked_array(columns, pa.string())
        self._is_withheld = is_withheld

    def quote(self, frame: Frame, column: str, bad: np.ndarray) -> str:
        """The values of the bad rows, in the order met, as the end of a sentence."""
        coded = frame.columns[column]
        codes, first_rows = np.unique(coded.codes[bad], return_index=True)
        if column == "student_id" or not len(codes):
            return ""
        personal = frame.layout.personal
        in_shifted_rows = coded.codes[bad & _shifted(frame)] if personal else []
        quoted = []
        for code in codes[np.argsort(first_rows)][:MOST_SHOWN]:
            text = coded.values[code].as_py()
            shape = _shapes(pa.array([text[:LONGEST_SHOWN]]))[0].as_py()
            suspect = code in in_shifted_rows or len(codes) > MOST_CODES or shape in self._id_shapes
            if (personal and suspect) or self._names_someone(text):
                quoted.append(f"one shaped like {shape!r}")
            else:
                quoted.append(f'"{text}"')
        more = f" and {len(codes) - MOST_SHOWN:,} more" if len(codes) > MOST_SHOWN else ""
        return f": {', '.join(dict.fromkeys(quoted))}{more}"

    @cached_property
    def _id_shapes(self) -> set[str]:
        return {shape for shape in pc.unique(_shapes(self._students)).to_pylist() if "#" in shape}

    def _names_someone(self, text: str) -> bool:
        if len(text) > LONGEST_SHOWN or "@" in text or not text.isprintable():
            return True
        words = pa.array(words_of(text))
        if self._is_withheld and self._is_withheld(words).any():
            return True
        return bool(pc.any(pc.is_in(self._students, value_set=words)).as_py())


def words_of(text: str) -> list[str]:
    """The text, and each part of it that might be an ID."""
    return [text, *re.split(r"[\s,;|]+", text), *re.findall(r"\w+", text)]


def _shapes(texts: pa.Array) -> pa.Array:
    """Each text with x for its letters and # for its digits."""
    return pc.replace_substring_regex(pc.replace_substring_regex(texts, r"\pL", "x"), r"\d", "#")


def _shifted(frame: Frame) -> np.ndarray:
    """Rows whose student cell is empty or holds what belongs in another column."""
    student = frame.columns["student_id"]
    shifted = (student.codes < 0) | student.among(_CODES)
    for name in frame.layout.columns.keys() - {"student_id"}:
        other = frame.column(name).values
        if other.type == pa.string():
            shifted |= student.among(other)
    return shifted
