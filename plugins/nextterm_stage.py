"""Operators that run `nextterm`.

It is a subprocess: Dask's workers cannot start inside a task, and it may need another virtualenv.
"""

import json
import re
import shlex
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any

import nextterm_params as params
import nextterm_settings as settings
from airflow.sdk import Asset, AssetAlias, BaseOperator, BaseOperatorLink, Context
from nextterm_alerts import alert, printable
from nextterm_connections import stage_environment
from nextterm_process import ProcessGroup
from nextterm_versions import AirflowFailException

BAD_INPUT = 2
# An Asset among a task's outlets gets an event on every success. Through an alias, a backfill and a
# skipped target get none.
TABLES = AssetAlias("nextterm.tables")


class StageFailed(Exception):
    """A failure that is worth a retry."""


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


class CommandOperator(BaseOperator):
    """Runs one command. The line of JSON that it prints is kept as the XCom `report`."""

    operator_extra_links = (MLflowLink(),)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mlflow_url: str | None = None
        self.failure: str | None = None
        self._processes = ProcessGroup()

    def on_kill(self) -> None:
        self._processes.kill()

    def run_command(self, context: Context, words: Sequence[str], options: Mapping[str, Any]) -> Any:
        """Run `nextterm WORDS` for this DAG run, and return its report. Unset options are left out."""
        common = {
            "--run-id": run_id(context["dag_run"]),
            "--config": settings.CONFIG,
            "--workdir": settings.WORKDIR,
        }
        command = [settings.EXECUTABLE, *words]
        for option, value in {**common, **options}.items():
            if value is True:
                command.append(option)
            elif value:
                command += [option, value]
        try:
            report = self._report_of(command)
        except Exception as error:
            self.failure = str(error)
            raise
        context["ti"].xcom_push("report", report)
        return report

    def announce(self, context: Context, report: Mapping[str, Any]) -> None:
        """Give an Asset event for each table that became current, and pass the run's alerts on."""
        task = context["ti"]
        alerts = {raised["code"]: raised["message"] for raised in report.get("alerts", ())}
        if report["published"]:
            for table, rows in report["tables"].items():
                event = {"run_id": report["run_id"], "rows": rows}
                context["outlet_events"][TABLES].add(Asset(f"nextterm.{table}"), event)
        elif _is_backfill(context):
            self.log.info("This is a backfill. Its alerts are about the past, and stay on its own page.")
            return
        else:
            message = f"Run {report['run_id']} published nothing. `nextterm status` shows what is current."
            alerts.setdefault("not_published", message)
        for code, message in alerts.items():
            alert(code, message, task.dag_id, task.run_id)

    def _report_of(self, command: list[str]) -> dict[str, Any]:
        environment = stage_environment()
        last_paragraph: deque[str] = deque(maxlen=12)

        def on_log(line: str) -> None:
            line = printable(environment.masked(line))
            self.log.info("%s", line)
            if line:
                last_paragraph.append(line)
            else:
                last_paragraph.clear()

        self.log.info("Running %s", shlex.join(command))
        try:
            status, output = self._processes.run(command, environment.variables, on_log)
        except (FileNotFoundError, PermissionError) as error:
            raise AirflowFailException(
                f"Cannot run {command[0]}: {error.strerror}. Set NEXTTERM_EXECUTABLE to the nextterm command."
            ) from None
        report = _last_json_line(output)
        self.mlflow_url = report.get("mlflow_url") or self.mlflow_url
        if status < 0:
            raise StageFailed(f"The stage was killed by signal {-status}, by Airflow or for lack of memory.")
        if status:
            cause = environment.masked(report.get("failure") or "") or _cause_in(last_paragraph, status)
            failure = AirflowFailException if status == BAD_INPUT else StageFailed
            raise failure(printable(params.name_params(cause)))
        if not report:
            raise AirflowFailException(f"{command[0]} printed no report. Check NEXTTERM_EXECUTABLE.")
        return report


class StageOperator(CommandOperator):
    """Runs stages of the night that the task `extract` began. They share one process, to save its start."""

    template_fields = ("metapath",)

    def __init__(self, *, stages: Sequence[str], metapath: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stages = stages
        self.metapath = metapath

    def execute(self, context: Context) -> Any:
        self.run_stages(context)

    def run_stages(self, context: Context) -> Any:
        try:
            return self.run_command(context, ["stage", *self.stages], {"--metapath": self.metapath})
        finally:
            if not self.mlflow_url:
                # A stage that was killed printed no link, and that is when one is wanted most.
                first_report = context["ti"].xcom_pull(task_ids="extract", key="report") or {}
                self.mlflow_url = first_report.get("mlflow_url")


class ExtractOperator(StageOperator):
    """Begins a night from the DAG run's params, and returns its metapaths in groups, one for each task."""

    def __init__(self, *, retune: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.retune = retune

    def execute(self, context: Context) -> list[str]:
        options = params.source_options(context["params"], context["dag_run"])
        options["--model"] = params.model_option(context["params"])
        options["--retune"] = self.retune
        report = self.run_command(context, ["stage", *self.stages], options)
        metapaths = report["metapaths"]
        tasks = min(len(metapaths), settings.METAPATH_TASKS)
        return [",".join(metapaths[first::tasks]) for first in range(tasks)]


class PublishOperator(StageOperator):
    """Ends a night, and announces its tables and alerts."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("outlets", [TABLES])
        super().__init__(**kwargs)

    def execute(self, context: Context) -> None:
        self.announce(context, self.run_stages(context))


class RefreshOperator(CommandOperator):
    """Reads the source again, publishes with the current champions, and announces that."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("outlets", [TABLES])
        super().__init__(**kwargs)

    def execute(self, context: Context) -> None:
        options = params.source_options(context["params"], context["dag_run"])
        report = self.run_command(context, ["refresh"], options | {"--json": True})
        self.announce(context, report)


def _is_backfill(context: Context) -> bool:
    dag_run: Any = context["dag_run"]
    as_of = params.source_options(context["params"], dag_run)["--as-of"]
    return params.is_backfill(dag_run.run_type, as_of, dag_run.start_date or datetime.now())


def _last_json_line(output: str) -> dict[str, Any]:
    try:
        report = json.loads(output.strip().rpartition("\n")[2])
    except ValueError:
        return {}
    return report if isinstance(report, dict) else {}


def _cause_in(lines: Sequence[str], status: int) -> str:
    """Why a command failed that gave no report. A traceback may quote a student, so it stays in the log."""
    is_traceback = any(line.startswith(("Traceback", '  File "')) for line in lines)
    if is_traceback or not lines:
        return f"nextterm stopped unexpectedly, with exit status {status}."
    return "\n".join(lines)
