"""The published champions, and how their weights are put to work on tonight's students."""

from pipeline.datasets.dataset import Encoded
from pipeline.runs.encoding import Encoder
from pipeline.runs.events import Champion, Extracted, Fit, Registered
from pipeline.runs.run import Run, published_run
from pipeline.runs.workspace import Workspace
from pipeline.serving.parts import FittedModel


def published_champions(workspace: Workspace) -> dict[str, Champion]:
    published = published_run(workspace)
    registered = published.find(Registered) if published else None
    return registered.champions if registered else {}


def encoder_of(run: Run) -> Encoder:
    return Encoder(run.settings, run.snapshot().tables, run.request.as_of, run.need(Extracted).exported_at)


def encoded_for(run: Run, encoder: Encoder, champion: Champion) -> Encoded:
    """Tonight's snapshot, in the positions of the champion's own catalogue."""
    return encoder.encode(run.workspace.store.shared(champion.fitted_model, FittedModel).catalogue)


def carried_over(run: Run, encoder: Encoder, encoded: Encoded, target: str, champion: Champion) -> Fit:
    """The champion's weights, with tonight's records and rules."""
    store = run.workspace.store
    tonight = {
        "dataset": store.add("datasets", encoded.dataset),
        "term_rules": store.add("term-rules", encoder.term_rules(encoded, target)),
    }
    return Fit.model_validate(dict(champion) | tonight)
