"""An MLflow store in a SQLite file: creating one safely, and keeping a work folder's own store with it.

Importing this module does not import MLflow, so that even `nextterm status` can afford it.
"""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from secrets import token_hex
from urllib.parse import unquote

from filelock import FileLock

from pipeline.errors import BadInput, NexttermError, Transient

log = logging.getLogger(__name__)

# MLflow stores absolute locations only, and has no call that changes one.
LOCATION_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
# MLflow's Default experiment is in the subfolder 0. Ours are in the folder itself.
EXPERIMENT_LOCATION = re.compile(r"(file://.*/mlflow/artifacts)(/0)?")


def store_file(workdir: Path) -> Path:
    """The work folder's own store."""
    return workdir / "mlflow" / "mlflow.db"


def artifact_folder(workdir: Path) -> Path:
    """Where models and pages go, unless an MLflow server takes them."""
    return workdir.absolute() / "mlflow" / "artifacts"


def create(file: Path, artifacts: Path) -> None:
    """Create the store unless it is there, and refuse a file that is not a database.

    Processes that create a store together, or one killed half way, would leave it broken for good.
    """
    if not _has_tables(file):
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{file}.lock"):
            if not _has_tables(file):
                partial = file.with_name(f".{token_hex(8)}.db")
                SqlAlchemyStore(f"sqlite:///{partial}", artifacts.as_uri()).engine.dispose()
                partial.replace(file)


def relocate(workdir: Path) -> None:
    """After the work folder was copied or moved, point its store at the files that came along with it."""
    if not _has_tables(store_file(workdir)):
        return
    new_root = artifact_folder(workdir).as_uri()
    with _opened(store_file(workdir)) as database:
        old_root = _artifact_root(database)
        if old_root in (None, new_root):
            return
        # The server of `nextterm up` writes plain paths, where we write URIs.
        old_path = unquote(str(old_root).removeprefix("file://"))
        for table, column in LOCATION_COLUMNS.items():
            for old in (old_root, old_path):
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": new_root},
                )
    log.info("The MLflow store came from %s, and now uses this work folder's files.", Path(old_path).parent)


def try_to_relocate(workdir: Path) -> None:
    """The same, for a command that can do its own work without MLflow."""
    try:
        relocate(workdir)
    except NexttermError as error:
        log.warning("%s", error)


def _artifact_root(database: sqlite3.Connection) -> str | None:
    """The artifact folder of the work folder that last held this store."""
    for (location,) in database.execute("SELECT artifact_location FROM experiments ORDER BY experiment_id"):
        match = EXPERIMENT_LOCATION.fullmatch(location or "")
        if match:
            return match[1]
    return None


def _has_tables(file: Path) -> bool:
    if not file.exists():
        return False
    with _opened(file) as database:
        return database.execute("SELECT 1 FROM sqlite_master").fetchone() is not None


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on the store."""
    try:
        with closing(sqlite3.connect(file, timeout=30)) as database, database:
            yield database
    except sqlite3.OperationalError as error:
        raise Transient(f"Cannot use the MLflow store {file}: {error}.") from None
    except sqlite3.DatabaseError as error:
        raise BadInput(
            f"The MLflow store {file} is damaged: {error}. "
            "Restore it from a backup, or move it away to begin a new one."
        ) from None
