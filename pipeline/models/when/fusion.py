"""The three fusion functions, after HERec (Shi et al., TKDE 2019). With zₗ = Mₗ eₗ + bₗ:

simple        the mean of zₗ
personalised  Σ wₗ zₗ
nonlinear     σ(Σ wₗ σ(zₗ)), σ being tanh, the logistic function centred on 0

A node's own wₗ = exp(aₗ + cₗ log nₗ) follows from its number of edges nₗ in that metapath.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipeline.kernels.products import add_dense_dense
from pipeline.models.when.views import LeftOut, Views

Kind = Literal["simple", "personalised", "nonlinear"]
STEPS, BATCH, RATE, SHARPNESS = 80, 256, 0.015, 2


@dataclass(frozen=True)
class Fusion:
    kind: str
    maps: np.ndarray
    biases: np.ndarray
    attention: np.ndarray
    """Each metapath's a and c."""

    @classmethod
    def start(cls, kind: Kind, metapaths: int, dimension: int) -> "Fusion":
        maps = np.tile(np.eye(dimension, dtype=np.float32), (metapaths, 1, 1))
        attention = np.tile(np.array([-np.log(max(metapaths, 1)), 0], np.float32), (metapaths, 1))
        return cls(kind, maps, np.zeros((metapaths, dimension), np.float32), attention)

    @property
    def parameters(self) -> list[np.ndarray]:
        return [self.maps, self.biases, self.attention]

    def __call__(self, views: Views) -> np.ndarray:
        return self._forward(views, _row_by_row)[-1]

    def quick(self, views: Views) -> np.ndarray:
        """For training, where a node's last bit may depend on its block."""
        return self._forward(views)[-1]

    def _forward(self, views: Views, times: Callable[..., np.ndarray] = np.matmul) -> tuple[np.ndarray, ...]:
        present, counts = views.counts > 0, np.maximum(views.counts, 1)
        means = views.sums / counts[..., None]
        z = times(means, self.maps)
        z += self.biases[:, None]
        if self.kind == "simple":
            weights = present / np.maximum(present.sum(axis=0, dtype=np.float32), 1)
        else:
            weights = present * np.exp(self.attention[:, :1] + self.attention[:, 1:] * np.log(counts))
        if self.kind == "nonlinear":
            np.tanh(z, out=z)
        fused = np.zeros(z.shape[1:], np.float32)
        for weight, part in zip(weights, z, strict=True):
            fused += weight[:, None] * part
        return means, z, weights, np.tanh(fused) if self.kind == "nonlinear" else fused

    def gradients(self, views: Views, forward: tuple[np.ndarray, ...], slope: np.ndarray) -> list[np.ndarray]:
        """Of a loss whose gradient at the fused vectors is `slope`, in the order of `parameters`."""
        means, z, weights, fused = forward
        if self.kind == "nonlinear":
            slope = slope * (1 - fused**2)
        at_z = weights[..., None] * slope
        at_log_weight = (at_z * z).sum(axis=2) * (self.kind != "simple")
        if self.kind == "nonlinear":
            at_z *= 1 - z**2
        at_attention = (
            at_log_weight.sum(axis=1),
            (at_log_weight * np.log(np.maximum(views.counts, 1))).sum(axis=1),
        )
        return [means.transpose(0, 2, 1) @ at_z, at_z.sum(axis=1), np.stack(at_attention, axis=1)]


def _row_by_row(means: np.ndarray, maps: np.ndarray) -> np.ndarray:
    z = np.zeros(means.shape, np.float32)
    for mean, matrix, out in zip(means, maps, z, strict=True):
        add_dense_dense(mean, matrix, out)
    return z


def learn(
    kind: Kind, students: LeftOut, items: Views, chosen: np.ndarray, seed: int
) -> tuple[Fusion, Fusion]:
    """The students' and the items' fusion, such that a student less one choice points at that choice.

    The loss is a softmax over the items of a batch, minimised by Adam.
    """
    dimension = items.sums.shape[2]
    sides = (
        Fusion.start(kind, len(students.whole.sums), dimension),
        Fusion.start(kind, len(items.sums), dimension),
    )
    parameters = [parameter for side in sides for parameter in side.parameters]
    moments = [np.zeros((2, *parameter.shape), np.float32) for parameter in parameters]
    random = np.random.default_rng(seed)
    for step in range(1, STEPS + 1):
        batch = random.integers(len(chosen), size=BATCH)
        views = students[batch], items[chosen[batch]]
        left, right = (side._forward(view) for side, view in zip(sides, views, strict=True))
        logits = SHARPNESS * left[-1] @ right[-1].T
        slope = np.exp(logits - logits.max(axis=1, keepdims=True))
        slope /= slope.sum(axis=1, keepdims=True)
        slope[np.diag_indices(BATCH)] -= 1
        gradients = sides[0].gradients(views[0], left, slope @ right[-1]) + sides[1].gradients(
            views[1], right, slope.T @ left[-1]
        )
        for parameter, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            rate = RATE * min(1, 2 * (1 - step / STEPS))
            parameter -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
    return sides
