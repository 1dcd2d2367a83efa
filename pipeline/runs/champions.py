"""The published champions, and how their weights are put to work on tonight's students."""

from collections.abc import Mapping

from pipeline.datasets.dataset import Encoded
from pipeline.packing import digest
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


def carried_over(
    run: Run, encoder: Encoder, champions: Mapping[str, Champion], *at_hand: Encoded
) -> dict[str, Fit]:
    """The champions' weights, with tonight's records and rules in the positions of their own catalogues."""
    store = run.workspace.store
    by_catalogue = {digest(encoded.dataset.catalogue): encoded for encoded in at_hand}
    fits = {}
    for target, champion in champions.items():
        catalogue = store.shared(champion.fitted_model, FittedModel).catalogue
        name = digest(catalogue)
        if name not in by_catalogue:
            by_catalogue[name] = encoder.encode(catalogue)
        tonight = {
            "dataset": store.add("datasets", by_catalogue[name].dataset),
            "term_rules": store.add("term-rules", encoder.term_rules(by_catalogue[name], target)),
        }
        fits[target] = Fit.model_validate(dict(champion) | tonight)
    return fits
