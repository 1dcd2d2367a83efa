"""Checks a table of schedules against the rows of `offerings`. It shares no code with the scheduler."""

import pandas as pd

from benchmarks.rows import require

SECTION = ["course_id", "section_id"]


def check_schedules(schedules: pd.DataFrame, offerings: pd.DataFrame) -> None:
    """`offerings` holds the target term's rows, and names every section."""
    sections = offerings.drop_duplicates(SECTION).fillna({"component": ""})
    seated = schedules[["student_id", *SECTION]].merge(sections, on=SECTION)
    require(len(seated) == len(schedules), "A schedule has a section that is not offered.")

    filled = seated.groupby(SECTION)["student_id"].transform("size")
    require(not (filled > seated["seats_left"]).any(), "A section is overfilled.")

    components = seated["course_id"].map(sections.groupby("course_id")["component"].nunique())
    attended = seated.groupby(["student_id", "course_id"])["component"]
    one_of_each = (attended.transform("size") == components) & (attended.transform("nunique") == components)
    require(one_of_each.all(), "A student lacks a component of a course, or has two sections of one.")

    timed = offerings.dropna(subset=["days", "start_time", "end_time"])
    meetings = timed.assign(day=timed["days"].map(list)).explode("day")
    week = schedules[["student_id", *SECTION]].merge(meetings, on=SECTION)
    week = week.sort_values(["student_id", "day", "start_time"])
    before = week.groupby(["student_id", "day"])["end_time"].shift().fillna("")
    require((before <= week["start_time"]).all(), "A student has a clash.")
