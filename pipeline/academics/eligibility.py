"""What each student may be recommended. docs/eligibility.md gives these rules in words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.academics.conditions import Conditions, find_conditions
from pipeline.academics.course_rules import CourseRules
from pipeline.academics.institutions import at_other_institutions
from pipeline.academics.major_seekers import MajorSeekers
from pipeline.academics.progress import credits_of, holds_of, records_of
from pipeline.academics.students import StudentBatch
from pipeline.kernels.eligibility import EligibilityCode, bar_antirequisites, bar_own, bar_unmet
from pipeline.kernels.prerequisites import bar_unprepared
from pipeline.kernels.products import rows_of
from pipeline.kernels.sequences import bar_steps_back, find_low_passes

LASTING_ATTRIBUTES = ("major", "program", "career", "campus")
"""Those that do not change merely because a student goes on studying."""


@dataclass(frozen=True)
class Eligibility:
    target: str
    closed: np.ndarray
    """Each item's code before any student is considered."""
    course_rules: CourseRules | None = None
    """Without them, only the student's own choices are barred."""
    major_seekers: MajorSeekers | None = None
    """Without them, majors are suggested to everyone."""
    institutions: np.ndarray | None = None
    """Each course's, where the source holds several."""
    advises: bool = True
    """Whether to go beyond what registration checks: offer retakes, and bar steps back."""

    def codes(self, batch: StudentBatch) -> np.ndarray:
        """An `EligibilityCode` for each student and item."""
        codes = self._closed_or_denied(batch)
        if self.course_rules is None:
            choices = batch.choices(self.target)
            codes[choices.student, choices.item] = EligibilityCode.IN_RECORD
        elif self.target == "course":
            self._apply_course_rules(batch, codes)
        elif self.target == "major":
            self._apply_major_rules(batch, codes)
        else:
            self._bar_own(batch, codes)
        return codes

    def conditions(self, batch: StudentBatch, codes: np.ndarray, items: np.ndarray) -> Conditions:
        """What goes with each listed item. `items` is students by places, and -1 pads it."""
        if self.target != "course" or self.course_rules is None:
            return Conditions.none(items.shape)
        return find_conditions(self.course_rules, batch, self.waived(batch), codes, items)

    def barred_for_good(self, batch: StudentBatch) -> np.ndarray:
        """Students by courses: what no further study would open. Level, credits and consent may yet come."""
        codes = self._closed_or_denied(batch)
        self._bar_other_institutions(batch, codes)
        self._bar_restricted(batch, LASTING_ATTRIBUTES, self.waived(batch), codes)
        self._bar_antirequisites(batch, codes)
        return codes >= EligibilityCode.INACTIVE

    def waived(self, batch: StudentBatch) -> np.ndarray:
        """Students by items: where an `allow` override waives prerequisites and restrictions."""
        allowed = batch.overrides_of("allow", self.target)
        waived = np.zeros((len(batch), len(self.closed)), bool)
        waived[allowed.student, allowed.code] = True
        return waived

    def _closed_or_denied(self, batch: StudentBatch) -> np.ndarray:
        codes = np.empty((len(batch), len(self.closed)), np.int8)
        codes[:] = self.closed
        denied = batch.overrides_of("deny", self.target)
        codes[denied.student, denied.code] = EligibilityCode.DENIED
        return codes

    def _apply_course_rules(self, batch: StudentBatch, codes: np.ndarray) -> None:
        """Prerequisites come last, since a co-requisite counts only if no other rule bars it."""
        rules = self._rules
        waived = self.waived(batch)
        self._bar_other_institutions(batch, codes)
        self._bar_restricted(batch, tuple(rules.restrictions.by_attribute), waived, codes)
        self._bar_by_credits(batch, waived, codes)
        self._bar_without_consent(waived, codes)
        self._bar_antirequisites(batch, codes)
        if not len(rules.prerequisites.required):
            self._bar_own(batch, codes)
            return

        records = records_of(batch, rules)
        low_passes = np.empty(0, np.intp)
        if self.advises:
            bar_steps_back(rules.graph, records, rows_of(rules.cross_listed), self._asked_for(batch), codes)
            low_passes = np.flatnonzero(find_low_passes(rules.graph, records, waived, codes) >= 0)

        # A course to retake is judged as if the student had never taken it.
        history = batch.histories["course"]
        retakes = (history.student[low_passes], history.item[low_passes])
        as_if_new = codes[retakes]
        self._bar_own(batch, codes)
        codes[retakes] = as_if_new

        bar_unprepared(rules.graph, records, self._gated, rows_of(rules.partners), waived, codes)

    def _apply_major_rules(self, batch: StudentBatch, codes: np.ndarray) -> None:
        self._bar_own(batch, codes)
        codes[batch.majors.student, batch.majors.code] = EligibilityCode.IN_RECORD
        if self.major_seekers is not None:
            codes[self.major_seekers.about_to_finish(batch)] = EligibilityCode.NOT_APPLICABLE
            codes[self.major_seekers.in_another_career(batch)] = EligibilityCode.NOT_APPLICABLE

    def _bar_own(self, batch: StudentBatch, codes: np.ndarray) -> None:
        bar_own(holds_of(batch, self.target), rows_of(self._rules.equivalents), self._rules.repeatable, codes)

    def _bar_antirequisites(self, batch: StudentBatch, codes: np.ndarray) -> None:
        if self._rules.bars.nnz:
            bar_antirequisites(holds_of(batch, self.target), rows_of(self._rules.bars), codes)

    def _bar_other_institutions(self, batch: StudentBatch, codes: np.ndarray) -> None:
        if self.institutions is not None:
            elsewhere = at_other_institutions(batch.histories["course"], self.institutions)
            courses = np.arange(len(self.closed))
            _bar(elsewhere, courses, self._asked_for(batch), EligibilityCode.OTHER_INSTITUTION, codes)

    def _bar_restricted(
        self, batch: StudentBatch, attributes: tuple[str, ...], waived: np.ndarray, codes: np.ndarray
    ) -> None:
        for attribute, restriction in self._rules.restrictions.by_attribute.items():
            if attribute in attributes:
                unmet = restriction.unmet(batch.attributes[attribute])
                _bar(unmet, restriction.courses, waived, EligibilityCode.RESTRICTED, codes)

    def _bar_by_credits(self, batch: StudentBatch, waived: np.ndarray, codes: np.ndarray) -> None:
        restrictions = self._rules.restrictions
        asking = np.flatnonzero(restrictions.min_credits > 0)
        limiting = np.flatnonzero(np.isfinite(restrictions.credit_limit))
        if len(asking) or len(limiting):
            credits = credits_of(batch, self._rules)[:, None]
            too_few = credits < restrictions.min_credits[asking]
            too_many = credits >= restrictions.credit_limit[limiting]
            _bar(too_few, asking, waived, EligibilityCode.TOO_FEW_CREDITS, codes)
            _bar(too_many, limiting, waived, EligibilityCode.RESTRICTED, codes)

    def _bar_without_consent(self, waived: np.ndarray, codes: np.ndarray) -> None:
        courses = np.flatnonzero(self._rules.restrictions.consent)
        everyone = np.ones((len(codes), len(courses)), bool)
        _bar(everyone, courses, waived, EligibilityCode.NEEDS_CONSENT, codes)

    def _asked_for(self, batch: StudentBatch) -> np.ndarray:
        """Students by items: what is allowed or pinned, which goes before any rule that is inferred."""
        asked_for = self.waived(batch)
        pinned = batch.overrides_of("pin", self.target)
        asked_for[pinned.student, pinned.code] = True
        return asked_for

    @property
    def _rules(self) -> CourseRules:
        assert self.course_rules is not None
        return self.course_rules

    @cached_property
    def _gated(self) -> np.ndarray:
        """The open courses that have prerequisites."""
        has_groups = np.diff(self._rules.prerequisites.groups) > 0
        return np.flatnonzero(has_groups & (self.closed <= 0)).astype(np.int32)


def _bar(
    unmet: np.ndarray, courses: np.ndarray, waived: np.ndarray, code: EligibilityCode, codes: np.ndarray
) -> None:
    if len(courses):
        bar_unmet(unmet, courses, waived, int(code), codes)
