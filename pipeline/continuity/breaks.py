"""The changes to a source that ordinary life does not explain."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.continuity.baseline import COUNTED_TABLES, Baseline, Losses, Overview
from pipeline.continuity.enrollments import Changes, compare_enrollments
from pipeline.data.schema import RECORD_TABLES
from pipeline.ids import positions

WINDOW = timedelta(days=30)
"""Small losses add up over this long."""
GOVERNING = {
    "students": (
        "active",
        "opt_out",
        "program",
        "major_id",
        "level",
        "career",
        "campus",
        "graduates_on",
        "catalog_year",
        "load",
    ),
    "declarations": ("catalog_year",),
    "enrollments": ("term_id", "enrolled_at", "sequence", "status", "grade", "credits", "section_id"),
    "courses": ("active", "repeatable", "hours", "subject", "number"),
    "activities": ("active",),
    "majors": ("active",),
    "terms": ("end_date", "registration_ends", "minor"),
    "offerings": ("seats_left", "section_id", "component", "days", "start_time", "end_time"),
    "prerequisites": ("group", "min_grade", "concurrent", "test_id"),
    "equivalences": ("one_way",),
    "restrictions": ("exclude",),
    "degree_rules": ("parent_rule_id", "unit", "need", "at_most", "min_grade", "shares", "catalog_year"),
    "rule_courses": ("course_id", "subject", "number_from", "number_to", "tag", "exclude"),
}
"""The columns whose loss would change who gets a list, what they may take, or what their degree needs."""


@dataclass(frozen=True)
class Allowance:
    """How many of a total may change: a share of it, or in a small source a few."""

    share: float
    few: int

    def of(self, total: int) -> float:
        return max(self.share * total, min(self.few, 5 * self.share * total + 1))


LOST_IN_A_NIGHT = Allowance(0.0075, 10)
LOST_IN_THE_WINDOW = Allowance(0.02, 100)
REGRADED = Allowance(0.05, 10)
EMPTIED_RECORDS = Allowance(0.002, 2)
OPTING_OUT = Allowance(0.2, 20)
CHANGING_STUDIES = Allowance(0.5, 20)
SAME_PEOPLE = "Are the IDs still the same people?"
GRADUATING = 0.5
"""The share of the active students who may leave in one night."""


@dataclass(frozen=True)
class Continuity:
    breaks: list[str]
    """Each says what went, and how much."""
    losses: Losses


def compare(
    before: Baseline, now: Baseline, opted_out: pa.Array, left_out: np.ndarray, max_shrink: float
) -> Continuity:
    """`left_out` marks the students of `before` who have opted out or been forgotten since."""
    place_now = positions(before.ids, now.ids)
    stays = place_now >= 0
    then = before.students.filter(pa.array(stays))
    today = now.students.take(place_now[stays])
    changes = compare_enrollments(before, now, then["student_id"].combine_chunks())
    leavers = _Leavers.of(before.students, ~stays & ~left_out)
    earlier = recent_losses(before.overview, now.overview.as_of)
    breaks = [
        *_lost_columns(before.overview, now.overview),
        *opt_out_breaks(before.overview, now),
        *_mass_opt_out(before, opted_out),
        *_departures(leavers, _with_other_zeros(before, now, leavers.gone), earlier, max_shrink),
        *_changed_people(then, today),
        *_lost_ends(before.overview, now.overview, then, today),
        *_lost_history(changes, earlier),
        *_shrunken_records(then, today, max_shrink),
    ]
    losses = Losses(
        day=now.overview.as_of,
        enrollments=changes.lost,
        students=int(leavers.early.sum()),
        rows=before.overview.rows,
    )
    return Continuity(breaks, losses)


def recent_losses(overview: Overview, as_of: date) -> list[Losses]:
    return [losses for losses in overview.losses if timedelta(0) <= as_of - losses.day <= WINDOW]


def largest_sizes(overview: Overview, as_of: date) -> dict[str, int]:
    """The most rows that each table of the catalogue and its rules has had lately."""
    sizes = [overview.rows, *(losses.rows for losses in recent_losses(overview, as_of))]
    names = [name for name in overview.rows if name not in RECORD_TABLES]
    return {name: max(rows.get(name, 0) for rows in sizes) for name in names}


def opt_out_breaks(before: Overview, now: Baseline) -> Iterator[str]:
    """A student may change their mind. Several at once, and most of those who had opted out, is a fault."""
    returned = int(before.has_opted_out(now.ids).sum())
    lost_column = "opt_out" not in now.overview.columns.get("students", ())
    if returned > max(1, len(before.opted_out) / 2) or (returned and lost_column):
        yield f"students: {returned:,} of the {len(before.opted_out):,} who had opted out no longer say so."


def _lost_columns(before: Overview, now: Overview) -> Iterator[str]:
    for table in RECORD_TABLES:
        if before.rows.get(table) and not now.rows.get(table) and table != "overrides":
            yield f"{table}: the table has gone, with its {before.rows[table]:,} rows."
    for table, columns in GOVERNING.items():
        gone = set(before.columns.get(table, ())) - set(now.columns.get(table, ()))
        for column in (column for column in columns if column in gone and now.rows.get(table)):
            yield f"{table}: the column {column} has gone or is empty, and it decided who may be shown what."


def _lost_ends(before: Overview, now: Overview, then: pa.Table, today: pa.Table) -> Iterator[str]:
    """`until` also empties when the last override that had one is removed, and that is no fault."""
    had_ends = "until" in before.columns.get("overrides", ())
    has_ends = "until" in now.columns.get("overrides", ())
    more_without_end = today["overrides"].to_numpy().sum() > then["overrides"].to_numpy().sum()
    if had_ends and not has_ends and more_without_end:
        yield "overrides: the column until has gone or is empty, so those that had ended would hold again."


def _mass_opt_out(before: Baseline, opted_out: pa.Array) -> Iterator[str]:
    """Opting out erases a student from every kept run, which cannot be undone."""
    count = int(np.count_nonzero(positions(before.ids, opted_out) >= 0))
    if count > OPTING_OUT.of(len(before.students)):
        yield f"students: {count:,} of {len(before.students):,} have opted out in one night."


@dataclass(frozen=True)
class _Leavers:
    """Masks over the students who were on the roll, in order of ID."""

    gone: np.ndarray
    active: np.ndarray
    early: np.ndarray
    """Gone while active, with too short a record to have graduated."""

    @classmethod
    def of(cls, students: pa.Table, gone: np.ndarray) -> _Leavers:
        active = np.asarray(students["active"], bool)
        lengths = students["enrollments"].to_numpy()
        usual = np.median(lengths[active]) if active.any() else 0
        return cls(gone, active, gone & active & (lengths < usual))


def _are_the_last(marked: np.ndarray) -> bool:
    """Whether the marked students are everyone from some ID on, as when a sorted file is cut short."""
    count = int(marked.sum())
    return count >= max(5, 0.02 * len(marked)) and marked[-count:].mean() > 0.95


def _with_other_zeros(before: Baseline, now: Baseline, gone: np.ndarray) -> int:
    """How many of those who are gone have come back under the same ID but for its leading zeros."""
    is_new = positions(now.ids, before.ids) < 0
    newcomers = pc.utf8_ltrim(now.ids.filter(pa.array(is_new)), "0")
    leavers = pc.utf8_ltrim(before.ids.filter(pa.array(gone)), "0")
    return int(np.count_nonzero(positions(leavers, newcomers) >= 0))


def _departures(leavers: _Leavers, renamed: int, earlier: list[Losses], max_shrink: float) -> Iterator[str]:
    count = int(leavers.gone.sum())
    active = int(leavers.active.sum())
    early = int(leavers.early.sum())
    early_lately = early + sum(losses.students for losses in earlier)
    gone = f"students: {count:,} of {len(leavers.gone):,} are gone"
    if renamed:
        yield f"{gone}, and {renamed:,} of them are back with other leading zeros. Export the IDs as text."
    elif np.count_nonzero(leavers.gone & leavers.active) > max(GRADUATING, max_shrink) * active:
        yield f"{gone}. If their IDs have changed, they are not known as the same people."
    elif _are_the_last(leavers.gone) and early > count / 5:
        yield f"{gone}: all those at the end of the order of IDs, as if a file was cut short."
    elif early and early_lately > max_shrink * active:
        yield (
            f"{gone}. In {WINDOW.days} days, {early_lately:,} have left too early to have graduated, "
            f"and checks.max_shrink allows {max_shrink:.0%}."
        )


def _changed_people(then: pa.Table, today: pa.Table) -> Iterator[str]:
    had_studies = pc.not_equal(then["studies"], "\n")
    changed = np.count_nonzero(pc.and_(had_studies, pc.not_equal(then["studies"], today["studies"])))
    if changed > CHANGING_STUDIES.of(len(then)):
        yield f"students: {changed:,} of {len(then):,} have another programme or major. {SAME_PEOPLE}"
    was_inactive = ~np.asarray(then["active"], bool)
    revived = np.count_nonzero(was_inactive & np.asarray(today["active"], bool))
    if revived > max(5, 0.05 * len(then), was_inactive.sum() / 2):
        yield f"students: {revived:,} of the {was_inactive.sum():,} who were not active are active again."


def _lost_history(changes: Changes, earlier: list[Losses]) -> Iterator[str]:
    for term, (had, has) in changes.vanished_terms.items():
        yield f"enrollments: term {term} had {had:,} rows of students who are still there, and has {has:,}."
    lost_lately = changes.lost + sum(losses.enrollments for losses in earlier)
    lost = f"enrollments: {changes.lost:,} of {changes.finished:,} finished ones are gone or ungraded"
    if changes.lost > changes.finished / 2:
        yield f"{lost}. {SAME_PEOPLE}"
    elif changes.lost > LOST_IN_A_NIGHT.of(changes.finished):
        worst = max(changes.lost_by_term, key=changes.lost_by_term.__getitem__, default=None)
        yield f"{lost}, most of all in term {worst}." if worst else f"{lost}."
    elif changes.lost and lost_lately > LOST_IN_THE_WINDOW.of(changes.finished):
        yield f"{lost}, which makes {lost_lately:,} in {WINDOW.days} days."
    elif changes.emptied_records > EMPTIED_RECORDS.of(changes.finished // 10):
        yield f"enrollments: {changes.emptied_records:,} students have lost their whole record."
    if changes.regraded > REGRADED.of(changes.finished):
        yield f"enrollments: {changes.regraded:,} of {changes.finished:,} final grades have changed."


def _shrunken_records(then: pa.Table, today: pa.Table, max_shrink: float) -> Iterator[str]:
    for table in COUNTED_TABLES:
        rows_then = then[table].to_numpy()
        rows_today = today[table].to_numpy()
        emptied = rows_today[rows_then > 0] == 0
        if _are_the_last(emptied):
            yield f"{table}: the last {emptied.sum():,} students by ID have no rows, as if it was cut short."
        had = int(rows_then.sum())
        has = int(rows_today.sum())
        if had - has > max(2, max_shrink * had):
            yield (
                f"{table}: the rows of students who are still there shrank from {had:,} to {has:,}, and "
                f"checks.max_shrink allows a loss of {max_shrink:.0%}."
            )
