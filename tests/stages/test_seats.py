"""Schedules, demand and crowding, as a night and a refresh publish them."""

from datetime import date

import pandas as pd
import pytest

from pipeline.demo import generate, write_sqlite
from tests.nights import AS_OF


def table(site, name):
    return pd.read_parquet(site.workdir / "tables" / "current" / f"{name}.parquet")


@pytest.mark.ops
def test_a_refresh_follows_the_seats_and_gives_the_holdout_arm_no_schedule(site):
    (site.workdir / "sis.db").unlink()
    write_sqlite(generate(240, 40, 0, date.fromisoformat(AS_OF)), site.workdir / "sis.db")
    site.run()
    demand = table(site, "course_demand").set_index("course_id")
    critical = table(site, "degree_plans").query("step == 1 and critical")["course_id"].value_counts()
    assert len(critical)
    assert demand["needed_by"][demand["needed_by"] > 0].to_dict() == critical.to_dict()

    course = table(site, "schedules")["course_id"].mode()[0]
    site.change(
        f"UPDATE offerings SET seats_left = (section_id LIKE '%1') WHERE course_id = '{course}'",
        f"UPDATE offerings SET seats_left = 1000 WHERE course_id != '{course}'",
    )
    site.set(trial={"name": "pilot", "holdout": 0.3})
    site("refresh", "--as-of", AS_OF)
    assert table(site, "course_demand").set_index("course_id")["seats_left"][course] == 1
    assert table(site, "schedules").query("course_id == @course")["student_id"].nunique() == 1
    assert set(table(site, "course_recommendations").query("crowded")["course_id"]) == {course}

    arms = table(site, "trial_arms").groupby("arm")["student_id"].agg(set)
    scheduled = set(table(site, "schedules")["student_id"])
    assert scheduled <= arms["shown"]
    assert len(scheduled) > 0.8 * len(arms["shown"])
