import json

import pytest

from pipeline.data.schema import TARGETS
from pipeline.models.registry import MODELS, Recipe
from pipeline.runs.table import PRUNE, STAGES
from pipeline.settings import load

DESCRIBE = """
import json, sys
from airflow.dag_processing.dagbag import DagBag
from airflow.serialization.serialized_objects import DagSerialization
bag = DagBag()
assert not bag.import_errors, bag.import_errors

def next_run(dag):
    scheduled = DagSerialization.from_dict(DagSerialization.to_dict(dag))
    run = scheduled.next_dagrun_info(last_automated_run_info=None)
    return run and [str(moment.astimezone(dag.timezone)) for moment in (run.logical_date, run.run_after)]

dags = {
    name: {
        "edges": {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks},
        "stages": {task.task_id: getattr(task, "stages", None) for task in dag.tasks},
        "ancestors": {task.task_id: list(task.get_flat_relative_ids(upstream=True)) for task in dag.tasks},
        "choices": {name: dag.params.get_param(name).schema.get("enum") for name in dag.params},
        "assets": [each.name for each in dag.schedule] if isinstance(dag.schedule, list) else None,
        "next run": next_run(dag),
        "deadlines": [[late.interval.seconds, late.callback.path] for late in dag.deadline or ()],
        "limits": list({
            (task.retries, task.retry_exponential_backoff, str(task.execution_timeout)) for task in dag.tasks
        }),
    }
    for name, dag in bag.dags.items()
}
print(json.dumps({"modules": list(sys.modules), **dags}))
"""
NIGHT = {
    "extract": ["metapath.embedding", "metapath.walks", "transe"],
    "metapath.walks": ["metapath.embedding"],
    "metapath.embedding": ["evaluate"],
    "transe": ["similarity"],
    "similarity": ["evaluate"],
    "evaluate": ["degrees"],
    "degrees": ["register"],
    "register": ["publish"],
    "publish": [],
}


@pytest.fixture(scope="module")
def parsed(airflow):
    output = airflow.python(
        "-c",
        DESCRIBE,
        AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS="True",
        NEXTTERM_SCHEDULE="30 1 * * *",
        NEXTTERM_WEEKLY_SCHEDULE="None",
        NEXTTERM_TIMEZONE="America/Chicago",
        NEXTTERM_DEADLINE_MINUTES="90",
    )
    return json.loads(output.splitlines()[-1])


def test_the_graph_shows_the_work(parsed):
    assert parsed["nextterm_nightly"]["edges"] == NIGHT
    assert parsed["nextterm_weekly"]["edges"] == NIGHT | {"publish": ["prune"], "prune": []}
    assert parsed["nextterm_refresh"]["edges"] == {"refresh": []}
    assert parsed["nextterm_example_consumer"]["assets"] == ["nextterm.course_recommendations"]


def test_each_stage_runs_once_and_after_all_that_it_needs(parsed):
    nightly = parsed["nextterm_nightly"]
    stages_of = nightly["stages"]
    assert parsed["nextterm_weekly"]["stages"] == stages_of | {"prune": [PRUNE]}
    assert sorted(name for names in stages_of.values() for name in names) == sorted(STAGES)
    for task, names in stages_of.items():
        finished = {name for ancestor in nightly["ancestors"][task] for name in stages_of[ancestor]}
        for name in names:
            assert set(STAGES[name].needs) <= finished, name
            finished.add(name)


def test_a_model_is_chosen_from_those_that_can_be_published_for_all_targets_or_one(parsed, tmp_path):
    settings = load(workdir=str(tmp_path))
    names = [None, *sorted(name for name in MODELS if Recipe.of(name, settings.models).publishable)]
    lists = {name: choices for name, choices in parsed["nextterm_nightly"]["choices"].items() if choices}
    assert lists == {"model": names} | {f"{target}_model": names for target in TARGETS}


def test_the_environment_sets_the_timing(parsed):
    nightly = parsed["nextterm_nightly"]
    assert " 01:30:00-0" in nightly["next run"][1]
    assert nightly["deadlines"] == [[5400, "nextterm_alerts.deadline_missed"]]
    assert nightly["limits"] == [[4, 2.0, "3:00:00"]]
    assert parsed["nextterm_weekly"]["next run"] is None
    assert parsed["nextterm_refresh"]["next run"] is None


def test_a_night_has_its_own_date_where_airflow_is_set_to_data_intervals(parsed):
    logical_date, run_after = parsed["nextterm_nightly"]["next run"]
    assert logical_date == run_after


def test_parsing_imports_nothing_heavy(parsed):
    heavy = {"pipeline", "mlflow", "dask", "torch", "gensim", "numba", "pandas", "pyarrow", "scipy"}
    assert "nextterm_stage" in parsed["modules"]
    assert not heavy & set(parsed["modules"])
