"""From candidates to the final lists. No model runs here."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.students import StudentBatch
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.kernels.products import Rows, owners
from pipeline.ranking.candidates import Candidates, Priority
from pipeline.ranking.needs import DegreeNeeds, RuleNames
from pipeline.ranking.student_rows import at_items, pair_keys
from pipeline.serving.ordering import best_first, falling_scores, first_distinct, promoted
from pipeline.serving.parts import TermRules


@dataclass(frozen=True)
class Lists(Candidates):
    """The candidates that are published, in their final order, with what is true of each for its student.

    Scores never rise along a row. A position is -1 where there is nothing to name.
    """

    applicable: np.ndarray
    """For each student, whether a list of this target makes sense at all."""
    critical: np.ndarray
    retake: np.ndarray
    retake_for: np.ndarray
    """The course that needs a better grade in this one."""
    major: np.ndarray
    """A declared major that the course counts toward."""
    rule: np.ndarray
    """The unmet rule of that major that the course serves, as a position in `rules`."""
    take_with: np.ndarray
    waiting_on: np.ndarray
    crowded: np.ndarray
    credits_to_go: np.ndarray
    """For a suggested major; NaN where it is not known."""
    rules: RuleNames | None

    @property
    def lengths(self) -> np.ndarray:
        return (self.items >= 0).sum(axis=1, dtype=np.int32)

    @property
    def short_codes(self) -> np.ndarray:
        """For each student, the code in `SHORT_REASONS` that applies if their list is short."""
        return np.where(self.applicable, "nothing_eligible", "not_applicable")


@dataclass(frozen=True)
class ListMaker:
    """Makes the lists of one block of students."""

    term_rules: TermRules
    catalogue: Catalogue
    batch: StudentBatch
    codes: np.ndarray
    """The students' eligibility codes, for every item."""
    needs: DegreeNeeds | None

    def lists(self, candidates: Candidates) -> Lists:
        target = self.term_rules.rules.target
        if target == "course":
            return self._with_course_facts(self._plain(self._choose_courses(candidates)))
        lists = self._plain(first_distinct(candidates, None, self.term_rules.top_n))
        if target == "major" and self.needs:
            stored = at_items(self.needs.credits_to_go, lists.items)
            return replace(lists, credits_to_go=np.where(stored > 0, stored - 1.0, np.nan))
        return lists

    def _choose_courses(self, pool: Candidates) -> Candidates:
        if self.needs:
            student, course = self.needs.critical.nonzero()
            pool = promoted(pool, student, course, Priority.CRITICAL, self.codes)
        pool = replace(pool, scores=self._allowing_for_seats(pool))
        ranked = best_first(pool, pool.priority)
        chosen = first_distinct(ranked, self.term_rules.twins, self.term_rules.top_n)
        # A retake is sure of a place, but it goes first only for the sake of the student's major.
        optional_retake = (chosen.priority == Priority.RETAKE) & ~self._required(chosen.items)
        return best_first(chosen, np.where(optional_retake, Priority.ORDINARY, chosen.priority))

    def _allowing_for_seats(self, pool: Candidates) -> np.ndarray:
        """The scores, lowered by the risk of finding no seat in a course that the student does not need."""
        if self.term_rules.seat_chances is None:
            return pool.scores
        needed = self._required(pool.items) | (pool.priority != Priority.ORDINARY)
        risk = np.where(needed, 0, 1 - self.term_rules.seat_chances[pool.items])
        # Some models give negative scores, which a plain product would raise.
        return (pool.scores - risk * np.abs(pool.scores)).astype(np.float32)

    def _required(self, courses: np.ndarray) -> np.ndarray:
        """Whether a declared major needs each course: by its degree rules if it has any, else by its list."""
        major, rule = self._counts_toward(courses)
        if not self.needs:
            return major >= 0
        rules = self.needs.rules
        required = (major >= 0) & ~np.isin(major, rules.majors)
        served = rule >= 0
        required[served] = rules.compulsory[rule[served]]
        return required

    def _counts_toward(self, courses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each course, a declared major that it counts toward, and the unmet rule that it serves."""
        major = np.full(courses.shape, -1, np.int32)
        declared = self.batch.declared
        student = owners(declared.indptr)
        # Each row of these arrays is one declaration. A student's own major is written last, so it wins.
        requires = at_items(self.catalogue.requirements[declared.indices], courses[student]) > 0
        own = declared.indices == self.batch.major[student]
        for declarations in (~own, own):
            declaration, place = np.nonzero(requires & declarations[:, None])
            major[student[declaration], place] = declared.indices[declaration]

        if not self.needs:
            return major, np.full(courses.shape, -1, np.int32)
        rule = at_items(self.needs.counts_toward, courses).astype(np.int32) - 1
        served = rule >= 0
        major[served] = self.needs.rules.majors[rule[served]]
        return major, rule

    def _plain(self, chosen: Candidates) -> Lists:
        """The chosen items as lists, with nothing more said of them."""
        no = np.zeros(chosen.items.shape, bool)
        nothing = np.full(chosen.items.shape, -1, np.int32)
        return Lists(
            ids=chosen.ids,
            **chosen.arrays() | {"scores": falling_scores(chosen)},
            applicable=~(self.codes == EligibilityCode.NOT_APPLICABLE).any(axis=1),
            critical=no,
            retake=no,
            retake_for=nothing,
            major=nothing,
            rule=nothing,
            take_with=nothing,
            waiting_on=nothing,
            crowded=no,
            credits_to_go=np.full(chosen.items.shape, np.nan),
            rules=self.needs.rules if self.needs else None,
        )

    def _with_course_facts(self, lists: Lists) -> Lists:
        courses = lists.items
        conditions = self.term_rules.rules.conditions(self.batch, self.codes, courses)
        major, rule = self._counts_toward(courses)
        unsuccessful = unsuccessful_courses(self.batch).matrix(self.codes.shape[1])
        if self.needs:
            lists = replace(lists, critical=at_items(self.needs.critical, courses) > 0)
        if self.term_rules.seat_chances is not None:
            lists = replace(lists, crowded=(courses >= 0) & (self.term_rules.seat_chances[courses] < 1))
        return replace(
            lists,
            retake=(at_items(unsuccessful, courses) > 0) | (conditions.retake_for >= 0),
            retake_for=conditions.retake_for,
            major=major,
            rule=rule,
            take_with=conditions.take_with,
            waiting_on=conditions.waiting_on,
        )


def unsuccessful_courses(batch: StudentBatch) -> Rows:
    """Students by the courses that they have tried, and have neither passed nor taken up again."""
    history = batch.histories["course"]
    # Rows are sorted by student and item.
    pairs = pair_keys(history.student, history.item)
    taken_up = np.append(pairs[~history.unsuccessful], np.iinfo(np.int64).max)
    return history.where(taken_up[np.searchsorted(taken_up, pairs)] != pairs).rows()
