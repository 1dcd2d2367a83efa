"""Settings as people write them: YAML, with environment variables and relative paths."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from pipeline.errors import BadInput
from pipeline.redaction import redact

MOST_BYTES = 1_000_000
MOST_LEVELS = 30
MOST_VALUES = 200_000
"""Counting what each alias stands for."""
PATHS = ("source", "workdir", "store", "object_storage")
DATABASES = ("source", "sql", "tracking_uri")
SQLITE = "sqlite:///"


class _AsTyped(yaml.SafeLoader):
    """Leaves scalars as text for their setting's type to read. YAML would make 007 a 7 and NO a false."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        _check_nodes(node)
        return super().construct_document(node)


def _check_nodes(root: yaml.Node) -> None:
    """A few lines of aliases can stand for more values than memory holds, so they are counted first."""
    waiting = [(root, 1)]
    values = 1
    while waiting:
        node, level = waiting.pop()
        if level > MOST_LEVELS:
            raise _refusal(f"it nests deeper than {MOST_LEVELS} levels", node)
        children = _children(node)
        values += len(children)
        if values > MOST_VALUES:
            raise _refusal(f"it holds more than {MOST_VALUES:,} values", node)
        waiting += [(child, level + 1) for child in children]


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.SequenceNode):
        return list(node.value)
    if not isinstance(node, yaml.MappingNode):
        return []
    names = set()
    for key, _ in node.value:
        # YAML would silently keep the later of two lines with the same name.
        if isinstance(key, yaml.ScalarNode):
            if key.value in names:
                raise _refusal(f'"{redact(key.value)}" is given twice', key)
            names.add(key.value)
    return [part for pair in node.value for part in pair]


def _refusal(problem: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _AsTyped)
    except RecursionError:
        raise BadInput(f"{origin} is not valid YAML: it nests deeper than {MOST_LEVELS} levels.") from None
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a password.
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(f"{origin} is not valid YAML{line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise BadInput(f"{origin} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None


def read(file: Path) -> dict[str, Any]:
    """A file's settings, with its variables filled in and its paths starting at its own folder."""
    try:
        with file.open("rb") as opened:
            content = opened.read(MOST_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read the settings file {file}: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise BadInput(f"{file} is larger than the limit of {MOST_BYTES:,} bytes for settings.")
    given = parse(content, str(file)) or {}
    if not isinstance(given, dict):
        raise BadInput(f"{file} must hold settings as `name: value` lines.")

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise BadInput(f"{file} uses ${{{match[1]}}}, which is not set in the environment.")
        return os.environ[match[1]]

    given = _without_blanks(given)
    given = each_text(given, lambda key, text: re.sub(r"\$\{(\w+)\}", variable, text))
    return anchored(given, file.absolute().parent)


def _without_blanks(section: dict[str, Any]) -> dict[str, Any]:
    """A name with nothing under it leaves the default. In a mapping or a scale, a blank has a meaning."""
    return {
        name: _without_blanks(part) if isinstance(part, dict) and name not in ("tables", "scale") else part
        for name, part in section.items()
        if part is not None
    }


def anchored(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With local paths made absolute, so that they mean the same from any folder."""

    def anchor(key: str, text: str) -> str:
        if key in DATABASES and text.startswith(SQLITE):
            return f"{SQLITE}{folder / text.removeprefix(SQLITE)}"
        if key == "workdir" and "://" in text:
            raise BadInput(
                "workdir is a folder on this machine or a shared disk. For object storage, set store."
            )
        if key in PATHS and "://" not in text:
            return os.path.normpath(folder / Path(text).expanduser())
        return text

    return each_text(given, anchor)


def each_text(tree: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """The tree with `change(key, text)` for each text. `key` is the name that the text stands under."""
    if isinstance(tree, dict):
        return {name: each_text(part, change, name) for name, part in tree.items()}
    if isinstance(tree, list):
        return [each_text(part, change, key) for part in tree]
    return change(key, tree) if isinstance(tree, str) else tree
