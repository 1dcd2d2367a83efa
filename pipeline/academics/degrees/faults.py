"""What is wrong with a source's degree rules, row by row."""

from collections import defaultdict

import numpy as np

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.course_rules import CourseRules
from pipeline.academics.degrees.audit import meet_most_goals
from pipeline.academics.degrees.compiling import RuleCompiler, course_credits
from pipeline.academics.degrees.reading import NO_YEAR, Rule, RuleFault
from pipeline.academics.degrees.rules import DegreeRules
from pipeline.academics.degrees.solving import solve_exactly
from pipeline.data.schema import Tables
from pipeline.kernels.degrees.formulation import formulate
from pipeline.kernels.degrees.lots import Holdings, audit_lots


def rule_faults(tables: Tables, catalogue: Catalogue, course_rules: CourseRules) -> list[RuleFault]:
    """Faults of `degree_rules` and `rule_courses`. None of them keeps another major from being audited."""
    if not len(tables.get("degree_rules", ())):
        return []
    compiler = RuleCompiler(tables, catalogue, course_rules)
    rules = compiler.degree_rules()
    faults = list(compiler.faults)

    def note(rule: Rule, fault: str) -> None:
        faults.append(RuleFault("degree_rules", rule.row, f'The rule "{rule.id}" {fault}.'))

    years = defaultdict(set)
    for curriculum in compiler.curricula:
        years[curriculum.major].add(curriculum.year)
    for position, curriculum in enumerate(compiler.curricula):
        if curriculum.problem:
            continue
        if curriculum.year == NO_YEAR and len(years[curriculum.major]) > 1:
            note(curriculum.rules[0], "has no catalog_year, so it holds only before its major's first one")
        short = [rule for rule in curriculum.rules if _needs_too_much(rule, compiler, rules)]
        for rule in short:
            most = compiler.most_available(rule)
            note(rule, f"needs {rule.need:g} {rule.unit}, and only {most:g} can be had")
        for rule in curriculum.rules:
            if rule.children and rule.unit in ("courses", "manual"):
                note(rule, f"has the unit {rule.unit}, so the rules below it count for nothing")
            if rule.courses and rule.unit in ("rules", "manual"):
                note(rule, f"has the unit {rule.unit}, so its own courses count for nothing")
        impossible = -1 if short else _impossible_rule(rules, position)
        if impossible >= 0:
            fault = "cannot be met beside its major's other rules, since a course counts toward only one"
            note(compiler.rules[impossible], f"{fault}. If it may count a course again, set shares")
    faults += _unknown_credits(compiler, catalogue)
    return sorted(faults)


def _needs_too_much(rule: Rule, compiler: RuleCompiler, rules: DegreeRules) -> bool:
    can_repeat = rule.need_is_stated and rules.repeatable[list(rule.courses)].any()
    return rule.need > compiler.most_available(rule) + 0.001 and not can_repeat


def _impossible_rule(rules: DegreeRules, curriculum: int) -> int:
    """A rule that even a student with a clean slate cannot meet, or -1."""
    none = np.empty(0, np.int64)
    nothing = Holdings(np.zeros(2, np.int32), none, none, np.empty(0), np.empty(0), np.empty(0), none)
    lots = audit_lots(rules.tree, rules.choices, curriculum, nothing, 0)
    formulation = formulate(rules.tree, np.array([curriculum]), none, lots)
    if solve_exactly(formulation.program) is not None:
        return -1
    _, rule = meet_most_goals(formulation.program, formulation, len(lots.course))
    return rule


def _unknown_credits(compiler: RuleCompiler, catalogue: Catalogue) -> list[RuleFault]:
    """One fault, at the first rule that accepts a course without hours."""
    unknown = set(np.flatnonzero(np.isnan(catalogue.credits)).tolist())
    for rule in compiler.rules:
        if rule.courses & unknown:
            course = min(rule.courses & unknown)
            name = catalogue.items["course"].ids[course].as_py()
            message = (
                f'The rule "{rule.id}" accepts "{name}", which has no hours in courses. '
                f"Audits and plans give every such course {course_credits(catalogue)[course]:g} credits."
            )
            return [RuleFault("degree_rules", rule.row, message)]
    return []
