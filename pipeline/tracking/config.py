"""Where MLflow is."""

import os
from pathlib import Path

from pydantic import Field, SecretStr

from pipeline.config import Config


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
        given = (
            self.tracking_uri.get_secret_value()
            if self.tracking_uri
            else os.environ.get("MLFLOW_TRACKING_URI")
        )
        return given or f"sqlite:///{workdir / 'mlflow' / 'mlflow.db'}"

    def own_store(self, workdir: Path) -> Path | None:
        """The SQLite file in the work folder, unless MLflow is elsewhere."""
        file = workdir / "mlflow" / "mlflow.db"
        return file if self.uri(workdir) == f"sqlite:///{file}" else None
