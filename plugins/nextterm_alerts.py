"""Failures, missed deadlines and a run's own alerts: logged, and posted to a webhook if there is one."""

import hmac
import html
import json
import logging
import re
from datetime import datetime
from typing import Any

from airflow.sdk import Connection, Context
from nextterm_addresses import extras_of, web_address
from nextterm_params import is_backfill, name_params
from nextterm_versions import find_connection

log = logging.getLogger(__name__)

WEBHOOK = "nextterm_alerts"
# What a terminal would obey, and what turns text round. Line breaks and tabs stay.
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with its control characters spelled out. A message may quote any cell of the source."""
    return CONTROL_CHARACTERS.sub(lambda character: character[0].encode("unicode_escape").decode(), text)


def alert(code: str, message: str, dag_id: str, dag_run_id: str) -> None:
    """Log an alert and post it. Never raises: an alert that cannot be delivered must not fail a good run."""
    message = printable(name_params(message))
    text = f"{message}\n(nextterm alert [{code}] in {dag_id}, {dag_run_id})"
    log.warning("%s", text)
    body = {
        # Chat services read <...> as a link or a mention.
        "text": html.escape(text, quote=False),
        "code": code,
        "message": message,
        "dag_id": dag_id,
        "dag_run_id": dag_run_id,
    }
    try:
        webhook = find_connection(WEBHOOK)
        if webhook is None:
            return
        status = post(webhook, json.dumps(body).encode())
    except Exception as error:
        # The error's own text may quote the address, which is a webhook's secret.
        log.error("Connection %s did not take the alert (%s).", WEBHOOK, type(error).__name__)
        return
    if status >= 300:
        log.error("Connection %s did not take the alert (%s).", WEBHOOK, status)


def post(webhook: Connection, body: bytes) -> int:
    """Post JSON with the Connection's query string, login, headers and signature. Returns the status."""
    import requests

    address = web_address(webhook)
    extras = extras_of(webhook)
    headers = {"Content-Type": "application/json"} | address.headers
    login = None
    if webhook.login:
        # As bytes, since requests would encode text as Latin-1.
        login = requests.auth.HTTPBasicAuth(webhook.login.encode(), (webhook.password or "").encode())
    elif webhook.password and webhook.host:
        headers.setdefault("Authorization", f"Bearer {webhook.password}")
    if "hmac_secret" in extras:
        signature = hmac.new(extras["hmac_secret"].encode(), body, "sha256").hexdigest()
        headers["X-Hub-Signature-256"] = f"sha256={signature}"
    answer = requests.post(
        address.url,
        data=body,
        headers=headers,
        auth=login,
        timeout=15,
        verify=extras.get("verify", True),
        proxies=extras.get("proxies"),
        # A redirect would drop the body, and hand the headers to another server.
        allow_redirects=False,
    )
    return answer.status_code


def task_failed(context: Context) -> None:
    """Airflow calls this for a task that has failed for good, after any retries."""
    task = context["ti"]
    # In early releases of Airflow 3, the context has no exception, and not the operator that ran.
    operator = getattr(task, "task", None)
    cause = getattr(operator, "failure", None) or context.get("exception")
    lines = [str(cause)] if cause else []
    lines.append(f"The task {task.task_id} failed. Its log has the details.")
    mlflow_url = getattr(operator, "mlflow_url", None)
    if mlflow_url:
        lines.append(f"MLflow: {mlflow_url}")
    alert("task_failed", "\n".join(lines), task.dag_id, task.run_id)


def deadline_missed(context: dict[str, Any], minutes: float) -> None:
    """Airflow calls this for every run that has not succeeded in time, even one that failed long ago."""
    run = context["dag_run"]
    if run.get("state") in ("success", "failed"):
        return
    as_of = (run.get("conf") or {}).get("as_of") or (run.get("logical_date") or "")[:10]
    queued = datetime.fromisoformat(run["queued_at"]) if run.get("queued_at") else datetime.now()
    if is_backfill(run.get("run_type", ""), as_of, queued):
        return
    message = f"The run has not finished {minutes:g} minutes after it was queued."
    alert("deadline_missed", message, run["dag_id"], run["dag_run_id"])
