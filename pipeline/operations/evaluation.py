"""Checking a source and comparing models outside a run: nothing is logged, registered or published."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.academics.calendar import check_as_of
from pipeline.data.snapshot import Snapshot
from pipeline.datasets.dataset import Encoded
from pipeline.errors import BadInput
from pipeline.evaluation import preparation
from pipeline.evaluation.comparison import compare
from pipeline.evaluation.measuring import StoredDataset
from pipeline.evaluation.results import ComparisonResult
from pipeline.models.registry import MODELS
from pipeline.models.training_set import FitContext
from pipeline.runs.comparisons import check_model_name, choose_comparisons, new_tuning_key
from pipeline.runs.encoding import Encoder, served_targets
from pipeline.runs.intake import take_in
from pipeline.runs.request import Request
from pipeline.runs.workspace import Workspace


@dataclass(frozen=True)
class CheckedSource:
    snapshot: Snapshot
    encoder: Encoder
    encoded: Encoded
    skipped: dict[str, str]

    @property
    def targets(self) -> list[str]:
        return served_targets(self.skipped)


def read_source(workspace: Workspace, request: Request) -> CheckedSource:
    """With every check that a night would make."""
    check_as_of(request.as_of)
    extract = take_in(workspace, request).extract
    encoder = Encoder(workspace.settings, extract.snapshot.tables, request.as_of, extract.exported_at)
    encoded = encoder.encode()
    encoder.students_owed(encoded)
    return CheckedSource(extract.snapshot, encoder, encoded, encoder.skipped_targets(encoded))


def stored_dataset(workspace: Workspace, request: Request, source: CheckedSource) -> StoredDataset:
    """Under the tuning key of a first night on this source, so that each reuses the other's cached steps."""
    settings = workspace.settings
    data = source.encoded.dataset
    name = workspace.store.add("datasets", data)
    tuning_key = new_tuning_key(settings, request, data, name, source.targets)
    return StoredDataset(FitContext(workspace.store, settings.seed, tuning_key.name), name)


def compare_models(
    workspace: Workspace, request: Request, models: Sequence[str], protocol: str | None
) -> dict[str, ComparisonResult]:
    """By default every model, by every protocol that the data allows."""
    for model in models:
        check_model_name(model)
    settings = workspace.settings
    source = read_source(workspace, request)
    dataset = stored_dataset(workspace, request, source)
    wanted = dict.fromkeys(source.targets, models or list(MODELS))
    comparisons = choose_comparisons(settings, dataset, wanted, champions={}).by_target
    if protocol:
        comparisons = {
            target: comparison.model_copy(update={"protocols": [protocol]})
            for target, comparison in comparisons.items()
            if protocol in comparison.protocols
        }
    if not comparisons:
        raise BadInput(
            "That needs rows with an order in time: give term_id with terms, a date column, or sequence."
        )
    steps = preparation.pending_steps(dataset, comparisons, settings.evaluation, workspace.pool)
    preparation.compute(dataset, steps, workspace.pool)
    outcomes = compare(dataset, comparisons, settings.evaluation, workspace.pool)
    return {target: ComparisonResult(results=outcome.results()) for target, outcome in outcomes.items()}
