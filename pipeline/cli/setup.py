"""The command that proposes settings for a new source."""

import json
import shlex
from argparse import Namespace

from pipeline import sources
from pipeline.cli.context import settings_of
from pipeline.errors import BadInput
from pipeline.settings import FILE_NAME
from pipeline.store import Store


def init(options: Namespace) -> None:
    """The file goes where --config says, else into the work folder, where later commands find it."""
    settings = settings_of(Namespace(**vars(options) | {"config": None}))
    if not settings.source:
        raise BadInput("Give the source to look at, with --source.")
    file = options.config.absolute() if options.config else settings.workdir / FILE_NAME
    if file.exists():
        raise BadInput(f"{file} exists. Remove it, or name another file with --config.")
    text = sources.propose(settings.source)
    workdir = "." if file.parent == settings.workdir else json.dumps(str(settings.workdir))
    Store(str(file.parent)).write(file.name, f"{text.rstrip()}\n\nworkdir: {workdir}\n".encode())
    print(f"Wrote {file}\nRead its comments, then run: nextterm validate --config {shlex.quote(str(file))}")
