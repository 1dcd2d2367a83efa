"""The kinds of failure, told apart by whether a retry can help.

Messages reach logs, Airflow and MLflow, so they never hold a student ID or a secret.
"""

from collections.abc import Iterable
from difflib import get_close_matches


class NexttermError(Exception):
    """A failure that is reported by its message alone, with no traceback."""

    exit_status = 1


class BadInput(NexttermError):
    """Settings or data that someone must change first."""

    exit_status = 2


class Transient(NexttermError):
    """A late export, a held lock or a service that is down."""


class Damaged(NexttermError):
    """A stored file that is missing, or no longer holds what was written."""

    exit_status = 2


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all of them when none is near."""
    choices = sorted(known)
    nearest = get_close_matches(name, choices, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from: {', '.join(choices)}."


def check_format(what: str, found: int, newest: int) -> None:
    """Refuse something that a later release stored."""
    if found > newest:
        raise BadInput(f"{what} has format {found}; this release reads up to {newest}. Upgrade nextterm.")
