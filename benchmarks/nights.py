"""Whole default nights through the command, each run once. The peer is the limit that a night must keep."""

from dataclasses import asdict

from benchmarks.bench import SYNTHETIC, Bench
from benchmarks.campus import SMALLEST, Campus, Cost, demo_night, first_night
from benchmarks.rows import Row, lower, require, worst

STUDENTS = 60_000
COURSES = 5_000


def label(students: int = STUDENTS, courses: int = COURSES) -> str:
    return f"{SYNTHETIC} {students:,} x {courses:,}"


def night_first(bench: Bench) -> list[Row]:
    _, cost = first_night(bench, STUDENTS, COURSES)
    return [_time("night_first", label(), cost, 480, "limit"), _memory("night_first", label(), cost, 4)]


def night_degrees(bench: Bench) -> list[Row]:
    _, cost = first_night(bench, STUDENTS, COURSES)
    seconds = cost.stages["degrees"]
    return [
        lower(
            "night_degrees", seconds, (cost.seconds - seconds) / 2, "half of the rest", data=label(), target=1
        )
    ]


def night_later(bench: Bench) -> list[Row]:
    """The two nights after the first."""
    campus, first = first_night(bench, STUDENTS, COURSES)
    unchanged = campus.night(day=1)
    campus.change_one_percent()
    changed = campus.night(day=2)
    return [
        _time("night_unchanged", label(), unchanged, 0.15 * first.seconds, "15% of the first night"),
        _time("night_changed", label(), changed, 0.5 * first.seconds, "half of the first night"),
    ]


def night_workers(bench: Bench) -> list[Row]:
    two, one = (first_night(bench, STUDENTS, COURSES, workers)[1] for workers in (2, 1))
    notes = {"data": label(), "stages": two.stages, "peer_stages": one.stages}
    evaluation = two.stages["evaluate"], one.stages["evaluate"]
    return [
        lower("night_workers", two.seconds, one.seconds, "one worker", "s", target=1.5, **notes),
        lower("night_workers_evaluate", *evaluation, "one worker", data=label(), target=1.7),
    ]


def night_students(bench: Bench) -> list[Row]:
    first, large = (first_night(bench, students, COURSES)[1] for students in (STUDENTS, 10 * STUDENTS))
    data = label(10 * STUDENTS)
    return [
        _time("night_students", data, large, 12 * first.seconds, "12 x a tenth of the students"),
        _memory("night_students", data, large, 12),
    ]


def night_courses(bench: Bench) -> list[Row]:
    _, cost = first_night(bench, STUDENTS, 10 * COURSES)
    return [_memory("night_courses", label(courses=10 * COURSES), cost, 12) | asdict(cost)]


def night_xuetangx(bench: Bench) -> list[Row]:
    data = "ranked-electives" if bench.quick else "xuetangx-10k"
    source = bench.source(data)
    first_night(bench, *SMALLEST)
    cost = Campus(bench.folder()).night("--source", source)
    return [_time("night_xuetangx", data, cost, 180, "limit"), _memory("night_xuetangx", data, cost, 3)]


def night_review(bench: Bench) -> list[Row]:
    """What the night's page and monitoring add to a first night."""
    rows = {}
    for data, (_, cost) in {
        "demo": demo_night(bench),
        label(): first_night(bench, STUDENTS, COURSES),
    }.items():
        require("review" in cost.stages, "The night recorded no time for review.")
        review = cost.stages["review"]
        limit, share = (cost.seconds - review) / 10, review / cost.seconds
        rows[data] = lower("night_review", review, limit, "a tenth of the rest", target=1, share=share)
    return [worst(rows)]


def _time(name: str, data: str, cost: Cost, limit: float, limit_name: str) -> Row:
    return lower(name, cost.seconds, limit, limit_name, data=data, target=1, **asdict(cost))


def _memory(name: str, data: str, cost: Cost, limit: float) -> Row:
    return lower(f"{name}_memory", cost.peak_gb, limit, "limit", "GB", data=data, target=1)
