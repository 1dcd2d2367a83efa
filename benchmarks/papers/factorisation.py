"""SVD++ for implicit feedback, and HERec (Shi et al., 2019), in plain torch. No library has either."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from benchmarks import stock
from benchmarks.bench import CONFIGS
from benchmarks.contenders import Outsider
from pipeline.kernels.products import sparse
from pipeline.models.training_set import TrainingSet
from pipeline.models.when.corpus import Corpus, Walks
from pipeline.models.when.metapaths import ITEM_NODE, parse
from pipeline.models.when.network import Network
from pipeline.models.when.skipgram import standardise

FACTORS = 32
DIMENSION = 32
NEGATIVES = 4
MOST_EPOCHS = 100
PATIENCE = 3
WALKS = Walks(all_nodes=True, per_node=2, length=40)


class Factors(nn.Module):
    """Biases, and the product of a student's and an item's vector. Subclasses extend the vectors."""

    def __init__(self, training_set: TrainingSet) -> None:
        super().__init__()
        torch.set_num_threads(1)
        torch.manual_seed(0)
        self.x = _table(len(training_set.students), FACTORS)
        self.y = _table(training_set.items, FACTORS)
        self.student_bias = nn.Parameter(torch.zeros(len(training_set.students)))
        self.item_bias = nn.Parameter(torch.zeros(training_set.items))

    def vectors(self) -> tuple[Tensor, Tensor]:
        return self.x, self.y


class SvdPlusPlus(Factors):
    def __init__(self, training_set: TrainingSet, rows: np.ndarray) -> None:
        super().__init__(training_set)
        chosen = sparse(
            training_set.choices.student[rows],
            training_set.choices.item[rows],
            (len(training_set.students), training_set.items),
        )
        self.bags = torch.from_numpy(chosen.indices).long(), torch.from_numpy(chosen.indptr[:-1]).long()
        self.scale = torch.from_numpy(np.diff(chosen.indptr)).clamp(min=1).rsqrt()[:, None]
        self.implied = _table(training_set.items, FACTORS)

    def vectors(self) -> tuple[Tensor, Tensor]:
        implied = nn.functional.embedding_bag(self.bags[0], self.implied, self.bags[1], mode="sum")
        return self.x + self.scale * implied, self.y


class Fusion(nn.Module):
    """HERec's personalised non-linear fusion, centred so that it starts near zero."""

    def __init__(self, views: np.ndarray) -> None:
        super().__init__()
        self.views = torch.from_numpy(views)
        self.maps = nn.Parameter(torch.randn(len(views), DIMENSION, FACTORS))
        self.biases = nn.Parameter(torch.zeros(len(views), 1, FACTORS))
        self.weights = nn.Parameter(torch.zeros(*views.shape[:2], 1))

    def forward(self) -> Tensor:
        each = torch.sigmoid(self.views @ self.maps + self.biases) - 0.5
        return torch.sigmoid(((1 + self.weights) * each).sum(0)) - 0.5


class Herec(Factors):
    def __init__(self, training_set: TrainingSet, rows: np.ndarray) -> None:
        super().__init__(training_set)
        self.students = Fusion(_views(training_set, "S"))
        self.items = Fusion(_views(training_set, ITEM_NODE[training_set.target]))
        self.student_gamma = _table(len(training_set.students), FACTORS)
        self.item_gamma = _table(training_set.items, FACTORS)

    def vectors(self) -> tuple[Tensor, Tensor]:
        left = torch.cat([self.x, self.students(), self.student_gamma], 1)
        return left, torch.cat([self.y, self.item_gamma, self.items()], 1)


def _views(training_set: TrainingSet, node: str) -> np.ndarray:
    """For each metapath that starts at the type, skip-gram over its walks less all other types."""

    def embed() -> np.ndarray:
        item = ITEM_NODE[training_set.target]
        views = []
        names = dict.fromkeys([*CONFIGS["when"].metapaths[training_set.target], f"{item}S{item}"])
        for network in (Network.of(training_set.data, parse(name)) for name in names if name[0] == node):
            if not network.lacking:
                corpus = Corpus(network, WALKS, 0)
                size = network.size(node)
                walks = np.concatenate([corpus.sentences(block) for block in range(corpus.blocks)])
                sentences = stock.as_sentences(walks - corpus.first_token[node], size)
                views.append(standardise(stock.skipgram(sentences, size, DIMENSION)))
        return np.stack(views)

    return training_set.once(embed, "herec", node)


def fit(training_set: TrainingSet, kind: type[SvdPlusPlus | Herec], graded: bool, ridge: float) -> Outsider:
    """Squared error on ratings, or logistic loss against sampled items. A twentieth of the rows stops it."""
    choices = training_set.choices
    random = np.random.default_rng(0)
    watched, rows = np.split(random.permutation(len(choices.item)), [max(len(choices.item) // 20, 1)])
    model = kind(training_set, rows)
    mean = float(np.nanmean(choices.rating)) if graded else 0.0

    def loss(part: np.ndarray, draws: np.random.Generator, ridge: float) -> Tensor:
        drawn = draws.integers(training_set.items, size=(len(part), 0 if graded else NEGATIVES))
        student = torch.from_numpy(choices.student[part, None]).long()
        item = torch.from_numpy(np.column_stack([choices.item[part], drawn]))
        left, right = (
            nn.functional.embedding(*pair) for pair in zip((student, item), model.vectors(), strict=True)
        )
        scores = mean + model.student_bias[student] + model.item_bias[item] + (left * right).sum(2)
        penalty = ridge * (left.square().sum(2).mean() + right.square().sum(2).mean())
        if graded:
            return mse_loss(scores[:, 0], torch.from_numpy(choices.rating[part])) + penalty
        wanted = (torch.arange(1 + NEGATIVES) == 0).float().expand_as(scores)
        return binary_cross_entropy_with_logits(scores, wanted) + penalty

    optimiser = torch.optim.Adam(model.parameters(), lr=0.02, fused=True)
    best = np.inf
    waited = 0
    for _ in range(MOST_EPOCHS):
        for part in np.array_split(random.permutation(rows), 8):
            optimiser.zero_grad()
            loss(part, random, ridge).backward()
            optimiser.step()
        watched_loss = loss(watched, np.random.default_rng(0), 0).item()
        waited += 1
        if watched_loss < best:
            best = watched_loss
            state = deepcopy(model.state_dict())
            waited = 0
        if waited == PATIENCE:
            break
    model.load_state_dict(state)
    left, right, student_bias, item_bias = (
        part.detach().numpy() for part in (*model.vectors(), model.student_bias, model.item_bias)
    )
    return Outsider(training_set, lambda at: mean + student_bias[at, None] + item_bias + left[at] @ right.T)


def _table(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, columns) * 0.02)
