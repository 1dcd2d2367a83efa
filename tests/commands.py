"""The command, run in this process, which spares each call the libraries' imports."""

import gc
import io
import logging
import os
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from pipeline.cli import main


def command(*arguments, status=0):
    """Standard output and standard error, of a command that must end with this status."""
    ended_with, out, err = outcome_of(*arguments)
    assert ended_with == status, err
    return out, err


def outcome_of(*arguments):
    """Exit status, output and errors. What the command sets for its whole process is put back."""
    log, out, err = logging.getLogger("pipeline"), io.StringIO(), io.StringIO()
    logging_before, thresholds = (log.handlers, log.propagate, log.level), gc.get_threshold()
    umask = os.umask(0o022)
    try:
        with patch.dict(os.environ, COLUMNS="250"), redirect_stdout(out), redirect_stderr(err):
            status = main(list(map(str, arguments)))
    finally:
        os.umask(umask)
        gc.set_threshold(*thresholds)
        log.handlers, log.propagate, level = logging_before
        log.setLevel(level)
    return status, out.getvalue(), err.getvalue()
