"""Adam, through torch's functional interface.

The class `torch.optim.Adam` loads torch's compiler, which costs each task seconds and, with the CUDA build,
ends the process with pages of warnings.
"""

from collections.abc import Iterable

import torch
from torch.optim.adam import adam


class Adam:
    def __init__(self, weights: Iterable[torch.Tensor], beta2: float = 0.999, eps: float = 1e-8) -> None:
        self.weights = list(weights)
        self.beta2 = beta2
        self.eps = eps
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.mean_squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = [torch.zeros(()) for _ in self.weights]

    def step(self, loss: torch.Tensor, learning_rate: float) -> None:
        """Move the weights, in place. Those that the loss does not depend on have a gradient of 0."""
        self.follow(torch.autograd.grad(loss, self.weights, materialize_grads=True), learning_rate)

    def follow(self, gradients: Iterable[torch.Tensor], learning_rate: float) -> None:
        """The same, from each weight's gradient."""
        with torch.no_grad():
            adam(
                self.weights,
                [gradient.contiguous() for gradient in gradients],
                self.means,
                self.mean_squares,
                [],
                self.steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=self.beta2,
                lr=learning_rate,
                weight_decay=0,
                eps=self.eps,
                maximize=False,
            )
