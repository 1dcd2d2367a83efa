"""What needs a person's attention, though the night went on. An alert lasts for as long as its fault does."""

from collections.abc import Iterator

from pydantic import BaseModel, Field

from pipeline.config import Config
from pipeline.data.schema import INTERACTIONS
from pipeline.monitoring.summary import Summary
from pipeline.monitoring.words import words_for
from pipeline.redaction import printable

FEWEST_NEW_ROWS = 100
STEADY_GROUP = 50
"""In a smaller group, chance alone would now and then pass for steering."""
IF_INTENDED = "If it is intended, run once with --accept-shrink."
REMEDIES = {
    "stale_export": "Check the job that writes it.",
    "unchanged_source": "Outside a vacation, check that it is not a frozen copy.",
    "drift": f"Look for renumbered courses or a partial export. {IF_INTENDED}",
    "row_growth": f"Look for a double load or a changed filter. {IF_INTENDED}",
    "list_churn": f"Check the offerings, the prerequisites and the setting blocked. {IF_INTENDED}",
    "fallback_lists": "Check that student IDs match between the tables.",
    "short_lists": "Check the term's offerings, their seats, and which items are active or blocked.",
    "seat_demand": "Tell the registrar; the table course_demand has every course.",
    "group_steering": "Read the page's group audit with the advisers.",
    "worse_model": f"Run without --model, or roll back. {IF_INTENDED}",
    "old_weights": "After a rollback, mend the source. After a failed refit, run with --retune.",
    "review_failed": "The tables are not affected. Read the log of the tables stage.",
}
Found = Iterator[tuple[str, str]]
"""Codes, each with a sentence."""


class Alert(BaseModel, frozen=True):
    code: str
    message: str

    @classmethod
    def of(cls, code: str, *sentences: str) -> Alert:
        """What is wrong, and then what to do."""
        return cls(code=code, message=printable(" ".join([*sentences, REMEDIES[code]])))


class Monitoring(Config):
    export_hours: float = Field(48, gt=0)
    """Alert when the export is older than this. The page also calls tables of this age stale."""
    unchanged_nights: int = Field(14, ge=1)
    """Alert when the source has been identical for this many nights."""
    short_share: float = Field(0.5, ge=0, le=1)
    """Alert when more than this share of the lists is short."""
    fallback_share: float = Field(0.8, ge=0, le=1)
    """Alert when more than this share of the course lists has no personal reason."""
    overflow_share: float = Field(0.8, ge=0, le=1)
    """Alert when no seat is left for more than this share of the further enrolments expected."""
    row_growth: float = Field(0.5, gt=0)
    """Alert when `students` or a table of choices has grown by more than this share."""
    drift: float = Field(0.2, ge=0, le=1)
    """Alert when more than this share of a recent term's choices has moved to other items."""
    churn: float = Field(0.5, ge=0, le=1)
    """Alert when more than this share of returning students' recommendations is new."""
    fallback_rise: float = Field(0.15, ge=0, le=1)
    """Alert when the share of lists with no personal reason has risen by more than this."""
    short_rise: float = Field(0.15, ge=0, le=1)
    """Alert when the share of short lists has risen by more than this."""
    overflow_rise: float = Field(0.15, ge=0, le=1)
    """Alert when the share of expected enrolments that would find no seat has risen by more than this."""
    steering: float = Field(0.15, ge=0, le=1)
    """Alert when an audited group's first suggested majors differ from other students' by this much more
    than their own choices do."""


def find_alerts(now: Summary, reference: Summary | None, limits: Monitoring) -> list[Alert]:
    """One for each code, since a code is a tag in MLflow."""
    found = [*_of_state(now, limits), *_steering(now, limits), *departures(now, reference, limits)]
    codes = dict.fromkeys(code for code, _ in found)
    return [Alert.of(code, *(sentence for theirs, sentence in found if theirs == code)) for code in codes]


