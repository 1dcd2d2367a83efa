"""A program that runs each DAG named in a plan with `dag.test()`, and writes down what Airflow recorded."""

import json
import os
import sys
from datetime import datetime
from pathlib import Path

from airflow.dag_processing.dagbag import DagBag
from airflow.models.asset import AssetEvent
from airflow.models.xcom import XComModel
from airflow.utils.db import initdb
from airflow.utils.session import create_session
from sqlalchemy import select


def run(dag, environment=(), conf=None, logical_date=None):
    os.environ.update(environment)
    done = dag.test(run_conf=conf, logical_date=logical_date and datetime.fromisoformat(logical_date))
    with create_session() as session:
        events = session.scalars(select(AssetEvent).where(AssetEvent.source_run_id == done.run_id))
        xcoms = session.scalars(select(XComModel).where(XComModel.dag_run_id == done.id))
        return {
            "run_id": done.run_id,
            "state": done.state,
            "tasks": [[task.task_id, task.state] for task in done.get_task_instances(session=session)],
            "events": {event.asset.name: event.extra for event in events},
            "xcoms": {f"{xcom.task_id} {xcom.key}": xcom.value for xcom in xcoms},
        }


if __name__ == "__main__":
    initdb()
    bag = DagBag()
    plan = json.loads(Path(sys.argv[1]).read_text())
    assert not bag.import_errors, bag.import_errors
    results = {name: run(bag.dags[step.pop("dag")], **step) for name, step in plan.items()}
    Path(sys.argv[2]).write_text(json.dumps(results))
