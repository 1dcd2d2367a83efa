"""Small random campuses with every kind of rule, as the rows of the input tables."""

import random
from datetime import date

from benchmarks.degrees import plain
from benchmarks.degrees.plain_plans import Campus, Student, group_prerequisites

AS_OF = date(2025, 10, 1)
TERMS = {"S25": date(2025, 1, 15), "F25": date(2025, 8, 25), "S26": date(2026, 1, 15)}


def random_campus(seed, students, courses=14):
    """The tables, and the campus and its students as the reference reads them. Each student has a major."""
    chance = random.Random(seed)
    catalogue = [
        {"course_id": f"C{n:02}", "subject": "AB"[n % 2], "number": str(100 + n), "hours": hours}
        for n, hours in enumerate(chance.choices([1, 1.5, 3, 3, 3, 4, 4], k=courses))
    ]
    ids = [course["course_id"] for course in catalogue]
    spring, fall = ({course for course in ids if chance.random() < 0.8} for _ in range(2))
    min_credits = {chance.choice(ids): 12} if seed % 3 == 0 else {}
    barring = [tuple(chance.sample(ids, 2)) for _ in range(seed % 2 * 2)]
    tables = {
        "courses": catalogue,
        "terms": [{"term_id": term, "start_date": start, "minor": False} for term, start in TERMS.items()],
        "offerings": [{"course_id": course, "term_id": "S26"} for course in sorted(spring)]
        + [{"course_id": course, "term_id": "F25"} for course in sorted(fall)],
        "prerequisites": _prerequisites(ids, chance),
        "restrictions": [
            {"course_id": course, "attribute": "min_credits", "value": str(credits)}
            for course, credits in min_credits.items()
        ],
        "antirequisites": [{"course_id": course, "barred_by_course_id": other} for course, other in barring],
        **{name: [] for name in ("degree_rules", "rule_courses", "students", "enrollments")},
    }
    people = []
    for number in range(students):
        student = f"S{number:03}"
        for _ in range(chance.randint(1, 3)):
            _add_rule(tables, f"M{number}", None, ids, chance, depth=0)
        grades = {course: chance.choice("ABCD") for course in chance.sample(ids, chance.randint(0, 8))}
        load = chance.choice([5, 6, 7, 9])
        tables["students"].append({"student_id": student, "major_id": f"M{number}", "load": load})
        tables["enrollments"] += [
            {"student_id": student, "course_id": course, "term_id": "S25", "grade": grade}
            for course, grade in grades.items()
        ]
        people.append((f"M{number}", grades, load))
    credits = {course["course_id"]: course["hours"] for course in catalogue}
    prerequisites = group_prerequisites(tables["prerequisites"])
    campus = Campus(credits, prerequisites, [spring, fall], spring, min_credits, barring)
    rules = plain.read_rules(tables)
    return tables, campus, [Student(rules[major, None], grades, load) for major, grades, load in people]


def _prerequisites(ids, chance):
    rows = []
    for place, course in enumerate(ids[3:], 3):
        for group in range(chance.choice([0, 1, 1, 2])):
            for required in chance.sample(ids[:place], chance.randint(1, 2)):
                cells = {"concurrent": chance.random() < 0.2, "min_grade": chance.choice([None, None, "C"])}
                rows.append(
                    {"course_id": course, "required_course_id": required, "group": str(group)} | cells
                )
    lecture, lab = ids[:2]
    for course, required in ((lecture, lab), (lab, lecture))[: chance.randint(0, 2)]:
        rows.append({"course_id": course, "required_course_id": required, "group": "0", "concurrent": True})
    return rows


def _add_rule(tables, major, parent, ids, chance, depth):
    rule = f"R{len(tables['degree_rules']):04}"
    unit = chance.choice(["courses", "credits"] + ["rules"] * (depth < 2))
    children = {
        "courses": 0,
        "rules": chance.randint(1, 3),
        "credits": chance.choice([0, 0, 2]) * (depth < 2),
    }[unit]
    needs = {
        "courses": [None, 1, 1, 2],
        "rules": [None, 1, max(children - 1, 1)],
        "credits": [3, 4, 5.5, 7, 10],
    }
    need = chance.choice(needs[unit])
    tables["degree_rules"].append(
        {
            "major_id": major,
            "rule_id": rule,
            "parent_rule_id": parent,
            "unit": unit,
            "need": need,
            "at_most": chance.choice([None, None, 3, 5]),
            "min_grade": chance.choice([None, None, None, "C", "B"]),
            "shares": chance.random() < 0.2,
        }
    )
    if unit != "rules":
        listed = chance.sample(ids, chance.randint(2, 3 if need is None else 5))
        tables["rule_courses"] += [{"rule_id": rule, "course_id": course} for course in listed]
    if unit == "credits" and chance.random() < 0.5:
        tables["rule_courses"] += [
            {"rule_id": rule, "subject": chance.choice("AB"), "number_from": 103, "number_to": 111},
            {"rule_id": rule, "course_id": chance.choice(ids), "exclude": True},
        ]
    for _ in range(children):
        _add_rule(tables, major, rule, ids, chance, depth + 1)
