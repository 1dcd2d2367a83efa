"""The rule that bars an item, in words."""

import numpy as np
import pyarrow as pa

from pipeline.academics.catalogue import Catalogue
from pipeline.academics.conditions import CheckedGroups
from pipeline.academics.course_rules import CourseRules
from pipeline.academics.eligibility import Eligibility
from pipeline.academics.prerequisites import ANY_SCORE, Prerequisites
from pipeline.academics.progress import credits_of, holds_of, records_of
from pipeline.academics.students import StudentBatch
from pipeline.kernels.eligibility import FREE, EligibilityCode
from pipeline.kernels.prerequisites import UNMET

BARRED = {
    EligibilityCode.IN_RECORD: "it is already in the student's record",
    EligibilityCode.EQUIVALENT_IN_RECORD: "an equivalent course is already in the student's record",
    EligibilityCode.LACKS_PREREQUISITE: "a prerequisite is not met",
    EligibilityCode.NOT_OFFERED: "it is not offered in the target term",
    EligibilityCode.FULL: "it is full",
    EligibilityCode.INACTIVE: "it is not active",
    EligibilityCode.BLOCKED: "it is on the block list",
    EligibilityCode.DENIED: "a deny override bars it for this student",
    EligibilityCode.RESTRICTED: "a restriction bars it",
    EligibilityCode.TOO_FEW_CREDITS: "a restriction (min_credits) bars it",
    EligibilityCode.NEEDS_CONSENT: "a restriction bars it. It needs consent (an allow override)",
    EligibilityCode.ANTIREQUISITE: "an antirequisite is in the student's record",
    EligibilityCode.STEP_BACK: "it is a step back: a prerequisite of a course in the student's record",
    EligibilityCode.NOT_APPLICABLE: "majors are not suggested to a student who is about to finish, or is in "
    "another career",
    EligibilityCode.OTHER_CAREER: "only students in another career have declared it",
    EligibilityCode.OTHER_INSTITUTION: "it seems to belong to another institution in the source",
    EligibilityCode.TIED_TO_NEWER_COURSE: "its equivalent or antirequisite is newer than the model, so it is "
    "held back until the next training",
    EligibilityCode.RETIRED: "it seems to be retired, since nobody has taken it for two years. If it still "
    "runs, set its courses.active to true",
}


def why_barred(
    eligibility: Eligibility, catalogue: Catalogue, student: StudentBatch, item: int
) -> str | None:
    """For a batch of one student, a clause that names the rule. None if the item is not barred."""
    codes = eligibility.codes(student)
    code = EligibilityCode(codes[0, item])
    if code <= 0:
        return None
    rules = eligibility.course_rules
    if rules is None:
        return BARRED[code]
    ids = catalogue.items[eligibility.target].ids
    match code:
        case EligibilityCode.LACKS_PREREQUISITE:
            return f"{BARRED[code]}. It needs {_unmet_prerequisites(rules, ids, student, codes, item)}"
        case EligibilityCode.RESTRICTED:
            return f"{BARRED[code]}. {'. '.join(_unmet_restrictions(rules, student, item))}"
        case EligibilityCode.TOO_FEW_CREDITS:
            needed = rules.restrictions.min_credits[item]
            return (
                f"{BARRED[code]}. It needs {needed:g} credits, and the student has {_credits(rules, student)}"
            )
        case EligibilityCode.EQUIVALENT_IN_RECORD | EligibilityCode.ANTIREQUISITE:
            links = rules.bars if code == EligibilityCode.ANTIREQUISITE else rules.equivalents
            holds = holds_of(student, "course")
            held = np.unique(holds.indices[holds.data != FREE])
            causes = [ids[course].as_py() for course in held if links[course, item]]
            return f"{BARRED[code]}: {', '.join(causes)}"
    return BARRED[code]


def _unmet_prerequisites(
    rules: CourseRules, ids: pa.Array, student: StudentBatch, codes: np.ndarray, course: int
) -> str:
    needs = rules.prerequisites
    checked = CheckedGroups.of(rules, records_of(student, rules), codes, np.array([0]), np.array([course]))
    groups = []
    for group in checked.group[checked.status == UNMET]:
        options = range(needs.options[group], needs.options[group + 1])
        groups.append(" or ".join(_option(needs, ids, option) for option in options))
    return "; and ".join(groups)


def _option(needs: Prerequisites, ids: pa.Array, option: int) -> str:
    if needs.test[option] >= 0:
        test = needs.tests[needs.test[option]].as_py()
        if needs.min_score[option] == ANY_SCORE:
            return f"a score in the test {test}"
        return f"a score of {needs.min_score[option]:g} or more in the test {test}"
    required = needs.required[option]
    words = ids[required].as_py() if required >= 0 else "a course that is not in the catalogue"
    if needs.min_mark[option] > 0:
        words += f" with a grade of {needs.min_grade[option].as_py()} or better"
    if needs.concurrent[option]:
        words += ", before or alongside"
    return words


def _unmet_restrictions(rules: CourseRules, student: StudentBatch, course: int) -> list[str]:
    sentences = []
    for attribute, restriction in rules.restrictions.by_attribute.items():
        held = student.attributes[attribute]
        for column in np.flatnonzero((restriction.courses == course) & restriction.unmet(held)[0]):
            accepted = restriction.values.take(np.flatnonzero(restriction.accepted[:, column])).to_pylist()
            excluded = restriction.values.take(np.flatnonzero(restriction.excluded[:, column])).to_pylist()
            clauses = [f"only for {attribute} {' or '.join(accepted)}"] if accepted else []
            clauses += [f"not for {attribute} {' or '.join(excluded)}"] if excluded else []
            theirs = " and ".join(held.of(0)) or "not given"
            sentences.append(f"It is {' and '.join(clauses)}, and the student's {attribute} is {theirs}")
    limit = rules.restrictions.credit_limit[course]
    if credits_of(student, rules)[0] >= limit:
        sentences.append(
            f"It is for those under {limit:g} credits, and the student has {_credits(rules, student)}"
        )
    return sentences


def _credits(rules: CourseRules, student: StudentBatch) -> str:
    return f"{credits_of(student, rules)[0]:g} earned or in progress"
