"""What the DAGs read from the environment. Every Airflow component needs the same values."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

import pendulum
from nextterm_versions import CronTriggerTimetable


def _setting(name: str, default: str = "") -> str:
    return os.environ.get(f"NEXTTERM_{name}", "").strip() or default


def _number(name: str, default: int) -> float:
    try:
        return float(_setting(name, str(default)))
    except ValueError:
        raise ValueError(f"NEXTTERM_{name} must be a number, such as {default}.") from None


def _schedule(name: str, default: str) -> Any:
    schedule = _setting(name, default)
    if schedule.lower() == "none":
        return None
    if schedule in ("@once", "@continuous"):
        return schedule
    # Given the bare text, an Airflow with `create_cron_data_intervals` would date each run a slot early.
    return CronTriggerTimetable(schedule, timezone=TIMEZONE)


_BESIDE_AIRFLOW = shutil.which("nextterm", path=Path(sys.executable).parent)

EXECUTABLE = _setting("EXECUTABLE", _BESIDE_AIRFLOW or "nextterm")
CONFIG = _setting("CONFIG")
WORKDIR = _setting("WORKDIR")
TIMEZONE = pendulum.timezone(_setting("TIMEZONE", "UTC"))
SCHEDULE = _schedule("SCHEDULE", "0 2 * * *")
WEEKLY_SCHEDULE = _schedule("WEEKLY_SCHEDULE", "0 12 * * 0")
REFRESH_SCHEDULE = _schedule("REFRESH_SCHEDULE", "none")
DEADLINE_MINUTES = _number("DEADLINE_MINUTES", 240)
TIMEOUT_MINUTES = _number("TIMEOUT_MINUTES", 180)
RETRIES = int(_number("RETRIES", 4))
RETRY_SECONDS = _number("RETRY_SECONDS", 120)
METAPATH_TASKS = max(1, int(_number("METAPATH_TASKS", 2)))
PARALLEL_STAGES = int(_number("PARALLEL_STAGES", 3))
