"""The params of a DAG run, and the options of `nextterm` that they become."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

import nextterm_settings as settings
from airflow.sdk import Param

# Airflow may not have nextterm to import, so a test holds these two lists to nextterm's own.
TARGETS = ("course", "activity", "major")
MODELS = ("blend", "ease", "fkgcf", "itemknn", "popular", "transitions", "when")

PARAM_OF_OPTION = {"--as-of": "as_of", "--accept-shrink": "accept_shrink", "--model": "model"}


def source_params() -> dict[str, Param]:
    """For every DAG that reads the source."""
    return {
        "as_of": Param(None, "By default the run's own date.", type=["null", "string"], format="date"),
        "accept_shrink": Param(
            False, "The export really has lost what the last run said it lost.", type="boolean"
        ),
    }


def model_params() -> dict[str, Param]:
    """A drop-down list for all targets, and one for each."""
    params = {"model": _model_param("EVERY target that is not set below")}
    for target in TARGETS:
        params[f"{target}_model"] = _model_param(f"the {target} lists")
    return params


def source_options(params: Mapping[str, Any], dag_run: Any) -> dict[str, Any]:
    """The options that `source_params` stand for."""
    # A run that was triggered by hand may have no logical date.
    due = dag_run.logical_date or dag_run.run_after
    return {
        "--as-of": params.get("as_of") or _local_date(due).isoformat(),
        "--accept-shrink": params.get("accept_shrink"),
    }


def model_option(params: Mapping[str, Any]) -> str:
    """What `model_params` stand for, such as `ease,major=popular`. Empty if none is set."""
    choices = [params["model"]] if params.get("model") else []
    for target in TARGETS:
        name = params.get(f"{target}_model")
        if name:
            choices.append(f"{target}={name}")
    return ",".join(choices)


def is_backfill(run_type: str, as_of: str | None, queued: datetime) -> bool:
    """Whether someone asked for a past day, so that nobody waits for this run's tables."""
    if run_type == "backfill":
        return True
    if run_type == "scheduled" or not as_of:
        return False
    return date.fromisoformat(as_of) < _local_date(queued) - timedelta(days=1)


def name_params(message: str) -> str:
    """The message for a reader in Airflow, who sets params and never types an option."""

    def param(option: re.Match[str]) -> str:
        name = PARAM_OF_OPTION.get(option[0])
        return f"the DAG param {name}" if name else option[0]

    return re.sub(r"--[a-z][a-z-]*", param, message)


def _model_param(scope: str) -> Param:
    description = (
        f"Publish this model for {scope}. It stays the champion until a later run finds another "
        "clearly better, which can be the next night."
    )
    return Param(None, description, type=["null", "string"], enum=[None, *MODELS])


def _local_date(moment: datetime) -> date:
    return moment.astimezone(settings.TIMEZONE).date()
