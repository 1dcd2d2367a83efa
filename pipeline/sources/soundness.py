"""Checks on whole tables: present, in a known order, satisfiable, and about as large as before."""

from pipeline.academics.checks import Prerequisite, impossible_cycles
from pipeline.data.schema import TARGETS
from pipeline.sources.findings import Finding, Place
from pipeline.sources.mapping import Frame

INTERACTIONS = tuple(target.interactions for target in TARGETS.values())


def check_empty(frames: dict[str, Frame], failed: set[str], findings: list[Finding]) -> None:
    """An empty table blocks where the run would be wrong without it; otherwise it counts as absent."""
    present = [name for name in INTERACTIONS if name in frames or name in failed]
    if not present:
        Place("enrollments", "source", findings).say(
            f"it has none of the tables {', '.join(INTERACTIONS)}. Name one under tables, or run "
            "`nextterm init` for a proposed mapping.",
            blocking=True,
        )
    filled = {name for name, frame in frames.items() if len(frame)}
    needed = {"enrollments", "students", *(t.catalogue for t in TARGETS.values() if t.interactions in filled)}
    needed |= set() if filled & set(present) else set(present)
    for name, frame in frames.items():
        filtered = " that its filters keep" if frame.mapping.where or frame.mapping.where_not else ""
        if name in needed - filled:
            remedy = f"Export it again or, to run without it, set tables.{name}.skip to true."
            frame.place.say(f"the table {name} is empty: it has no rows{filtered}. {remedy}", blocking=True)
        elif name not in filled:
            frame.place.say(f"the table {name} has no rows{filtered}, and counts as absent.")


def check_order(frames: dict[str, Frame], failed: set[str]) -> None:
    if "terms" in failed or len(frames.get("terms", ())) or "enrollments" not in frames:
        return
    frame = frames["enrollments"]
    unordered = (
        (frame.codes("term_id") >= 0) & (frame.codes("enrolled_at") < 0) & (frame.codes("sequence") < 0)
    )
    frame.place.rows(
        frame.lines[unordered],
        "a term_id but no terms table, and so no order in time",
        "Add terms (tables.terms.rows will do) or, if the codes sort in time order, set "
        "tables.enrollments.sequence_from_term.",
        column="term_id",
    )


def check_cycles(frames: dict[str, Frame]) -> None:
    def rows(name: str, *columns: str) -> list[tuple]:
        if name not in frames:
            return []
        given, empty = frames[name].columns, [None] * len(frames[name])
        return list(
            zip(*(given[c].decode().to_pylist() if c in given else empty for c in columns), strict=True)
        )

    rules = [
        Prerequisite(*row)
        for row in rows("prerequisites", "course_id", "required_course_id", "group", "concurrent")
    ]
    if cycle := impossible_cycles(rules, rows("equivalences", "course_id", "same_as_course_id")):
        steps = ", ".join(f"{rules[at].course} needs {rules[at].required}" for at in cycle[:8])
        frames["prerequisites"].place.rows(
            frames["prerequisites"].lines[cycle],
            f"a place in a cycle that nobody could satisfy: {steps}",
            "Remove one, add an alternative, or mark them concurrent.",
            column="required_course_id",
            blocking=True,
        )


def check_shrink(
    rows: dict[str, int], previous: dict[str, int], most: float, accepted: bool, findings: list[Finding]
) -> None:
    for name, before in previous.items():
        lost = before - rows.get(name, 0)
        if lost > most * before:
            then = (
                "Accepted." if accepted else "Check the export or, if this is intended, pass --accept-shrink."
            )
            Place(name, name, findings).say(
                f"it shrank from {before:,} rows in the last good run to {before - lost:,}, and "
                f"checks.max_shrink allows a loss of {most:.0%}. {then}",
                count=lost,
                blocking=not accepted,
            )
