"""The work folder's page shows the present, a fault alerts while it lasts, and a trial holds over nights."""

import json

import pandas as pd

from tests.nights import AS_OF
from tests.stages.traces import traces_of

FILL_UP = "UPDATE offerings SET seats_left = 0 WHERE course_id NOT IN ('CS-101', 'BIO-101')"


def page(site):
    return (site.workdir / "report.html").read_text()


def refresh(site, *options):
    """The codes of its alerts."""
    told = json.loads(site("refresh", "--as-of", AS_OF, "--json", *options).out)
    return [alert["code"] for alert in told["alerts"]]


def test_a_failure_and_a_rollback_head_the_page_until_a_good_night(running_site):
    site = running_site
    assert "No alerts" in page(site)
    site.change("ALTER TABLE students RENAME COLUMN opt_out TO xyz")
    site.run(status=2)
    assert "No alerts" not in page(site)
    assert (
        page(site).index("The latest run failed")
        < page(site).index("column opt_out")
        < page(site).index("<h1>")
    )
    site.change("ALTER TABLE students RENAME COLUMN xyz TO opt_out")
    refresh(site)
    assert "No alerts" in page(site)
    site("rollback")
    assert "No alerts" not in page(site)
    assert "was rolled back" in page(site)
    assert [run.data.tags["published"] for run in site.nights() if run.info.status == "FINISHED"] == [
        "true",
        "false",
    ]
    site("status", "--set", "monitoring.export_hours=0.0001")
    assert "The tables are stale" in page(site)


def test_a_fault_alerts_for_as_long_as_it_lasts(running_site):
    site = running_site
    site.set(publish={"sql": "sqlite:///out.db", "object_storage": "copy", "keep_runs": 1})
    site.set(monitoring={"short_share": 1})
    site.change("CREATE TABLE seats AS SELECT * FROM offerings", FILL_UP)
    for _ in range(3):
        assert "short_lists" in refresh(site)
        assert "No alerts" not in page(site)
    site.change("DROP TABLE offerings", "ALTER TABLE seats RENAME TO offerings")
    assert refresh(site) == []


def test_a_model_that_is_clearly_worse_than_the_one_it_replaced_says_so(running_site, monkeypatch):
    site = running_site
    monkeypatch.setattr(
        "pipeline.models.popular.Popular.add_scores", lambda self, batch, out: out.__imul__(-1)
    )
    site.run("--set", "seed=1", model="popular")
    assert "Most popular does" in site.printed.out
    assert "worse_model" in refresh(site)
    assert "worse_model" not in refresh(site, "--accept-shrink")


def test_a_trial_withholds_lists_and_its_arms_last(running_site):
    site = running_site
    everyone = site.students()
    site.set(trial={"name": "advice", "holdout": 0.3})
    assert refresh(site) == []
    tables = {file.stem: pd.read_parquet(file) for file in site.workdir.glob("tables/current/*.parquet")}
    arms = tables["trial_arms"]
    withheld = set(arms.student_id[arms.arm == "holdout"])
    assert 0.2 < len(withheld) / len(arms) < 0.4
    assert site.students() == sorted(set(everyone) - withheld)
    assert not withheld & set(tables["schedules"].student_id)
    assert set(tables["short_lists"].query("reason_code == 'holdout' and listed == 0").student_id) == withheld
    assert "could detect a rise" in page(site)

    [file] = site.workdir.glob("trials/*")
    first_lists = pd.read_parquet(file)
    assert first_lists.query("arm == 'holdout'").courses.map(len).max() == 10
    site("rollback")
    site.change(FILL_UP)
    refresh(site)
    assert pd.read_parquet(file).astype(str).equals(first_lists.astype(str))
    site("forget", min(withheld))
    assert not traces_of(site, min(withheld))
    assert len(pd.read_parquet(file)) == len(first_lists) - 1
