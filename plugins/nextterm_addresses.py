"""An Airflow Connection as the path or URL that it stands for.

Each type keeps its parts where Airflow's own hook for that type reads them.
"""

import json
import logging
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from airflow.sdk import Connection
from nextterm_versions import AirflowFailException

log = logging.getLogger(__name__)

WEB_SCHEMES = ("http", "https")
SQL_SCHEMES = {
    "mssql": "mssql+pymssql",
    "odbc": "mssql+pyodbc",
    "oracle": "oracle+oracledb",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
}
# Extras that tell Airflow's hooks what to do. A database driver would refuse them, and a server ignore them.
SQL_HOOK_EXTRAS = {
    *("cursor", "client", "dialect", "placeholder", "sqlalchemy_scheme", "sqlalchemy_query"),
    *("iam", "aws_conn_id", "azure_conn_id", "redshift", "redshift-serverless"),
    *("cluster-identifier", "workgroup-name", "thick_mode", "thick_mode_lib_dir", "thick_mode_config_dir"),
    *("fetch_decimals", "fetch_lobs", "module", "sid", "dsn"),
}
WEB_HOOK_EXTRAS = {
    *("timeout", "verify", "verify_ssl", "cert", "proxy", "proxies", "trust_env", "stream"),
    *("allow_redirects", "max_redirects", "check_response", "headers", "hmac_secret"),
}


@dataclass(frozen=True)
class WebAddress:
    url: str
    """With its query string, and without the login."""
    headers: dict[str, str]


def extras_of(connection: Connection) -> dict[str, Any]:
    """The Connection's Extra field."""
    try:
        extras = json.loads(connection.extra or "{}")
    except ValueError:
        extras = None
    if not isinstance(extras, dict):
        raise AirflowFailException(f"The Extra of Connection {connection.conn_id} must be a JSON object.")
    return extras


def value_of(connection: Connection) -> str:
    """Its path or URL; or its password where it has nothing else, which passes any text on unchanged."""
    if holds_only_text(connection):
        return str(connection.password)
    if is_web(connection):
        return web_address(connection).url
    if connection.conn_type == "sqlite":
        return f"sqlite:///{_path(connection)}"
    if connection.conn_type in ("fs", "file"):
        return extras_of(connection).get("path") or _path(connection)
    if connection.conn_type == "generic" and connection.host:
        return connection.host
    return _database_url(connection)


def holds_only_text(connection: Connection) -> bool:
    return bool(connection.password) and not (connection.host or connection.schema or connection.login)


def is_web(connection: Connection) -> bool:
    in_fields = connection.conn_type in WEB_SCHEMES or connection.schema in WEB_SCHEMES
    return in_fields or "://" in (connection.host or "")


def web_address(connection: Connection) -> WebAddress:
    """Airflow's form has the scheme in Host or Schema, and headers in Extra.

    A Connection that was given as a URI has its path in Schema, and its query string in Extra.
    """
    if holds_only_text(connection):
        base = str(connection.password)
        from_form = True
    else:
        base = _web_base(connection)
        from_form = "://" in (connection.host or "") or connection.schema in WEB_SCHEMES
    extras = extras_of(connection)
    headers = {name: str(value) for name, value in extras.get("headers", {}).items()}
    query = {}
    for name, value in extras.items():
        if name in WEB_HOOK_EXTRAS:
            continue
        if from_form or _is_header(name):
            headers[name] = str(value)
        else:
            query[name] = value
    return WebAddress(_with_query(base, query), headers)


def _web_base(connection: Connection) -> str:
    scheme = connection.conn_type
    path = quote(connection.schema or "", safe="/:@!$&'()*+,;=")
    if path in WEB_SCHEMES:
        scheme = path
        path = ""
    host = connection.host or ""
    if "://" in host:
        scheme, _, host = host.partition("://")
    host, question_mark, query = host.partition("?")
    host, _, path_in_host = host.partition("/")
    path = path_in_host or path
    port = f":{connection.port}" if connection.port else ""
    slash = "/" if path else ""
    return f"{scheme}://{host}{port}{slash}{path}{question_mark}{query}"


def _is_header(name: str) -> bool:
    """Whether a name can only be a header's. The signed URLs of Amazon and Google have X- parameters."""
    name = name.lower()
    if name.startswith(("x-amz-", "x-goog-")):
        return False
    return name in ("authorization", "content-type") or name.startswith("x-")


def _database_url(connection: Connection) -> str:
    """A URL for SQLAlchemy, which refuses what `Connection.get_uri()` gives."""
    extras = extras_of(connection)
    _check_iam(connection, extras)
    options = {name: value for name, value in extras.items() if name not in SQL_HOOK_EXTRAS}
    options |= extras.get("sqlalchemy_query", {})
    host = _host_and_port(connection)
    database = connection.schema or ""
    if isinstance(options.get("ssl"), dict):
        options |= {f"ssl_{name}": value for name, value in options.pop("ssl").items()}
    if host.startswith("/"):
        # The folder of a local socket.
        options["host"] = host
        host = ""
    if connection.conn_type == "oracle":
        # In a URL the database is the SID, and a lone host is a name from tnsnames.ora.
        host = extras.get("dsn", host)
        if database and "sid" not in extras:
            options.setdefault("service_name", database)
        database = "" if "service_name" in options else extras.get("sid", "")
    return _with_query(f"{_sql_scheme(connection, extras)}://{_login(connection)}{host}/{database}", options)


def _sql_scheme(connection: Connection, extras: dict[str, Any]) -> str:
    kind = connection.conn_type
    if not kind:
        raise AirflowFailException(f"Connection {connection.conn_id} has no type. Give it one.")
    if kind == "mssql" and "driver" in extras:
        kind = "odbc"
    return str(extras.get("sqlalchemy_scheme") or SQL_SCHEMES.get(kind, kind))


def _check_iam(connection: Connection, extras: dict[str, Any]) -> None:
    if str(extras.get("iam")).lower() != "true":
        return
    if not connection.password:
        raise AirflowFailException(
            f"Connection {connection.conn_id} asks for IAM, whose tokens nextterm cannot get. "
            "Give it a login with a password."
        )
    log.warning("Connection %s asks for IAM. nextterm logs in with its password.", connection.conn_id)


def _login(connection: Connection) -> str:
    login = quote(connection.login or "", safe="")
    if connection.password:
        login += f":{quote(connection.password, safe='')}"
    return f"{login}@" if login else ""


def _host_and_port(connection: Connection) -> str:
    host = connection.host or ""
    is_ipv6 = host.count(":") > 1 and not host.startswith("[")
    if is_ipv6:
        host = f"[{host}]"
    return f"{host}:{connection.port}" if connection.port else host


def _path(connection: Connection) -> str:
    """A URI's path reaches Schema without its first slash."""
    return connection.host or "/" + (connection.schema or "").lstrip("/")


def _with_query(url: str, query: dict[str, Any]) -> str:
    if not query:
        return url
    separator = "&" if "?" in url else "?"
    return f"{url}{separator}{urlencode(query, doseq=True)}"
