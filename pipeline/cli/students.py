"""The commands about single students: explain and records."""

import json
from argparse import Namespace

from pipeline.cli.context import workspace_of
from pipeline.cli.display import show_table
from pipeline.operations import explain as questions


def explain(options: Namespace) -> None:
    student = questions.Student.find(workspace_of(options), options.student)
    if options.item:
        print("\n".join(student.why(options.item)))
    elif not student.active:
        print("This student is not active, and gets no list.")
    else:
        for target, rows in student.lists().items():
            cells = [
                (
                    row["rank"],
                    row["item"],
                    row["title"],
                    f"{row['score']:.3g}",
                    row["reason"] + " (if a pending grade allows)" * row["conditional"],
                )
                for row in rows
            ]
            title = (
                f"{target}, by {rows[0]['model']} as of {rows[0]['as_of']}"
                if rows
                else f"{target}: nothing is eligible"
            )
            show_table(title, ["rank", target, "title", "score", "reason"], cells)


def records(options: Namespace) -> None:
    print(json.dumps(questions.records(workspace_of(options), options.students), indent=1))
