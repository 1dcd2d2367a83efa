"""How many more students each course can take in a term."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.catalogue import numbers_in
from pipeline.ids import positions


def seats_left(offerings: pa.Table, term: str | None, ids: pa.Array) -> np.ndarray:
    """For each course: infinite where the source gives no number, and NaN where it is not offered.

    A student needs one section of each component, so the component with the fewest seats decides.
    """
    in_term = offerings.filter(pc.equal(offerings["term_id"], pa.scalar(term, pa.string())))
    # A section has a row for each of its meetings. A row that names no section is one of its own.
    columns = ["course_id", "component", "section_id", "seats_left"]
    is_named = pc.field("section_id").is_valid()
    named = in_term.filter(is_named).group_by(columns).aggregate([])
    sections = pa.concat_tables([named, in_term.filter(~is_named).select(columns)])
    seats = np.nan_to_num(numbers_in(sections["seats_left"], np.float64), nan=np.inf)
    # An overfull section takes no seat from another.
    sections = sections.append_column("seats", pa.array(np.maximum(seats, 0)))
    components = sections.group_by(["course_id", "component"]).aggregate([("seats", "sum")])

    course = positions(components["course_id"], ids)
    known = course >= 0
    fewest = np.full(len(ids), np.nan)
    np.fmin.at(fewest, course[known], numbers_in(components["seats_sum"], np.float64)[known])
    return fewest
