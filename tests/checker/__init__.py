"""An adviser with the raw tables and the documented rules. It shares no code with the pipeline."""

from datetime import date

from tests.checker.lists import list_faults
from tests.checker.night import night_faults
from tests.checker.reasons import Reasons
from tests.checker.rows import read_sqlite, rows_of
from tests.checker.source import CATALOGUES, INTERACTIONS, Source
from tests.nights import AS_OF

__all__ = ["CATALOGUES", "INTERACTIONS", "Checker", "demo_checker", "read_sqlite", "rows_of"]


class Checker(Source):
    """Each method takes published rows, and returns what is wrong with them."""

    def list_faults(self, published, target, top_n):
        """Pairs of a student and a fault: a barred item, a missing one, or a list in disorder."""
        return list_faults(self, published, target, top_n)

    def reason_faults(self, published, target):
        """The rows whose reason is untrue, or is not the one that comes first."""
        return Reasons(self).faults(published, target)

    def night_faults(self, tables, top_n):
        """Pairs of a student, or None, and a fault, in all of a run's tables."""
        return night_faults(self, tables, top_n)


def demo_checker(demo_night):
    return Checker(read_sqlite(demo_night / "sis.db"), date.fromisoformat(AS_OF))
