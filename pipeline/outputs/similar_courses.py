"""The courses that are most like each course."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.data.schema import NUMBER, TEXT
from pipeline.evaluation.similar import similar_courses
from pipeline.kernels.products import owners
from pipeline.outputs.ranked import ranked_list_faults
from pipeline.outputs.results import Results
from pipeline.outputs.table import COUNT, RUN_ID, Column, Faults, OutputTable


def _build(results: Results) -> pa.Table | dict[str, Any] | None:
    if "course" not in results.blocks:
        return None
    if not results.comparisons:
        # They are learned, and a refresh learns nothing.
        previous = results.previous(TABLE.name)
        return None if previous is None else previous.drop_columns(RUN_ID.name)
    job = partial(similar_courses, results.dataset, results.comparisons["course"], results.manifest.top_n)
    [similar] = results.pool.map("similar courses", [job])
    fused = similar.fused
    ids = results.dataset.data.catalogue.items["course"].ids
    course = owners(fused.indptr)
    best_first = np.lexsort((fused.indices, -fused.data, course))
    return {
        "course_id": ids.take(course),
        "similar_course_id": ids.take(fused.indices[best_first]),
        "rank": np.arange(fused.nnz) - fused.indptr[course] + 1,
        "similarity": fused.data[best_first],
        "semantic_similarity": pa.array(similar.semantic[best_first], from_pandas=True),
        "cf_similarity": similar.cosine[best_first],
    }


def _faults(table: pa.Table, results: Results) -> Faults:
    yield from ranked_list_faults(table, "course_id", "similar_course_id", "similarity")
    yield "a course is similar to itself", pc.equal(table["course_id"], table["similar_course_id"])


TABLE = OutputTable(
    name="similar_courses",
    summary="Each course's nearest, by FKGCF's similarity, whichever model is the champion.",
    columns=[
        Column("course_id", TEXT, "The course."),
        Column("similar_course_id", TEXT, "Another course."),
        Column("rank", COUNT, "1, 2, 3… with no gaps."),
        Column(
            "similarity",
            NUMBER,
            "The two parts below, fused. It never rises with rank, and ties break by ID.",
        ),
        Column(
            "semantic_similarity",
            NUMBER,
            "Nearness in the course knowledge graph, where there is one.",
            nullable=True,
        ),
        Column("cf_similarity", NUMBER, "Likeness of the two courses' enrolments."),
        RUN_ID,
    ],
    key=("course_id", "rank"),
    build=_build,
    faults=_faults,
)
