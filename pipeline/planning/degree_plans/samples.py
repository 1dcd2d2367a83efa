"""A sample of the courses of broad rules, such as "any 120 credits", which accept too many to search."""

import numpy as np

from pipeline.academics.degrees.audit import Audit
from pipeline.academics.degrees.rules import DegreeRules
from pipeline.kernels.degrees.formulation import COURSES
from pipeline.kernels.degrees.shortlist import BROAD, CourseGraph, Situation, free_courses

MARGIN = 1.3
"""A sample holds this many times what its rule lacks."""
OF_EACH_SIZE = 3
"""And at least this many courses of 1, 2, 3 and 4 credits, so that terms can be filled exactly."""
FIRST_TWO_STEPS = 0b110


def broad_rules(rules: DegreeRules, curriculum: int) -> np.ndarray:
    first, stop = rules.tree.first_rule[curriculum : curriculum + 2]
    return first + np.flatnonzero(rules.tree.breadth[first:stop] > BROAD)


def sample_courses(
    graph: CourseGraph, rules: DegreeRules, situation: Situation, audits: dict[int, Audit], listed: np.ndarray
) -> np.ndarray:
    """Courses beyond those that are `listed`, enough for each broad rule that is still to be met."""
    tree = rules.tree
    free = free_courses(graph, situation)
    left = _easiest_first(graph, situation, free, listed)
    samples = [np.empty(0, np.int64)]
    for curriculum, audit in audits.items():
        entries = slice(*tree.first_entry[curriculum : curriculum + 2])
        for rule in sorted(broad_rules(rules, curriculum), key=tree.breadth.take):
            place = rule - tree.first_rule[curriculum]
            if audit.progress.serves[place] < 0:
                continue
            accepts = np.zeros(len(graph.family), bool)
            accepts[tree.entry_course[entries][tree.entry_rule[entries] == rule]] = True
            courses = left[accepts[graph.family[left]]]
            by_number = tree.unit[rule] == COURSES and not tree.passes_up[rule]
            worth = np.ones(len(courses)) if by_number else graph.credits[courses]
            # A course that waits for another may turn out to be of no use.
            worth = np.where(free[courses], worth, worth / 4)
            lacking = max(tree.need[rule] - audit.progress.have[place], tree.passes_up[rule])
            kept = (np.cumsum(worth) - worth < MARGIN * lacking) & (worth > 0)
            for size in range(1, 5):
                kept[np.flatnonzero(free[courses] & (graph.credits[courses] == size))[:OF_EACH_SIZE]] = True
            samples.append(courses[kept])
            left = left[~np.isin(left, courses[kept], kind="table")]
    return np.concatenate(samples)


def _easiest_first(
    graph: CourseGraph, situation: Situation, free: np.ndarray, listed: np.ndarray
) -> np.ndarray:
    """The courses that the student could add: the ranked ones, those that wait for nothing, and the rest."""
    runs_all_year = graph.runs & FIRST_TWO_STEPS == FIRST_TWO_STEPS
    difficulty = np.where(free, 0, 2 + np.diff(graph.groups)) + ~runs_all_year
    difficulty[situation.ranked] = np.arange(-len(situation.ranked), 0)
    can_add = (situation.mark < 0) & (situation.booked == 0) & ~situation.barred & (graph.runs != 0)
    can_add[listed] = False
    courses = np.flatnonzero(can_add)
    return courses[np.argsort(difficulty[courses].astype(np.int16), kind="stable")]


def rules_to_set_aside(rules: DegreeRules, curricula: np.ndarray) -> np.ndarray:
    """The broad rules, and those that add up their credits. What is impossible without them is impossible."""
    found = []
    for curriculum in curricula:
        for rule in broad_rules(rules, curriculum):
            while rules.tree.passes_up[rule]:
                rule = rules.tree.parent[rule]
            found.append(rule)
    return np.array(found, np.int64)
