"""What holding a source to the last one adds to reading it."""

from benchmarks.bench import TODAY, Bench
from benchmarks.campus import SMALLEST, Campus
from benchmarks.nights import COURSES, STUDENTS, label
from benchmarks.rows import Row, lower, race, require
from pipeline import sources
from pipeline.continuity import breaks
from pipeline.continuity.baseline import Baseline
from pipeline.ids import positions
from pipeline.settings import load
from pipeline.store import Store


def history_check(bench: Bench) -> list[Row]:
    size = SMALLEST if bench.quick else (STUDENTS, COURSES)
    campus = Campus.generated(bench, *size)
    settings = load(workdir=str(campus.workdir))
    store = Store(str(bench.folder()))

    def read() -> sources.Extract:
        extract = sources.extract(settings, as_of=TODAY)
        extract.snapshot.save(store)
        return extract

    def baseline_of(extract: sources.Extract) -> Baseline:
        return Baseline.of(extract.snapshot.tables, settings.grades, TODAY, extract.given, extract.opted_out)

    baseline_of(read()).save(store, "yesterday")
    campus.change_one_percent()
    tonight = read()

    def compare() -> breaks.Continuity:
        before = Baseline.load(store, "yesterday")
        now = baseline_of(tonight)
        now.save(store, "tonight")
        left_out = positions(before.ids, tonight.opted_out) >= 0
        return breaks.compare(before, now, tonight.opted_out, left_out, settings.checks.max_shrink)

    seconds, answers = race({"ours": compare, "read": read}, bench.repeats(2))
    require(
        bench.quick or answers["ours"].losses.enrollments, "The comparison missed the rows that were removed."
    )
    return [
        lower(
            "history_check", seconds["ours"], seconds["read"] / 5, "a fifth of the extract", data=label(*size)
        )
    ]
