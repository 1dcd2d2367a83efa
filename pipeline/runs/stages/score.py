"""Each student's candidates, stored once. Lists, plans and schedules all read them."""

from functools import partial

from pipeline.runs.events import Fitted
from pipeline.runs.run import Run
from pipeline.serving.blocks import Block


def score(run: Run) -> None:
    champions = run.need(Fitted).champions.values()
    jobs = [partial(_score, block) for champion in champions for block in run.blocks(champion)]
    run.workspace.pool.map("score", jobs)


def _score(block: Block) -> None:
    block.candidates()
