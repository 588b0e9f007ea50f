"""What takes the training steps."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from gpart_neo4j.classification.recipe import Recipe

_MOMENTUM = 0.9


def optimizers_for(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Adam, and where the recipe says so Muon for the matrices between the input and the head."""
    named = dict(network.named_parameters())
    matrices = [name for name, weights in named.items() if weights.ndim == 2]
    hidden = [named.pop(name) for name in matrices[1:-1]] if recipe.muon else []
    adam = torch.optim.Adam(
        named.values(),
        weight_decay=recipe.weight_decay,
        decoupled_weight_decay=not recipe.paper,
        fused=True,
    )
    return [adam, Muon(hidden, recipe.weight_decay)] if hidden else [adam]


class Muon(torch.optim.Optimizer):
    """Momentum with all its singular values set near 1 (Jordan et al. 2024).

    It learns the faint differences between averaged neighbourhoods many times sooner than Adam.
    torch's own always computes in bfloat16, which most CPUs can only emulate.
    """

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for matrix in group["params"]:
            momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
            update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
            # This factor makes a step about as long as Adam's, so that both take one rate.
            length = 0.2 * max(matrix.shape) ** 0.5 * group["lr"]
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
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
