"""What needs a person's attention, though the night went on."""

from collections.abc import Iterator

from pydantic import BaseModel, Field

from pipeline.config import Config
from pipeline.data.schema import RECORD_TABLES
from pipeline.monitoring.summary import Summary

FEWEST_NEW_ROWS = 100
STEADY_GROUP = 50
"""In a smaller group, chance alone would now and then pass for steering."""


class Alert(BaseModel, frozen=True):
    code: str
    message: str


class Monitoring(Config):
    export_hours: float = Field(48, gt=0)
    """Alert when the export is older than this."""
    unchanged_nights: int = Field(14, ge=1)
    """Alert when the source has been identical for this many nights."""
    row_growth: float = Field(0.5, gt=0)
    """Alert when `students` or a table of choices grows by more than this share in a night."""
    drift: float = Field(0.2, ge=0, le=1)
    """Alert when more than this share of a recent term's choices has moved to other items."""
    churn: float = Field(0.5, ge=0, le=1)
    """Alert when more than this share of returning students' recommendations is new."""
    fallback_rise: float = Field(0.15, ge=0, le=1)
    """Alert when the share of lists with no personal reason rises by more than this in a night."""
    short_rise: float = Field(0.15, ge=0, le=1)
    """Alert when the share of short lists rises by more than this in a night."""
    overflow_rise: float = Field(0.15, ge=0, le=1)
    """Alert when the share of expected takers who would find no seat rises by more than this in a night."""
    steering: float = Field(0.15, ge=0, le=1)
    """Alert when an audited group's first suggested majors differ from other students' by this much more
    than their own choices do."""


def find_alerts(now: Summary, before: Summary | None, limits: Monitoring) -> list[Alert]:
    """One for each code, since a code is a tag in MLflow."""
    found = [*_source(now, limits), *_steering(now, limits)]
    # A new term rightly brings new rows, offerings, seats and lists. Drift allows for that by itself.
    if before and before.term == now.term and not any(drift.arrived for drift in now.drift.values()):
        found += _growth(now, before, limits)
        # New lists follow from drift, and are no second fault.
        if before.top_n == now.top_n and "drift" not in dict(found):
            found += _lists(now, before, limits)
    return [
        Alert(code=code, message=" ".join(message for theirs, message in found if theirs == code))
        for code in dict(found)
    ]


def _source(now: Summary, limits: Monitoring) -> Iterator[tuple[str, str]]:
    if (now.export_hours or 0) > limits.export_hours:
        yield (
            "stale_export",
            f"The export is {now.export_hours:,.0f} hours old. Check the job that writes it.",
        )
    if now.unchanged_nights >= limits.unchanged_nights:
        yield "unchanged_source", f"The source has not changed for {now.unchanged_nights} nights."
    for target, drift in now.drift.items():
        if drift.distance > limits.drift:
            moved = f"{drift.distance:.0%} of the {target} choices in {drift.period} have moved"
            yield "drift", f"{moved}, most of all to {drift.gainer}."


def _growth(now: Summary, before: Summary, limits: Monitoring) -> Iterator[tuple[str, str]]:
    for table in RECORD_TABLES:
        old, new = before.rows.get(table), now.rows.get(table, 0)
        if old and new - old >= FEWEST_NEW_ROWS and new - old > limits.row_growth * old:
            yield "row_growth", f"{table} grew from {old:,} to {new:,} rows."


def _lists(now: Summary, before: Summary, limits: Monitoring) -> Iterator[tuple[str, str]]:
    for target, change in now.changes.items():
        if change.short_rise > limits.short_rise:
            yield "short_lists", f"Another {change.short_rise:.0%} of students have a short {target} list."
        # Another model, or one that was tuned afresh, is meant to give other lists.
        if (before.models.get(target), before.tuning_key) != (now.models[target], now.tuning_key):
            continue
        if change.churn > limits.churn:
            yield "list_churn", f"{change.churn:.0%} of the {target} recommendations are new tonight."
        if change.fallback_rise > limits.fallback_rise:
            share = f"Another {change.fallback_rise:.0%} of students"
            yield "fallback_lists", f"{share} have no personal reason in their {target} list."
    if now.demand and before.demand and now.demand.overflow - before.demand.overflow > limits.overflow_rise:
        shares = f"{now.demand.overflow:.0%} of expected takers, up from {before.demand.overflow:.0%},"
        worst = "".join(
            f" {each.course} expects {each.expected:,.0f} for {each.seats:,} left."
            for each in now.demand.courses[:3]
        )
        yield "seat_demand", f"{shares} would find no seat.{worst}"


def _steering(now: Summary, limits: Monitoring) -> Iterator[tuple[str, str]]:
    for audit in now.audits:
        gaps = [each.steering - (each.own_gap or 0) for each in audit.groups if each.students >= STEADY_GROUP]
        if audit.named and audit.target == "major" and max(gaps, default=0) > limits.steering:
            differ = f"The first suggested major differs by {audit.attribute}"
            yield "group_steering", f"{differ}, {100 * max(gaps):.0f} points more than students' own choices."
