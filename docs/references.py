"""Writes the reference pages from the code: python docs/references.py"""

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from pipeline.cli.parser import build_parser
from pipeline.outputs.registry import OUTPUTS
from pipeline.runs.table import STAGES
from pipeline.settings import Settings

SETTINGS = """\
# Settings

<!-- Written by docs/references.py from the code. -->

Later sources win: the YAML file, then `NEXTTERM_SOURCE` and `NEXTTERM_PUBLISH_SQL` from the environment, then
`--set a.b=value`, then `--source`, `--workdir` and `--workers`. Without `--config`, `nextterm.yaml` in the
work folder is read, unless `--source` is given without `--workdir`. An unknown setting is an error that
suggests the nearest one. A file may hold 1 MB, 200,000 values and 30 levels.

In a file, `${NAME}` stands for an environment variable, and relative paths start at the file's folder. Values
are read as typed, so `007` stays `007`. On the command line, write a list as `--set 'blocked.course=[A, B]'`.

```yaml
source: postgresql://reader:${SIS_PASSWORD}@sis.example.edu/sis
workdir: /srv/nextterm
top_n: 5
blocked:
  course: [THESIS 499]
models:
  fkgcf: {alpha: 0.3}
publish:
  sql: postgresql://writer:${DW_PASSWORD}@warehouse.example.edu/dw
```

A changed model setting makes a new challenger, which must pass the
[promotion gate](methods.md#the-promotion-gate).
"""
COMMANDS = """\
# Commands

<!-- Written by docs/references.py from the code. -->

Results go to standard output, and logs to standard error.

| Exit status | Meaning |
|---|---|
| 0 | Done, also when a challenger was rejected |
| 1 | A retry may help: a late export, a held lock, a service or destination that is down, a full disk |
| 2 | Settings, data or a stored file must be mended first |

These options may stand before or after any command.
"""
COLUMNS = """\
# Output columns

<!-- Written by docs/references.py from the code. -->

[Output tables](output-tables.md) says how to read them, and what the types are in SQL.
"""
TYPE_NAMES = {"double": "float64", "date32[day]": "date32"}


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    return {
        folder / "settings.md": _settings(),
        folder / "commands.md": _commands(),
        folder / "output-columns.md": _columns(),
    }


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in (header, *rows)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n" + "\n".join(lines) + "\n"


def _columns() -> str:
    page = COLUMNS
    for name, declared in OUTPUTS.items():
        key = ", ".join(f"`{column}`" for column in declared.key)
        rows = []
        for column in declared.columns:
            kind = TYPE_NAMES.get(str(column.type), str(column.type))
            rows.append([f"`{column.name}`", kind, "yes" if column.nullable else "no", column.meaning])
        page += f"\n## `{name}`\n\n{declared.summary} Key: {key}.\n"
        page += _table(["Column", "Type", "Null", "Meaning"], rows)
    return page


def _commands() -> str:
    parser = build_parser()
    [subcommands] = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    common = {tuple(action.option_strings) for action in parser._actions if action.option_strings}
    page = COMMANDS + _options(action for action in parser._actions if action.option_strings)
    for name, command in subcommands.choices.items():
        own = [action for action in command._actions if tuple(action.option_strings) not in common]
        page += f"\n## `nextterm {name}`\n\n{command.description}\n"
        page += _options(own) if own else ""
    rows = [
        [
            f"`{stage.name}`",
            stage.summary,
            ", ".join(stage.needs),
            "yes" * stage.locks,
            "yes" * (not stage.trains),
        ]
        for stage in STAGES.values()
    ]
    return (
        page
        + "\n## Stages\n"
        + _table(["Stage", "Does", "After", "Takes the run lock", "In a refresh"], rows)
    )


def _options(actions: Iterable[argparse.Action]) -> str:
    rows = []
    for action in actions:
        value = (
            "" if action.nargs == 0 else action.metavar or "|".join(action.choices or [action.dest.upper()])
        )
        usage = " ".join([*action.option_strings[-1:], str(value)]).strip()
        rows.append([f"`{usage}`", (action.help or "") % vars(action)])
    return _table(["Argument", "Meaning"], rows)


def _settings() -> str:
    sections: dict[str, list[list[str]]] = {}
    for section, row in _setting_rows(Settings, "", set()):
        sections.setdefault(section, []).append(row)
    page = SETTINGS
    for section, rows in sorted(sections.items()):
        page += f"\n## {section or 'General'}\n" + _table(["Setting", "Default", "Meaning"], rows)
    return page


def _setting_rows(config: type[BaseModel], prefix: str, seen: set[type]) -> Iterator[tuple[str, list[str]]]:
    section = ".".join(prefix.split(".")[: 2 if prefix.startswith("models.") else 1])
    for name, field in config.model_fields.items():
        inner = _config_in(field.annotation)
        is_a_section = inner is field.annotation
        if not is_a_section and (name != "tune" or _default(field)):
            yield section, [f"`{prefix}{name}`", _default(field), _meaning(name, field)]
        # A shape that several settings share is spelt out once.
        if inner and (is_a_section or inner not in seen):
            seen.add(inner)
            any_name = "NAME." if get_origin(field.annotation) is dict else ""
            yield from _setting_rows(inner, f"{prefix}{name}.{any_name}", seen)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True), serialize_unknown=True)
    return "" if value in (None, {}, []) else f"`{json.dumps(value)}`"


def _meaning(name: str, field: FieldInfo) -> str:
    if name == "tune":
        return "Values to try on an inner split. A setting that you give yourself is not tuned."
    meaning = " ".join((field.description or "").split())
    if get_origin(field.annotation) is Literal:
        meaning += f" One of {', '.join(get_args(field.annotation))}."
    return meaning


def _config_in(kind: Any) -> type[BaseModel] | None:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_config_in, get_args(kind))), None)


if __name__ == "__main__":
    for file, text in pages().items():
        file.write_text(text, "utf-8")
