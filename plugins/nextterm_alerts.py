"""Failures, missed deadlines and a run's own alerts: logged, and posted to a webhook if there is one."""

import json
import logging
from typing import Any
from urllib.request import Request, urlopen

from airflow.sdk import BaseNotifier, Context
from nextterm_connections import find, value_of

log = logging.getLogger(__name__)

WEBHOOK = "nextterm_alerts"


def alert(code: str, message: str, dag_id: str, dag_run_id: str) -> None:
    """Never raises: an alert that cannot be delivered must not fail a good run."""
    text = f"nextterm alert [{code}] in {dag_id}, {dag_run_id}: {message}"
    log.warning("%s", text)
    body = {"text": text, "code": code, "message": message, "dag_id": dag_id, "dag_run_id": dag_run_id}
    try:
        if webhook := find(WEBHOOK):
            request = Request(
                value_of(webhook), json.dumps(body).encode(), {"Content-Type": "application/json"}
            )
            urlopen(request, timeout=15).close()
    except Exception as error:
        # The error's own text may quote the address, which is a webhook's secret.
        log.error(
            "Connection %s did not take the alert (%s).",
            WEBHOOK,
            getattr(error, "code", type(error).__name__),
        )


class FailureNotifier(BaseNotifier):
    """For a task that has failed for good, after any retries."""

    def notify(self, context: Context) -> None:
        task = context["ti"]
        message = f"{task.task_id} failed. {context.get('exception') or 'See its log.'}"
        alert("task_failed", message, task.dag_id, task.run_id)


def deadline_missed(context: dict[str, Any], minutes: float) -> None:
    run = context["dag_run"]
    message = f"The run has not finished {minutes:g} minutes after it was queued."
    alert("deadline_missed", message, run["dag_id"], run["dag_run_id"])
