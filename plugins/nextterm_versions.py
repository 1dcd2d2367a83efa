"""What differs between releases of Airflow 3. The other files import it from here."""

from datetime import timedelta
from typing import Any

from airflow import __version__
from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
from packaging.version import Version

__all__ = ["DOUBLING", "AirflowFailException", "CronTriggerTimetable", "deadline", "find_connection"]

# 3.2 moved these names into the SDK, and let a deadline call a plain function.
FROM_3_2 = Version(__version__).release >= (3, 2)

if FROM_3_2:
    from airflow.sdk import CronTriggerTimetable
    from airflow.sdk.exceptions import AirflowFailException, AirflowNotFoundException
else:
    from airflow.exceptions import AirflowFailException, AirflowNotFoundException  # type: ignore[no-redef]
    from airflow.timetables.trigger import CronTriggerTimetable  # type: ignore[assignment]

DOUBLING = 2.0 if FROM_3_2 else True
"""The `retry_exponential_backoff` that doubles each delay."""


def deadline(minutes: float) -> dict[str, Any]:
    """The arguments that give a DAG its deadline alert, where Airflow has those."""
    if not FROM_3_2:
        return {}
    from airflow.sdk import DeadlineAlert, DeadlineReference, SyncCallback

    callback = SyncCallback("nextterm_alerts.deadline_missed", {"minutes": minutes})
    alert = DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, timedelta(minutes=minutes), callback)
    return {"deadline": alert}


def find_connection(conn_id: str) -> Connection | None:
    """The Connection, if Airflow has it. The first releases of 3.0 report a missing one in their own way."""
    try:
        return Connection.get(conn_id)
    except AirflowNotFoundException:
        return None
    except AirflowRuntimeError as failure:
        if failure.error.error == ErrorType.CONNECTION_NOT_FOUND:
            return None
        raise
