"""Audits of made-up transcripts against Northeastern's real degree rules."""

import math
import random
import time
from datetime import date
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import rows
from benchmarks.bench import Bench
from benchmarks.degrees import plain
from benchmarks.degrees.plain import Key, PlainRule, Row
from benchmarks.degrees.product import planner_and_students
from pipeline.academics.degrees.audit import Auditor
from pipeline.kernels.degrees.progress import MET

TRANSCRIPTS, QUICK_TRANSCRIPTS = 5000, 40
SEED = 20_417


def degree_audit(bench: Bench) -> list[rows.Row]:
    return measure(bench.source("northeastern"), QUICK_TRANSCRIPTS if bench.quick else TRANSCRIPTS)


def read_rows(folder: Path) -> dict[str, list[Row]]:
    tables = {file.stem: pq.read_table(file).to_pylist() for file in folder.glob("*.parquet")}
    for course in tables["courses"]:
        course["number"] = str(course["number"])
    return tables


def measure(folder: Path, transcripts: int) -> list[rows.Row]:
    """Both sides read the rules before the clock starts. Ours also works out where each rule stands."""
    tables = read_rows(folder)
    credits = {course["course_id"]: course["hours"] for course in tables["courses"]}
    curricula = plain.read_rules(tables)
    chance = random.Random(SEED)
    keys = _draw_curricula(curricula, credits, transcripts, chance)
    records = [_transcript(curricula[key], credits, chance) for key in keys]
    ids = [f"{student:07}" for student in range(transcripts)]
    tables["students"] = [
        {"student_id": student, "major_id": major, "catalog_year": year}
        for student, (major, year) in zip(ids, keys, strict=True)
    ]
    tables["enrollments"] = [
        {"student_id": student, "course_id": course, "grade": grade}
        for student, grades in zip(ids, records, strict=True)
        for course, grade in grades.items()
    ]
    planner, students = planner_and_students(tables, date(2024, 1, 1))

    def ours(count: int) -> list[tuple[bool, float | None]]:
        auditor = Auditor(planner.rules, students[:count])
        audits = map(auditor.audit, range(count), auditor.declared_curricula.tolist(), strict=True)
        return [
            (
                audit.progress.worst_top_status == MET,
                None if math.isnan(audit.credits_to_go) else audit.credits_to_go,
            )
            for audit in audits
        ]

    ours(QUICK_TRANSCRIPTS)
    started = time.process_time()
    found = ours(transcripts)
    our_seconds = time.process_time() - started
    expected = [
        plain.credits_to_go(curricula[key], credits, grades)
        for key, grades in zip(keys, records, strict=True)
    ]
    peer_seconds = time.process_time() - started - our_seconds

    wrong = sum(answer != (to_go == 0, to_go) for answer, to_go in zip(found, expected, strict=True))
    rows.require(wrong == 0, f"{wrong} of {transcripts} audits differ from the integer program's.")
    notes = {"transcripts": transcripts, "complete": expected.count(0), "impossible": expected.count(None)}
    peer = "an integer program for each student (HiGHS)"
    return [
        rows.lower(
            "degree_audit", our_seconds, peer_seconds, peer, "CPU s", data="northeastern", target=20, **notes
        )
    ]


def _draw_curricula(
    curricula: dict[Key, list[PlainRule]], credits: dict[str, float], count: int, chance: random.Random
) -> list[Key]:
    """The scraped rules of many majors cannot be completed. Those get only a tenth of their share."""
    keys = chance.sample(sorted(curricula), min(count, len(curricula)))
    weights = [1 if plain.credits_to_go(curricula[key], credits, {}) is None else 10 for key in keys]
    return chance.choices(keys, weights, k=count)


def _transcript(tops: list[PlainRule], credits: dict[str, float], chance: random.Random) -> dict[str, str]:
    """Courses picked to meet each rule, and a few more. Half of the transcripts then lose up to three."""
    taken: list[str] = []

    def meet(rule: PlainRule) -> None:
        before = len(taken)
        if rule.unit == "rules":
            for child in chance.sample(rule.children, min(int(rule.need), len(rule.children))):
                meet(child)
            return
        parts: list[str | PlainRule] = [*rule.courses, *rule.children]
        for part in chance.sample(parts, len(parts)):
            new = taken[before:]
            if (len(new) if rule.unit == "courses" else sum(map(credits.__getitem__, new))) >= rule.need:
                return
            if isinstance(part, PlainRule):
                meet(part)
            elif part not in taken:
                taken.append(part)

    for top in sorted(tops, key=lambda rule: len(rule.all_courses())):
        meet(top)
    accepted = sorted(set().union(*(top.all_courses() for top in tops)))
    taken += chance.sample(accepted, min(chance.randint(0, 3), len(accepted)))
    lost = chance.sample(taken, min(chance.choice([0, 0, 0, 1, 2, 3]), len(taken)))
    return {course: "A" for course in taken if course not in lost}
