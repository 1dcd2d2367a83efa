"""The copy of our code that a registered model carries, so that it loads where nextterm is not installed."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

PACKAGE_FOLDER = Path(__file__).parents[1]
ENTRY_POINT = "pipeline.tracking.bundle"
NOT_NEEDED = ("pipeline.migrations", __name__)
"""The copy reads only the model that it came with, and writes none."""
OWN_IMPORT = re.compile(r"^( *from )pipeline\b", re.MULTILINE)


def write_code(folder: Path) -> None:
    """Write the modules that serving imports as one package, in an archive of the same name.

    The package is named by its content. It then clashes neither with a user's own `pipeline` nor with the
    copy in a model of another release. One file, because MLflow makes a request for each.
    """
    sources = _served_sources()
    package = "nextterm_" + sha256("".join(sources.values()).encode()).hexdigest()[:12]
    folder.mkdir(parents=True)
    with ZipFile(folder / f"{package}.zip", "w", ZIP_DEFLATED) as archive:
        for path, source in sources.items():
            archive.writestr(f"{package}/{path.as_posix()}", OWN_IMPORT.sub(rf"\g<1>{package}", source))


@cache
def _served_sources() -> dict[Path, str]:
    """The entry point and all that it imports, by path within the package."""
    sources = {}
    waiting = [ENTRY_POINT]
    while waiting:
        module = waiting.pop()
        path = _path_of(module)
        if path is None or path in sources or module.startswith(NOT_NEEDED):
            continue
        sources[path] = (PACKAGE_FOLDER / path).read_text("utf-8")
        parent = module.rpartition(".")[0]
        waiting += [parent, *_imported_names(sources[path])]
    return dict(sorted(sources.items()))


def _imported_names(source: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            # What is imported from a package may itself be a module.
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _path_of(module: str) -> Path | None:
    """None for a name that is not one of our modules."""
    package, *parts = module.split(".")
    if package != "pipeline":
        return None
    paths = [Path(*parts, "__init__.py"), Path("/".join(parts) + ".py")]
    return next((path for path in paths if (PACKAGE_FOLDER / path).is_file()), None)
