"""Sharing out the seats of UMass Amherst's survey, against the proved optimum and against fairpyx."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array, eye_array, kron

from benchmarks import environments
from benchmarks.bench import Bench
from benchmarks.rows import Row, higher, lower, race, require
from pipeline.data.schema import conform
from pipeline.kernels.schedules import MOST_WISHES, Wishes
from pipeline.planning.schedules.sections import build_sections
from pipeline.planning.schedules.sharing import share_seats

DAY_LETTERS = {"Mon": "M", "Tue": "T", "Wed": "W", "Thu": "R", "Fri": "F"}
QUICK_STUDENTS = 60
FLOOR = 20.0
"""What it is worth not to leave a student empty: more than any two ratings."""


@dataclass(frozen=True)
class Survey:
    values: np.ndarray
    """Students by sections: a rating less 1, and 0 where there is none."""
    loads: np.ndarray
    sections: pd.DataFrame
    """With `seats` scaled so that they sum to the loads."""

    @classmethod
    def read(cls, folder: Path, most_students: int | None = None) -> Survey:
        students = pd.read_csv(folder / "students.csv").iloc[:most_students]
        sections = pd.read_csv(folder / "sections.csv")
        ratings = pd.read_csv(folder / "ratings.csv")
        table = ratings.pivot(index="student_id", columns="section_id", values="rating")
        table = table.reindex(index=students["student_id"], columns=sections["section_id"])
        loads = students["load"].to_numpy()
        exact = sections["capacity"].to_numpy() * loads.sum() / sections["capacity"].sum()
        seats = exact.astype(np.int64)
        largest_remainders = np.argsort(seats - exact, kind="stable")
        seats[largest_remainders[: loads.sum() - seats.sum()]] += 1
        return cls(table.fillna(1).to_numpy() - 1, loads, sections.assign(seats=seats))

    def exclusive_sets(self) -> np.ndarray:
        """Sets by sections. A student takes one of a set at most: of a course, or of a moment's meetings."""
        sections = self.sections
        sets = [sections["course_id"] == course for course in sections["course_id"].unique()]
        for day in DAY_LETTERS:
            on_day = sections["days"].str.contains(day)
            for moment in sections["start"][on_day].unique():
                sets.append(on_day & (sections["start"] <= moment) & (moment < sections["end"]))
        return np.unique(np.array(sets, np.float64), axis=0)

    def value_of(self, taken: np.ndarray) -> float:
        """Of an allocation, students by sections, which must keep every rule."""
        require((taken.sum(axis=0) <= self.sections["seats"]).all(), "A section is overfilled.")
        require((taken.sum(axis=1) <= self.loads).all(), "A student is above their load.")
        require((taken @ self.exclusive_sets().T <= 1).all(), "A student has a clash, or a course twice.")
        return float(self.values[taken].sum())


def seats_umass(bench: Bench) -> list[Row]:
    survey = Survey.read(bench.source("umass"), QUICK_STUDENTS if bench.quick else None)
    seconds, answers = race({"ours": lambda: allocate(survey)}, bench.repeats(5))
    value = survey.value_of(answers["ours"])
    empty = int((~answers["ours"].any(axis=1)).sum())
    exclusive = survey.exclusive_sets()
    peer = environments.call(
        "fairpyx",
        "iterated_matching",
        values=survey.values,
        loads=survey.loads,
        seats=survey.sections["seats"].to_numpy(),
        conflicts=exclusive.T @ exclusive > 0,
        repeats=bench.repeats(3),
    )
    peer_name = "fairpyx's iterated matching"
    peer_empty = int((~peer["taken"].any(axis=1)).sum())
    notes = {"data": "umass", "empty": empty}
    unit = "total value"
    floored = optimum(survey, fewest=0 if bench.quick else 1)
    return [
        higher("seats_optimum", value, optimum(survey, 0), "proved optimum", unit, target=0.99, **notes),
        higher("seats_fair_optimum", value, floored, "proved optimum with nobody empty", unit, **notes),
        higher(
            "seats_value",
            value,
            survey.value_of(peer["taken"]),
            peer_name,
            unit,
            target=1,
            peer_empty=peer_empty,
            **notes,
        ),
        lower("seats_time", seconds["ours"], float(peer["seconds"]), peer_name, data="umass", target=2),
    ]


def allocate(survey: Survey) -> np.ndarray:
    """Students by sections. Ratings differ by section, so each is a course that bars its siblings."""
    sections = survey.sections
    ids = pa.array([str(number) for number in range(len(sections))])
    offerings = {
        "course_id": ids,
        "term_id": ["fall"] * len(ids),
        "seats_left": sections["seats"],
        "days": sections["days"].replace(DAY_LETTERS, regex=True),
        "start_time": [f"{minute // 60:02}:{minute % 60:02}" for minute in sections["start"]],
        "end_time": [f"{minute // 60:02}:{minute % 60:02}" for minute in sections["end"]],
    }
    timetable = build_sections(
        conform("offerings", pa.table(offerings)), "fall", ids, np.ones(len(ids))
    ).timetable

    best_first = np.argsort(-survey.values, axis=1, kind="stable")[:, :MOST_WISHES]
    values = np.take_along_axis(survey.values, best_first, axis=1)
    course = sections["course_id"].to_numpy()[best_first]
    siblings = (course[:, :, None] == course[:, None, :]) & ~np.eye(MOST_WISHES, dtype=bool)
    wishes = Wishes(
        courses=np.where(values > 0, best_first, -1).astype(np.int32),
        values=values,
        needs=np.zeros(values.shape, np.int64),
        bars=siblings @ (1 << np.arange(MOST_WISHES)),
        room=survey.loads.astype(np.float64),
        busy=np.zeros((len(values), timetable.times.shape[1]), np.int64),
        floor=np.full(len(values), FLOOR),
    )
    held = share_seats(timetable, wishes).sections
    taken = np.zeros(survey.values.shape, bool)
    taken[np.nonzero(held >= 0)[0], held[held >= 0]] = True
    return taken


def optimum(survey: Survey, fewest: int) -> float:
    """The most value, proved by HiGHS, when each student gets at least `fewest` sections."""
    students, sections = survey.values.shape
    rated = np.flatnonzero(survey.values > 0)

    def over_rated(matrix: csr_array) -> csr_array:
        return csr_array(matrix)[:, rated]

    each_student = eye_array(students)
    constraints = [
        LinearConstraint(over_rated(kron(each_student, np.ones((1, sections)))), fewest, survey.loads),
        LinearConstraint(over_rated(kron(each_student, csr_array(survey.exclusive_sets()))), ub=1),
        LinearConstraint(
            over_rated(kron(np.ones((1, students)), eye_array(sections))), ub=survey.sections["seats"]
        ),
    ]
    result = milp(
        -survey.values.ravel()[rated],
        constraints=constraints,
        integrality=np.ones(len(rated)),
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    require(result.status == 0, f"HiGHS proved no optimum: {result.message}")
    return -result.fun
