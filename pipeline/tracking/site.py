"""A work folder's mark, which tells its runs and model versions from others' in a shared MLflow."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from secrets import token_hex

from filelock import FileLock

from pipeline.store import Store

TOKEN = "site"
OWNER = "site-owner"
"""The inode of the folder that the token was made for. A renamed folder keeps it, and a copy has another."""


def read_mark(workdir: Path, shared: bool, made_here: Callable[[str], bool]) -> str:
    """The folder's mark, made on first use. A copy has its own, and so prunes nothing of the original's.

    In a store that is not `shared`, a copy keeps the mark, since the versions were copied with it.
    `made_here` decides for a token whose owner is not recorded.
    """
    folder = Store(str(workdir / "mlflow"))
    with FileLock(folder.path(".lock")):
        inode = str(workdir.stat().st_ino).encode()
        if not folder.exists(TOKEN):
            folder.write(OWNER, inode)
            folder.write(TOKEN, token_hex(8).encode())
        token = folder.read(TOKEN).decode()
        if not shared:
            return token
        if not folder.exists(OWNER):
            folder.write(OWNER, inode if made_here(token) else b"another folder")
        if folder.read(OWNER) == inode:
            return token
    return sha256(token.encode() + inode).hexdigest()[:16]
