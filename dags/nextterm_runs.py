"""The nightly run, and the weekly one that also retunes and prunes."""

from datetime import datetime, timedelta
from typing import Any

import nextterm_settings as settings
from airflow.sdk import DAG, DeadlineAlert, DeadlineReference, Param, SyncCallback, task_group
from nextterm_alerts import FailureNotifier
from nextterm_stage import ExtractOperator, PublishOperator, StageOperator


def stage(name: str, **options: Any) -> StageOperator:
    return StageOperator(task_id=name, stage=name, **options)


@task_group(group_id="metapath")
def embed(name: str) -> None:
    options = {"metapath": name, "map_index_template": "{{ task.metapath }}"}
    stage("walks", **options) >> stage("embedding", **options)


def night(dag_id: str, description: str, schedule: str | None, weekly: bool) -> DAG:
    late = SyncCallback("nextterm_alerts.deadline_missed", {"minutes": settings.DEADLINE_MINUTES})
    with DAG(
        dag_id,
        description=description,
        schedule=schedule,
        start_date=datetime(2020, 1, 1, tzinfo=settings.TIMEZONE),
        catchup=False,
        max_active_runs=1,
        max_active_tasks=settings.PARALLEL_STAGES,
        deadline=DeadlineAlert(
            DeadlineReference.DAGRUN_QUEUED_AT, timedelta(minutes=settings.DEADLINE_MINUTES), late
        ),
        tags={"nextterm"},
        params={
            "as_of": Param(None, "By default the run's own date.", type=["null", "string"], format="date"),
            "model": Param(None, "Publish this model.", type=["null", "string"], pattern=r"^\w+$"),
            "accept_shrink": Param(False, "The export really is much smaller than the last.", type="boolean"),
        },
        default_args={
            "retries": settings.RETRIES,
            "retry_delay": timedelta(seconds=settings.RETRY_SECONDS),
            "retry_exponential_backoff": 2.0,
            "execution_timeout": timedelta(minutes=settings.TIMEOUT_MINUTES),
            "on_failure_callback": FailureNotifier(),
        },
    ) as dag:
        extract, publish = (
            ExtractOperator(task_id="extract", retune=weekly),
            PublishOperator(task_id="publish"),
        )
        # With no metapaths the mapped group is skipped, which must not skip the rest.
        evaluate = stage("evaluate", trigger_rule="none_failed")
        embed.expand(name=extract.output) >> evaluate
        extract >> stage("transe") >> stage("similarity") >> evaluate >> stage("register") >> publish
        if weekly:
            publish >> stage("prune")
    return dag


nightly = night("nextterm_nightly", "Publish recommendations", settings.SCHEDULE, weekly=False)
weekly = night("nextterm_weekly", "Retune, publish and prune", settings.WEEKLY_SCHEDULE, weekly=True)
