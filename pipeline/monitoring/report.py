"""The night's page: one file, with no script and no outside request."""

from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from pipeline.evaluation.results import ComparisonResult
from pipeline.monitoring import words
from pipeline.monitoring.alerts import Alert, Monitoring
from pipeline.monitoring.capacity import CourseDemand
from pipeline.monitoring.summary import Summary, TrendPoint

TRENDS = {
    "{target}/quality": ("{Target} ranking score", ".3f"),
    "{target}/drift": ("{Target} choices that moved", ".0%"),
    "{target}/lists/churn": ("{Target} suggestions that are new", ".0%"),
    "{target}/lists/fallback": ("{Target} lists that are not personal", ".0%"),
}
SOURCE_TRENDS = {
    "rows/enrollments": ("Enrolment rows", ",.0f"),
    "rows/students": ("Student rows", ",.0f"),
    "course/lists/short": ("Short course lists", ".0%"),
    "course/seats/overflow": ("Expected enrolments with no seat", ".0%"),
}


@dataclass(frozen=True)
class Page:
    summary: Summary
    versions: dict[str, str]
    """By target, the registered model's version."""
    tables: dict[str, int]
    skipped: dict[str, str]
    earlier_rows: dict[str, int]
    alerts: list[Alert]
    comparisons: dict[str, ComparisonResult]
    notes: list[str]
    """The source's warnings, and how it was read."""
    limits: Monitoring
    students: int
    backfill: bool
    refresh: bool
    seconds: dict[str, float]
    courses: list[CourseDemand]
    mlflow_url: str | None


@dataclass(frozen=True)
class Line:
    """A metric over the nights, in percent of its chart from the top left. The scale starts at zero."""

    title: str
    latest: str
    highest: str
    dots: list[tuple[float, float, str]]
    new_terms: list[float]


def render(page: Page) -> bytes:
    return fill("report.html", **vars(page), lines=_lines(page.summary)).encode()


def bare(alerts: list[Alert]) -> bytes:
    """What stands in for a page that could not be made."""
    return fill("bare.html", alerts=alerts).encode()


def fill(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    templates.filters["as"] = _formatted
    templates.globals["words"] = words
    return templates


def _formatted(value: Any, form: str) -> str:
    return "–" if value is None else format(value, form)


def _lines(summary: Summary) -> list[Line]:
    wanted = {
        name.format(target=target): (title.format(Target=target.capitalize()), form)
        for target in summary.models
        for name, (title, form) in TRENDS.items()
    }
    return [
        _line(summary.trend, name, title, form)
        for name, (title, form) in (wanted | SOURCE_TRENDS).items()
        if len(summary.trend) > 1 and any(name in point.values for point in summary.trend)
    ]


def _line(trend: list[TrendPoint], name: str, title: str, form: str) -> Line:
    def across(day: date) -> float:
        return round(100 * (day - trend[0].as_of) / (trend[-1].as_of - trend[0].as_of), 1)

    values = {point.as_of: point.values[name] for point in trend if name in point.values}
    # Without a least height, a share that wavers near zero would look like a crisis.
    top = max(*values.values(), 0.1)
    return Line(
        title=title,
        latest=_formatted(values.get(trend[-1].as_of), form),
        highest=format(top, form),
        dots=[
            (across(day), round(100 - 100 * value / top, 1), f"{day}: {value:{form}}")
            for day, value in values.items()
        ],
        new_terms=[across(new.as_of) for old, new in pairwise(trend) if old.term != new.term],
    )
