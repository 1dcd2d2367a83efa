"""Airflow Connections as the environment variables that a stage reads its secrets from."""

import os
import re
from dataclasses import dataclass
from urllib.parse import quote, quote_plus

from airflow.sdk import Connection
from nextterm_addresses import extras_of, holds_only_text, is_web, value_of, web_address
from nextterm_versions import AirflowFailException, find_connection

# Variable, and the Connection that fills it where there is one.
STANDARD = {
    "NEXTTERM_SOURCE": "nextterm_source",
    "NEXTTERM_PUBLISH_SQL": "nextterm_publish",
    "MLFLOW_TRACKING_URI": "nextterm_mlflow",
}
SECRET_EXTRA = re.compile(r"password|pwd|secret|token|signature|authorization|^sig$|key$", re.IGNORECASE)


@dataclass(frozen=True)
class StageEnvironment:
    variables: dict[str, str]
    secrets: set[str]

    def masked(self, text: str) -> str:
        """The text without any secret, whether as typed or as a URL spells it."""
        for secret in sorted(self.secrets, key=len, reverse=True):
            for spelling in (quote(secret, safe=""), quote_plus(secret), secret):
                text = text.replace(spelling, "***")
        return text


def stage_environment() -> StageEnvironment:
    """This process's environment with the Connections added. Airflow's own secrets stay behind."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    secrets: set[str] = set()
    for variable, conn_id in STANDARD.items():
        connection = find_connection(conn_id)
        if connection is None:
            continue
        secrets |= _secrets_in(connection)
        if variable == "MLFLOW_TRACKING_URI":
            variables |= mlflow_variables(connection)
        else:
            variables[variable] = value_of(connection)
    for entry in os.environ.get("NEXTTERM_CONNECTIONS", "").replace(",", " ").split():
        variable, connection, field = _read_entry(entry)
        secrets |= _secrets_in(connection)
        variables[variable] = (getattr(connection, field) or "") if field else value_of(connection)
    return StageEnvironment(variables, secrets)


def mlflow_variables(connection: Connection) -> dict[str, str]:
    """MLflow's own variables for its address, and for a login or a token."""
    if holds_only_text(connection) or not is_web(connection):
        return {"MLFLOW_TRACKING_URI": value_of(connection)}
    # MLflow adds its paths to the end of the address, so that cannot keep a query string.
    variables = {"MLFLOW_TRACKING_URI": web_address(connection).url.partition("?")[0]}
    token = _token_in_extras(connection)
    if connection.login and connection.login != "token":
        variables["MLFLOW_TRACKING_USERNAME"] = connection.login
        variables["MLFLOW_TRACKING_PASSWORD"] = connection.password or ""
    elif connection.password or token:
        variables["MLFLOW_TRACKING_TOKEN"] = connection.password or token
    return variables


def _token_in_extras(connection: Connection) -> str:
    extras = extras_of(connection)
    given = {name.lower(): value for name, value in (extras | extras.get("headers", {})).items()}
    return str(given.get("token") or given.get("authorization", "")).removeprefix("Bearer ")


def _read_entry(entry: str) -> tuple[str, Connection, str]:
    """The variable, Connection and field that one entry of NEXTTERM_CONNECTIONS names."""
    variable, _, wanted = entry.partition("=")
    conn_id, _, field = wanted.partition(":")
    if not (variable and conn_id and field in ("", "login", "password")):
        raise AirflowFailException(
            f'NEXTTERM_CONNECTIONS has "{entry}". Write VARIABLE=conn_id[:login|:password].'
        )
    connection = find_connection(conn_id)
    if connection is None:
        # Worth a retry, since Airflow reports a secrets backend that is down as a missing Connection.
        raise LookupError(f'NEXTTERM_CONNECTIONS names "{conn_id}". Add that Connection to Airflow.')
    return variable, connection, field


def _secrets_in(connection: Connection) -> set[str]:
    secrets = {connection.password or "", _token_in_extras(connection)}
    for name, value in extras_of(connection).items():
        if isinstance(value, str) and SECRET_EXTRA.search(name):
            secrets.add(value)
    return secrets - {""}
