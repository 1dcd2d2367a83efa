"""Lists as a table. The published tables and the MLflow model's answers have the same columns."""

import pyarrow as pa

from pipeline.data.schema import DATE, FLAG, NUMBER, TARGETS, TEXT


def _required(name: str, kind: pa.DataType) -> pa.Field:
    return pa.field(name, kind, nullable=False)


TARGET_COLUMNS = {
    "course": [
        pa.field("credits", NUMBER),
        pa.field("counts_toward", TEXT),
        pa.field("take_with", TEXT),
        pa.field("waiting_on", TEXT),
        _required("crowded", FLAG),
    ],
    "activity": [],
    "major": [pa.field("credits_to_go", NUMBER)],
}


def list_schema(target: str) -> pa.Schema:
    return pa.schema(
        [
            _required("student_id", TEXT),
            _required(TARGETS[target].column, TEXT),
            _required("rank", pa.int32()),
            _required("score", NUMBER),
            _required("reason_code", TEXT),
            _required("reason", TEXT),
            pa.field("because_of", TEXT),
            _required("conditional", FLAG),
            pa.field("term_id", TEXT),
            _required("model", TEXT),
            _required("model_version", TEXT),
            _required("run_id", TEXT),
            _required("as_of", DATE),
            pa.field("title", TEXT),
            pa.field("chance", NUMBER),
            _required("first_listed", DATE),
            *TARGET_COLUMNS[target],
        ]
    )
