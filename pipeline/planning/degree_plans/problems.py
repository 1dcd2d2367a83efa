"""Why a student has no plan, in a sentence that names the rule and the course at fault."""

import numpy as np

from pipeline.academics.degrees.audit import meet_most_goals
from pipeline.kernels.degrees.shortlist import MOST_STEPS, Shortlist, Situation
from pipeline.kernels.degrees.timing import reachable_steps
from pipeline.kernels.eligibility import EligibilityCode
from pipeline.planning.degree_plans.planner import DegreePlanner
from pipeline.planning.degree_plans.search import PlanSearch


def why_no_plan(planner: DegreePlanner, search: PlanSearch, situation: Situation) -> str:
    courses = search.courses
    program = search.problem.choice(courses.steps, MOST_STEPS)
    costless = program._replace(cost=np.zeros_like(program.cost))
    values, rule = meet_most_goals(costless, search.problem.formulation, len(search.lots.course))
    if rule < 0:
        return _why_no_order(planner, courses, values)

    unreachable = reachable_steps(courses, courses.steps, MOST_STEPS) == 0
    course = _missing_course(planner, search, rule, unreachable)
    if course is None:
        return f"The rule {planner.rules.name(rule)} cannot be met with the courses open to the student."
    chain = _chain_of_prerequisites(courses, course, unreachable)
    last_link = _name(planner, courses, chain[-1])
    needs = last_link if len(chain) == 1 else f"{_name(planner, courses, course)}, and before it {last_link}"
    cause = _cause(planner, courses, chain[-1], situation)
    return f"The rule {planner.rules.name(rule)} needs {needs}, which {cause}."


def _missing_course(
    planner: DegreePlanner, search: PlanSearch, rule: int, unreachable: np.ndarray
) -> int | None:
    """An unreachable course of the narrowest rule at or below `rule`."""
    tree = planner.rules.tree
    rules = search.problem.formulation.rules
    below = {rule}
    for each in rules.tolist():
        if tree.parent[each] in below:
            below.add(each)
    found = [
        (tree.breadth[rules[place]], lot)
        for lot, place, _, _ in search.problem.formulation.uses.tolist()
        if lot < len(unreachable) and unreachable[lot] and rules[place] in below
    ]
    return min(found)[1] if found else None


def _chain_of_prerequisites(courses: Shortlist, course: int, unreachable: np.ndarray) -> list[int]:
    """From the course down to the one that is unreachable for a cause of its own."""
    chain = [course]
    while courses.steps[chain[-1]]:
        blocked = [options for options in _groups(courses, chain[-1]) if unreachable[options].all()]
        if not blocked or not len(blocked[0]) or blocked[0][0] in chain:
            break
        chain.append(blocked[0][0])
    return chain


def _groups(courses: Shortlist, course: int) -> list[np.ndarray]:
    groups = range(courses.groups[course], courses.groups[course + 1])
    return [courses.option[courses.options[group] : courses.options[group + 1]] for group in groups]


def _cause(planner: DegreePlanner, courses: Shortlist, place: int, situation: Situation) -> str:
    course = courses.course[place]
    if planner.eligibility.closed[course] == EligibilityCode.INACTIVE:
        return "is not active"
    if planner.eligibility.closed[course] == EligibilityCode.BLOCKED:
        return "the setting blocked names"
    if situation.barred[course] and planner.course_rules.restrictions.consent[course]:
        return "needs consent"
    if situation.barred[course]:
        return "a restriction, an antirequisite or an override closes to the student"
    if not planner.runs[course]:
        return "is not offered in any coming term or season"
    if courses.credits[place] > courses.room.max():
        return f"has more credits than the student's load of {courses.room.max():g}"
    if not courses.steps[place]:
        return "is kept for students with another number of credits"
    return "has a prerequisite that no course can meet"


def _why_no_order(planner: DegreePlanner, courses: Shortlist, values: np.ndarray) -> str:
    """Courses can be chosen, but not put in order. Only co-requisites and minimums of credits do that."""
    chosen = np.flatnonzero(values[: len(courses.course)] > 0).tolist()
    together = [
        place
        for place in chosen
        if not courses.gap[
            courses.options[courses.groups[place]] : courses.options[courses.groups[place + 1]]
        ].all()
    ]
    waiting = [place for place in chosen if courses.min_credits[place] > courses.credits_before[1]]
    suspects = ", ".join(_name(planner, courses, place) for place in [*together, *waiting][:5])
    fault = f"No order of the courses was found that fits a load of {courses.room.max():g} credits"
    return f"{fault}. See the co-requisites and restrictions of {suspects}." if suspects else f"{fault}."


def _name(planner: DegreePlanner, courses: Shortlist, place: int) -> str:
    return f'"{planner.catalogue.items["course"].ids[courses.course[place]].as_py()}"'
