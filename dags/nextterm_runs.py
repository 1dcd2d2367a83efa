"""The nightly run, the weekly one that also retunes and prunes, and the refresh that trains nothing."""

from datetime import datetime, timedelta
from typing import Any

import nextterm_settings as settings
from airflow.sdk import DAG, task_group
from nextterm_alerts import task_failed
from nextterm_params import model_params, source_params
from nextterm_stage import ExtractOperator, PublishOperator, RefreshOperator, StageOperator
from nextterm_versions import DOUBLING, deadline


def new_dag(dag_id: str, description: str, schedule: Any, params: dict[str, Any]) -> DAG:
    return DAG(
        dag_id,
        description=description,
        schedule=schedule,
        params=params,
        start_date=datetime(2020, 1, 1, tzinfo=settings.TIMEZONE),
        catchup=False,
        max_active_runs=1,
        max_active_tasks=settings.PARALLEL_STAGES,
        tags={"nextterm"},
        default_args={
            "retries": settings.RETRIES,
            "retry_delay": timedelta(seconds=settings.RETRY_SECONDS),
            "retry_exponential_backoff": DOUBLING,
            "execution_timeout": timedelta(minutes=settings.TIMEOUT_MINUTES),
            "on_failure_callback": task_failed,
        },
        **deadline(settings.DEADLINE_MINUTES),
    )


def stage(name: str, **options: Any) -> StageOperator:
    """A task that runs the one stage of its name."""
    return StageOperator(task_id=name, stages=[name], **options)


@task_group(group_id="metapath")
def embed(names: str) -> None:
    options = {"metapath": names, "map_index_template": "{{ task.metapath }}"}
    stage("walks", **options) >> stage("embedding", **options)


def night(dag_id: str, description: str, schedule: Any, weekly: bool) -> DAG:
    with new_dag(dag_id, description, schedule, source_params() | model_params()) as dag:
        extract = ExtractOperator(task_id="extract", stages=["extract", "prepare"], retune=weekly)
        # With no metapaths the mapped group is skipped, which must not skip the rest.
        evaluate = StageOperator(
            task_id="evaluate", stages=["evaluate", "fit", "score"], trigger_rule="none_failed"
        )
        register = StageOperator(task_id="register", stages=["seats", "register"])
        publish = PublishOperator(task_id="publish", stages=["tables", "publish"])

        embed.expand(names=extract.output) >> evaluate
        extract >> stage("transe") >> stage("similarity") >> evaluate
        evaluate >> stage("degrees") >> register >> publish
        if weekly:
            publish >> stage("prune")
    return dag


nightly = night("nextterm_nightly", "Publish recommendations", settings.SCHEDULE, weekly=False)
weekly = night("nextterm_weekly", "Retune, publish and prune", settings.WEEKLY_SCHEDULE, weekly=True)

with new_dag(
    "nextterm_refresh", "Publish again with the current champions", settings.REFRESH_SCHEDULE, source_params()
) as refresh:
    RefreshOperator(task_id="refresh")
