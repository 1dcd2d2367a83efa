"""Each student's degree audit and plan, and the credits to go of each major that is suggested."""

from functools import partial

from pipeline.runs.events import Fitted, Prepared
from pipeline.runs.run import Run
from pipeline.serving.degree_blocks import DegreeBlock, advised_blocks


def degrees(run: Run) -> None:
    dataset = run.need(Prepared).dataset
    blocks = {target: run.blocks(champion) for target, champion in run.need(Fitted).champions.items()}
    jobs = [partial(_advise, block) for block in advised_blocks(blocks, dataset)]
    if jobs:
        jobs += [
            partial(_audit_suggestions, DegreeBlock(block, dataset)) for block in blocks.get("major", [])
        ]
    run.workspace.pool.map("degrees", jobs)


def _advise(block: DegreeBlock) -> None:
    block.advice()


def _audit_suggestions(block: DegreeBlock) -> None:
    block.needs()
