"""The four stages that compute the expensive steps which the models declared."""

from functools import partial

from pipeline.errors import BadInput, suggest
from pipeline.evaluation import preparation
from pipeline.runs.events import Prepared
from pipeline.runs.run import Run


def _compute(stage: str, run: Run, metapath: str | None = None) -> None:
    prepared = run.need(Prepared)
    known = preparation.declared_parts(prepared.comparisons)
    wanted = metapath.split(",") if metapath else []
    for name in wanted:
        if name not in known:
            raise BadInput(f'This run has no metapath "{name}". {suggest(name, known)}')
    steps = [step for step in prepared.steps if step.stage == stage and (not wanted or step.part in wanted)]
    preparation.compute(run.dataset(), steps, run.workspace.pool)


walks = partial(_compute, "walks")
embedding = partial(_compute, "embedding")
transe = partial(_compute, "transe")
similarity = partial(_compute, "similarity")
