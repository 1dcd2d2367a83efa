"""All settings: each part's own, composed, and read from a file, the environment and the command line."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from pipeline import settings_file
from pipeline.config import Config
from pipeline.errors import BadInput
from pipeline.evaluation.measuring import Evaluation
from pipeline.models.registry import ModelSettings
from pipeline.monitoring.alerts import Monitoring
from pipeline.outputs.trial import Trial
from pipeline.planning.config import Planning
from pipeline.publish.config import Publishing
from pipeline.redaction import public_address, redact
from pipeline.sources.config import Extraction
from pipeline.store import Store
from pipeline.tracking.config import Tracking

FILE_NAME = "nextterm.yaml"
FROM_ENVIRONMENT = {"NEXTTERM_SOURCE": "source", "NEXTTERM_PUBLISH_SQL": "publish.sql"}
DEFAULT_WORKDIR = "work"
FROZEN = (
    "seed",
    "top_n",
    "term",
    "blocked",
    "economic_bands",
    "grades",
    "evaluation",
    "models",
    "planning",
    "trial",
    "monitoring",
)


class Retention(Config):
    cached_runs: int = Field(7, ge=1)
    """Pruning removes the cached steps that were computed before this many of the newest runs."""
    unfinished_days: float = Field(2, ge=0, le=3650)
    """How long a failed or killed run is kept for a retry."""


class Settings(Extraction):
    workdir: Path = Path(DEFAULT_WORKDIR)
    """The folder for tables, the MLflow store and everything else that a night keeps."""
    store: str | None = None
    """Where snapshots, cached steps and fitted models go: a folder or fsspec URL that every Dask worker can
    reach. By default `store` in the work folder."""
    workers: int | None = Field(None, ge=1, le=1024)
    """Jobs at a time on this machine. By default one for each core."""
    dask_scheduler: str | None = None
    """The address of a running Dask scheduler, such as tcp://scheduler:8786, to do the jobs instead."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds the folds, walks and fits."""
    top_n: int = Field(10, ge=1, le=1000)
    """The length of a list."""
    term: str | None = None
    """The term that lists are for. By default the first main term that is still open for registration."""
    blocked: dict[Literal["course", "activity", "major"], list[str]] = Field(default_factory=dict)
    """For each target, the IDs that are never recommended."""
    economic_bands: bool = False
    """Use the quartiles of `students.monthly_spend` in the SES metapath. Otherwise it is not even stored."""
    evaluation: Evaluation = Evaluation()
    models: ModelSettings = ModelSettings()
    planning: Planning = Planning()
    trial: Trial = Trial()
    mlflow: Tracking = Tracking()
    monitoring: Monitoring = Monitoring()
    publish: Publishing = Publishing()
    retention: Retention = Retention()

    @property
    def storage(self) -> Store:
        return Store(self.store or str(self.workdir / "store"))

    def frozen(self) -> dict[str, Any]:
        """The settings that a run keeps from its start to its end. None of them holds a secret."""
        return self.model_dump(mode="json", include=set(FROZEN))

    def with_frozen(self, frozen: dict[str, Any]) -> Settings:
        kept = Settings.model_validate(frozen)
        return self.model_copy(update={name: getattr(kept, name) for name in frozen})

    def loggable(self) -> dict[str, Any]:
        """Without the mapping, whose queries and filters may name students, and without secrets."""
        shown = self.model_dump(mode="json", exclude={"tables": True, "models": True, "grades": {"scale"}})
        return settings_file.each_text(shown, _without_secrets)


def _without_secrets(key: str, text: str) -> str:
    return public_address(text) if "://" in text else redact(text)


def load(file: Path | None = None, changes: Iterable[str] = (), **options: Any) -> Settings:
    """Later wins: the file, the environment, `--set a.b=value`, and options such as `--source`."""
    options = {name: value for name, value in options.items() if value is not None}
    file = file or _file_at_hand(options)
    given = settings_file.read(file) if file else {}
    for variable, name in FROM_ENVIRONMENT.items():
        if os.environ.get(variable):
            _put(given, name, os.environ[variable])
    for change in changes:
        _put(given, *_name_and_value(change))
    given = {"workdir": DEFAULT_WORKDIR} | given | options
    try:
        return Settings.model_validate(settings_file.anchored(given, Path.cwd()))
    except ValidationError as error:
        raise BadInput(redact("\n".join(map(_problem, error.errors())))) from None


def _file_at_hand(options: dict[str, Any]) -> Path | None:
    """The work folder's own file. A source that is given alone is not meant for the default folder's."""
    if "source" in options and "workdir" not in options:
        return None
    file = Path(options.get("workdir", DEFAULT_WORKDIR)) / FILE_NAME
    return file if file.exists() else None


def _name_and_value(change: str) -> tuple[str, Any]:
    name, equals, text = change.partition("=")
    if not equals:
        raise BadInput(f'--set needs NAME=VALUE, as in --set top_n=5, and got "{redact(change)}".')
    is_yaml = text.strip() in ("", "null") or text.lstrip().startswith(("[", "{", '"', "'"))
    return name.strip(), settings_file.parse(text, f"--set {name}") if is_yaml else text


def _problem(error: Any) -> str:
    setting = ".".join(map(str, error["loc"])) or "settings"
    return f"{setting}: {error['msg'].removeprefix('Value error, ')}"


def _put(tree: dict[str, Any], name: str, value: Any) -> None:
    *sections, last = name.split(".")
    for section in sections:
        if not isinstance(tree.get(section), dict):
            tree[section] = {}
        tree = tree[section]
    tree[last] = value
