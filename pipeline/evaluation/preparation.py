"""The expensive steps that a comparison will ask for, computed ahead of it and side by side."""

import logging
from collections.abc import Iterable
from functools import partial
from typing import TypeVar, get_args

from pydantic import BaseModel

from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.measuring import Evaluation, StoredDataset, split_metrics_name
from pipeline.models.base import ModelConfig
from pipeline.models.fkgcf.model import Fkgcf, FkgcfConfig, item_vectors
from pipeline.models.registry import MODELS
from pipeline.models.steps import Stage, Step
from pipeline.models.training_set import SAMPLE
from pipeline.models.when.config import WhenConfig
from pipeline.models.when.corpus import Corpus, Walks
from pipeline.models.when.metapaths import parse
from pipeline.models.when.model import corpora
from pipeline.models.when.network import Network
from pipeline.models.when.skipgram import SkipGram, space_name, stored_space
from pipeline.parallel import Pool

log = logging.getLogger(__name__)


def pending_steps(
    dataset: StoredDataset, comparisons: dict[str, Comparison], config: Evaluation, inner: bool, pool: Pool
) -> list[Step]:
    """What the full fit and every split will ask for and, if `inner`, their inner splits too. A quiet night
    has none. Says in the log which parts of the methods lack their data."""
    left = unmeasured(dataset, comparisons, config)
    jobs = []
    for target, comparison in left.items():
        _note_gaps(dataset, target, comparison)
        paths = [(), *((SAMPLE, split) for split in comparison.steps)]
        jobs += [partial(_declared_steps, dataset, target, path, comparison, inner) for path in paths]
    by_name = {step.name: step for steps in pool.map("plan", jobs) for step in steps}
    return list(by_name.values())


def compute(dataset: StoredDataset, steps: Iterable[Step], pool: Pool) -> None:
    """Put the steps' results in the cache, stage after stage."""
    largest_first = sorted(steps, key=lambda step: -step.size)
    for stage in get_args(Stage):
        pool.map(stage, [partial(_compute, dataset, step) for step in largest_first if step.stage == stage])


def declared_parts(comparisons: dict[str, Comparison]) -> set[str]:
    """Every metapath that the comparisons name, including those with nothing left to compute."""
    return {
        part
        for target, comparison in comparisons.items()
        for name, config in _configs(comparison)
        for part in MODELS[name].parts(target, config)
    }


def _configs(comparison: Comparison) -> list[tuple[str, ModelConfig]]:
    """Each model with each of its settings, once, whether it runs alone or as a member of another."""
    found: list[tuple[str, ModelConfig]] = []
    for recipe in comparison.recipes.values():
        found += [entry for entry in recipe.configs.items() if entry not in found]
    return found


def _note_gaps(dataset: StoredDataset, target: str, comparison: Comparison) -> None:
    gaps = {}
    if "next" not in comparison.protocols:
        gaps["the next protocol"] = "too few of its rows have an order in time"
    elif comparison.protocols[-1] != "next":
        log.info("The hidden term of the %s target has few students, so the folds pick its champion.", target)
    for name, config in _configs(comparison):
        gaps |= MODELS[name].gaps(dataset.data, target, config)
    for part, reason in gaps.items():
        log.info("Skipping %s for the %s target: %s.", part, target, reason)


def _declared_steps(
    dataset: StoredDataset, target: str, path: tuple[str, ...], comparison: Comparison, inner: bool
) -> list[Step]:
    training_set = dataset.training_set(target, path)
    return [
        step
        for name, config in _configs(comparison)
        for step in MODELS[name].steps(training_set, config, inner)
    ]


def _compute(dataset: StoredDataset, step: Step) -> None:
    model = MODELS[step.model]
    config = model.Config.model_validate(step.settings)
    training_set = dataset.training_set(step.target, step.path, {step.model: config})
    model.compute_step(training_set, config, step)


C = TypeVar("C", bound=BaseModel)


