"""Airflow Connections as the environment variables that a stage reads its secrets from."""

import os
from urllib.parse import quote, urlencode

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowNotFoundException

# Variable, and the Connection that fills it where there is one.
STANDARD = {
    "NEXTTERM_SOURCE": "nextterm_source",
    "NEXTTERM_PUBLISH_SQL": "nextterm_publish",
    "MLFLOW_TRACKING_URI": "nextterm_mlflow",
}
DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}


def find(conn_id: str) -> Connection | None:
    try:
        return Connection.get(conn_id)
    except AirflowNotFoundException:
        return None


def value_of(connection: Connection) -> str:
    """Its URL; or its password where it has nothing else, which is the way to give any text unchanged."""
    if connection.password and not (connection.host or connection.schema or connection.login):
        return connection.password
    if connection.conn_type in ("http", "https") or "://" in (connection.host or ""):
        return _web_address(connection)
    if connection.conn_type == "sqlite":
        return f"sqlite:///{connection.host or '/' + (connection.schema or '').lstrip('/')}"
    # Connection.get_uri() says postgres://, which SQLAlchemy rejects.
    driver = DRIVERS.get(connection.conn_type or "", connection.conn_type)
    login = quote(connection.login or "", safe="")
    if connection.password:
        login += f":{quote(connection.password, safe='')}"
    query = urlencode(connection.extra_dejson, doseq=True)
    address = f"{login}{'@' if login else ''}{_host_and_port(connection)}/{connection.schema or ''}"
    return f"{driver}://{address}{'?' if query else ''}{query}"


def stage_environment() -> tuple[dict[str, str], list[str]]:
    """The environment for a stage, and the passwords in it. Airflow's own secrets stay behind."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    used = []
    for variable, conn_id in STANDARD.items():
        if connection := find(conn_id):
            used.append(connection)
            environment[variable] = value_of(connection)
            if (
                variable == "MLFLOW_TRACKING_URI"
                and connection.login
                and environment[variable].startswith("http")
            ):
                environment["MLFLOW_TRACKING_USERNAME"] = connection.login
                environment["MLFLOW_TRACKING_PASSWORD"] = connection.password or ""
    for entry in os.environ.get("NEXTTERM_CONNECTIONS", "").replace(",", " ").split():
        variable, _, wanted = entry.partition("=")
        conn_id, _, part = wanted.partition(":")
        if not (variable and conn_id and part in ("", "login", "password")):
            raise AirflowFailException(
                f'NEXTTERM_CONNECTIONS has "{entry}". Write VARIABLE=conn_id[:login|:password].'
            )
        if not (connection := find(conn_id)):
            # Worth a retry, since Airflow reports a secrets backend that is down as a missing Connection.
            raise AirflowException(f'NEXTTERM_CONNECTIONS names "{conn_id}". Add that Connection to Airflow.')
        used.append(connection)
        environment[variable] = (getattr(connection, part) or "") if part else value_of(connection)
    passwords = [connection.password for connection in used if connection.password]
    return environment, [*(quote(password, safe="") for password in passwords), *passwords]


def _host_and_port(connection: Connection) -> str:
    host = connection.host or ""
    if ":" in host and not host.startswith("["):
        host = f"[{host}]"
    return f"{host}:{connection.port}" if connection.port else host


def _web_address(connection: Connection) -> str:
    """Airflow's form puts the scheme in `schema` or `host`; a Connection URI puts the path in `schema`."""
    scheme, path = connection.conn_type, connection.schema or ""
    if path in ("http", "https"):
        scheme, path = path, ""
    host = connection.host or ""
    if "://" in host:
        scheme, _, rest = host.partition("://")
        host, _, own_path = rest.partition("/")
        path = own_path or path
    port = f":{connection.port}" if connection.port else ""
    return f"{scheme}://{host}{port}{'/' if path else ''}{path}"
