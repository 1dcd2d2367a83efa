"""The expensive steps that a comparison will ask for, computed ahead of it and side by side."""

from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from pipeline.embeddings.corpus import Corpus, Walks
from pipeline.embeddings.skipgram import SkipGram, space_name, stored_space
from pipeline.evaluation.comparison import Contest
from pipeline.evaluation.judging import Evaluation, Source, judgement_name
from pipeline.graph.metapaths import parse
from pipeline.graph.network import Network
from pipeline.models.fkgcf import Fkgcf, FkgcfConfig, item_vectors
from pipeline.models.task import SAMPLE
from pipeline.models.when.config import WhenConfig
from pipeline.models.when.model import corpora
from pipeline.parallel import Pool

C = TypeVar("C", bound=BaseModel)


class Embedding(BaseModel, frozen=True):
    """A space that is not in the cache yet, and one of the splits that need it."""

    metapath: str
    target: str
    path: tuple[str, ...]
    walks: Walks
    skipgram: SkipGram
    blocks: int

    def corpus(self, source: Source) -> Corpus:
        metapath = parse(self.metapath)
        data = source.task(self.target, self.path).data if "S" in metapath.nodes else source.data
        return Corpus(Network.of(data, metapath), self.walks, source.workshop.seed)


def unjudged(source: Source, contests: dict[str, Contest], config: Evaluation) -> dict[str, Contest]:
    """The contests that have work left. On a quiet night there are none."""
    return {
        target: contest
        for target, contest in contests.items()
        if not all(
            source.workshop.store.exists(judgement_name(source, target, step, recipe, config))
            for step in contest.steps
            for recipe in contest.recipes.values()
        )
    }


def missing_embeddings(
    source: Source, contests: dict[str, Contest], inner: bool, pool: Pool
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


def walk(source: Source, embeddings: list[Embedding], pool: Pool) -> None:
    pool.map(
        "walks", [partial(_walk, source, job, block) for job in embeddings for block in range(job.blocks)]
    )


def embed(source: Source, embeddings: list[Embedding], pool: Pool) -> None:
    pool.map(
        "embedding", [partial(_embed, source, job) for job in sorted(embeddings, key=lambda job: -job.blocks)]
    )


def embed_graphs(source: Source, contests: dict[str, Contest], pool: Pool) -> None:
    """The knowledge graph holds no student, so every split shares one TransE."""
    pool.map(
        "transe",
        [
            partial(_transe, source, target, config)
            for target, contest in contests.items()
            for config in _distinct(contest, "fkgcf", FkgcfConfig)
        ],
    )


def fuse_similarities(source: Source, contests: dict[str, Contest], pool: Pool) -> None:
    jobs = [
        partial(_similarity, source, target, path, config)
        for target, contest in contests.items()
        for config in _distinct(contest, "fkgcf", FkgcfConfig)
        for path in _paths(contest)
    ]
    pool.map("similarity", jobs)


def _paths(contest: Contest) -> list[tuple[str, ...]]:
    return [(), *((SAMPLE, step) for step in contest.steps)]


def _distinct(contest: Contest, model: str, kind: type[C]) -> list[C]:
    given = [recipe.settings[model] for recipe in contest.recipes.values() if model in recipe.settings]
    return [
        kind.model_validate(settings) for place, settings in enumerate(given) if settings not in given[:place]
    ]


def _missing(
    source: Source, target: str, path: tuple[str, ...], configs: list[WhenConfig], inner: bool
) -> dict[str, Embedding]:
    outer, found = source.task(target, path), {}
    for task in (outer, outer.inner.task) if inner else (outer,):
        for config in configs:
            for corpus in corpora(task, config):
                if not source.workshop.store.exists(name := space_name(corpus, config.skipgram)):
                    found[name] = Embedding(
                        metapath=corpus.network.metapath.name,
                        target=target,
                        path=task.path,
                        walks=config.walks,
                        skipgram=config.skipgram,
                        blocks=corpus.blocks,
                    )
    return found


def _walk(source: Source, job: Embedding, block: int) -> None:
    job.corpus(source).stored_sentences(source.workshop.store, block)


def _embed(source: Source, job: Embedding) -> None:
    stored_space(source.workshop.store, job.corpus(source), job.skipgram)


def _transe(source: Source, target: str, config: FkgcfConfig) -> None:
    item_vectors(source.task(target), config)


def _similarity(source: Source, target: str, path: tuple[str, ...], config: FkgcfConfig) -> None:
    source.task(target, path, {"fkgcf": config}).fitted(Fkgcf)
