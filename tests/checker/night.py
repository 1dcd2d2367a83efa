"""All of a run's tables together. Each fault is a pair of the student, or None, and what is wrong."""

from collections import Counter, defaultdict

from tests.checker.lists import list_faults
from tests.checker.source import CATALOGUES, by_student

DEFAULT_LOAD = 15


def night_faults(source, tables, top_n):
    faults = []
    for name, rows in tables.items():
        strangers = {row["student_id"] for row in rows if "student_id" in row} - source.owed
        faults += [(student, f"is owed no row in {name}") for student in sorted(strangers)]
    tables = {
        name: [row for row in rows if "student_id" not in row or row["student_id"] in source.owed]
        for name, rows in tables.items()
    }
    for target in CATALOGUES:
        published = tables.get(f"{target}_recommendations")
        if published is not None:
            published = sorted(published, key=lambda row: row["rank"])
            faults += list_faults(source, published, target, top_n)
            faults += short_list_faults(source, published, tables["short_lists"], target, top_n)
    if "degree_status" in tables:
        faults += status_faults(source, tables["degree_status"])
        faults += progress_faults(source, tables["degree_progress"])
        faults += plan_faults(source, tables["degree_plans"])
    if "schedules" in tables:
        faults += schedule_faults(source, tables["schedules"])
    return faults


def short_list_faults(source, published, short_lists, target, top_n):
    lengths = Counter(row["student_id"] for row in published)
    said = {
        row["student_id"]: (row["listed"], row["reason_code"])
        for row in short_lists
        if row["target"] == target
    }
    for student in sorted(source.owed):
        applies = target != "major" or source.may_choose_a_major(student)
        code = "nothing_eligible" if applies else "not_applicable"
        expected = (lengths[student], code) if lengths[student] < top_n else None
        if said.get(student) != expected:
            yield student, f"has {said.get(student)} for {target} in short_lists, not {expected}"


def status_faults(source, rows):
    by_whom = by_student(rows)
    for student in sorted(source.owed):
        expected = {}
        for major, year in source.declared(student).items():
            if source.has_completed(student, major, year):
                expected[major] = "complete"
            elif source.has_completed(student, major, year, hopeful=True):
                expected[major] = "complete_if_passed"
            else:
                expected[major] = "incomplete"
        said = {row["major_id"]: row["status"] for row in by_whom[student]}
        if said != expected:
            yield student, f"has the degree status {said}, not {expected}"


def progress_faults(source, rows):
    """A student is audited by the rules of their own degrees and catalogue years."""
    for row in rows:
        student = row["student_id"]
        declared = source.declared(student)
        rule = source.degrees.rules[row["rule_id"]]
        while rule.get("parent_rule_id"):
            rule = source.degrees.rules[rule["parent_rule_id"]]
        major = row["major_id"]
        if major not in declared or rule not in source.degrees.top_rules(major, declared[major]):
            yield student, f"does not follow {row['rule_id']}"


def plan_faults(source, rows):
    """Registration would accept each step, if everything before it is passed."""
    for student, plan in by_student(rows).items():
        steps = defaultdict(set)
        for row in plan:
            steps[row["step"]].add(row["course_id"])
        applicant = source.applicant(student)
        for step in range(1, max(steps) + 1):
            for course in sorted(steps[step]):
                refusal = applicant.refusal(course, steps[step])
                if refusal:
                    yield student, f"cannot take {course} at step {step}: {refusal}"
                if step == 1 and not source.timetable.components[course]:
                    yield student, f"cannot take {course} at step 1: not offered"
            if credits_of(source, steps[step]) > load_of(source, student):
                yield student, f"is overloaded at step {step}"
            applicant = applicant.having_passed(steps[step])


def schedule_faults(source, rows):
    timetable = source.timetable
    booked_by = by_student(
        row
        for row in source.rows["enrollments"]
        if row["term_id"] == source.term and row["status"] == "registered"
    )
    for student, schedule in by_student(rows).items():
        sections = [(row["course_id"], row["section_id"]) for row in schedule]
        courses = {course for course, _ in sections}
        booked = [
            (row["course_id"], row["section_id"]) for row in booked_by[student] if row.get("section_id")
        ]
        barred = courses - source.eligible(student, "course").keys()
        if barred:
            yield student, f"may not take {sorted(barred)}"
            continue
        for course, refusal in source.refusals(student, courses).items():
            yield student, f"cannot take {course} in this schedule: {refusal}"
        for clash in timetable.clashes(sections + booked):
            if not set(clash) <= set(booked):
                yield student, f"has the clash {clash}"
        for course in timetable.incomplete(sections):
            yield student, f"does not have one section of each component of {course}"
        everything = courses | {row["course_id"] for row in booked_by[student]}
        if credits_of(source, everything) > load_of(source, student):
            yield student, "has a schedule above their load"
    for section in timetable.overfilled([(row["course_id"], row["section_id"]) for row in rows]):
        yield None, f"{section} is overfilled"


def credits_of(source, courses):
    return sum(source.items["course"][course]["hours"] for course in courses)


def load_of(source, student):
    return source.students[student].get("load") or DEFAULT_LOAD
