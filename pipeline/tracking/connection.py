"""Reaching MLflow, and saying in plain words, with no secret, why that failed."""

import os
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pipeline.tracking.environment  # noqa: F401

# isort: split
import mlflow
import requests
import sqlalchemy as sa
from alembic.util import CommandError
from mlflow.exceptions import MlflowException

from pipeline.errors import BadInput, NexttermError, Transient
from pipeline.redaction import redact
from pipeline.tracking import sqlite_store
from pipeline.tracking.config import Tracking

FAILURES = (MlflowException, CommandError, sa.exc.SQLAlchemyError, requests.RequestException)
SECRET_VARIABLES = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")


def open_client(config: Tracking, workdir: Path) -> mlflow.MlflowClient:
    """A client for the tracking store and the registry. A SQLite store is created if it is new."""
    uri = config.uri(workdir)
    file = config.sqlite_file(workdir)
    if file:
        sqlite_store.create(file, sqlite_store.artifact_folder(workdir))
    elif uri.startswith(("postgresql", "mysql", "mssql")):
        _reach_database(uri)
    if config.own_store(workdir):
        sqlite_store.relocate(workdir)
    return mlflow.MlflowClient(uri, uri)


def is_server(uri: str) -> bool:
    """Whether the URI names an MLflow server, and not its database."""
    return uri.startswith(("http://", "https://"))


def without_login(url: str) -> str:
    """A web address that is safe to show and to link to."""
    scheme, separator, rest = url.partition("://")
    address = rest.rpartition("@")[2].partition("?")[0]
    return f"{scheme}{separator}{address}".rstrip("/")


def explain(error: Exception, uri: str) -> NexttermError:
    """One of `FAILURES` as our own error, whose kind says whether a retry can help."""
    where = without_login(uri) if is_server(uri) else redact(uri)
    cause = _masked(str(error), uri).partition("\n")[0]
    if _http_status(error) in (401, 403):
        return BadInput(
            f"MLflow at {where} refused the login, or its permissions fall short. "
            "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN; "
            "in Airflow, the Connection nextterm_mlflow."
        )
    if isinstance(error, CommandError) or "out-of-date database schema" in cause:
        return BadInput(
            f"The MLflow store at {where} does not have the schema of MLflow {mlflow.__version__}. "
            f"Back it up and run: mlflow db upgrade {shlex.quote(where)}\n"
            "If a newer MLflow wrote it, install that version instead."
        )
    return Transient(f"MLflow at {where} failed: {cause}")


def _http_status(error: Exception) -> int | None:
    if isinstance(error, MlflowException):
        return int(error.get_http_status_code())
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code
    return None


def _masked(text: str, uri: str) -> str:
    """A library's message may quote a part of the login, out of any URL that `redact` would know it by."""
    secrets = [os.environ.get(variable, "").strip() for variable in SECRET_VARIABLES]
    if is_server(uri):
        address = urlsplit(uri)
        secret = address.password or address.username or ""
        secrets += [secret, unquote(secret)]
    for secret in filter(None, secrets):
        text = text.replace(secret, "***")
    return redact(text)


def _reach_database(uri: str) -> None:
    """Try once to connect. MLflow itself would keep trying for minutes."""
    timeout = {"connect_timeout": 10} if uri.startswith(("postgresql", "mysql")) else {}
    try:
        engine = sa.create_engine(uri, poolclass=sa.NullPool, connect_args=timeout)
    except ImportError, ValueError, sa.exc.ArgumentError:
        raise BadInput(
            f"Cannot use {redact(uri)} for MLflow. Check the URL, and install its driver."
        ) from None
    engine.connect().close()
