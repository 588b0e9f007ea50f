"""What takes the training steps."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from gpart_neo4j.nn.hyperparameters import Hyperparameters

_MOMENTUM = 0.9


def optimizers_for(network: nn.Module, hparams: Hyperparameters) -> "list[Adam | Muon]":
    """Adam, and where the hparams says so Muon for the matrices between the input and the head."""
    named = dict(network.named_parameters())
    matrices = [name for name, weights in named.items() if weights.ndim == 2]
    hidden = [named.pop(name) for name in matrices[1:-1]] if hparams.muon else []
    adam = Adam(named.values(), weight_decay=hparams.weight_decay, decoupled=not hparams.paper)
    return [adam, Muon(hidden, hparams.weight_decay)] if hidden else [adam]


class Adam:
    """torch's fused kernel. Its optimizer classes load the compiler, which takes two seconds."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float = 0.0,
        weight_decay: float = 0.0,
        decoupled: bool = False,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        self.rate = rate
        self._state = [
            (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in parameters
        ]
        self._settings: dict[str, Any] = {
            "weight_decay": weight_decay,
            "decoupled_weight_decay": decoupled,
            "beta1": betas[0],
            "beta2": betas[1],
            "eps": eps,
        }

    @torch.no_grad()
    def step(self) -> None:
        used = [(p, p.grad, *rest) for p, *rest in self._state if p.grad is not None]
        parameters, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        adam(
            *(parameters, gradients, means, squares, [], steps),
            **self._settings,
            lr=self.rate,
            fused=True,
            amsgrad=False,
            maximize=False,
        )

    def zero_grad(self) -> None:
        for parameter, *_ in self._state:
            parameter.grad = None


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
