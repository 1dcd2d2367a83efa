"""How many more students each course can expect."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.schema import FLAG, NUMBER, TEXT, WHOLE
from pipeline.outputs.results import Results
from pipeline.outputs.seats import Seats
from pipeline.outputs.table import COUNT, RUN_ID, Column, Faults, OutputTable


def _build(results: Results) -> dict[str, Any] | None:
    seats = results.once(Seats.of)
    demand = seats.demand() if seats else None
    if seats is None or demand is None:
        return None
    return {
        "course_id": demand.ids,
        "term_id": pa.repeat(pa.scalar(results.term, TEXT), len(demand.ids)),
        "expected": demand.expected,
        "low": demand.low,
        "high": demand.high,
        "needed_by": seats.needed_by(demand.ids),
        "seats_left": pa.array(demand.seats_left, mask=np.isinf(demand.seats_left)),
        "booked": demand.booked,
        "offered": demand.offered,
    }


def _faults(table: pa.Table, results: Results) -> Faults:
    yield "low is negative", pc.less(table["low"], 0)
    yield "expected is below low", pc.less(table["expected"], table["low"])
    yield "expected is above high", pc.greater(table["expected"], table["high"])


TABLE = OutputTable(
    name="course_demand",
    summary="The forecast for every course in the target term, full and unoffered ones too.",
    columns=[
        Column("course_id", TEXT, "The course."),
        Column("term_id", TEXT, "The target term, where the source has one.", nullable=True),
        Column("expected", NUMBER, "The further students who would take it if it ran with unlimited seats."),
        Column("low", COUNT, "The lower end of an 80% interval."),
        Column("high", COUNT, "Its upper end."),
        Column("needed_by", COUNT, "The students who need it in this term to finish on time."),
        Column("seats_left", WHOLE, "In its tightest component; 0 if it is not offered.", nullable=True),
        RUN_ID,
        Column("booked", COUNT, "The students who have a seat already."),
        Column("offered", FLAG, "Whether it runs in this term. Without `offerings`, whether it is active."),
    ],
    key=("course_id",),
    build=_build,
    faults=_faults,
)
