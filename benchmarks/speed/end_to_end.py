"""WHEN and FKGCF through 5-fold evaluation on one thread, against both assembled from stock parts.

The assembly does not tune, so neither do we in the row that compares like with like. The `_tuned` rows add
the search on an inner split of each fold, which a first night does by default.
"""

from functools import partial

import numpy as np
import similaripy
from scipy.sparse import csr_array, csr_matrix
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from benchmarks import stock
from benchmarks.bench import CONFIGS, DEFAULTS, SYNTHETIC, Bench, held_out
from benchmarks.rows import Row, apart, lower, require, timed
from benchmarks.speed.embedding import PeerRun, smallest_peer
from benchmarks.speed.metrics import by_lenskit
from benchmarks.speed.walks import PeerWalks, by_pyg
from pipeline.datasets.dataset import Dataset
from pipeline.evaluation.comparison import Comparison, compare
from pipeline.evaluation.measuring import STEPS, StoredDataset
from pipeline.models.fkgcf.graph import KnowledgeGraph
from pipeline.models.registry import ModelSettings, Recipe
from pipeline.models.training_set import Holdout
from pipeline.models.when.metapaths import Metapath
from pipeline.models.when.model import corpora
from pipeline.parallel import Pool
from pipeline.ranking.metrics import NDCG, ranking_metrics

METHODS = ("when", "fkgcf")
N = 10
STUDENTS = {"xuetangx-10k": None, SYNTHETIC: 4000}
SIDES: dict[str, dict] = {"": {"tune": {}}, "_tuned": {}}
PEER = "PyG, gensim, PyKEEN, implicit, similaripy and LensKit"
WHEN = CONFIGS["when"]
ALPHA = 0.6
NEIGHBOURS = 30
"""The FKGCF paper's."""


def papers_end_to_end(bench: Bench) -> list[Row]:
    if bench.quick:
        return _measure(bench, "papers_end_to_end", SYNTHETIC)
    small = bench.dataset(SYNTHETIC, 300)  # Imports and compilation, for both sides.
    _ours(bench, small, {})
    fold = held_out(bench.training_set(small), "fold0")
    corpus = smallest_peer(fold)
    _when(fold, _walks(fold, corpus), corpus)
    real = _measure(bench, "papers_end_to_end", "xuetangx-10k")
    return real + _measure(bench, "papers_synthetic", SYNTHETIC)


def _measure(bench: Bench, name: str, source: str) -> list[Row]:
    data = bench.dataset(source, STUDENTS[source])
    rows = []
    corpus = smallest_peer(held_out(bench.training_set(data), "fold0"))
    parts, peer_ndcg = _assembly(bench, data, corpus)
    for suffix, changes in SIDES.items():
        seconds, ndcg = timed(partial(_ours, bench, data, changes))
        equal = all(ndcg[method] >= 0.98 * peer_ndcg[method] for method in METHODS)
        rows.append(
            lower(
                name + suffix,
                seconds,
                sum(parts.values()),
                PEER if equal else f"{PEER}, at over 2% more NDCG@10",
                data=source,
                target=2 if name + suffix == "papers_end_to_end" else None,
                equal_quality=equal,
                ndcg_at_10={"ours": ndcg, "peer": peer_ndcg},
                peer_seconds=parts,
                peer_settings=f"walks of {corpus.walk_length} nodes; FKGCF as its paper has it; no tuning",
            )
        )
    return rows


def _ours(bench: Bench, data: Dataset, changes: dict) -> dict[str, float]:
    context = bench.context()
    settings = ModelSettings.model_validate(dict.fromkeys(METHODS, changes))
    source = StoredDataset(context, context.store.add("datasets", data))
    comparison = Comparison(
        recipes={name: Recipe.of(name, settings) for name in METHODS}, protocols=["kfold"]
    )
    outcome = compare(source, {"course": comparison}, DEFAULTS.evaluation, Pool(1))["course"]
    return {name: result.metrics[outcome.metric].mean for name, result in outcome.results().items()}


