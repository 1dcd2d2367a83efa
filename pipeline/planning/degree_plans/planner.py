"""All that audits and plans need to know of one night. It holds no student, so a model may carry it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from pipeline.academics.calendar import NEVER, UNDATED, Calendar, ComingTerm
from pipeline.academics.catalogue import Catalogue
from pipeline.academics.course_rules import CourseRules
from pipeline.academics.degrees.rules import DegreeRules
from pipeline.academics.eligibility import Eligibility
from pipeline.datasets.dataset import Dataset
from pipeline.kernels.degrees.shortlist import MOST_STEPS, CourseGraph
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.products import rows_of, sparse


@dataclass(frozen=True)
class DegreePlanner:
    """A step is a main term, and step 1 is the target term."""

    catalogue: Catalogue
    """Tonight's, in which students must be encoded. A champion's own may lack the newest courses."""
    rules: DegreeRules
    eligibility: Eligibility
    runs: np.ndarray
    """For each course, a bit for each step in which it runs."""
    term_ids: pa.Array
    """Of each step, from 0. Null where the source does not list the term."""
    starts: np.ndarray
    """Likewise, its first day."""
    load: float
    """For a student who states none."""

    @property
    def course_rules(self) -> CourseRules:
        assert self.eligibility.course_rules is not None
        return self.eligibility.course_rules

    @cached_property
    def graph(self) -> CourseGraph:
        rules = self.course_rules
        prerequisites = rules.prerequisites
        barring, barred = (rules.bars + rules.equivalents).nonzero()
        others = np.where(barring == barred, -1, barring)
        credit_limit = rules.restrictions.credit_limit
        return CourseGraph(
            credits=self.rules.credits,
            runs=self.runs,
            min_credits=rules.restrictions.min_credits.astype(np.float64),
            credit_limit=credit_limit.astype(np.float64),
            family=self.rules.family,
            repeatable=rules.repeatable,
            groups=prerequisites.groups,
            options=prerequisites.options,
            required=prerequisites.required,
            min_mark=prerequisites.min_mark,
            concurrent=prerequisites.concurrent,
            counted_by=rules.graph.substitutes,
            barred_by=rows_of(sparse(barred, others, rules.equivalents.shape)),
            entangled=(np.diff(rules.exclusive.indptr) > 0) | np.isfinite(credit_limit),
        )


def build_planner(
    data: Dataset, eligibility: Eligibility, term: str | None, load: float
) -> DegreePlanner | None:
    """None for a source without degree rules. `eligibility` is that of courses in the target term."""
    if data.degree_rules is None:
        return None
    if term is not None and data.calendar.start_of(term) is not None:
        coming = data.calendar.main_terms_from(term, MOST_STEPS)
    else:
        coming = [ComingTerm(term, data.students.now or NEVER, -1)]
    coming += [ComingTerm(None, NEVER, -1)] * (MOST_STEPS - len(coming))

    offered = data.course_rules["course"].offered.toarray() > 0
    runs = (eligibility.closed != EligibilityCode.NOT_OFFERED).astype(np.int64) << 1
    for step, later_term in enumerate(coming[1:], 2):
        runs |= _running_in(later_term, data.calendar, offered).astype(np.int64) << step
    return DegreePlanner(
        catalogue=data.catalogue,
        rules=data.degree_rules,
        eligibility=eligibility,
        runs=runs,
        term_ids=pa.array([None, *(each.term_id for each in coming)], pa.string()),
        starts=np.array([UNDATED, *(each.start for each in coming)]),
        load=load,
    )


def _running_in(term: ComingTerm, calendar: Calendar, offered: np.ndarray) -> np.ndarray:
    """The term's own offerings; else all those of its season; else, with nothing to go by, every course."""
    itself = calendar.starts == term.start if term.term_id else np.zeros(len(calendar.starts), bool)
    same_season = ~calendar.minor & (calendar.seasons == term.season)
    for terms in (itself, same_season):
        running = offered[terms].any(axis=0)
        if running.any():
            return running
    return np.ones(offered.shape[1], bool)
