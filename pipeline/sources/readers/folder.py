"""The files of a source, and which of them hold a table. It may be a folder, a zip, one file or a glob."""

from contextlib import ExitStack
from datetime import UTC, datetime
from glob import has_magic

import fsspec
from fsspec.implementations.zip import ZipFileSystem

from pipeline.data.schema import INPUTS
from pipeline.errors import BadInput
from pipeline.sources.config import Limits
from pipeline.sources.findings import Place
from pipeline.sources.readers.file_names import READABLE, FileName, current_files, is_hidden, listed, newest
from pipeline.sources.readers.raw import check_bytes, plain


class Folder:
    def __init__(
        self, fs: fsspec.AbstractFileSystem, root: str, limits: Limits, stack: ExitStack, ignored: list[str]
    ) -> None:
        self.fs = fs
        self.is_one_file = False
        self._packed_at: datetime | None = None
        self.claimed: set[str] = set()
        """The paths that a table has been chosen from, its older versions included."""
        roots = self._matching(root) if has_magic(root) and not fs.exists(root) else [root]
        self.is_glob = len(roots) > 1
        if self.is_glob:
            paths = roots
        elif fs.info(roots[0])["type"] == "directory":
            paths = self._list(roots[0])
        elif FileName.of(roots[0]).suffix == ".zip":
            paths = self._unzip(roots[0], limits, stack)
        else:
            self.is_one_file = True
            paths = roots
        entries = [FileName.of(path) for path in paths]
        self.entries = [file for file in entries if self.is_one_file or not any(map(file.matches, ignored))]

    def _matching(self, pattern: str) -> list[str]:
        """What the glob matches; where all of that is dated exports of one thing, the newest."""
        files = [FileName.of(path) for path in sorted(self.fs.glob(pattern))]
        files = [file for file in files if not file.is_companion]
        if not files:
            raise FileNotFoundError(pattern)
        if all(file.day for file in files) and len({plain(file.undated) for file in files}) == 1:
            files = newest(files)
        return [file.path for file in files]

    def _list(self, folder: str) -> list[str]:
        paths = sorted(path.rstrip("/") for path in self.fs.ls(folder, detail=False))
        return [path for path in paths if path != folder and not FileName.of(path).is_companion]

    def _unzip(self, path: str, limits: Limits, stack: ExitStack) -> list[str]:
        self._packed_at = self.modified(path)
        self.fs = ZipFileSystem(stack.enter_context(self.fs.open(path)), skip_instance_cache=True)
        stack.callback(self.fs.close)
        members = self.fs.zip.infolist()
        check_bytes(sum(member.file_size for member in members), limits)
        if any(member.flag_bits & 1 for member in members):
            raise BadInput("the zip is encrypted. Unpack it, and give the folder as the source.")
        top = self._list("")
        if len(top) > 1 or not top or not self.fs.isdir(top[0]):
            return top
        # Zipping a folder puts the folder itself on top, unless that folder is one table's parts.
        inside = self._list(top[0])
        holds_parts = top[0] in INPUTS and not any(FileName.of(path).stem in INPUTS for path in inside)
        return top if holds_parts else inside

    def modified(self, path: str) -> datetime | None:
        try:
            return self._packed_at or self.fs.modified(path).astimezone(UTC)
        except NotImplementedError:
            return None

    def names(self) -> list[str]:
        """The tables that it holds, without the dates and numbers of their files."""
        usable = [file for file in self.entries if file.suffix in (*READABLE, "")]
        first_parts = {plain(file.table) for file in usable if file.part in (0, 1)}
        names = [file.table if plain(file.table) in first_parts else file.undated for file in usable]
        return list(dict.fromkeys(name or file.stem for name, file in zip(names, usable, strict=True)))

    def versions(self, table: str) -> list[FileName]:
        """Every entry that the name of a table, a file or a glob may stand for."""
        exact = [file for file in self.entries if file.suffix and file.name.casefold() == table.casefold()]
        if exact:
            return exact
        if has_magic(table):
            return self._usable([file for file in self.entries if file.matches(table)])
        return self._usable([file for file in self.entries if file.is_version_of(table)])

    def _usable(self, files: list[FileName]) -> list[FileName]:
        """Beside enrollments.csv, an enrollments.pdf or .json is a printout or a description."""
        kinds = set(READABLE) - {".json"}
        holds_rows = {file for file in files if file.suffix in kinds or self.fs.isdir(file.path)}
        stems = {plain(file.stem) for file in holds_rows}
        return [file for file in files if file in holds_rows or plain(file.stem) not in stems]

    def choose(self, table: str, place: Place) -> list[FileName]:
        """The entries that hold the table now; an empty list if there is no such table."""
        versions = self.versions(table)
        if not versions:
            return []
        setting = f"tables.{place.table}.table"
        if len(versions) == 1 and table.casefold() == versions[0].name.casefold():
            chosen = versions
        elif has_magic(table):
            chosen = current_parts(versions)
        else:
            chosen = current_files(table, versions, setting)
        if len(chosen) < len(versions):
            place.say(f"read from {listed(chosen, 'and')}, the newest of {len(versions):,} dated files.")

        siblings = [file for file in self.entries if plain(file.undated) == plain(chosen[0].undated)]
        newer = [file for file in siblings if file.day > max(one.day for one in chosen)]
        if newer:
            raise BadInput(
                f"{newer[-1].name} is newer than {chosen[0].name}, and would not be read. Remove one or, to "
                f'read the newest every night, set {setting} to "{chosen[0].undated}".'
            )
        self.claimed |= {file.path for file in (*versions, *siblings)}
        return chosen

    def files_in(self, entry: FileName) -> list[tuple[FileName, list[str]]]:
        """The entry itself or, for a folder, its parts; each with the folders between it and the entry."""
        if not self.fs.isdir(entry.path):
            return [(entry, [])]
        folders = {
            path: path[len(entry.path) :].split("/")[1:-1] for path in sorted(self.fs.find(entry.path))
        }
        files = [FileName.of(path) for path, between in folders.items() if not any(map(is_hidden, between))]
        files = [file for file in files if not file.is_companion]
        if not files:
            raise BadInput("the folder holds no files. Export it again, or remove the folder.")
        # Parquet parts are named by their writer, and a date there does not mean a whole export.
        days = {file.day for file in files if file.suffix in set(READABLE) - {".parquet"}}
        if len(days) > 1:
            raise BadInput(
                "its files have different dates in their names. If they are parts, remove the dates. If each "
                f"is a whole export, give the table the source {entry.name}/* to read the newest."
            )
        return [(file, folders[file.path]) for file in files]


def current_parts(files: list[FileName]) -> list[FileName]:
    """Files that were gathered as one table are all its parts, unless they are dated exports of it."""
    dated = [file for file in files if file.day]
    if dated and len(dated) < len(files):
        undated = [file for file in files if not file.day]
        raise BadInput(
            f"{dated[0].name} has a date and {undated[0].name} has none, so it is not clear which is "
            "current. Remove one kind."
        )
    return newest(files) if dated else files
