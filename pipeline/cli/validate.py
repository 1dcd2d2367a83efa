"""The command that checks a source and its settings, and trains nothing."""

from argparse import Namespace

from pipeline.cli.context import request_of, working
from pipeline.cli.display import show, show_row_counts
from pipeline.datasets.notes import record_notes, rules_not_applied
from pipeline.operations.evaluation import read_source


def validate(options: Namespace) -> None:
    with working(options) as workspace:
        source = read_source(workspace, request_of(options))
        for target in source.targets:
            source.encoder.term_rules(source.encoded, target)
    tables = source.snapshot.tables
    show_row_counts("The source passes its checks.", {name: len(table) for name, table in tables.items()})
    show("", f"Snapshot: {source.snapshot.digest}")
    show(f"Term:     {source.encoded.term or 'none'}")
    show(f"Targets:  {', '.join(source.targets)}")
    show(*record_notes(tables, source.encoded))
    not_applied = rules_not_applied(tables)
    if not_applied:
        show(not_applied)
