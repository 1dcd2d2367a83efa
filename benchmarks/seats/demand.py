"""The demand forecast for each set's last period, against repeating the last like period's shares."""

import numpy as np

from benchmarks.bench import DEFAULTS, QUICK_COURSES, QUICK_STUDENTS, SEED, TODAY, Bench
from benchmarks.rows import Row, lower, require
from pipeline import sources
from pipeline.academics.catalogue import build_catalogue
from pipeline.data.schema import Tables
from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import build_dataset
from pipeline.demo import generate
from pipeline.planning.demand.forecast import forecast
from pipeline.planning.demand.history import past_periods
from pipeline.planning.demand.intervals import SIZEABLE
from pipeline.planning.enrolments import Enrolments
from pipeline.settings import Settings

DEMO = "synthetic demo"
DEMO_SIZE = (2000, 300)
LESS_ERROR = {DEMO: 0.2, "xuetangx": 0.08, "coco": 0.0}


def demand_forecast(bench: Bench) -> list[Row]:
    size = (QUICK_STUDENTS, QUICK_COURSES) if bench.quick else DEMO_SIZE
    rows = [_last_period(DEMO, Snapshot.of(generate(*size, SEED, TODAY)).tables)]
    for name in () if bench.quick else ("xuetangx", "coco"):
        snapshot = sources.extract(Settings(source=str(bench.source(name)))).snapshot
        rows.append(_last_period(name, snapshot.tables))
    return rows


def _last_period(name: str, tables: Tables) -> Row:
    catalogue = build_catalogue(tables, DEFAULTS.grades, economic_bands=False)
    encoded = build_dataset(tables, catalogue, TODAY)
    enrolments = Enrolments.read(tables, catalogue, encoded.point_in_time, encoded.term)
    unstated = np.zeros(len(catalogue.items["course"]), bool)
    periods = past_periods(enrolments, unstated)
    require(periods is not None and len(periods) > 2, f"{name} has too few periods.")
    assert periods

    last = len(periods) - 1
    found = forecast(periods.before(last))
    actual = periods.counts[last]
    expected = found.enrolments * found.available
    # The peer too is told which courses are offered.
    repeated = periods.counts[periods.like[last]] * found.available
    low, high = found.interval(expected)
    held = ((low <= actual) & (actual <= high))[expected >= SIZEABLE]
    return lower(
        "demand_forecast",
        _error(expected, actual),
        _error(repeated, actual),
        "the last like period's shares",
        "weighted absolute error",
        data=name,
        target=1 / (1 - LESS_ERROR[name]),
        coverage=float(held.mean()),
        sizeable_courses=len(held),
        total_over_actual=float(expected.sum() / actual.sum()),
    )


def _error(expected: np.ndarray, actual: np.ndarray) -> float:
    return float(np.abs(expected / expected.sum() - actual / actual.sum()).sum())