def departures(now: Summary, reference: Summary | None, limits: Monitoring) -> list[tuple[str, str]]:
    """The faults that show only against the reference night. While there are any, that night stays."""
    if reference is None:
        return []
    found = list(_drift(now, limits))
    # A new term rightly brings new rows, offerings, seats and lists. Drift allows for that by itself.
    if reference.term != now.term or any(drift.arrived for drift in now.drift.values()):
        return found
    # New lists follow from drift, and are no second fault.
    if reference.top_n == now.top_n and not found:
        found += _changed_lists(now, reference, limits)
    return [*found, *_growth(now, reference, limits)]


def _of_state(now: Summary, limits: Monitoring) -> Found:
    if (now.export_hours or 0) > limits.export_hours:
        yield "stale_export", f"The export is {now.export_hours:,.0f} hours old."
    if now.unchanged_nights >= limits.unchanged_nights:
        yield "unchanged_source", f"The source has not changed for {now.unchanged_nights} nights."
    for target, health in now.lists.items():
        if health.can_be_full and health.short > limits.short_share:
            yield "short_lists", f"Most students have a short {target} list: {health.short:.0%} of them."
        if target == "course" and now.models[target] != "popular" and health.fallback > limits.fallback_share:
            yield "fallback_lists", f"Most course lists are not personal: {health.fallback:.0%} of them."
    if now.demand and now.demand.overflow > limits.overflow_share:
        yield (
            "seat_demand",
            f"No seat is left for {now.demand.overflow:.0%} of the enrolments still expected.",
        )
    for target, downgrade in now.downgrades.items():
        model = words_for(downgrade.model).title
        replaced = words_for(downgrade.replaced).title
        yield (
            "worse_model",
            f"The {target} lists got worse: {model} does {downgrade.loss:.0%} worse than {replaced}.",
        )


def _drift(now: Summary, limits: Monitoring) -> Found:
    for target, drift in now.drift.items():
        if drift.distance > limits.drift:
            moved = f"{drift.distance:.0%} of the {target} choices in {drift.period} have moved"
            yield "drift", f"{moved}, most of all to {drift.gainer}."


def _growth(now: Summary, reference: Summary, limits: Monitoring) -> Found:
    for table in ("students", *INTERACTIONS):
        old = reference.rows.get(table, 0)
        new = now.rows.get(table, 0)
        if old and new - old >= FEWEST_NEW_ROWS and new - old > limits.row_growth * old:
            yield "row_growth", f"{table} has grown from {old:,} rows on {reference.as_of} to {new:,}."


def _changed_lists(now: Summary, reference: Summary, limits: Monitoring) -> Found:
    since = f"Since {reference.as_of},"
    for target, change in now.changes.items():
        if change.short_rise > limits.short_rise:
            yield (
                "short_lists",
                f"{since} another {change.short_rise:.0%} of students have a short {target} list.",
            )
        # Another model, or one that was tuned afresh, is meant to give other lists.
        if (reference.models.get(target), reference.tuning_key) != (now.models[target], now.tuning_key):
            continue
        if change.churn > limits.churn:
            yield "list_churn", f"{since} {change.churn:.0%} of the {target} recommendations have changed."
        if change.fallback_rise > limits.fallback_rise:
            share = f"another {change.fallback_rise:.0%} of students"
            yield "fallback_lists", f"{since} {share} have no personal reason in their {target} list."
    if (
        now.demand
        and reference.demand
        and now.demand.overflow - reference.demand.overflow > limits.overflow_rise
    ):
        shares = f"from {reference.demand.overflow:.0%} to {now.demand.overflow:.0%}"
        worst = f"Most crowded: {', '.join(now.demand.most_crowded)}."
        yield "seat_demand", f"{since} the expected enrolments with no seat have risen {shares}. {worst}"


def _steering(now: Summary, limits: Monitoring) -> Found:
    for audit in now.audits:
        gaps = [each.steering - (each.own_gap or 0) for each in audit.groups if each.students >= STEADY_GROUP]
        if audit.named and audit.target == "major" and max(gaps, default=0) > limits.steering:
            differ = f"The first suggested major differs by {audit.attribute}"
            yield "group_steering", f"{differ}, {100 * max(gaps):.0f} points more than students' own choices."