class Embedding(BaseModel, frozen=True):
    """A space that is not in the cache yet, and one of the splits that need it."""

    metapath: str
    target: str
    path: tuple[str, ...]
    walks: Walks
    skipgram: SkipGram
    blocks: int

    def corpus(self, source: StoredDataset) -> Corpus:
        metapath = parse(self.metapath)
        data = source.training_set(self.target, self.path).data if "S" in metapath.nodes else source.data
        return Corpus(Network.of(data, metapath), self.walks, source.context.seed)


def unmeasured(
    source: StoredDataset, contests: dict[str, Comparison], config: Evaluation
) -> dict[str, Comparison]:
    """The contests that have work left. On a quiet night there are none."""
    return {
        target: contest
        for target, contest in contests.items()
        if not all(
            source.context.store.exists(split_metrics_name(source, target, step, recipe, config))
            for step in contest.steps
            for recipe in contest.recipes.values()
        )
    }


def missing_embeddings(
    source: StoredDataset, contests: dict[str, Comparison], inner: bool, pool: Pool
) -> list[Embedding]:
    """For the full fit and every split and, if `inner`, for their inner splits too. Splits that leave a
    metapath's edges alone share its space."""
    jobs = [
        partial(_missing, source, target, path, configs, inner)
        for target, contest in contests.items()
        if (configs := _distinct(contest, "when", WhenConfig))
        for path in _paths(contest)
    ]
    return list({name: job for found in pool.map("plan", jobs) for name, job in found.items()}.values())


def walk(source: StoredDataset, embeddings: list[Embedding], pool: Pool) -> None:
    pool.map(
        "walks", [partial(_walk, source, job, block) for job in embeddings for block in range(job.blocks)]
    )


def embed(source: StoredDataset, embeddings: list[Embedding], pool: Pool) -> None:
    pool.map(
        "embedding", [partial(_embed, source, job) for job in sorted(embeddings, key=lambda job: -job.blocks)]
    )


def embed_graphs(source: StoredDataset, contests: dict[str, Comparison], pool: Pool) -> None:
    """The knowledge graph holds no student, so every split shares one TransE."""
    pool.map(
        "transe",
        [
            partial(_transe, source, target, config)
            for target, contest in contests.items()
            for config in _distinct(contest, "fkgcf", FkgcfConfig)
        ],
    )


def fuse_similarities(source: StoredDataset, contests: dict[str, Comparison], pool: Pool) -> None:
    jobs = [
        partial(_similarity, source, target, path, config)
        for target, contest in contests.items()
        for config in _distinct(contest, "fkgcf", FkgcfConfig)
        for path in _paths(contest)
    ]
    pool.map("similarity", jobs)


def _paths(contest: Comparison) -> list[tuple[str, ...]]:
    return [(), *((SAMPLE, step) for step in contest.steps)]


def _distinct(contest: Comparison, model: str, kind: type[C]) -> list[C]:
    given = [recipe.settings[model] for recipe in contest.recipes.values() if model in recipe.settings]
    return [
        kind.model_validate(settings) for place, settings in enumerate(given) if settings not in given[:place]
    ]


def _missing(
    source: StoredDataset, target: str, path: tuple[str, ...], configs: list[WhenConfig], inner: bool
) -> dict[str, Embedding]:
    outer, found = source.training_set(target, path), {}
    for training_set in (outer, outer.inner.training_set) if inner else (outer,):
        for config in configs:
            for corpus in corpora(training_set, config):
                if not source.context.store.exists(name := space_name(corpus, config.skipgram)):
                    found[name] = Embedding(
                        metapath=corpus.network.metapath.name,
                        target=target,
                        path=training_set.path,
                        walks=config.walks,
                        skipgram=config.skipgram,
                        blocks=corpus.blocks,
                    )
    return found


def _walk(source: StoredDataset, job: Embedding, block: int) -> None:
    job.corpus(source).stored_sentences(source.context.store, block)


def _embed(source: StoredDataset, job: Embedding) -> None:
    stored_space(source.context.store, job.corpus(source), job.skipgram)


def _transe(source: StoredDataset, target: str, config: FkgcfConfig) -> None:
    item_vectors(source.training_set(target), config)


def _similarity(source: StoredDataset, target: str, path: tuple[str, ...], config: FkgcfConfig) -> None:
    source.training_set(target, path, {"fkgcf": config}).fitted(Fkgcf)
