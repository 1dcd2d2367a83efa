"""Checks on whole tables: present, in a known order, fresh, and about as large as before."""

from datetime import UTC, datetime

from pipeline.data.schema import INTERACTIONS, TARGETS
from pipeline.errors import BadInput, Transient
from pipeline.sources.findings import Finding, Place
from pipeline.sources.mapping.dates import Ambiguous, read_times
from pipeline.sources.mapping.frame import EXPORTED, Frame


def check_empty(frames: dict[str, Frame], failed: set[str], findings: list[Finding]) -> None:
    """An empty table blocks where the run would be wrong without it; otherwise it counts as absent."""
    interactions = {name for name in INTERACTIONS if name in frames or name in failed}
    if not interactions:
        Place("enrollments", "source", findings).say(
            f"it has none of the tables {', '.join(INTERACTIONS)}. Name one under tables, or run "
            "`nextterm init` for a proposed mapping.",
            blocking=True,
        )
    filled = {name for name, frame in frames.items() if len(frame)}
    needed = {"enrollments", "students"}
    needed |= {target.catalogue for target in TARGETS.values() if target.interactions in filled}
    if not filled & interactions:
        needed |= interactions
    for name, frame in frames.items():
        if name in filled:
            continue
        filtered = " that its filters keep" if frame.mapping.where or frame.mapping.where_not else ""
        if name in needed:
            remedy = f"Export it again or, to run without it, set tables.{name}.skip to true."
            frame.place.say(f"the table {name} is empty: it has no rows{filtered}. {remedy}", blocking=True)
        else:
            frame.place.say(f"the table {name} has no rows{filtered}, and counts as absent.")


def check_order(frames: dict[str, Frame], failed: set[str]) -> None:
    """Point out enrollments whose terms cannot be put in order."""
    has_terms = "terms" in failed or len(frames.get("terms", ())) > 0
    if has_terms or "enrollments" not in frames:
        return
    enrollments = frames["enrollments"]
    ordered = enrollments.filled("enrolled_at") | enrollments.filled("sequence")
    enrollments.place.rows(
        enrollments.lines[enrollments.filled("term_id") & ~ordered],
        "a term_id but no terms table, and so no order in time",
        "Add terms (tables.terms.rows will do) or, if the codes sort in time order, set "
        "tables.enrollments.sequence_from_term.",
        column="term_id",
    )


def check_shrink(
    rows: dict[str, int], previous: dict[str, int], most: float, accepted: bool, findings: list[Finding]
) -> None:
    """Refuse a table that has lost more than the share `most` of its `previous` rows."""
    then = "Accepted." if accepted else "Check the export or, if this is intended, pass --accept-shrink."
    for name, before in previous.items():
        now = rows.get(name, 0)
        if before - now > most * before:
            Place(name, name, findings).say(
                f"it shrank from {before:,} rows in the last good run to {now:,}, and "
                f"checks.max_shrink allows a loss of {most:.0%}. {then}",
                count=before - now,
                blocking=not accepted,
            )


def export_time(frames: dict[str, Frame], date_order: str | None) -> datetime | None:
    """The oldest time that a mapping points to, or else the time of the main interaction file."""
    stated = [
        _stated_time(frame, date_order)
        for frame in frames.values()
        if EXPORTED in frame.columns and len(frame)
    ]
    if stated:
        return min(stated)
    return next((frames[name].modified for name in INTERACTIONS if name in frames), None)


def _stated_time(frame: Frame, date_order: str | None) -> datetime:
    try:
        times = [time for time in read_times(frame.columns[EXPORTED].values, date_order) if time]
    except Ambiguous:
        times = []
    if not times:
        text = "its exported_at column holds no clear time. Name another, or set formats.date_order."
        frame.place.say(text, column=frame.mapping.exported_at, blocking=True)
    return max(times, default=datetime.now(UTC))


def check_age(exported_at: datetime | None, max_age_hours: float | None) -> None:
    """Raises `Transient` for an export that is too old, since the new one may be on its way."""
    if max_age_hours is None:
        return
    if exported_at is None:
        raise BadInput(
            "checks.max_age_hours is set, but the source does not say when it was exported. "
            "Name a column that does in tables.enrollments.exported_at."
        )
    hours = (datetime.now(UTC) - exported_at).total_seconds() / 3600
    if hours > max_age_hours:
        raise Transient(
            f"The export dates from {exported_at:%Y-%m-%d %H:%M} UTC, {hours:,.1f} hours ago, and "
            f"checks.max_age_hours is {max_age_hours:g}. Run again when the new export has arrived."
        )
