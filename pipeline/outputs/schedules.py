"""A proposed schedule for each student."""

import pyarrow as pa

from pipeline.data.schema import TEXT
from pipeline.outputs.results import Results
from pipeline.outputs.seats import Seats
from pipeline.outputs.table import RUN_ID, STUDENT_ID, Column, Faults, OutputTable


def _build(results: Results) -> pa.Table | None:
    seats = results.once(Seats.of)
    if seats is None:
        return None
    rows = seats.schedules(results.planning.load, results.dataset.context.seed, results.shown)
    if rows is None:
        return None
    return rows.append_column("term_id", pa.repeat(results.term, len(rows)))


def _faults(table: pa.Table, results: Results) -> Faults:
    yield "a student in the holdout arm has a schedule", ~results.shown(table["student_id"].unique())


TABLE = OutputTable(
    name="schedules",
    summary="Sections that fill each student's load around their bookings, with no clash and no section "
    "above its seats. It is a proposal, and books nothing. Published where the source has `offerings`.",
    columns=[
        STUDENT_ID,
        Column("term_id", TEXT, "The target term."),
        Column("course_id", TEXT, "A course that the student may take and has not booked."),
        Column("section_id", TEXT, "The section, where `offerings` names it.", nullable=True),
        RUN_ID,
        Column("component", TEXT, "The section's, such as a lab; empty text where `offerings` names none."),
    ],
    key=("student_id", "course_id", "component"),
    build=_build,
    faults=_faults,
)
