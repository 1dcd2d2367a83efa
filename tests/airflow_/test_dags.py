import json

import pytest

DESCRIBE = """
import json, sys
from airflow.dag_processing.dagbag import DagBag
bag = DagBag()
assert not bag.import_errors, bag.import_errors
dags = {
    name: {
        "edges": {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks},
        "schedule": [each.name for each in dag.schedule] if isinstance(dag.schedule, list) else dag.schedule,
        "timezone": dag.timezone.name,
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
    "evaluate": ["register"],
    "register": ["publish"],
    "publish": [],
}


@pytest.fixture(scope="module")
def parsed(airflow):
    output = airflow.python(
        "-c",
        DESCRIBE,
        NEXTTERM_SCHEDULE="30 1 * * *",
        NEXTTERM_WEEKLY_SCHEDULE="None",
        NEXTTERM_TIMEZONE="America/Chicago",
        NEXTTERM_DEADLINE_MINUTES="90",
    )
    return json.loads(output.splitlines()[-1])


def test_the_graph_shows_the_work(parsed):
    assert parsed["nextterm_nightly"]["edges"] == NIGHT
    assert parsed["nextterm_weekly"]["edges"] == NIGHT | {"publish": ["prune"], "prune": []}
    assert parsed["nextterm_example_consumer"]["schedule"] == ["nextterm.course_recommendations"]


def test_the_environment_sets_the_timing(parsed):
    nightly = parsed["nextterm_nightly"]
    assert (nightly["schedule"], nightly["timezone"]) == ("30 1 * * *", "America/Chicago")
    assert nightly["deadlines"] == [[5400, "nextterm_alerts.deadline_missed"]]
    assert nightly["limits"] == [[4, 2.0, "3:00:00"]]
    assert parsed["nextterm_weekly"]["schedule"] is None


def test_parsing_imports_nothing_heavy(parsed):
    heavy = {"pipeline", "mlflow", "dask", "torch", "gensim", "numba", "pandas", "pyarrow", "scipy"}
    assert "nextterm_stage" in parsed["modules"]
    assert not heavy & set(parsed["modules"])
