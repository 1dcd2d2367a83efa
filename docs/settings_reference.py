"""Writes docs/settings.md from the settings classes: python docs/settings_reference.py"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from pipeline.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

<!-- Written by docs/settings_reference.py from the code. -->

Later sources win: the YAML file, then `NEXTTERM_SOURCE` and `NEXTTERM_PUBLISH_SQL` from the environment, then
`--set a.b=value`, then `--source`, `--workdir` and `--workers`. With neither `--config` nor `--source`,
`nextterm.yaml` in the work folder is read. An unknown setting is an error that suggests the nearest one.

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


def page() -> str:
    sections: dict[str, list[str]] = {}
    for section, row in _rows(Settings, "", set()):
        sections.setdefault(section, []).append(row)
    tables = (
        f"\n## {section or 'General'}\n\n| Setting | Default | Meaning |\n|---|---|---|\n"
        + "\n".join(rows)
        + "\n"
        for section, rows in sorted(sections.items())
    )
    return INTRODUCTION + "".join(tables)


def _rows(config: type[BaseModel], prefix: str, seen: set[type]) -> Iterator[tuple[str, str]]:
    for name, field in config.model_fields.items():
        kind, meaning = field.annotation, " ".join((field.description or "").split())
        inner = _config_in(kind)
        if inner is not kind:
            if get_origin(kind) is Literal:
                meaning += f" One of {', '.join(get_args(kind))}."
            value = to_jsonable_python(field.get_default(call_default_factory=True), serialize_unknown=True)
            default = (
                "required"
                if field.is_required()
                else ""
                if value in (None, {}, [])
                else f"`{json.dumps(value)}`"
            )
            if name == "tune":
                meaning = "Values to try on an inner split. A setting that you give yourself is not tuned."
            section = ".".join(prefix.split(".")[: 2 if prefix.startswith("models.") else 1])
            if name != "tune" or value:
                yield section, f"| `{prefix}{name}` | {default} | {meaning.replace('|', '/')} |"
        # A shape that several settings share is spelt out once.
        if inner and (inner is kind or inner not in seen):
            seen.add(inner)
            yield from _rows(inner, f"{prefix}{name}.{'NAME.' * (get_origin(kind) is dict)}", seen)


def _config_in(kind: Any) -> type[BaseModel] | None:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_config_in, get_args(kind))), None)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
