"""Students who opted out or asked to be forgotten. Nothing of theirs may be stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.coded import Coded
from pipeline.ids import distinct, positions
from pipeline.sources.config import Extraction
from pipeline.sources.findings import Finding, Place
from pipeline.sources.mapping.flags import FLAGS
from pipeline.sources.mapping.frame import Frame
from pipeline.sources.mapping.parsing import NULL_VALUES, Parser
from pipeline.sources.mapping.quoting import Quoter, words_of

Recogniser = Callable[[pa.Array], np.ndarray]
"""Says of each ID whether it is one of some students'."""

# The forgotten are known only by hashes, so an ID that may have lost its zeros is tried at each width.
WIDEST_PADDED_ID = 12


@dataclass(frozen=True)
class Withheld:
    opted_out: pa.Array
    forgotten: Recogniser | None

    def among(self, texts: pa.Array) -> np.ndarray:
        """Which texts are such a student's ID, with or without leading zeros."""
        nobody = pa.array([], pa.string())
        return self._opted_out(texts, nobody) | self._forgotten(texts, nobody)

    def mentioned_in(self, cells: Coded) -> np.ndarray:
        """Which cells hold such an ID, alone or among other words."""
        cells = cells.compact()
        words = pa.array([words_of(text) for text in cells.values.to_pylist()], pa.list_(pa.string()))
        found = np.zeros(len(cells.values), bool)
        found[np.asarray(pc.list_parent_indices(words))[self.among(words.flatten())]] = True
        return cells.spread(found)

    def remove_from(self, frames: dict[str, Frame], findings: list[Finding]) -> dict[str, int]:
        """Take these students' rows out of the frames. Returns how many rows each table lost."""
        personal = [frame for frame in frames.values() if frame.layout.personal]
        everyone = distinct(frame.columns["student_id"].values for frame in personal)
        roster = frames["students"].columns["student_id"].values if "students" in frames else everyone
        erased = everyone.filter(self._forgotten(everyone, roster))
        declined = everyone.filter(self._opted_out(everyone, roster))

        place = Place("students", "students", findings)
        if len(self.opted_out):
            text = f"{len(self.opted_out):,} opted out, and none of their rows is kept."
            place.say(text, column="opt_out", count=len(self.opted_out))
        if len(erased):
            text = f"{len(erased):,} asked to be forgotten, and none of their rows is kept."
            place.say(text, count=len(erased))

        lost = dict.fromkeys(frames, 0)
        for frame in personal:
            theirs = frame.columns["student_id"].among(pa.concat_arrays([declined, erased]))
            frames[frame.name] = frame.take(~theirs)
            lost[frame.name] = int(theirs.sum())
        return lost

    def _opted_out(self, ids: pa.Array, roster: pa.Array) -> np.ndarray:
        if not len(self.opted_out):
            return np.zeros(len(ids), bool)
        return _however_padded(ids, roster, lambda texts: positions(texts, self.opted_out) >= 0)

    def _forgotten(self, ids: pa.Array, roster: pa.Array) -> np.ndarray:
        if self.forgotten is None or not len(ids):
            return np.zeros(len(ids), bool)
        return _however_padded(ids, roster, self.forgotten)


def _however_padded(ids: pa.Array, roster: pa.Array, recognise: Recogniser) -> np.ndarray:
    """Which IDs are recognised, as they are or with more or fewer leading zeros.

    Where the roster lists both 007 and 7, they are two students.
    """
    found = np.array(recognise(ids), bool)
    # IDs are read with their accents composed, and one may have been recorded with them apart.
    accented = np.flatnonzero(~np.asarray(pc.string_is_ascii(ids)))
    if len(accented):
        decomposed = pa.array([normalize("NFD", text) for text in ids.take(accented).to_pylist()])
        found[accented] |= np.asarray(recognise(decomposed), bool)
    numeric = np.flatnonzero(np.asarray(pc.ascii_is_decimal(ids)))
    numbers = ids.take(numeric)
    bare = pc.utf8_ltrim(numbers, "0")
    digits = np.asarray(pc.utf8_length(bare))
    widths = np.asarray(pc.utf8_length(numbers))
    listed = positions(numbers, roster) >= 0
    for width in range(1, WIDEST_PADDED_ID + 1):
        fitting = np.flatnonzero((digits <= width) & (widths != width))
        if not len(fitting):
            continue
        padded = pc.utf8_lpad(bare.take(fitting), width, "0")
        hits = np.asarray(recognise(padded), bool)
        two_students = listed[fitting[hits]] & (positions(padded.filter(hits), roster) >= 0)
        found[numeric[fitting[hits][~two_students]]] = True
    return found


def gone_since_opting_out(frames: dict[str, Frame], had_opted_out: Recogniser | None) -> pa.Array:
    """Students who had opted out, and whom `students` no longer lists. Leaving is no consent."""
    if had_opted_out is None or "students" not in frames:
        return pa.array([], pa.string())
    everyone = distinct(frame.column("student_id").values for frame in frames.values())
    unlisted = everyone.filter(positions(everyone, frames["students"].columns["student_id"].values) < 0)
    return unlisted.filter(np.asarray(had_opted_out(unlisted), bool))


def opted_out(students: Frame, config: Extraction) -> pa.Array:
    """Anyone with a row that does not clearly say no, whether or not a filter keeps that row."""
    answer = students.column("opt_out")
    # These rows are about to go, and a code that nobody mapped must be reported before they do.
    answers = {name: students.column(name) for name in ("student_id", "opt_out")}
    Parser(config, Quoter([students])).parse(replace(students, columns=answers, unreadable={}))
    texts = answer.values.to_pylist()
    says_yes = [FLAGS.get(text.lower(), text.upper() not in NULL_VALUES) for text in texts]
    return students.columns["student_id"].take(answer.spread(says_yes)).compact().values
