# type: ignore
"""Prints the seconds that an earlier release's champion takes for the first students' course lists."""

import statistics
import sys
import timeit

import numpy as np
from pipeline.snapshot.dataset import Dataset
from pipeline.stages.night import Night, Registered
from pipeline.stages.register import adviser_of

from pipeline.settings import load


def main(workdir: str, students: str) -> None:
    night = Night(load(workdir=workdir)).published
    champion = night.need(Registered).champions["course"]
    adviser = adviser_of(night.store, champion.trained, champion.edition)
    everyone = night.store.shared(champion.dataset, Dataset).cohort
    cohort = everyone[np.arange(min(int(students), len(everyone)))]
    print(statistics.median(timeit.repeat(lambda: adviser.advise(cohort), number=1, repeat=3)))


if __name__ == "__main__":
    main(*sys.argv[1:])
