"""From students' records to their candidates. This is the only step that runs a model."""

from dataclasses import dataclass

import numpy as np

from pipeline.academics.history import State
from pipeline.academics.students import StudentBatch
from pipeline.errors import NexttermError
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.ranking.candidates import Candidates, Priority
from pipeline.ranking.reasons import Drivers
from pipeline.ranking.student_rows import at_items
from pipeline.serving.citations import ReasonFinder
from pipeline.serving.ordering import best_first, first_distinct, padded_items, promoted
from pipeline.serving.parts import FittedModel, TermRules

PLACES_FOR_EACH_RETAKE = 3
"""So that a student with many low passes is still offered something new."""


class BrokenModel(NexttermError):
    """A fit that failed, or whose scores are not numbers."""


@dataclass(frozen=True)
class CandidateFinder:
    """Its methods take a block of students, and their eligibility codes for every item."""

    fitted_model: FittedModel
    term_rules: TermRules

    def find(self, batch: StudentBatch, codes: np.ndarray, n: int, asked: int) -> Candidates:
        """Pins, needed retakes and the model's `asked` best items: the first n, without twins."""
        picks = self._picks(batch, codes, asked)
        pins = batch.overrides_of("pin", self.term_rules.rules.target)
        known = pins.code >= 0
        pool = promoted(picks, pins.student[known], pins.code[known], Priority.PINNED, codes)
        if self.term_rules.rules.target == "course":
            pool = promoted(pool, *self._needed_retakes(batch, codes), Priority.RETAKE, codes)
        found = first_distinct(best_first(pool, pool.priority), self.term_rules.twins, n)

        # Dropping twins can leave too few for a list, though the model has more to give.
        too_few = found.items[:, min(n, self.term_rules.top_n) - 1] < 0
        unfinished = too_few & (picks.items[:, -1] >= 0)
        if not unfinished.any():
            return found
        again = np.flatnonzero(unfinished)
        finished = np.flatnonzero(~unfinished)
        deeper = self.find(batch[again], codes[again], n, 2 * asked)
        return Candidates.join([found[finished], deeper])[np.argsort(np.concatenate([finished, again]))]

    def _picks(self, batch: StudentBatch, codes: np.ndarray, n: int) -> Candidates:
        """The model's best n eligible items, with its reasons."""
        fitted = self.fitted_model
        items, scores, drivers = self._checked_top(batch, codes, n)
        finder = ReasonFinder(fitted.reason_links, fitted.model.popularity, fitted.catalogue)
        reasons = finder.varied(batch, items, drivers)
        has_chance = (items >= 0) & fitted.model.gives_chances
        return Candidates(
            ids=batch.ids,
            items=items,
            scores=scores,
            chances=np.where(has_chance, scores, np.float32(np.nan)),
            conditional=at_items(codes, items) == EligibilityCode.CONDITIONAL,
            priority=np.full(items.shape, Priority.ORDINARY, np.int8),
            reason_codes=reasons.codes,
            because=reasons.because,
            supporters=reasons.supporters,
        )

    def _checked_top(
        self, batch: StudentBatch, codes: np.ndarray, n: int
    ) -> tuple[np.ndarray, np.ndarray, Drivers]:
        model = self.fitted_model.model
        items, scores, drivers = model.top_with_drivers(batch, codes, n, list(self.fitted_model.reason_links))
        # An item whose score is NaN is never picked, so it shows as a row that is shorter than it should be.
        short = items[:, -1] < 0
        eligible = np.count_nonzero(codes[short] <= 0)
        picked = np.count_nonzero(items[short] >= 0)
        if picked != eligible or not np.isfinite(scores).all():
            raise BrokenModel(f"The {model.name} model for {model.target} gives scores that are not numbers.")
        return items, scores, drivers

    def _needed_retakes(self, batch: StudentBatch, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of student and course: each student's latest passes that are too low for what follows."""
        history = batch.histories["course"]
        passes = history.where((history.state == State.PASSED) & (codes[history.student, history.item] <= 0))
        passed = np.zeros(codes.shape, bool)
        passed[passes.student, passes.item] = True
        passed_at = np.zeros(codes.shape, np.int32)
        passed_at[passes.student, passes.item] = passes.time

        courses = padded_items(passed)
        too_low = self.term_rules.rules.conditions(batch, codes, courses).retake_for >= 0
        latest_first = np.lexsort((-at_items(passed_at, courses), ~too_low))
        kept = latest_first[:, : max(1, self.term_rules.top_n // PLACES_FOR_EACH_RETAKE)]
        student, column = np.nonzero(np.take_along_axis(too_low, kept, axis=1))
        return student, courses[student, kept[student, column]]
