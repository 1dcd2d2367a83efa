"""A night's output tables, from its champions."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from pipeline.academics.record import owed_a_list, student_ids
from pipeline.data.schema import Tables
from pipeline.datasets.dataset import Dataset
from pipeline.evaluation.measuring import StoredDataset
from pipeline.kernels.products import owners
from pipeline.models.fkgcf.model import Similar, similar_items
from pipeline.models.registry import Recipe
from pipeline.packing import digest
from pipeline.publish.tables import OUTPUTS, table_name
from pipeline.serving.model import Recommendations, Stamp, TermRules
from pipeline.stages.night import Champion, Night, Plan
from pipeline.stages.register import serving_model_of
from pipeline.store import Store, step_name

JOB_STUDENTS = 5000


@dataclass(frozen=True)
class Output:
    tables: dict[str, pa.Table]
    students: pa.Array
    """Those who are owed a list."""


def build_tables(night: Night, plan: Plan, champions: dict[str, Champion], snapshot: Tables) -> Output:
    ids = student_ids(snapshot)
    owed = owed_a_list(snapshot, ids)
    chunks = np.array_split(owed, max(1, -(-len(owed) // JOB_STUDENTS)))
    jobs = [
        partial(_advise, night.store, champion, chunk) for champion in champions.values() for chunk in chunks
    ]
    advised, students = iter(night.pool.map("lists", jobs)), ids.take(owed)
    tables, short = {}, []
    for target, champion in champions.items():
        recommendations = Recommendations.join([next(advised) for _ in chunks])
        stamp = Stamp(champion.version, night.run_id, plan.request.as_of)
        tables[table_name(target)] = serving_model_of(
            night.store, champion.fitted_model, champion.term_rules
        ).table(students, recommendations, stamp)
        listed = (recommendations.items >= 0).sum(axis=1, dtype=np.int32)
        rows = np.flatnonzero(listed < recommendations.items.shape[1])
        constant = {"target": target, "reason_code": "nothing_eligible", "run_id": night.run_id}
        short.append(_table("short_lists", constant, student_id=students.take(rows), listed=listed[rows]))
    tables["short_lists"] = pa.concat_tables(short)
    if "course" in champions:
        tables["similar_courses"] = _similar_courses(night, plan)
    return Output(tables, students)


def _advise(store: Store, champion: Champion, students: np.ndarray) -> Recommendations:
    term_rules = store.shared(champion.term_rules, TermRules)
    name = step_name(
        "lists", champion.fitted_model, champion.dataset, digest(term_rules.rules, term_rules.top_n), students
    )
    return store.keep(
        name,
        Recommendations,
        lambda: serving_model_of(store, champion.fitted_model, champion.term_rules).recommend(
            store.shared(champion.dataset, Dataset).students[students]
        ),
    )


def _similar(source: StoredDataset, recipe: Recipe, n: int) -> Similar:
    name = step_name("similar", source.key, recipe, n)
    return source.context.store.keep(
        name, Similar, lambda: similar_items(recipe.on(source.training_set("course")), n)
    )


def _similar_courses(night: Night, plan: Plan) -> pa.Table:
    source = night.source(plan)
    [similar] = night.pool.map(
        "similar courses",
        [partial(_similar, source, plan.contests["course"].recipes["fkgcf"], night.settings.top_n)],
    )
    fused, ids = similar.fused, source.data.catalogue.items["course"].ids
    course = owners(fused.indptr)
    order = np.lexsort((fused.indices, -fused.data, course))
    return _table(
        "similar_courses",
        {"run_id": night.run_id},
        course_id=ids.take(course),
        similar_course_id=ids.take(fused.indices[order]),
        rank=np.arange(fused.nnz) - fused.indptr[course] + 1,
        similarity=fused.data[order],
        semantic_similarity=pa.array(similar.semantic[order], from_pandas=True),
        cf_similarity=similar.cosine[order],
    )


def _table(name: str, constant: dict[str, str], **columns: pa.Array | np.ndarray) -> pa.Table:
    rows, schema = len(next(iter(columns.values()))), OUTPUTS[name].schema
    return (
        pa.table(columns | {column: pa.repeat(text, rows) for column, text in constant.items()})
        .select(schema.names)
        .cast(schema)
    )
