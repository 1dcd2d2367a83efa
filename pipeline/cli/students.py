"""The commands about single students: explain and records."""

import json
from argparse import Namespace
from itertools import groupby
from operator import itemgetter
from typing import Any

from pipeline.cli.context import workspace_of
from pipeline.cli.display import show, show_table
from pipeline.operations import explain as questions
from pipeline.serving.explanation import Row, notes_on

NO_ROWS = {
    "nothing_eligible": "nothing is eligible",
    "not_applicable": "none are suggested to a student who is about to finish, or is in another career",
}


def explain(options: Namespace) -> None:
    explanation = questions.explanation_of(workspace_of(options), options.student)
    answer = explanation.about_item(options.item) if options.item else explanation.overview()
    if options.json:
        _print_json(answer)
    elif options.item:
        show(*(each["text"] for each in answer["answers"]))
    else:
        _show_overview(answer)


def records(options: Namespace) -> None:
    _print_json(questions.records(workspace_of(options), options.students))


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, default=str))


def _show_overview(overview: Row) -> None:
    _show_transcript(overview["transcript"])
    if overview["no_list"]:
        show("", f"No lists: {overview['no_list']}.")
    else:
        for target, rows in overview["lists"].items():
            if rows:
                _show_list(target, rows)
            else:
                show("", f"{target}: {NO_ROWS[overview['short_lists'][target]]}.")
    for status in overview["degree_status"]:
        rules = [row for row in overview["degree_progress"] if row["major_id"] == status["major_id"]]
        _show_audit(status, rules)
    if overview["degree_plans"]:
        _show_plan(overview["degree_plans"])


def _show_transcript(transcript: list[Row]) -> None:
    if not transcript:
        show("The student has no enrolments.")
        return
    cells = [
        (
            row["term_id"] or row["enrolled_at"],
            row["course_id"],
            row["title"],
            _number(row["credits"]),
            row["status"],
            row["grade"],
            row["counts_as"],
        )
        for row in transcript
    ]
    show_table("Transcript", ["when", "course", "title", "credits", "status", "grade", "counts as"], cells)


def _show_list(target: str, rows: list[Row]) -> None:
    first = rows[0]
    term = f" for {first['term_id']}" if first["term_id"] else ""
    cells = [
        (row["rank"], row[f"{target}_id"], row["title"], f"{row['score']:.3g}", _with_notes(row))
        for row in rows
    ]
    title = f"{target}{term}, by {first['model']} as of {first['as_of']}"
    show_table(title, ["rank", target, "title", "score", "reason"], cells)


def _with_notes(row: Row) -> str:
    notes = notes_on(row)
    return f"{row['reason']} ({'; '.join(notes)})" if notes else row["reason"]


def _show_audit(status: Row, rules: list[Row]) -> None:
    facts = [status["status"].replace("_", " ")]
    if status["credits_to_go"]:
        facts.append(f"credits to go: {status['credits_to_go']:g}")
    if status["terms_to_go"]:
        facts.append(f"terms to go: {status['terms_to_go']}")
    if status["finish_term_id"]:
        facts.append(f"last term: {status['finish_term_id']}")
    cells = [
        (rule["rule_id"], rule["title"], rule["status"].replace("_", " "), _progress(rule), rule["courses"])
        for rule in rules
    ]
    title = f"Audit of {status['major_id']}: {', '.join(facts)}"
    show_table(title, ["rule", "title", "status", "has", "courses"], cells)
    if status["problem"]:
        show(status["problem"])


def _progress(rule: Row) -> str:
    if rule["unit"] == "manual":
        return ""
    return f"{_number(rule['have'])} of {_number(rule['need'])} {rule['unit']}"


def _show_plan(plan: list[Row]) -> None:
    cells = []
    for (step, term), rows in groupby(plan, itemgetter("step", "term_id")):
        courses = [row["course_id"] + ("*" if row["critical"] else "") for row in rows]
        cells.append((step, term, ", ".join(courses)))
    show_table("Plan (* cannot slip without delaying the finish)", ["step", "term", "courses"], cells)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:g}"
