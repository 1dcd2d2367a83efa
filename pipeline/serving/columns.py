"""Lists as a table. The published tables and the MLflow model's answers have the same columns."""

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import Catalogue
from pipeline.data.schema import DATE, FLAG, NUMBER, TARGETS, TEXT
from pipeline.serving.lists import Lists
from pipeline.serving.wording import named_by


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


def item_columns(lists: Lists, catalogue: Catalogue, target: str) -> dict[str, pa.Array | np.ndarray]:
    """For each listed item, the columns that are neither its reason nor the same in every row."""
    listed = lists.items >= 0
    student, place = np.nonzero(listed)
    item = lists.items[listed]
    items = catalogue.items[target]
    columns = {
        "student_id": lists.ids.take(student),
        TARGETS[target].column: items.ids.take(item),
        "rank": place + 1,
        "score": lists.scores[listed],
        "conditional": lists.conditional[listed],
        "title": items.titles.take(item),
        "chance": _null_for_nan(lists.chances[listed]),
    }
    if target == "course":
        rule_ids = lists.rules.ids if lists.rules else pa.array([], TEXT)
        columns["credits"] = _null_for_nan(catalogue.credits[item])
        columns["counts_toward"] = named_by(rule_ids, lists.rule[listed])
        columns["take_with"] = named_by(items.ids, lists.take_with[listed])
        columns["waiting_on"] = named_by(items.ids, lists.waiting_on[listed])
        columns["crowded"] = lists.crowded[listed]
    if target == "major":
        columns["credits_to_go"] = _null_for_nan(lists.credits_to_go[listed])
    return columns


def _null_for_nan(numbers: np.ndarray) -> pa.Array:
    return pa.array(numbers, mask=np.isnan(numbers))
