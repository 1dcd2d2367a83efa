"""Lists that were really published before a term, scored against what students then chose."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.history import History
from pipeline.data.schema import TARGETS, Tables, table_of
from pipeline.datasets.dataset import Dataset
from pipeline.evaluation.results import Estimate
from pipeline.ids import positions
from pipeline.ranking.metrics import RANKING, bootstrap, ranking_metrics
from pipeline.ranking.popularity import SMALLEST_GROUP


def chosen_in(data: Dataset, target: str, term: str) -> History | None:
    """Every student's choices in a term. None where the source no longer has that term."""
    start = data.calendar.start_of(term)
    if start is None:
        return None
    history = data.students.histories[target]
    later = data.calendar.starts[(data.calendar.starts > start) & ~data.calendar.minor]
    last_day = data.calendar.ends[data.calendar.terms.index(term).as_py()]
    stop = min([last_day + 1, *later[:1]])
    return history.where((history.time >= start) & (history.time < stop)).choices


def without_booked(
    chosen: History, students: pa.Array, ids: pa.Array, then: Tables, target: str, term: str
) -> History:
    """No list may hold what the student had already booked, so that is neither a hit nor a miss."""
    rows = table_of(then, TARGETS[target].interactions)
    rows = rows.filter(pc.equal(rows["term_id"], term))
    if "status" in rows.column_names:
        rows = rows.filter(pa.array(positions(rows["status"], pa.array(["dropped", "withdrawn"])) < 0))
    student = positions(rows["student_id"], students)
    item = positions(rows[TARGETS[target].column], ids)
    booked = student.astype(np.int64) << 32 | item
    return chosen.where(~np.isin(chosen.student.astype(np.int64) << 32 | chosen.item, booked))


def score(lists: np.ndarray, chosen: History, seed: int) -> tuple[int, dict[str, Estimate]] | None:
    """How many students both had a list and chose something, and their metrics."""
    measured = (lists[:, 0] >= 0) & (chosen.lengths > 0)
    students = int(measured.sum())
    if students < SMALLEST_GROUP:
        return None
    values = ranking_metrics(np.ascontiguousarray(lists), chosen.rows())[:, measured]
    lows, highs = bootstrap(values, np.ones(students), seed)
    return students, {
        name: Estimate(mean=row.mean(), low=low, high=high)
        for name, row, low, high in zip(RANKING, values, lows, highs, strict=True)
    }
