"""Which arm of a randomised trial each student is in."""

from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.data.schema import TEXT
from pipeline.outputs.results import Results
from pipeline.outputs.table import RUN_ID, STUDENT_ID, Column, OutputTable


def _build(results: Results) -> dict[str, Any] | None:
    if not results.trial.holdout:
        return None
    return {
        "student_id": results.students,
        "trial": pa.repeat(results.trial.name, len(results.students)),
        "arm": np.where(results.shown(results.students), "shown", "holdout"),
    }


TABLE = OutputTable(
    name="trial_arms",
    summary="Published while `trial.holdout` is set.",
    columns=[
        STUDENT_ID,
        Column("trial", TEXT, "The setting `trial.name`."),
        Column("arm", TEXT, "`shown`, or `holdout` for a student whose lists and schedule are withheld."),
        RUN_ID,
    ],
    key=("student_id",),
    build=_build,
)
