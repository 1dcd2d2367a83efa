"""Operators that run `nextterm stage`.

A stage is a subprocess: Dask's workers cannot start inside a task, and it may need another virtualenv.
"""

import json
import re
from collections import deque
from hashlib import sha256
from typing import Any

import nextterm_settings as settings
from airflow.sdk import Asset, AssetAlias, BaseOperator, BaseOperatorLink, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException
from nextterm_alerts import alert
from nextterm_connections import stage_environment
from nextterm_process import ProcessGroup

BAD_INPUT = 2
# An Asset among a task's outlets gets an event on every success. Through an alias, a backfill and a
# skipped target get none.
TABLES = AssetAlias("nextterm.tables")


def table_asset(table: str) -> Asset:
    return Asset(f"nextterm.{table}")


def run_id(dag_run: Any) -> str:
    """The same for every task and retry of one DAG run, and fit to name a folder."""
    unique = sha256(f"{dag_run.dag_id} {dag_run.run_id}".encode()).hexdigest()[:8]
    dag = re.sub(r"[^A-Za-z0-9_-]", "-", dag_run.dag_id)[:60]
    return f"{dag_run.run_after:%Y%m%dT%H%M%S}-{dag}-{unique}"


class MLflowLink(BaseOperatorLink):
    name = "MLflow run"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        # Airflow asks once, in the task's own process as it ends, and stores the answer.
        return getattr(operator, "mlflow_url", None) or ""


class StageOperator(BaseOperator):
    """Runs one stage. The JSON that it prints is kept as the XCom `report`."""

    template_fields = ("metapath",)
    operator_extra_links = (MLflowLink(),)

    def __init__(self, *, stage: str, metapath: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stage, self.metapath = stage, metapath
        self.mlflow_url: str | None = None
        self._processes = ProcessGroup()

    def execute(self, context: Context) -> Any:
        self.run_stage(context, {})

    def on_kill(self) -> None:
        self._processes.kill()

    def run_stage(self, context: Context, options: dict[str, str | bool | None]) -> dict[str, Any]:
        task = context["ti"]
        # A stage that fails prints no report, and that is when the link is wanted most.
        self.mlflow_url = (task.xcom_pull(task_ids="extract", key="report") or {}).get("mlflow_url")
        common = {
            "run-id": run_id(context["dag_run"]),
            "config": settings.CONFIG,
            "workdir": settings.WORKDIR,
        }
        command = [settings.EXECUTABLE, "stage", self.stage]
        for name, value in {**common, "metapath": self.metapath, **options}.items():
            if value:
                command += [f"--{name}"] if value is True else [f"--{name}", value]
        report = self._report_of(command)
        self.mlflow_url = report["mlflow_url"] or self.mlflow_url
        task.xcom_push("report", report)
        for raised in report.get("alerts", ()):
            alert(raised["code"], raised["message"], task.dag_id, task.run_id)
        return report

    def _report_of(self, command: list[str]) -> dict[str, Any]:
        environment, passwords = stage_environment()
        last_lines: deque[str] = deque(maxlen=12)

        def on_log(line: str) -> None:
            for password in passwords:
                line = line.replace(password, "***")
            self.log.info("%s", line)
            last_lines.append(line)

        self.log.info("Running %s", " ".join(command))
        try:
            status, output = self._processes.run(command, environment, on_log)
        except (FileNotFoundError, PermissionError) as error:
            raise AirflowFailException(
                f"Cannot run {command[0]}: {error.strerror}. Set NEXTTERM_EXECUTABLE to the nextterm command."
            ) from None
        if status < 0:
            raise AirflowException(
                f"The stage was killed by signal {-status}, by Airflow or for lack of memory."
            )
        if status:
            raise (AirflowFailException if status == BAD_INPUT else AirflowException)("\n".join(last_lines))
        try:
            return dict(json.loads(output.strip().rpartition("\n")[2]))
        except ValueError:
            raise AirflowFailException(
                f"{command[0]} printed no report. Check NEXTTERM_EXECUTABLE."
            ) from None


class ExtractOperator(StageOperator):
    """Starts a run from the DAG run's Params, and returns its metapaths."""

    def __init__(self, *, retune: bool = False, **kwargs: Any) -> None:
        super().__init__(stage="extract", **kwargs)
        self.retune = retune

    def execute(self, context: Context) -> list[str]:
        params, run = context["params"], context["dag_run"]
        # A run that was triggered by hand may have no logical date.
        due = (run.logical_date or run.run_after).astimezone(settings.TIMEZONE)
        options = {
            "as-of": params.get("as_of") or due.date().isoformat(),
            "model": params.get("model"),
            "retune": self.retune,
            "accept-shrink": params.get("accept_shrink"),
        }
        return list(self.run_stage(context, options)["metapaths"])


class PublishOperator(StageOperator):
    """Publishes, and gives an Asset event for each table that became current."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("outlets", [TABLES])
        super().__init__(stage="publish", **kwargs)

    def execute(self, context: Context) -> None:
        report = self.run_stage(context, {})
        for table, rows in report["tables"].items() if report["published"] else ():
            context["outlet_events"][TABLES].add(
                table_asset(table), {"run_id": report["run_id"], "rows": rows}
            )
