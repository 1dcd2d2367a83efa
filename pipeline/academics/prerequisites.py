"""The prerequisites as arrays over catalogue positions."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import numbers_in
from pipeline.academics.facts import Facts
from pipeline.academics.grades import Grades
from pipeline.ids import distinct, positions
from pipeline.kernels.prerequisites import NO_MARK
from pipeline.kernels.products import offsets

ANY_SCORE = float(np.finfo(np.float32).min)


@dataclass(frozen=True)
class Prerequisites:
    """Every group of a course must be met, by any one of the group's options."""

    groups: np.ndarray
    """Course c has the groups from `groups[c]` up to `groups[c + 1]`."""
    options: np.ndarray
    """Likewise from groups to the arrays below."""
    required: np.ndarray
    """A course; -1 for a test, and for a course that this catalogue lacks."""
    min_mark: np.ndarray
    min_grade: pa.Array
    """As the source writes it."""
    concurrent: np.ndarray
    test: np.ndarray
    """A position in `tests`; -1 for a course."""
    min_score: np.ndarray
    tests: pa.Array

    def scores(self, test_scores: Facts) -> np.ndarray:
        """Students by `tests`: each best score, or minus infinity."""
        test = positions(test_scores.names, self.tests)[test_scores.code]
        wanted = test >= 0
        scores = np.full((len(test_scores.indptr) - 1, len(self.tests)), NO_MARK, np.float32)
        scores[test_scores.student[wanted], test[wanted]] = test_scores.number[wanted]
        return scores


def build_prerequisites(table: pa.Table, ids: pa.Array, grades: Grades) -> Prerequisites:
    table = table.filter(pa.array(positions(table["course_id"], ids) >= 0))
    table = table.sort_by(
        [(name, "ascending") for name in ("course_id", "group", "required_course_id", "test_id")]
    )
    course = positions(table["course_id"], ids)
    group_name = positions(table["group"], distinct([table["group"]]))

    # A row with no group is a group of its own.
    continues_group = np.zeros(len(table), bool)
    continues_group[1:] = (course[1:] == course[:-1]) & (group_name[1:] == group_name[:-1])
    first_options = np.flatnonzero(~continues_group | (group_name < 0))

    tests = distinct([table["test_id"]])
    return Prerequisites(
        groups=offsets(np.bincount(course[first_options], minlength=len(ids))),
        options=np.append(first_options, len(table)).astype(np.int32),
        required=np.array(positions(table["required_course_id"], ids)),
        min_mark=np.array([grades.minimum(grade) for grade in table["min_grade"].to_pylist()], np.float32),
        min_grade=table["min_grade"].combine_chunks(),
        concurrent=np.array(table["concurrent"].fill_null(False), bool),
        test=np.array(positions(table["test_id"], tests)),
        min_score=numbers_in(table["min_score"].fill_null(ANY_SCORE)),
        tests=tests,
    )
