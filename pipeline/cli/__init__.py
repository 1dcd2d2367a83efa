"""The `nextterm` command. Results go to standard output; progress and logs go to standard error."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

from pipeline.cli.parser import build_parser
from pipeline.errors import NexttermError
from pipeline.redaction import printable


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    _prepare_process(Path(options.workdir or "work"))
    try:
        # Imported only now, so that each command loads only what it runs.
        resolve_name(f"pipeline.cli.{options.handler}")(options)
    except NexttermError as error:
        print(printable(str(error)), file=sys.stderr)
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(printable(f"{error}. Fix that and try again."), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _prepare_process(workdir: Path) -> None:
    # Student data is for the owner and the group, whichever library writes the file.
    os.umask(os.umask(0) | 0o007)
    stdout = sys.__stdout__
    if stdout is not None and sys.stdout is stdout:
        # HiGHS prints a line now and then, whatever it is told. Only Python's own output is a result.
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=stdout.encoding, errors=stdout.errors)
        os.dup2(2, 1)
    # The libraries bring millions of long-lived objects, which each collection, and the exit, would walk.
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if not os.access(Path(__file__).parent, os.W_OK):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(workdir.absolute() / ".cache" / "numba"))
