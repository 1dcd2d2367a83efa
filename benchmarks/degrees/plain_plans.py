"""The plain way to plan, and a checker of plans. Neither shares code with the product."""

from collections import defaultdict
from dataclasses import dataclass, field

from benchmarks.degrees.plain import (
    Model,
    PlainRule,
    Row,
    Sum,
    credits_to_go,
    is_enough,
    negated,
    require_rules,
)


@dataclass(frozen=True)
class Campus:
    credits: dict[str, float]
    prerequisites: dict[str, list[list[Row]]]
    """Each course's groups of options."""
    seasons: list[set[str]]
    """The courses that run in step 1, in step 2, and so on, round and round."""
    first_term: set[str]
    """Those of step 1 itself, whose schedule is published."""
    min_credits: dict[str, float] = field(default_factory=dict)
    antirequisites: list[tuple[str, str]] = field(default_factory=list)

    def runs(self, course: str, step: int) -> bool:
        return course in (self.first_term if step == 1 else self.seasons[(step - 1) % len(self.seasons)])


@dataclass(frozen=True)
class Student:
    rules: list[PlainRule]
    grades: dict[str, str]
    load: float


def group_prerequisites(rows: list[Row]) -> dict[str, list[list[Row]]]:
    groups: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        groups[row["course_id"]][row["group"]].append(row)
    return {course: list(own.values()) for course, own in groups.items()}


def unmet_groups(campus: Campus, course: str, grades: dict[str, str]) -> list[list[Row]]:
    return [
        group
        for group in campus.prerequisites.get(course, [])
        if not any(is_enough(grades.get(row["required_course_id"]), row.get("min_grade")) for row in group)
    ]


def fewest_terms(
    campus: Campus, student: Student, horizon: int, not_by: tuple[str, int] = ("", 0)
) -> int | None:
    """None where no plan fits the horizon. `not_by` keeps one course out of the steps up to the given one."""
    model = Model()
    steps = range(1, horizon + 1)
    in_use = {step: model.variable(cost=1) for step in steps}
    courses = _relevant_courses(campus, student)
    placed = {
        course: {
            step: model.variable()
            for step in steps
            if campus.runs(course, step) and not (course == not_by[0] and step <= not_by[1])
        }
        for course in courses
    }

    def taken_by(course: str, last: int, weight: float = 1) -> Sum:
        return [(variable, weight) for step, variable in placed.get(course, {}).items() if step <= last]

    for step in steps:
        load = [(own[step], campus.credits[course]) for course, own in placed.items() if step in own]
        model.at_most([*load, (in_use[step], -student.load)], 0)
        if step > 1:
            model.at_most([(in_use[step], 1), (in_use[step - 1], -1)], 0)
    earned = sum(campus.credits[course] for course in student.grades)
    for course in courses:
        model.at_most(taken_by(course, horizon), 1)
        for step, variable in placed[course].items():
            if not campus.credits[course]:
                model.at_most([(variable, 1), (in_use[step], -1)], 0)
            for group in unmet_groups(campus, course, student.grades):
                options = [
                    taken_by(row["required_course_id"], step - (not row.get("concurrent"))) for row in group
                ]
                model.at_most([(variable, 1), *negated([term for option in options for term in option])], 0)
            if campus.min_credits.get(course, 0) > earned:
                before = [
                    term
                    for other in courses
                    if other not in student.grades
                    for term in taken_by(other, step - 1, campus.credits[other])
                ]
                model.at_most([(variable, campus.min_credits[course] - earned), *negated(before)], 0)
    for course, barring in campus.antirequisites:
        for step, variable in placed.get(course, {}).items():
            model.at_most([(variable, 1), *taken_by(barring, step)], 1)
            if barring in student.grades:
                model.at_most([(variable, 1)], 0)
    taken = {course: taken_by(course, horizon) for course in courses}
    require_rules(model, student.rules, campus.credits, student.grades, taken)
    terms = model.minimum()
    return None if terms is None else round(terms)


def _relevant_courses(campus: Campus, student: Student) -> list[str]:
    """What the rules accept, and all that leads to it. Any course can help to reach a minimum of credits."""
    waiting = set().union(*(top.all_courses() for top in student.rules))
    if campus.min_credits:
        waiting |= campus.credits.keys() - student.grades.keys()
    found: set[str] = set()
    while waiting:
        course = waiting.pop()
        found.add(course)
        groups = unmet_groups(campus, course, student.grades)
        waiting |= {row["required_course_id"] for group in groups for row in group} - found
    return sorted(course for course in found if student.grades.get(course) != "A")


def violations(campus: Campus, student: Student, plan: list[tuple[int, str]]) -> list[str]:
    """What is wrong with a plan, which lists steps and their courses."""
    step_of = {course: step for step, course in plan}
    found = ["a course is planned twice"] if len(step_of) < len(plan) else []
    for step, course in plan:
        earlier = {other for other, when in step_of.items() if when < step}
        so_far = {other for other, when in step_of.items() if when <= step}
        if not campus.runs(course, step):
            found.append(f"{course} does not run in step {step}")
        if sum(campus.credits[other] for other in so_far - earlier) > student.load:
            found.append(f"step {step} is over the load")
        for group in unmet_groups(campus, course, student.grades):
            if not any(
                row["required_course_id"] in (so_far if row.get("concurrent") else earlier) for row in group
            ):
                found.append(f"{course} lacks a prerequisite")
        if sum(campus.credits[other] for other in earlier | student.grades.keys()) < campus.min_credits.get(
            course, 0
        ):
            found.append(f"{course} comes with too few credits")
        if any((course, other) in campus.antirequisites for other in so_far | student.grades.keys()):
            found.append(f"{course} is barred")
    if credits_to_go(student.rules, campus.credits, student.grades | dict.fromkeys(step_of, "A")) != 0:
        found.append("the plan does not complete the degree")
    return found
