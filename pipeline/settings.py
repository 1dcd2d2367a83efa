"""All settings: each part's own, composed, and read from a file, the environment and the command line."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field, ValidationError

from pipeline.config import Config
from pipeline.errors import BadInput
from pipeline.evaluation.measuring import Evaluation
from pipeline.models.registry import ModelSettings
from pipeline.monitoring.alerts import Monitoring
from pipeline.publish.config import Publishing
from pipeline.redaction import redact
from pipeline.sources.config import Extraction
from pipeline.store import Store
from pipeline.tracking.config import Tracking

FILE_NAME = "nextterm.yaml"
FROM_ENVIRONMENT = {"NEXTTERM_SOURCE": "source", "NEXTTERM_PUBLISH_SQL": "publish.sql"}
PATHS = ("source", "workdir", "store", "object_storage")


class Retention(Config):
    cached_runs: int = Field(7, ge=1)
    """Pruning removes the cached steps that were computed before this many of the newest runs."""
    unfinished_days: float = Field(2, ge=0, le=3650)
    """How long a failed or killed run is kept for a retry."""


class Settings(Extraction):
    workdir: Path = Path("work")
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
    """The term that lists are for. By default the first to start after the as-of date."""
    blocked: dict[Literal["course", "activity", "major"], list[str]] = Field(default_factory=dict)
    """For each target, the IDs that are never recommended."""
    economic_bands: bool = False
    """Use the quartiles of `students.monthly_spend` in the SES metapath. Otherwise it is not even stored."""
    evaluation: Evaluation = Evaluation()
    models: ModelSettings = ModelSettings()
    mlflow: Tracking = Tracking()
    monitoring: Monitoring = Monitoring()
    publish: Publishing = Publishing()
    retention: Retention = Retention()

    @property
    def storage(self) -> Store:
        return Store(self.store or str(self.workdir / "store"))

    def loggable(self) -> dict[str, Any]:
        """Without the mapping, whose queries and filters may name students, and without secrets."""
        shown = self.model_dump(mode="json", exclude={"tables": True, "models": True, "grades": {"scale"}})
        return _each_text(shown, lambda key, text: redact(text))


class _AsTyped(yaml.SafeLoader):
    """Leaves scalars as text for their setting's type to read. YAML would make 007 a 7 and NO a false."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """YAML would silently keep the later of two lines with the same name."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f'"{redact(key.value)}" is given twice'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def load(file: Path | None = None, changes: Iterable[str] = (), **options: Any) -> Settings:
    """Later wins: the file, the environment, `--set a.b=value`, and options such as `--source`.

    With neither a file nor a source, the work folder's own settings file is read.
    """
    options = {name: value for name, value in options.items() if value is not None}
    at_hand = Path(options.get("workdir", Settings.model_fields["workdir"].default)) / FILE_NAME
    if file is None and "source" not in options and at_hand.exists():
        file = at_hand
    given = _read(file) if file else {}
    for variable, name in FROM_ENVIRONMENT.items():
        if os.environ.get(variable):
            _put(given, name, os.environ[variable])
    for change in changes:
        name, equals, text = change.partition("=")
        if not equals:
            raise BadInput(f'--set needs NAME=VALUE, as in --set top_n=5, and got "{redact(change)}".')
        _put(
            given,
            name.strip(),
            _parse(text, f"--set {name}") if re.match(r"\s*([\[{\"']|null$|$)", text) else text,
        )
    try:
        settings = Settings.model_validate(_anchored({"workdir": "work"} | given | options, Path.cwd()))
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, each['loc'])) or 'settings'}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        raise BadInput(redact("\n".join(problems))) from None
    return settings


def _read(file: Path) -> dict[str, Any]:
    try:
        given = _parse(file.read_bytes(), str(file)) or {}
    except OSError as error:
        raise BadInput(f"Cannot read the settings file {file}: {error.strerror}.") from None
    if not isinstance(given, dict):
        raise BadInput(f"{file} must hold settings as `name: value` lines.")

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise BadInput(f"{file} uses ${{{match[1]}}}, which is not set in the environment.")
        return os.environ[match[1]]

    given = _without_blanks(given)
    return _anchored(
        _each_text(given, lambda key, text: re.sub(r"\$\{(\w+)\}", variable, text)), file.absolute().parent
    )


def _without_blanks(section: dict[str, Any]) -> dict[str, Any]:
    """A name with nothing under it leaves the default. In a mapping or a scale, a blank has a meaning."""
    return {
        name: _without_blanks(part) if isinstance(part, dict) and name not in ("tables", "scale") else part
        for name, part in section.items()
        if part is not None
    }


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _AsTyped)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(f"{origin} is not valid YAML{line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise BadInput(f"{origin} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None


def _anchored(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With local paths made absolute, so that they mean the same from any folder."""

    def anchor(key: str, text: str) -> str:
        if text.startswith("sqlite:///") and key in ("source", "sql", "tracking_uri"):
            return f"sqlite:///{folder / text.removeprefix('sqlite:///')}"
        if key == "workdir" and "://" in text:
            raise BadInput(
                "workdir is a folder on this machine or a shared disk. For object storage, set store."
            )
        return (
            os.path.normpath(folder / Path(text).expanduser()) if key in PATHS and "://" not in text else text
        )

    return _each_text(given, anchor)


def _each_text(tree: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    match tree:
        case dict():
            return {name: _each_text(part, change, name) for name, part in tree.items()}
        case list():
            return [_each_text(part, change, key) for part in tree]
    return change(key, tree) if isinstance(tree, str) else tree


def _put(tree: dict[str, Any], name: str, value: Any) -> None:
    *sections, last = name.split(".")
    for section in sections:
        if not isinstance(tree.get(section), dict):
            tree[section] = {}
        tree = tree[section]
    tree[last] = value
