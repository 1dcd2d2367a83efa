"""Who was in each arm of a trial, with the first list that they had or would have had for each term.

These files belong to the work folder and to no run, so that neither pruning nor a rollback takes them.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.academics.calendar import day_number
from pipeline.kernels.products import offsets
from pipeline.monitoring.summary import Summary
from pipeline.monitoring.trial import compare_arms
from pipeline.outputs.recommendations import all_lists
from pipeline.packing import digest
from pipeline.runs.erasure import TRIALS
from pipeline.runs.review.evidence import Evidence

TERMS_SHOWN = 4


def enrol(evidence: Evidence, summary: Summary) -> None:
    """Add the students who have their first list for the term tonight."""
    results = evidence.results
    if (
        not (results.trial.holdout and results.term and "course" in evidence.targets)
        or evidence.prepared.backfill
    ):
        return
    files = evidence.run.workspace.files
    # The name begins with the term's first day, so that names sort in time.
    first_day = evidence.data.calendar.start_of(results.term) or 0
    name = f"{TRIALS}/{first_day:06}-{digest(results.trial.name, results.term)}.parquet"
    tonight = _first_lists(evidence)
    if files.exists(name):
        earlier = files.read_table(name).cast(tonight.schema)
        is_new = pc.invert(pc.is_in(tonight["student_id"], earlier["student_id"].combine_chunks()))
        tonight = pa.concat_tables([earlier, tonight.filter(is_new)])
    files.write_table(name, tonight)


def compare(evidence: Evidence, summary: Summary) -> None:
    files = evidence.run.workspace.files
    for name in files.names(TRIALS)[-TERMS_SHOWN:]:
        enrolled = files.read_table(f"{TRIALS}/{name}")
        result = compare_arms(enrolled, evidence.data, day_number(evidence.as_of)) if len(enrolled) else None
        if result:
            summary.trials.append(result)


def _first_lists(evidence: Evidence) -> pa.Table:
    results = evidence.results
    lists = results.once(all_lists, "course")
    course_ids = results.blocks["course"][0].model.load().catalogue.items["course"].ids
    courses = course_ids.take(lists.items[lists.items >= 0])
    return pa.table(
        {
            "student_id": lists.ids,
            "trial": pa.repeat(results.trial.name, len(lists)),
            "term_id": pa.repeat(results.term, len(lists)),
            "arm": np.where(results.shown(lists.ids), "shown", "holdout"),
            "courses": pa.ListArray.from_arrays(offsets(lists.lengths).astype(np.int32), courses),
        }
    )
