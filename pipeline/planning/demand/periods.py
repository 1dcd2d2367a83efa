"""Past enrolments, period by period: all that a forecast may know."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pipeline.kernels.products import sparse


@dataclass(frozen=True)
class Periods:
    """Periods count from 0, and the one to forecast comes after the last.

    A load is what one student took in one period. Loads are in order of period.
    """

    loads: csr_array
    """Loads by courses."""
    period: np.ndarray
    """Of each load."""
    previous: np.ndarray
    """For each load, the same student's load in the period before, or -1."""
    stage: np.ndarray
    """For each load, how many the student had before it."""
    program: np.ndarray
    """For each load, the student's programme, or -1."""
    offered: np.ndarray
    """Periods, with the one to forecast, by courses. A row of False stands for a period with no offerings."""
    like: np.ndarray
    """For each of those periods, the last one like it, such as the same term a year before; or -1."""
    dated: bool = True
    """Otherwise periods count each student's own steps back from their latest, and all students go on."""

    @classmethod
    def of(
        cls,
        student: np.ndarray,
        course: np.ndarray,
        period: np.ndarray,
        programs: np.ndarray,
        offered: np.ndarray,
        like: np.ndarray,
        dated: bool = True,
    ) -> Periods:
        """From the student, course and period of each enrolment, and each student's programme."""
        students = max(len(programs), 1)
        keys, load = np.unique(period.astype(np.int64) * students + student, return_inverse=True)
        owner = keys % students
        before = np.searchsorted(keys, keys - students)
        by_student = np.argsort(owner, kind="stable")
        stage = np.empty(len(keys), np.int64)
        stage[by_student] = np.arange(len(keys)) - np.searchsorted(owner[by_student], owner[by_student])
        return cls(
            loads=sparse(load, course, (len(keys), offered.shape[1])),
            period=keys // students,
            previous=np.where(keys[before] == keys - students, before, -1),
            stage=stage,
            program=programs[owner],
            offered=offered,
            like=like,
            dated=dated,
        )

    def __len__(self) -> int:
        return len(self.like) - 1

    def before(self, period: int) -> Periods:
        """What was known when that period was the one to forecast."""
        known = slice(np.searchsorted(self.period, period))
        return Periods(
            loads=self.loads[known],
            period=self.period[known],
            previous=self.previous[known],
            stage=self.stage[known],
            program=self.program[known],
            offered=self.offered[: period + 1],
            like=self.like[: period + 1],
            dated=self.dated,
        )

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """Periods by courses: the enrolments, each counted with the weight of its load."""
        loads = np.arange(len(self.period))
        by_period = csr_array((weights, (self.period, loads)), shape=(len(self), len(loads)))
        return (by_period @ self.loads).toarray()

    @cached_property
    def counts(self) -> np.ndarray:
        """Periods by courses: the enrolments."""
        return self.sums(np.ones(len(self.period)))

    @cached_property
    def available(self) -> np.ndarray:
        """The courses that can be taken in the period to forecast: all, unless the source says."""
        return self.offered[-1] if self.offered[-1].any() else np.ones(self.loads.shape[1], bool)

    @cached_property
    def open(self) -> np.ndarray:
        """Periods by courses: where a course's enrolments, or the lack of any, say how much it is wanted."""
        taken = self.counts > 0
        offered = self.offered[:-1]
        # Without that period's offerings, an empty course is taken to be one that did not run. But if the
        # forecast cannot know which courses will run either, such a period counts against the course.
        assumed = taken if self.offered[-1].any() else np.logical_or.accumulate(taken)
        return np.where(offered.any(axis=1, keepdims=True), offered | taken, assumed)

    @property
    def new(self) -> np.ndarray:
        """The courses that no period has had open."""
        return self.open.sum(axis=0) == 0
