"""The command that proposes settings for a new source."""

import json
import shlex
from argparse import Namespace

from pipeline.cli.context import settings_of
from pipeline.cli.display import show
from pipeline.errors import BadInput
from pipeline.settings import FILE_NAME
from pipeline.sources.proposal.settings_file import GAPS_HEADING, propose
from pipeline.store import Store


def init(options: Namespace) -> None:
    """The file goes where --config says, else into the work folder, where later commands find it."""
    settings = settings_of(Namespace(**vars(options) | {"config": None}))
    if not settings.source:
        raise BadInput("Give the source to look at, with --source.")
    file = options.config.absolute() if options.config else settings.workdir / FILE_NAME
    if file.exists():
        raise BadInput(f"{file} exists. Remove it, or name another file with --config.")
    text = propose(settings.source)
    workdir = "." if file.parent == settings.workdir else json.dumps(str(settings.workdir))
    mapping, heading, gaps = text.partition(f"\n# {GAPS_HEADING}\n")
    Store(str(file.parent)).write(file.name, f"{mapping}workdir: {workdir}\n{heading}{gaps}".encode())

    show(f"Wrote {file}")
    open_points = [line.strip() for line in mapping.splitlines() if "# TODO" in line]
    if open_points:
        show("To settle there:", *(f"  {line.removeprefix('# ')}" for line in open_points))
    show(f"Read its comments, then run: nextterm validate --config {shlex.quote(str(file))}")
    if gaps:
        show("", GAPS_HEADING, *(line.removeprefix("# ") for line in gaps.splitlines()))
