"""Where MLflow is."""

import os
from pathlib import Path

from pydantic import SecretStr

from pipeline.config import Config


class Tracking(Config):
    tracking_uri: SecretStr | None = None
    """An MLflow server or database. By default MLFLOW_TRACKING_URI, else a SQLite file in the work folder."""
    experiment: str = "nextterm"
    """The experiment that holds the nights."""
    ui_url: str | None = None
    """Where people open MLflow, for links from Airflow. By default the server, else http://127.0.0.1:5000."""

    def uri(self, workdir: Path) -> str:
        given = (
            self.tracking_uri.get_secret_value()
            if self.tracking_uri
            else os.environ.get("MLFLOW_TRACKING_URI")
        )
        return given or f"sqlite:///{workdir / 'mlflow' / 'mlflow.db'}"
