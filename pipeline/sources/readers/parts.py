"""A table that comes in several files."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa

from pipeline.data.coded import Coded
from pipeline.errors import BadInput
from pipeline.sources.findings import Part, Place
from pipeline.sources.readers.collector import concatenated
from pipeline.sources.readers.raw import Raw

ONE_EXPORT = timedelta(hours=1)
"""Files that were written further apart than this are from different exports."""

_NUMBERED = re.compile(r"((?:.*/)?(?:part|data|chunk)[-_.]?)(\d+)(\D*)", re.IGNORECASE)


def joined(parts: dict[str, Raw], place: Place) -> Raw:
    """The parts, by name, as one table. The place learns where each begins."""
    filled = {name: raw for name, raw in parts.items() if len(raw.lines)} or parts
    first_name, first = next(iter(filled.items()))
    lines = []
    lines_before = 0
    for name, raw in filled.items():
        # Writers of JSON leave out a key that is null throughout a part.
        if raw.columns.keys() != first.columns.keys() and "json" not in name:
            raise BadInput(f"{first_name} and {name} have different columns. Export them again together.")
        place.parts.append(Part(name, lines_before, raw.modified))
        lines.append(raw.lines + lines_before)
        lines_before += int(raw.lines.max(initial=0))
    raws = list(filled.values())
    header = list(dict.fromkeys(title for raw in raws for title in raw.header))
    names = dict.fromkeys(name for raw in raws for name in raw.columns)
    columns = {name: concatenated([_column(raw, name) for raw in raws]) for name in names}
    numeric = set().union(*(raw.numeric for raw in raws))
    return Raw(header, columns, np.concatenate(lines), numeric, _exported_at(filled))


def _column(raw: Raw, name: str) -> Coded:
    return raw.columns[name] if name in raw.columns else Coded.constant(None, len(raw.lines), pa.string())


def _exported_at(parts: dict[str, Raw]) -> datetime | None:
    """A folder is as old as its oldest part. The partitions of past terms may rightly stay untouched."""
    by_folder = defaultdict(list)
    for name, raw in parts.items():
        if raw.modified:
            by_folder[name.rpartition("/")[0]].append(raw.modified)
    return max(map(min, by_folder.values()), default=None)


def check_none_left_over(parts: dict[str, Raw]) -> None:
    """A rewrite with fewer parts leaves the last ones of the export before it."""
    series = defaultdict(list)
    for name, raw in parts.items():
        numbered = _NUMBERED.fullmatch(name)
        if numbered and raw.modified:
            series[numbered[1], numbered[3]].append((int(numbered[2]), name, raw.modified))
    for members in series.values():
        for (_, name, written), (_, next_name, next_written) in pairwise(sorted(members)):
            if written - next_written > ONE_EXPORT:
                raise BadInput(
                    f"{next_name} dates from {next_written:%Y-%m-%d %H:%M} UTC, before {name}: it is a "
                    "stale part of an earlier export. Remove it, and empty the folder before each export."
                )
