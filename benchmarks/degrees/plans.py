"""Plans for made-up degrees and students, under Georgia Tech's real prerequisites and seasons."""

import random
import time
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

import numpy as np

from benchmarks import rows
from benchmarks.bench import Bench
from benchmarks.degrees import plain
from benchmarks.degrees.audits import read_rows
from benchmarks.degrees.plain import Row
from benchmarks.degrees.plain_plans import (
    Campus,
    Student,
    fewest_terms,
    group_prerequisites,
    unmet_groups,
    violations,
)
from benchmarks.degrees.product import planner_and_students
from pipeline.planning.degree_plans.advising import advise
from pipeline.planning.degree_plans.tables import plans_table, status_table

STUDENTS, QUICK_STUDENTS = 400, 6
SEED = 31_877
AS_OF, TARGET_TERM = date(2024, 10, 15), "202502"
SPRING, FALL = "02", "08"
MAJORS = 20
LOADS = (12, 15, 15, 16, 18)
LONGEST_PLAN = 20


def degree_plans(bench: Bench) -> list[rows.Row]:
    return measure(bench.source("gatech"), QUICK_STUDENTS if bench.quick else STUDENTS)


def measure(folder: Path, count: int) -> list[rows.Row]:
    """Ours also audits, ranks electives and finds what is critical.

    The peer does none of that, and is told that it need look no further than one term past our plan.
    """
    tables, campus, students, rankings = make_up(folder, count)
    planner, batch = planner_and_students(tables, AS_OF)
    position = {course: at for at, course in enumerate(planner.catalogue.items["course"].ids.to_pylist())}
    ranked = np.array([[position[course] for course in ranking] for ranking in rankings])

    # The first pass compiles.
    advise(planner, batch, ranked)
    started = time.process_time()
    advice = advise(planner, batch, ranked)
    our_seconds = time.process_time() - started
    statuses = status_table(planner, advice).to_pylist()
    started = time.process_time()
    fewest = [
        fewest_terms(campus, student, LONGEST_PLAN if status["problem"] else status["terms_to_go"] + 1)
        for student, status in zip(students, statuses, strict=True)
    ]
    peer_seconds = time.process_time() - started

    plans = defaultdict(list)
    for row in plans_table(planner, advice).to_pylist():
        plans[row["student_id"]].append((row["step"], row["course_id"]))
    quickest = 0
    for student, status, terms in zip(students, statuses, fewest, strict=True):
        plan = plans[status["student_id"]]
        faults = [] if status["problem"] else violations(campus, student, plan)
        rows.require(not faults, f"A plan breaks the rules: {', '.join(faults)}.")
        last_step = None if status["problem"] else max((step for step, _ in plan), default=0)
        rows.require(last_step == status["terms_to_go"], "A plan does not take the terms that it states.")
        rows.require(
            last_step == terms or not status["fewest_proved"], "A proof of the fewest terms is wrong."
        )
        quickest += last_step == terms
    peer = "an integer program for each student (HiGHS)"
    notes = {"data": "gatech", "students": count, "no_plan": fewest.count(None)}
    proved = sum(status["fewest_proved"] for status in statuses)
    return [
        rows.lower("degree_plans", our_seconds, peer_seconds, peer, "CPU s", target=5, **notes),
        rows.higher(
            "degree_plans_quickest", quickest, count, peer, "plans", target=0.99, proved=proved, **notes
        ),
    ]


def make_up(folder: Path, count: int) -> tuple[dict[str, list[Row]], Campus, list[Student], list[list[str]]]:
    """The tables, the same as the peer reads them, and 30 courses for each student in place of a ranking."""
    chance = random.Random(SEED)
    tables = read_rows(folder)
    for term in tables["terms"]:
        term["start_date"] = date.fromisoformat(str(term["start_date"]))
    campus = _campus(tables)
    tables |= _degrees(tables["courses"], campus, chance)
    tables |= {"students": [], "enrollments": []}
    curricula = plain.read_rules(tables)
    students = []
    rankings = []
    for number in range(count):
        key = chance.choice(sorted(curricula))
        accepted = sorted(set().union(*(top.all_courses() for top in curricula[key])))
        grades = _transcript(accepted, campus, chance)
        students.append(Student(curricula[key], grades, chance.choice(LOADS)))
        rankings.append(chance.sample(accepted, 30))
        student = {"student_id": f"{number:07}"}
        tables["students"].append(student | {"major_id": key[0], "load": students[-1].load})
        tables["enrollments"] += [
            student | {"course_id": course, "term_id": "202402", "grade": grade}
            for course, grade in grades.items()
        ]
    return tables, campus, students, rankings


def _campus(tables: dict[str, list[Row]]) -> Campus:
    def offered(ending: str) -> set[str]:
        return {row["course_id"] for row in tables["offerings"] if row["term_id"].endswith(ending)}

    for row in tables["prerequisites"]:
        # The catalogue also asks for S or T, which any pass meets.
        row["min_grade"] = row["min_grade"] if row["min_grade"] in plain.GRADES else None
    credits = {course["course_id"]: course["hours"] for course in tables["courses"]}
    prerequisites = group_prerequisites(tables["prerequisites"])
    return Campus(credits, prerequisites, [offered(SPRING), offered(FALL)], offered(TARGET_TERM))


def _degrees(courses: list[Row], campus: Campus, chance: random.Random) -> dict[str, list[Row]]:
    """A major in each of the largest subjects: a core, a track, a choice, and two ranges of electives."""
    reachable: dict[str, str] = {}
    for _ in range(LONGEST_PLAN):
        running = sorted(set().union(*campus.seasons))
        reachable |= {course: "A" for course in running if not unmet_groups(campus, course, reachable)}
    usable = [
        row for row in courses if row["course_id"] in reachable and row["number"] < "5" and row["hours"]
    ]
    subjects = [subject for subject, _ in Counter(row["subject"] for row in usable).most_common(MAJORS)]
    rules: list[Row] = []
    listings: list[Row] = []

    def add(major: str, name: str, listed: list[Row], **cells: object) -> None:
        rules.append({"major_id": major, "rule_id": f"{major} {name}", **cells})
        listings.extend({"rule_id": f"{major} {name}", **listing} for listing in listed)

    for major in subjects:
        own = [{"course_id": row["course_id"]} for row in usable if row["subject"] == major]
        chance.shuffle(own)
        add(major, "core", own[:12], min_grade="C")
        add(major, "track", [], need=1)
        add(major, "track A", own[12:15], parent_rule_id=f"{major} track")
        add(major, "track B", own[15:18], parent_rule_id=f"{major} track")
        add(major, "choice", own[14:22], need=2)
        upper_level = {"subject": major, "number_from": 3000, "number_to": 4999}
        add(major, "electives", [upper_level], unit="credits", need=9)
        breadth = [{"subject": other, "number_to": 2999} for other in chance.sample(subjects, 3)]
        add(major, "breadth", breadth, unit="credits", need=12)
    return {"degree_rules": rules, "rule_courses": listings}


def _transcript(accepted: list[str], campus: Campus, chance: random.Random) -> dict[str, str]:
    """Up to six terms of the degree's courses and their prerequisites. Some passes are too low to count."""
    grades: dict[str, str] = {}
    for _ in range(chance.randint(0, 6)):
        term = set()
        for course in chance.sample(accepted, 5):
            for _ in range(LONGEST_PLAN):
                groups = unmet_groups(campus, course, grades)
                course = chance.choice(groups[0])["required_course_id"] if groups else course
            term.add(course)
        grades |= {course: chance.choice("AAABBBBCCD") for course in sorted(term - grades.keys())}
    return grades
