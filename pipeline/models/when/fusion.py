"""The three fusion functions, after HERec (Shi et al., TKDE 2019). With zₗ = Mₗ eₗ + bₗ:

simple        the mean of zₗ
personalised  Σ wₗ zₗ
nonlinear     σ(Σ wₗ σ(zₗ)), σ being tanh, the logistic function centred on 0

A node's own wₗ = exp(aₗ + cₗ log nₗ) follows from its number of edges nₗ in that metapath.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

import numpy as np

from pipeline.kernels.products import add_dense_dense
from pipeline.kernels.tanh import quick_tanh
from pipeline.models.when.views import LeftOut, Views

Kind = Literal["simple", "personalised", "nonlinear"]
STEPS = 80
BATCH = 256
LEARNING_RATE = 0.015
SHARPNESS = 2


@dataclass(frozen=True)
class Fusion:
    kind: str
    maps: np.ndarray
    biases: np.ndarray
    attention: np.ndarray
    """Each metapath's a and c."""

    @classmethod
    def start(cls, kind: Kind, metapaths: int, dimension: int) -> Fusion:
        """Before any training: the plain mean of the metapaths' vectors."""
        maps = np.tile(np.eye(dimension, dtype=np.float32), (metapaths, 1, 1))
        attention = np.tile(np.array([-np.log(max(metapaths, 1)), 0], np.float32), (metapaths, 1))
        return cls(kind, maps, np.zeros((metapaths, dimension), np.float32), attention)

    @property
    def parameters(self) -> list[np.ndarray]:
        return [self.maps, self.biases, self.attention]

    def __call__(self, views: Views) -> np.ndarray:
        """Each node's fused vector, the same to the last bit in any block."""
        return _fuse(np, _row_by_row, np.tanh, self.kind, self.parameters, views.sums, views.counts)

    def quick(self, views: Views) -> np.ndarray:
        """For training, where a node's last digits may be off, and may depend on its block."""
        return _fuse(np, np.matmul, quick_tanh, self.kind, self.parameters, views.sums, views.counts)


def _fuse(
    library: ModuleType,
    matmul: Callable[..., Any],
    tanh: Callable[[Any], Any],
    kind: str,
    parameters: list[Any],
    sums: Any,
    counts: Any,
) -> Any:
    """The formula, on torch's tensors for training, and on NumPy's arrays so that serving needs no torch."""
    maps, biases, attention = parameters
    present = counts.clip(max=1)
    edges = counts.clip(min=1)
    mapped = matmul(sums / edges[..., None], maps) + biases[:, None]
    if kind == "simple":
        weights = present / present.sum(0).clip(min=1)
    else:
        weights = present * library.exp(attention[:, :1] + attention[:, 1:] * library.log(edges))
    if kind == "nonlinear":
        return tanh((weights[..., None] * tanh(mapped)).sum(0))
    return (weights[..., None] * mapped).sum(0)


def _row_by_row(means: np.ndarray, maps: np.ndarray) -> np.ndarray:
    mapped = np.zeros(means.shape, np.float32)
    for mean, matrix, out in zip(means, maps, mapped, strict=True):
        add_dense_dense(mean, matrix, out)
    return mapped


def learn(
    kind: Kind, students: LeftOut, items: Views, chosen: np.ndarray, seed: int
) -> tuple[Fusion, Fusion]:
    """The students' and the items' fusion, such that a student less one choice points at that choice.

    The loss is a softmax over the items of a batch.
    """
    dimension = items.sums.shape[2]
    student_fusion = Fusion.start(kind, len(students.whole.sums), dimension)
    item_fusion = Fusion.start(kind, len(items.sums), dimension)
    if not len(chosen):
        return student_fusion, item_fusion

    import torch

    from pipeline.models.adam import Adam

    torch.set_num_threads(1)
    # The tensors share their memory with the arrays, so each step updates the two fusions in place.
    student_weights = [torch.from_numpy(array).requires_grad_() for array in student_fusion.parameters]
    item_weights = [torch.from_numpy(array).requires_grad_() for array in item_fusion.parameters]
    optimiser = Adam(student_weights + item_weights, beta2=0.99, eps=1e-6)

    def fused(weights: list[torch.Tensor], views: Views) -> torch.Tensor:
        sums = torch.from_numpy(views.sums)
        return _fuse(torch, torch.matmul, torch.tanh, kind, weights, sums, torch.from_numpy(views.counts))

    random = np.random.default_rng(seed)
    for step in range(STEPS):
        batch = random.integers(len(chosen), size=BATCH)
        student_vectors = fused(student_weights, students[batch])
        item_vectors = fused(item_weights, items[chosen[batch]])
        logits = SHARPNESS * student_vectors @ item_vectors.T
        loss = torch.nn.functional.cross_entropy(logits, torch.arange(BATCH), reduction="sum")
        # The rate falls to 0 over the second half.
        rate_share = min(1, 2 * (1 - (step + 1) / STEPS))
        optimiser.step(loss, LEARNING_RATE * rate_share)
    return student_fusion, item_fusion
