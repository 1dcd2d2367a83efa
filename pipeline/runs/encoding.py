"""From a snapshot to what models read: the dataset, who is owed a list, and the rules for the term."""

import logging
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import numpy as np

from pipeline.academics.catalogue import Catalogue, bring_up_to_date, build_catalogue
from pipeline.academics.eligibility import Eligibility
from pipeline.academics.recipients import owed_a_list
from pipeline.data.schema import TARGETS, Tables
from pipeline.datasets.dataset import Encoded, build_dataset
from pipeline.datasets.eligibility import term_eligibility
from pipeline.errors import BadInput
from pipeline.evaluation.comparison import too_small
from pipeline.planning.degree_plans.planner import DegreePlanner, build_planner
from pipeline.serving.parts import TermRules
from pipeline.serving.records import newer_ids
from pipeline.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Encoder:
    """A snapshot, as a run on one day sees it."""

    settings: Settings
    tables: Tables
    as_of: date
    exported_at: datetime | None

    def encode(self, catalogue: Catalogue | None = None) -> Encoded:
        """An earlier model's catalogue gives tonight's data in that model's positions."""
        if catalogue is None:
            return self._in_own_catalogue
        return self._encode(bring_up_to_date(catalogue, self.tables, self.settings.grades))

    def students_owed(self, encoded: Encoded) -> np.ndarray:
        """Their positions in the dataset."""
        ids = encoded.dataset.students.ids
        owed = owed_a_list(self.tables, ids, encoded.point_in_time)
        if len(ids) and not len(owed):
            raise BadInput("No student is active, so nobody is owed a list. Check students.active.")
        return owed

    def skipped_targets(self, encoded: Encoded) -> dict[str, str]:
        """For each target that the source cannot serve, the reason."""
        reasons = {target: self._why_not(encoded, target) for target in TARGETS}
        skipped = {target: reason for target, reason in reasons.items() if reason}
        if len(skipped) == len(TARGETS):
            lines = "".join(f"\n  {target}: {reason}" for target, reason in skipped.items())
            raise BadInput(f"No target can run as of {self.as_of}. Export more history.{lines}")
        for target, reason in skipped.items():
            log.info("Skipping the %s target: %s.", target, reason)
        return skipped

    def term_rules(self, encoded: Encoded, target: str) -> TermRules:
        return TermRules(
            rules=self._eligibility(encoded, target),
            point_in_time=encoded.point_in_time,
            term=encoded.term,
            top_n=self.settings.top_n,
            degrees=None if target == "activity" else self._planner,
            catalogue=encoded.dataset.catalogue,
            newer_ids=newer_ids(self.tables, encoded.dataset.catalogue),
        )

    @cached_property
    def _in_own_catalogue(self) -> Encoded:
        return self._encode(build_catalogue(self.tables, self.settings.grades, self.settings.economic_bands))

    def _encode(self, catalogue: Catalogue) -> Encoded:
        return build_dataset(self.tables, catalogue, self.as_of, self.settings.term, self.exported_at)

    @cached_property
    def _planner(self) -> DegreePlanner | None:
        """Always in tonight's catalogue, since an audit must see the courses that an earlier model lacks."""
        if "degree_rules" not in self.tables:
            return None
        tonight = self._in_own_catalogue
        eligibility = self._eligibility(tonight, "course")
        return build_planner(tonight.dataset, eligibility, tonight.term, self.settings.planning.load)

    def _eligibility(self, encoded: Encoded, target: str) -> Eligibility:
        blocked = self.settings.blocked.get(target, [])  # type: ignore[call-overload]
        return term_eligibility(self.tables, encoded.dataset, target, encoded.term, blocked)

    def _why_not(self, encoded: Encoded, target: str) -> str | None:
        interactions = TARGETS[target].interactions
        has_declared_majors = target == "major" and (encoded.dataset.students.major >= 0).any()
        if interactions not in self.tables and not has_declared_majors:
            return f"the source has no {interactions}"
        return too_small(encoded.dataset, target)


def served_targets(skipped: dict[str, str]) -> list[str]:
    return [target for target in TARGETS if target not in skipped]
