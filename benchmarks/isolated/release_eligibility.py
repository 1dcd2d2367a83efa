# type: ignore
"""Prints the seconds that an earlier release takes for eligibility, on the tables in the current folder."""

import statistics
import sys
import timeit
from datetime import date
from pathlib import Path

import pyarrow.parquet as pq
from pipeline.ranking.rules import rules_tonight
from pipeline.snapshot.catalogue import build_catalogue
from pipeline.snapshot.dataset import build_dataset
from pipeline.snapshot.grades import Grades
from pipeline.snapshot.schema import LAYOUTS

from pipeline.ranking.lists import blocks


def main(as_of: str, term: str, repeats: str) -> None:
    tables = {}
    for file in Path().glob("*.parquet"):
        if file.stem in LAYOUTS:
            tables[file.stem] = pq.read_table(file, columns=LAYOUTS[file.stem].schema.names)
    # It knows no placement tests.
    prerequisites = tables["prerequisites"]
    tables["prerequisites"] = prerequisites.filter(prerequisites["required_course_id"].is_valid())
    catalogue = build_catalogue(tables, Grades(), economic_bands=False)
    data = build_dataset(tables, catalogue, date.fromisoformat(as_of), term).dataset
    rules = rules_tonight(tables, data, "course", term, [])

    def judge_everyone() -> None:
        for _ in blocks(data.cohort, catalogue, rules):
            pass

    judge_everyone()
    print(statistics.median(timeit.repeat(judge_everyone, number=1, repeat=int(repeats))))


if __name__ == "__main__":
    main(*sys.argv[1:])
