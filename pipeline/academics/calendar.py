"""Which term lists are for, and what a night on a given day could have seen."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.students import History, State
from pipeline.data.schema import Tables, table_of
from pipeline.errors import BadInput, suggest


@dataclass(frozen=True)
class Calendar:
    """Terms in order of their start. Days count from 1970."""

    terms: pa.Array
    starts: np.ndarray

    def running(self, day: int) -> int | None:
        """The start of the last term to begin by `day`."""
        begun = self.starts[self.starts <= day]
        return int(begun[-1]) if len(begun) else None

    def start_of(self, term: str) -> int | None:
        place = self.terms.index(term).as_py()
        return int(self.starts[place]) if place >= 0 else None


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def build_calendar(tables: Tables) -> Calendar:
    terms = table_of(tables, "terms").sort_by([("start_date", "ascending"), ("term_id", "ascending")])
    return Calendar(terms["term_id"].combine_chunks(), terms["start_date"].cast(pa.int32()).to_numpy().copy())


def target_term(tables: Tables, calendar: Calendar, as_of: date, named: str | None) -> str | None:
    """The term that lists are for: the named one, else the first to start after the as-of date."""
    offered = set(pc.unique(table_of(tables, "offerings")["term_id"]).to_pylist())
    terms = calendar.terms.to_pylist()
    if named is not None and (known := offered.union(terms)) and named not in known:
        raise BadInput(f'The setting term names "{named}", which the source lacks. {suggest(named, known)}')
    # Of terms that start together, one with offerings is the one that students register for.
    later = [(start, term not in offered, term) for term, start in zip(terms, calendar.starts, strict=True)]
    later = [entry for entry in later if entry[0] > day_number(as_of)]
    term = named or (min(later)[2] if later else None)
    if term is None and not terms and len(offered) == 1:
        term = next(iter(offered))
    if offered and term is None:
        raise BadInput(
            f"The source has offerings, but terms has no term that starts after {as_of}. "
            "Add the coming term to terms, or name it with the setting term."
        )
    if offered and term not in offered:
        raise BadInput(
            f'offerings has no row for the target term "{term}", so every list would be empty. '
            "Export that term's offerings, or name another with the setting term."
        )
    return term


def in_progress_from(history: History, start: int) -> History:
    """The rows since `start` as they stood before any grade or rating came in."""
    running = (history.time >= start) & (history.state < State.UPCOMING)
    return replace(
        history,
        state=np.where(running, np.int8(State.PENDING), history.state),
        mark=np.where(running, np.float32(np.nan), history.mark),
        rating=np.where(running, np.float32(np.nan), history.rating),
    )
