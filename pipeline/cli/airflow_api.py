"""The REST API of an Airflow on this machine."""

from typing import Any

import requests

HOST = "127.0.0.1"


def answers(port: int | str, path: str) -> bool:
    """Whether a server on this machine answers at the path."""
    try:
        with _local_session() as session:
            return session.get(f"http://{HOST}:{port}{path}", timeout=5).ok
    except requests.RequestException:
        return False


class AirflowApi:
    """Logged in as `admin`."""

    def __init__(self, url: str, password: str) -> None:
        self.url = url
        self._session = _local_session()
        # The server drops an idle connection, and a request that meets it just then would fail.
        self._session.headers["Connection"] = "close"
        login = self._request("POST", "auth/token", {"username": "admin", "password": password})
        self._session.headers["Authorization"] = f"Bearer {login['access_token']}"

    def ask(self, path: str, method: str = "GET", body: Any = None) -> Any:
        """The JSON at a path under /api/v2."""
        return self._request(method, f"api/v2/{path}", body)

    def runs(self, dag_id: str, *states: str) -> list[dict[str, Any]]:
        """The DAG's runs in any of these states, oldest first. Airflow may not have read the DAG yet."""
        wanted = "&".join(f"state={state}" for state in states)
        runs = self.ask(f"dags/~/dagRuns?order_by=id&{wanted}")["dag_runs"]
        return [run for run in runs if run["dag_id"] == dag_id]

    def ended_runs(self, dag_id: str) -> list[dict[str, Any]]:
        return self.runs(dag_id, "success", "failed")

    def _request(self, method: str, path: str, body: Any) -> Any:
        answer = self._session.request(method, f"{self.url}/{path}", json=body, timeout=120)
        answer.raise_for_status()
        return answer.json()


def _local_session() -> requests.Session:
    """One that uses no proxy."""
    session = requests.Session()
    session.trust_env = False
    return session
