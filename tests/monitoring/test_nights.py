"""A simulated run of nights across the start of a term, with one injected drift."""

import json
import os
import shutil
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient
from sklearn.metrics import ndcg_score

from pipeline.demo import generate
from pipeline.demo.calendar import terms_on_record
from pipeline.runs.events import Evaluated, Extracted, Reviewed
from pipeline.runs.request import Request
from pipeline.runs.review import review
from pipeline.runs.run import Run
from pipeline.runs.runner import run_all
from pipeline.runs.workspace import Workspace
from pipeline.settings import load

pytestmark = pytest.mark.ops

START = terms_on_record(date(2026, 3, 1))[-1].start
DAYS = [START + timedelta(days) for days in (-6, -4, 0, 1, 2, 3)]
DRIFTED = 4
LEFT_OUT = {"participations", "activities", "degree_rules", "rule_courses", "declarations", "overrides"}


def export(folder, number):
    tables = generate(800, 80, 0, DAYS[number])
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, table in tables.items():
        if name not in LEFT_OUT:
            pq.write_table(table, folder / f"{name}.parquet")
    rows = tables["enrollments"].to_pandas()
    if number == 0:
        rows = rows.sample(frac=0.997, random_state=0)
    if number >= DRIFTED:
        running = rows[rows.status == "in_progress"]
        moved = running.sample(frac=0.5, random_state=0).index
        rows.loc[moved, "course_id"] = np.resize(running.course_id.unique()[:5], len(moved))
    rows.drop_duplicates(["student_id", "course_id", "term_id"]).to_parquet(folder / "enrollments.parquet")
    exported = datetime.combine(DAYS[number], time(12)).timestamp()
    for file in folder.iterdir():
        os.utime(file, (exported, exported))
    return rows


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    root = tmp_path_factory.mktemp("nights")
    changes = ["audit_columns=[gender]", "publish.keep_runs=1"]
    settings = load(None, changes, source=str(root / "sis"), workdir=str(root / "work"))
    nights = []
    for number, day in enumerate(DAYS):
        rows, night = export(root / "sis", number), Run(Workspace(settings), f"night{number}")
        request = Request(as_of=day, model="ease")
        run_all(night, request)
        nights.append(
            {
                "rows": rows,
                "summary": night.need(Reviewed).summary,
                "alerts": night.need(Reviewed).alerts,
                "evaluated": night.need(Evaluated),
                "mlflow": MlflowClient(night.workspace.tracker.uri)
                .get_run(night.need(Extracted).mlflow_run_id)
                .data,
                "lists": pd.read_parquet(root / "work/tables/current/course_recommendations.parquet"),
                "page": (root / "work/tables/current/report.html").read_text(),
            }
        )
    return settings, nights


def test_a_new_term_is_no_alert_and_the_drift_is_one_for_as_long_as_it_lasts(simulated):
    _, nights = simulated
    assert nights[1]["summary"].term != nights[2]["summary"].term
    assert [[alert.code for alert in night["alerts"]] for night in nights] == [
        [],
        [],
        [],
        [],
        ["drift"],
        ["drift"],
    ]
    drifted = nights[DRIFTED]
    assert drifted["mlflow"].tags["alert/drift"] == drifted["alerts"][0].message
    assert drifted["mlflow"].metrics["course/drift"] > 0.2 > nights[2]["mlflow"].metrics["course/drift"]
    assert "Needs attention" in drifted["page"]


def test_trends_outlive_pruned_runs(simulated):
    settings, nights = simulated
    assert Workspace(settings).publisher.manifest("night0") is None
    trend = nights[-1]["summary"].trend
    assert [point.as_of for point in trend] == DAYS
    for point, night in zip(trend[1:], nights[1:], strict=True):
        for name in ("rows/enrollments", "course/lists/churn", "course/seats/overflow"):
            assert point.values[name] == pytest.approx(night["mlflow"].metrics[name])
    assert [night["summary"].unchanged_nights for night in nights] == [0, 0, 0, 1, 0, 1]
    assert "Course suggestions that are new" in nights[-1]["page"]


@pytest.mark.parametrize("number", [2, DRIFTED])
def test_the_outcome_scores_the_last_lists_before_the_term(simulated, number):
    _, nights = simulated
    eve, term = nights[1], nights[1]["summary"].term
    assert not eve["summary"].outcomes
    [outcome] = nights[number]["summary"].outcomes
    assert (outcome.run_id, outcome.term) == ("night1", term)
    offline = eve["evaluated"].results["course"].results["ease"].metrics["next/ndcg_at_10"]
    assert outcome.offline.estimate == offline

    def pairs(rows):
        return {(row.student_id, row.course_id) for row in rows[rows.term_id == term].itertuples()}

    booked = pairs(eve["rows"])
    assert booked
    chosen, expected = pairs(nights[number]["rows"]) - booked, []
    for student, listed in eve["lists"].groupby("student_id"):
        if theirs := {course for who, course in chosen if who == student}:
            courses = [*listed.course_id, *[None] * 10, *theirs - set(listed.course_id)]
            expected.append(ndcg_score([[c in theirs for c in courses]], [-np.arange(len(courses))], k=10))
    assert outcome.students == len(expected)
    assert nights[number]["mlflow"].metrics["course/outcome/ndcg_at_10"] == pytest.approx(np.mean(expected))
    assert f"Course, term {term}" in nights[number]["page"]


def test_the_forecast_is_scored_once_its_term_has_begun(simulated):
    _, nights = simulated
    assert not nights[1]["summary"].forecasts
    [forecast] = nights[2]["summary"].forecasts
    assert forecast.term == nights[1]["summary"].term
    assert forecast.expected == pytest.approx(forecast.came, rel=0.3)
    assert nights[2]["mlflow"].metrics["course/forecast/error"] == pytest.approx(forecast.error)
    assert f"Demand forecast, term {forecast.term}" in nights[2]["page"]


def test_a_backfill_is_compared_with_no_later_night(simulated):
    night = Run(Workspace(simulated[0]), "backfill")
    run_all(night, Request(as_of=DAYS[0], model="ease"))
    summary = night.need(Reviewed).summary
    assert (len(summary.trend), summary.outcomes, summary.changes) == (1, [], {})
    assert night.workspace.publisher.current().run_id != "backfill"


def test_a_fault_in_the_review_alerts_and_the_tables_still_go_out(simulated, monkeypatch, caplog):
    def broken(*_):
        raise KeyError("S0001234")

    night = Run(Workspace(simulated[0]), "faulty")
    monkeypatch.setitem(review.PARTS, "the group audit", broken)
    monkeypatch.setattr("pipeline.monitoring.report.render", broken)
    run_all(night, Request(as_of=DAYS[-1], model="ease"))
    current = night.settings.workdir / "tables/current"
    alert = night.need(Reviewed).alerts[-1]
    assert night.workspace.publisher.current().run_id == "faulty"
    assert alert.code == "review_failed"
    assert "the group audit (KeyError); the page (KeyError)" in (current / "report.html").read_text()
    assert "S0001234" not in alert.message + caplog.text
    assert json.loads((current / "monitoring.json").read_text())["summary"]["outcomes"]
    assert len(night.need(Reviewed).summary.trend) == len(DAYS)
