"""Where MLflow is."""

import os
from pathlib import Path

from pydantic import Field, SecretStr

from pipeline.config import Config
from pipeline.tracking.sqlite_store import store_file

SQLITE = "sqlite:///"


class Tracking(Config):
    tracking_uri: SecretStr | None = None
    """An MLflow server or database. By default MLFLOW_TRACKING_URI, else a SQLite file in the work folder."""
    experiment: str = "nextterm"
    """The experiment that holds the nights."""
    model_prefix: str = Field("nextterm", pattern=r"^[\w.-]+$")
    """Registered models are named PREFIX-TARGET. Work folders that share one MLflow need one each."""
    ui_url: str | None = None
    """Where people open MLflow, for links from Airflow. By default the server, else http://127.0.0.1:5000."""

    def uri(self, workdir: Path) -> str:
        """The tracking URI in force. It may hold a password."""
        if self.tracking_uri:
            return self.tracking_uri.get_secret_value()
        return os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{store_file(workdir)}"

    def sqlite_file(self, workdir: Path) -> Path | None:
        """The SQLite file that the tracking URI names, if it names one."""
        uri = self.uri(workdir)
        if not uri.startswith(SQLITE):
            return None
        path = uri.removeprefix(SQLITE).partition("?")[0]
        return Path(path).absolute()

    def own_store(self, workdir: Path) -> Path | None:
        """The SQLite file in the work folder, unless MLflow is elsewhere."""
        named = self.sqlite_file(workdir)
        own = store_file(workdir)
        return own if named and named.resolve() == own.resolve() else None
