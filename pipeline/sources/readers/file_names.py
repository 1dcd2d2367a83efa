"""What a file's name says: its table, its date, its number among several parts, and its kind."""

import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pipeline.errors import BadInput
from pipeline.sources.readers.raw import plain

DELIMITED = (".csv", ".tsv", ".txt")
JSON_LINES = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
READABLE = (*DELIMITED, *JSON_LINES, *WORKBOOKS, ".parquet")
# What accompanies an export and holds none of its rows.
_COMPANIONS = (
    *(".md5", ".sha1", ".sha256", ".crc", ".sig", ".done", ".ok", ".ready", ".trg", ".ctl", ".manifest"),
    *(".log", ".sql", ".sh", ".py", ".md", ".yaml", ".yml", ".bak", ".old"),
)
_HIDDEN = (".", "_", "~$")

_KNOWN_SUFFIX = "|".join(suffix[1:] for suffix in READABLE)
_ENDING = re.compile(rf"\.(?:{_KNOWN_SUFFIX})(?:\.\w+)?$|\.[a-z]\w*$", re.IGNORECASE)
_STAMP = re.compile(
    r"(?<!\d)(?P<day>(?:19|20)\d\d([-_.]?)(?:0[1-9]|1[0-2])\2(?:0[1-9]|[12]\d|3[01]))"
    r"(?P<time>[T_ -]?(?:[01]\d|2[0-3])[-_:.h]?[0-5]\d(?:[-_:.]?[0-5]\d)?Z?)?(?!\d)"
)
_PART_NUMBER = re.compile(r"(?:part|pt)[-_ ]?(\d{1,5})$|(?<![\d(])(?<!\d[-.])(\d{1,3})$", re.IGNORECASE)
_COPY_WORDS = re.compile(r"\b(?:copy|new|final|latest|updated|part|pt|of|v)\b")


@dataclass(frozen=True)
class FileName:
    path: str
    stem: str
    suffix: str
    """In lower case, and for a gzipped file that of its content."""
    gzipped: bool
    day: str
    """As eight digits; empty where the name has no date."""
    time: str
    undated: str
    """The stem without its date."""
    part: int | None
    table: str
    """The stem without its date and its part's number."""

    @classmethod
    def of(cls, path: str) -> FileName:
        name = PurePosixPath(path).name
        gzipped = name.lower().endswith(".gz")
        unzipped = name[:-3] if gzipped else name
        stem = _ENDING.sub("", unzipped)
        suffix = PurePosixPath(unzipped).suffix.lower() if stem != unzipped else ""
        stamp = _STAMP.search(stem)
        day = re.sub(r"\D", "", stamp["day"]) if stamp else ""
        time = re.sub(r"\D", "", stamp["time"] or "") if stamp else ""
        undated = _STAMP.sub("", stem, count=1).strip("-_. ")
        number = _PART_NUMBER.search(undated)
        part = int(number[1] or number[2]) if number else None
        table = undated[: number.start()].strip("-_. ") if number else undated
        return cls(path, stem, suffix, gzipped, day, time, undated, part, table)

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def is_companion(self) -> bool:
        return self.suffix in _COMPANIONS or is_hidden(self.name)

    def matches(self, glob: str) -> bool:
        return any(fnmatchcase(name.casefold(), glob.casefold()) for name in (self.name, self.stem))

    def is_version_of(self, table: str) -> bool:
        """Whether the name is the table's, but for digits and such words as a copy gains."""
        if plain(table) in (plain(self.stem), plain(self.undated), plain(self.table)):
            return bool(plain(table))
        words = re.sub(r"[\W\d_]+", " ", self.undated.casefold())
        return plain(_COPY_WORDS.sub("", words)) == plain(table) != ""


def is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN) and "=" not in name


def current_files(table: str, versions: list[FileName], setting: str) -> list[FileName]:
    """Of the versions of a table, those that hold it now: one file, its parts, or the newest of either."""
    dated = {bool(file.day) for file in versions}
    current = newest(versions) if dated == {True} else versions
    whole = [file for file in current if plain(table) in (plain(file.stem), plain(file.undated))]
    if len(current) == len(whole) == 1:
        return current
    numbered = [file for file in current if file.part is not None and plain(file.table) == plain(table)]
    if len(numbered) == len(current) and len(dated) == 1:
        numbers = sorted(file.part or 0 for file in numbered)
        first = min(numbers[0], 1)
        if numbers == list(range(first, first + len(numbers))):
            return sorted(numbered, key=lambda file: file.part or 0)
        raise BadInput(
            f"its parts, {listed(current, 'and')}, have a number missing or repeated. Export it again."
        )
    if len(current) == 1:
        raise BadInput(
            f"{current[0].name} looks like it. Rename that, with any date as 20270103, "
            f"or name it in {setting}."
        )
    raise BadInput(
        f"it could be {listed(current, 'or')}. Remove all but one, or name one in {setting}. "
        f'If they are its parts, set that to "{table}*".'
    )


def newest(files: list[FileName]) -> list[FileName]:
    """Of dated files, those of the last day; and of one file written twice on that day, the later."""
    last_day = max(file.day for file in files)
    by_name = defaultdict(list)
    for file in files:
        if file.day == last_day:
            by_name[plain(file.undated)].append(file)
    current = []
    for rewrites in by_name.values():
        last_time = max(file.time for file in rewrites)
        current += [file for file in rewrites if file.time == last_time]
    tables = {plain(file.table) for file in current}
    left_behind = [file for file in files if plain(file.table) not in tables]
    if left_behind:
        raise BadInput(
            f"{listed(current, 'and')} is newer than {listed(left_behind, 'and')}, which has no file of that "
            "date. Export it again, or remove what is no longer exported."
        )
    return current


def listed(files: list[FileName], joint: str) -> str:
    """The names for a message."""
    names = [file.name for file in files[:6]] + ([f"{len(files) - 6:,} more"] if len(files) > 6 else [])
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if len(names) > 1 else names[0]
