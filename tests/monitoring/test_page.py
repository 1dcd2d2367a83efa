"""The night's page, from a real night, in a real browser."""

import json
import re
import shutil
from datetime import timedelta

import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.artifacts import load_text

from pipeline.monitoring.alerts import Alert, Monitoring
from pipeline.monitoring.capacity import CourseDemand
from pipeline.monitoring.present import Notice, present_page
from pipeline.monitoring.report import Page, render
from pipeline.monitoring.summary import CourseMap
from pipeline.monitoring.words import title_of
from pipeline.runs.events import Evaluated, Extracted, Reviewed
from pipeline.runs.run import published_run
from pipeline.runs.workspace import Workspace
from pipeline.settings import load

MARKUP = '"></title></svg><img src=x.png><b id=markup>R&D ' + "w" * 90
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def night(demo_night):
    return published_run(Workspace(load(workdir=str(demo_night))))


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "These tests need Chromium."
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=FLAGS)


def opened(browser, file, width):
    page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    assert len(requests) == 1
    assert page.locator("script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def test_mlflow_has_the_page_and_the_metrics_and_no_student_is_in_them(night, demo_night):
    current, client = demo_night / "tables/current", MlflowClient(night.workspace.tracker.uri)
    run, page = client.get_run(night.need(Extracted).mlflow_run_id), (current / "report.html").read_text()
    assert load_text(f"{run.info.artifact_uri}/report.html") == page
    assert not re.search(r"S\d{7}", page + (current / "monitoring.json").read_text())
    lists, short = (
        pd.read_parquet(current / f"{name}.parquet") for name in ("major_recommendations", "short_lists")
    )
    short = short[(short.target == "major") & (short.reason_code == "nothing_eligible")]
    students = len({*lists.student_id, *short.student_id})
    assert run.data.metrics["major/lists/short"] == pytest.approx(len(short) / students)
    assert (
        run.data.metrics["major/audit/program/steering"]
        > 0.3
        > run.data.metrics["major/audit/gender/steering"]
    )
    assert run.data.metrics["seconds/review"] > 0
    assert not [tag for tag in run.data.tags if tag.startswith("alert/")]


def test_the_audit_counts_the_sources_groups_and_their_quality_adds_up(night, demo_night):
    summary = json.loads((demo_night / "tables/current/monitoring.json").read_text())["summary"]
    [audit] = [
        each for each in summary["audits"] if (each["target"], each["attribute"]) == ("major", "gender")
    ]
    listed = pd.read_parquet(demo_night / "tables/current/major_recommendations.parquet").student_id
    students = pd.read_sql("SELECT * FROM students", f"sqlite:///{demo_night}/sis.db")
    students = students[students.student_id.isin(listed)]
    assert {group["name"]: group["students"] for group in audit["groups"]} == dict(
        students.gender.value_counts()
    )
    quality = sum(group["quality"] * group["students"] for group in audit["groups"]) / len(students)
    assert quality == pytest.approx(summary["offline"]["major"]["estimate"]["mean"], abs=0.03)


@pytest.mark.parametrize("width", [1200, 390])
def test_the_verdict_comes_first_and_every_picture_is_drawn(browser, night, demo_night, width):
    page = opened(browser, demo_night / "report.html", width)
    assert page.get_by_text("No alerts.").bounding_box()["y"] < 300
    comparisons = night.need(Evaluated).results
    for card, comparison in zip(page.locator("#models div.card").all(), comparisons.values(), strict=True):
        winner = title_of(comparison.verdict.winner, comparison)
        assert winner in page.inner_text("#verdict")
        assert card.locator(".winner td").first.inner_text() == winner
        across = [dot.bounding_box()["x"] for dot in card.locator("circle").all()]
        assert len(across) == len(comparison.results)
        assert across == sorted(across, reverse=True)
        assert across[0] > across[-1] + 20
    assert "ndcg_at" not in page.inner_text("#verdict")
    assert page.locator("#seats tr").count() == 120 + 2
    assert page.locator("#degrees rect").count() > 3
    dot = page.locator("#map .dot").last
    title = page.locator("#map .dot + span").last
    assert not title.is_visible()
    dot.click()
    page.mouse.move(0, 0)
    assert title.is_visible()
    assert page.locator("#lists polyline").count() == 3
    assert page.locator("#audit details[open]").get_by_text("female").is_visible()
    page.get_by_text("Course lists by gender").click()
    assert page.locator("#audit details[open]").count() == 2
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    clipped = (
        "[...document.querySelectorAll('td')].filter(cell => cell.getBoundingClientRect().right > %d).length"
    )
    assert page.evaluate(clipped % (width - 16)) == 0


def test_the_sources_text_stays_text(browser, night, tmp_path):
    summary = night.need(Reviewed).summary
    summary.term = MARKUP
    summary.course_map = CourseMap(dots=[(0.5, 0.5, MARKUP, 0)], legend=[MARKUP], courses=1)
    summary.audits[0].attribute = summary.audits[0].groups[0].name = MARKUP
    summary.trend.insert(0, summary.trend[0].model_copy(update={"as_of": summary.as_of - timedelta(1)}))
    page = Page(
        summary=summary,
        versions=dict.fromkeys(summary.models, "1"),
        tables=night.manifest.rows,
        skipped={},
        earlier_rows={},
        alerts=[Alert(code="drift", message=MARKUP)],
        comparisons=night.need(Evaluated).results,
        notes=[MARKUP],
        limits=Monitoring(),
        refresh=False,
        students=100,
        backfill=False,
        seconds={},
        courses=[CourseDemand(MARKUP, 20, 10, 30, 15, 5, True)],
        mlflow_url=None,
    )
    (file := tmp_path / "report.html").write_bytes(
        present_page(render(page).decode(), [Notice(MARKUP, MARKUP)])
    )
    shown = opened(browser, file, 375)
    assert shown.locator("img, #markup").count() == 0
    assert MARKUP in shown.inner_text("#verdict .alert")
    assert shown.text_content("#map .dot + span") == MARKUP
    assert shown.locator("#trends polyline").first.bounding_box()["width"] > 80
