"""What takes the training steps."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from gpart_neo4j.nn.hyperparameters import Recipe
from gpart_neo4j.nn.tensors import Adam

_MOMENTUM = 0.9


def optimizers_for(network: nn.Module, recipe: Recipe) -> "list[Adam | Muon]":
    """Adam, and where the recipe says so Muon for the matrices between the input and the head."""
    named = dict(network.named_parameters())
    matrices = [name for name, weights in named.items() if weights.ndim == 2]
    hidden = [named.pop(name) for name in matrices[1:-1]] if recipe.muon else []
    adam = Adam(named.values(), weight_decay=recipe.weight_decay, decoupled=not recipe.paper)
    return [adam, Muon(hidden, recipe.weight_decay)] if hidden else [adam]


class Muon:
    """Momentum with all its singular values set near 1 (Jordan et al. 2024).

    It learns the faint differences between averaged neighbourhoods many times sooner than Adam.
    torch's own always computes in bfloat16, which most CPUs can only emulate.
    """

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        self.rate, self._weight_decay = 0.0, weight_decay
        self._state = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]

    @torch.no_grad()
    def step(self) -> None:
        for matrix, momentum in self._state:
            assert matrix.grad is not None
            update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
            # This factor makes a step about as long as Adam's, so that both take one rate.
            length = 0.2 * max(matrix.shape) ** 0.5 * self.rate
            matrix.mul_(1 - self.rate * self._weight_decay)
            matrix.sub_(_orthogonalize(update), alpha=length)


def _orthogonalize(x: Tensor) -> Tensor:
    """Five Newton-Schulz steps."""
    if x.shape[0] > x.shape[1]:
        return _orthogonalize(x.T).T
    x = x / (x.norm() + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
