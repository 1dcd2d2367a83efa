"""From students' records to their candidates. This is the only step that runs a model."""

import numpy as np

from pipeline.academics.students import StudentBatch
from pipeline.errors import NexttermError
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.ranking.candidates import Candidates, Priority
from pipeline.ranking.reasons import Drivers
from pipeline.ranking.student_rows import at_items
from pipeline.serving.citations import ReasonFinder
from pipeline.serving.parts import FittedModel


class BrokenModel(NexttermError):
    """A fit that failed, or whose scores are not numbers."""


def best_items(fitted: FittedModel, batch: StudentBatch, codes: np.ndarray, n: int) -> Candidates:
    """The model's best n items among those that the eligibility codes allow."""
    model = fitted.model
    items, scores, drivers = _checked_top(fitted, batch, codes, n)
    reasons = ReasonFinder(fitted.reason_links, model.popularity, fitted.catalogue).varied(
        batch, items, drivers
    )
    has_chance = (items >= 0) & model.gives_chances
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
    fitted: FittedModel, batch: StudentBatch, codes: np.ndarray, n: int
) -> tuple[np.ndarray, np.ndarray, Drivers]:
    model = fitted.model
    items, scores, drivers = model.top_with_drivers(batch, codes, n, list(fitted.reason_links))
    # An item whose score is NaN is never picked, so it shows as a row that is shorter than it should be.
    short = items[:, -1] < 0
    eligible = np.count_nonzero(codes[short] <= 0)
    picked = np.count_nonzero(items[short] >= 0)
    if picked != eligible or not np.isfinite(scores).all():
        raise BrokenModel(f"The {model.name} model for {model.target} gives scores that are not numbers.")
    return items, scores, drivers
