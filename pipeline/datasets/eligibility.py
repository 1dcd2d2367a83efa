"""The eligibility that applies to a dataset: in the target term, or in an evaluation's split."""

from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import column_for, item_ids, pairs
from pipeline.academics.course_rules import CourseRules, counts_as
from pipeline.academics.eligibility import Eligibility
from pipeline.academics.major_seekers import MajorSeekers
from pipeline.academics.retirement import long_untaken, terms_have_one_order
from pipeline.academics.seats import seats_left
from pipeline.data.schema import TARGETS, Tables, table_of
from pipeline.datasets.dataset import Dataset
from pipeline.datasets.splits import Split
from pipeline.errors import BadInput
from pipeline.ids import distinct, positions
from pipeline.kernels.eligibility import EligibilityCode


def term_eligibility(
    tables: Tables, data: Dataset, target: str, term: str | None, blocked: list[str]
) -> Eligibility:
    """The rules for the lists that are published."""
    _check_blocked(tables, target, blocked)
    ids = data.catalogue.items[target].ids
    closed = np.zeros(len(ids), np.int8)
    major_seekers = None
    if target == "course" and "offerings" in tables:
        seats = seats_left(tables["offerings"], term, ids)
        closed[seats == 0] = EligibilityCode.FULL
        closed[np.isnan(seats)] = EligibilityCode.NOT_OFFERED
    if target == "course":
        closed[retired_courses(tables, data)] = EligibilityCode.RETIRED
        closed[_tied_to_newer_courses(tables, ids)] = EligibilityCode.TIED_TO_NEWER_COURSE
    if target == "major":
        major_seekers = MajorSeekers.of(data.students)
        closed[major_seekers.majors_of_other_careers(data.students)] = EligibilityCode.OTHER_CAREER
    closed[~_active(tables, target, ids)] = EligibilityCode.INACTIVE
    closed[positions(ids, pa.array(blocked, pa.string())) >= 0] = EligibilityCode.BLOCKED
    if target == "course" and (closed > 0).all():
        raise BadInput(
            "No course is open: each is inactive, blocked, full or not offered. Every list would be empty. "
            "Check courses.active, the offerings and the setting blocked."
        )
    return Eligibility(target, closed, data.course_rules[target], major_seekers, _institutions(data, target))


def split_eligibility(split: Split, target: str) -> Eligibility:
    """The rules of an evaluation, which leave out what describes only today."""
    data = split.train
    closed = np.zeros(len(data.catalogue.items[target]), np.int8)
    if split.protocol == "kfold":
        return Eligibility(target, closed)
    rules = data.course_rules[target]
    offered = rules.offered[np.flatnonzero(data.calendar.starts == split.start)]
    if offered.nnz:
        closed[:] = EligibilityCode.NOT_OFFERED
        closed[offered.indices] = EligibilityCode.ELIGIBLE
    return Eligibility(target, closed, _without_levels(rules), institutions=_institutions(data, target))


def retired_courses(tables: Tables, data: Dataset) -> np.ndarray:
    """Those that nobody takes any more, where the source does not say which courses run."""
    courses = data.catalogue.items["course"]
    is_dated = data.catalogue.dated
    if "offerings" in tables or not (is_dated or terms_have_one_order(table_of(tables, "enrollments"))):
        return np.zeros(len(courses), bool)
    institutions = np.zeros(len(courses), int) if data.institutions is None else data.institutions
    active = column_for(table_of(tables, "courses"), "course_id", courses.ids, "active")
    untaken = long_untaken(data.students.histories["course"], institutions, data.students.now)
    return untaken & np.asarray(active.is_null())


def _institutions(data: Dataset, target: str) -> np.ndarray | None:
    return data.institutions if target == "course" else None


def _without_levels(rules: CourseRules) -> CourseRules:
    """A student's level is today's: it follows from the hidden rows, and was another at the cut."""
    by_attribute = dict(rules.restrictions.by_attribute)
    by_attribute.pop("level", None)
    return replace(rules, restrictions=replace(rules.restrictions, by_attribute=by_attribute))


def _active(tables: Tables, target: str, ids: pa.Array) -> np.ndarray:
    """An older model's catalogue may hold items that the source has since dropped. Those are not active."""
    names = TARGETS[target]
    if names.catalogue not in tables:
        return np.ones(len(ids), bool)
    listed = tables[names.catalogue]
    active = column_for(listed, names.column, ids, "active").fill_null(True)
    return np.asarray(active) & (positions(ids, listed[names.column].combine_chunks()) >= 0)


def _tied_to_newer_courses(tables: Tables, ids: pa.Array) -> np.ndarray:
    """The courses that would be barred by one that students have taken and an older model's catalogue lacks.

    Such a model cannot see who has taken the newer course, so these are safe to offer to nobody.
    """
    taken = distinct([table_of(tables, "enrollments")["course_id"]])
    newer = taken.filter(pa.array(positions(taken, ids) < 0))
    if not len(newer):
        return np.zeros(len(ids), bool)
    all_ids = distinct([ids, item_ids(tables, "course")])
    barring = table_of(tables, "antirequisites")
    bars = pairs(barring["barred_by_course_id"], all_ids, barring["course_id"], all_ids)
    equivalents = counts_as(table_of(tables, "equivalences"), all_ids)[positions(newer, all_ids)]
    tied = (equivalents + equivalents @ bars).sum(axis=0) > 0
    return tied[positions(ids, all_ids)]


def _check_blocked(tables: Tables, target: str, blocked: list[str]) -> None:
    known = item_ids(tables, target).to_pylist() if blocked else []
    unknown = sorted(set(blocked) - set(known))
    if not unknown:
        return
    nearest = get_close_matches(unknown[0], known, n=1)
    hint = f' Did you mean "{nearest[0]}"?' if nearest else ""
    quoted = ", ".join(f'"{item}"' for item in unknown)
    raise BadInput(
        f"The setting blocked.{target} names {quoted}, which the source lacks, so that blocks nothing.{hint} "
        "Correct or remove it."
    )