def _assembly(bench: Bench, data: Dataset, corpus: PeerRun) -> tuple[dict[str, float], dict[str, float]]:
    """Seconds by part, and NDCG by method. It is handed our folds, and trains TransE once for all of them."""
    training_set = bench.training_set(data).with_rare_items()
    graph = KnowledgeGraph.of(data.catalogue.items["course"])
    trials = [held_out(training_set, step) for step in STEPS["kfold"]]
    config = CONFIGS["fkgcf"].transe
    settings = dict(config, batch_size=config.batch(graph), epochs=3 if bench.quick else config.passes(graph))
    shape = (graph.entities, graph.relations)
    seconds = {}
    [(seconds["transe"], (vectors, _))] = apart(stock.transe, graph.triples, shape, settings, [0])
    seconds["semantic"], semantic = timed(lambda: 1 / (1 + cdist(*[vectors[: training_set.items]] * 2)))
    lists = {}
    walked = [(holdout, _walks(holdout, corpus)) for holdout in trials]
    seconds["walks"] = sum(each.seconds for _, walks in walked for each in walks.values())
    seconds["when"], lists["when"] = timed(
        lambda: [_when(holdout, walks, corpus) for holdout, walks in walked]
    )
    seconds["fkgcf"], lists["fkgcf"] = timed(lambda: [_fkgcf(holdout, semantic) for holdout in trials])

    judged = [
        (found, holdout.held) for name in METHODS for found, holdout in zip(lists[name], trials, strict=True)
    ]
    lengths = np.concatenate([held.lengths for _, held in judged])
    means = by_lenskit(
        lists=np.concatenate([found for found, _ in judged]),
        student=np.arange(len(lengths)).repeat(lengths),
        item=np.concatenate([held.item for _, held in judged]),
    )
    seconds["metrics"] = float(means["seconds"])
    ndcg = [ranking_metrics(found, held.rows())[NDCG] for found, held in judged]
    require(np.isclose(np.concatenate(ndcg).mean(), means["ndcg"], atol=1e-6), "LensKit's NDCG is not ours.")
    by_method = np.reshape([values.mean() for values in ndcg], (len(METHODS), -1)).mean(axis=1)
    return seconds, dict(zip(METHODS, by_method.tolist(), strict=True))


def _walks(holdout: Holdout, corpus: PeerRun) -> dict[Metapath, PeerWalks]:
    walks = {}
    for network in (each.network for each in corpora(holdout.training_set, WHEN)):
        nodes = network.metapath.nodes
        starts = np.flatnonzero(network.degrees(*nodes[:2]))
        walks[network.metapath] = by_pyg(network, nodes, starts, corpus.walk_length)
    return walks


def _walk_vectors(holdout: Holdout, walks: dict[Metapath, PeerWalks], corpus: PeerRun) -> np.ndarray:
    """Each student's vectors side by side: their own where a metapath has one, else their courses' mean."""
    matrix = holdout.training_set.matrix
    students, courses = matrix.shape
    views = []
    for metapath, walked in walks.items():
        sentences = stock.as_sentences(walked.walks, walked.tokens)
        vectors = stock.skipgram(
            sentences, walked.tokens, WHEN.skipgram.dimension, alpha=corpus.learning_rate
        )
        node = metapath.nodes[0]
        vectors = vectors[walked.first_token[node] :]
        views.append(normalize(vectors[:students] if node == "S" else matrix @ vectors[:courses]))
    return np.hstack(views)


def _when(holdout: Holdout, walks: dict[Metapath, PeerWalks], corpus: PeerRun) -> np.ndarray:
    """No library has WHEN's predictor: this is ALS plus a ridge regression from the students' vectors."""
    matrix = holdout.training_set.matrix
    students = holdout.students.position
    views = _walk_vectors(holdout, walks, corpus)
    als = stock.als(matrix, factors=WHEN.factors, regularization=WHEN.regularisation, alpha=WHEN.confidence)
    seen = matrix.toarray()
    scores = (1 - WHEN.alpha) * als.user_factors[students] @ als.item_factors.T
    scores += WHEN.alpha * Ridge().fit(views, seen).predict(views[students])
    scores[seen[students] > 0] = -np.inf
    best = np.argpartition(-scores, N)[:, :N]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1).astype(np.int32)


def _fkgcf(holdout: Holdout, semantic: np.ndarray) -> np.ndarray:
    matrix = holdout.training_set.matrix
    quiet = {"verbose": False, "num_threads": 1}
    cosines = similaripy.dot_product(normalize(matrix.T), k=len(semantic), **quiet)
    fused = ALPHA * semantic + (1 - ALPHA) * cosines.toarray()
    np.fill_diagonal(fused, 0)
    fused[fused < np.partition(fused, -NEIGHBOURS)[:, [-NEIGHBOURS]]] = 0
    seen = csr_matrix(matrix[holdout.students.position])
    return stock.picks(similaripy.dot_product(seen, csr_array(fused.T), k=N, filter_cols=seen, **quiet), N)
