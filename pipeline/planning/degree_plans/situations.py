"""Where each student of a batch stands when a plan begins."""

import numpy as np

from pipeline.academics.degrees.holdings import attempt_credits, counting_rows, marks_of
from pipeline.academics.history import State
from pipeline.academics.progress import credits_of
from pipeline.academics.students import StudentBatch
from pipeline.kernels.degrees.shortlist import MOST_STEPS, Situation
from pipeline.kernels.products import offsets, owners
from pipeline.planning.degree_plans.planner import DegreePlanner


class Situations:
    """It holds arrays of students by courses, so give it a few hundred students at a time."""

    def __init__(self, planner: DegreePlanner, batch: StudentBatch) -> None:
        self._exempt = planner.eligibility.waived(batch)
        self._barred = _barred(planner, batch, self._exempt)
        self._met_by_test = _met_by_test(planner, batch)

        history = batch.histories["course"]
        rows = counting_rows(history)
        student = history.student[rows]
        booked = _booked(planner, batch)[rows]
        credits = attempt_credits(planner.rules, history)[rows]
        half_steps = np.zeros((len(batch), 2 * MOST_STEPS + 2))

        booked_credits = half_steps.copy()
        np.add.at(booked_credits, (student, booked), credits)
        loads = np.where(np.isnan(batch.load), planner.load, batch.load.astype(np.float64).round(2))
        self._room = np.maximum(loads[:, None] - booked_credits[:, ::2], 0)
        self._room[:, 0] = 0

        # Registration counts credits earned or in progress. A booking's count from the step after it.
        to_come = history.state[rows] > State.PENDING
        gained = half_steps.copy()
        np.add.at(gained, (student[to_come], np.maximum(booked[to_come], 2)), credits[to_come])
        gained_before = np.cumsum(gained, axis=1) - gained
        earned = credits_of(batch, planner.course_rules).astype(np.float64).round(2)
        self._credits_before = np.ascontiguousarray(earned[:, None] + gained_before[:, ::2])

        # An entry for each attempt and each course that it counts as.
        counts_as = planner.course_rules.equivalents[history.item[rows]]
        attempt = owners(counts_as.indptr)
        self._first_entry = offsets(np.bincount(student[attempt], minlength=len(batch)))
        self._course = counts_as.indices
        self._booked = booked[attempt]
        self._mark = np.where(booked > 0, -1, marks_of(history)[rows])[attempt].astype(np.float32)

    def of(self, student: int, ranked: np.ndarray) -> Situation:
        own = slice(self._first_entry[student], self._first_entry[student + 1])
        mark = np.full(self._barred.shape[1], -1, np.float32)
        np.maximum.at(mark, self._course[own], self._mark[own])
        booked = np.zeros(len(mark), np.int64)
        np.maximum.at(booked, self._course[own], self._booked[own])
        return Situation(
            mark=mark,
            booked=booked,
            barred=self._barred[student],
            exempt=self._exempt[student],
            met_by_test=self._met_by_test[student],
            ranked=ranked[ranked >= 0].astype(np.int64),
            room=self._room[student],
            credits_before=self._credits_before[student],
        )


def _booked(planner: DegreePlanner, batch: StudentBatch) -> np.ndarray:
    """For each attempt that is booked: twice its step, plus 1 if it starts after that step. Otherwise 0."""
    history = batch.histories["course"]
    step = np.searchsorted(planner.starts, history.time, side="right") - 1
    in_a_step = (step > 0) & (history.state != State.PASSED) & planner.catalogue.dated
    booked = np.where(in_a_step, 2 * step + (history.time != planner.starts[step]), 0)
    return np.where(history.state == State.REGISTERED, 2, booked)


def _barred(planner: DegreePlanner, batch: StudentBatch, exempt: np.ndarray) -> np.ndarray:
    """The source does not say when a level will change or consent be given, so a plan counts on neither."""
    restrictions = planner.course_rules.restrictions
    restricted = np.tile(restrictions.consent, (len(batch), 1))
    if "level" in restrictions.by_attribute:
        by_level = restrictions.by_attribute["level"]
        restricted[:, by_level.courses] |= by_level.unmet(batch.attributes["level"])
    return planner.eligibility.barred_for_good(batch) | (restricted & ~exempt)


def _met_by_test(planner: DegreePlanner, batch: StudentBatch) -> np.ndarray:
    """Students by groups of prerequisites."""
    prerequisites = planner.course_rules.prerequisites
    options = np.flatnonzero(prerequisites.test >= 0)
    scores = prerequisites.scores(batch.test_scores)[:, prerequisites.test[options]]
    student, option = np.nonzero(scores >= prerequisites.min_score[options])
    met = np.zeros((len(batch), len(prerequisites.options) - 1), bool)
    met[student, owners(prerequisites.options)[options[option]]] = True
    return met
