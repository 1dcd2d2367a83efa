"""Stock libraries, called as their documentation shows. Nothing here uses the pipeline."""

import gc
import logging
import warnings
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix

SKIPGRAM = {"sg": 1, "window": 5, "negative": 5, "epochs": 1, "min_count": 1, "workers": 1}
"""As in StellarGraph's metapath2vec demo. PyG's example and the paper take longer."""


def skipgram(sentences: list[list[str]], tokens: int, dimension: int, **settings: Any) -> np.ndarray:
    """A vector for each token; zeros for one that no sentence holds."""
    from gensim.models import Word2Vec

    found = Word2Vec(sentences, vector_size=dimension, seed=0, **SKIPGRAM | settings).wv
    vectors = np.zeros((tokens, dimension), np.float32)
    vectors[[int(word) for word in found.index_to_key]] = found.vectors
    return vectors


def as_sentences(walks: np.ndarray, tokens: int) -> list[list[str]]:
    """Without the padding that follows a dead end. Given integers, gensim draws negatives at wrong rates."""
    words = np.array([str(token) for token in range(tokens)], object)
    return [words[walk[(walk >= 0) & (walk < tokens)]].tolist() for walk in walks]


def transe(
    triples: np.ndarray, shape: tuple[int, int], settings: dict[str, Any], seeds: list[int]
) -> list[tuple[float, tuple[np.ndarray, np.ndarray]]]:
    """For each seed, the seconds that `pipeline()` trains for, and its vectors. Call it in a fresh process:
    it collects garbage every epoch, so all that the process holds is frozen first."""
    import torch
    from pykeen.pipeline import pipeline
    from pykeen.triples import CoreTriplesFactory

    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", ".*pin_memory")
    training = CoreTriplesFactory.create(torch.from_numpy(triples), *shape)

    def train(seed: int, epochs: int) -> tuple[float, Any]:
        result = pipeline(
            training=training,
            testing=training.clone_and_exchange_triples(training.mapped_triples[:1]),
            model="TransE",
            model_kwargs={"embedding_dim": settings["dimension"], "scoring_fct_norm": 2},
            loss="marginranking",
            loss_kwargs={"margin": settings["margin"]},
            optimizer_kwargs={"lr": settings["learning_rate"]},
            training_kwargs={"num_epochs": epochs, "batch_size": settings["batch_size"], "pin_memory": False},
            evaluation_kwargs={"batch_size": 1},
            random_seed=seed,
            device="cpu",
            use_tqdm=False,
        )
        return result.train_seconds, transe_vectors(result.model)

    train(0, 1)
    gc.freeze()
    return [train(seed, settings["epochs"]) for seed in seeds]


def transe_vectors(model: Any) -> tuple[np.ndarray, np.ndarray]:
    parts = model.entity_representations[0], model.relation_representations[0]
    entities, relations = (part(indices=None).detach().numpy() for part in parts)
    return entities, relations


def als(matrix: csr_array, **settings: Any) -> Any:
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(num_threads=1, random_state=0, **settings)
    model.fit(csr_matrix(matrix), show_progress=False)
    return model


def picks(scores: Any, n: int) -> np.ndarray:
    """The columns of each sparse row's n largest entries, best first; -1 pads a short row."""
    cells = scores.tocoo()
    order = np.lexsort((-cells.data, cells.row))
    order = order[cells.data[order] > 0]
    row = cells.row[order]
    place = np.arange(len(row)) - np.searchsorted(row, row)
    lists = np.full((cells.shape[0], n), -1, np.int32)
    lists[row[place < n], place[place < n]] = cells.col[order][place < n]
    return lists
