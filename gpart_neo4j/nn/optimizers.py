"""Adam, Adagrad and Muon.

torch's optimiser classes import its compiler on first use. That took 2.0 s with torch 2.15, a
fifth of a default run on cora, so these call the same arithmetic directly.
"""

from collections.abc import Iterable
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.optim.adam import adam

_MOMENTUM = 0.9


class Optimizer(Protocol):
    """The part of `torch.optim.Optimizer` that training uses."""

    param_groups: list[dict[str, Any]]

    def step(self) -> Any: ...

    def zero_grad(self) -> None: ...


class Adam:
    """`torch.optim.Adam` with `fused=True`. With `decoupled` weight decay it is AdamW."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 0.0,
        weight_decay: float = 0.0,
        decoupled: bool = False,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        self._state = [
            (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in parameters
        ]
        group: dict[str, Any] = {
            "lr": lr,
            "weight_decay": weight_decay,
            "decoupled_weight_decay": decoupled,
            "beta1": betas[0],
            "beta2": betas[1],
            "eps": eps,
        }
        self.param_groups = [group]

    @torch.no_grad()
    def step(self) -> None:
        used = [(p, p.grad, *rest) for p, *rest in self._state if p.grad is not None]
        if not used:
            return
        parameters, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        adam(
            *(parameters, gradients, means, squares, [], steps),
            **self.param_groups[0],
            fused=True,
            amsgrad=False,
            maximize=False,
        )

    def zero_grad(self) -> None:
        for parameter, *_ in self._state:
            parameter.grad = None


class Adagrad:
    """`torch.optim.Adagrad` for tables. A sparse gradient costs only the rows that it has."""

    def __init__(self, tables: Iterable[Tensor], lr: float) -> None:
        self.param_groups: list[dict[str, Any]] = [{"lr": lr}]
        self._state = [(table, torch.zeros_like(table)) for table in tables]

    @torch.no_grad()
    def step(self) -> None:
        for table, squares in self._state:
            if table.grad is None:
                continue
            rows, values = _rows_of(table.grad)
            total = squares.index_select(0, rows).addcmul_(values, values)
            squares.index_copy_(0, rows, total)
            lr, length = self.param_groups[0]["lr"], total.sqrt_().add_(1e-10)
            table.index_copy_(
                0, rows, table.index_select(0, rows).addcdiv_(values, length, value=-lr)
            )

    def zero_grad(self) -> None:
        for table, _ in self._state:
            table.grad = None


def _rows_of(gradient: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows that a gradient has, and their values."""
    if not gradient.is_sparse:
        return torch.arange(len(gradient), device=gradient.device), gradient
    gradient = gradient.coalesce()
    return gradient.indices()[0], gradient.values()


class Muon:
    """Momentum with all its singular values set near 1 (Jordan et al. 2024).

    It learns the faint differences between averaged neighbourhoods many times sooner than Adam.
    """

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        self.param_groups: list[dict[str, Any]] = [{"lr": 0.0, "weight_decay": weight_decay}]
        self._state = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]

    @torch.no_grad()
    def step(self) -> None:
        lr, weight_decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for matrix, momentum in self._state:
            if matrix.grad is None:
                continue
            update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
            # This factor makes a step about as long as Adam's, so that both take one rate.
            length = 0.2 * max(matrix.shape) ** 0.5 * lr
            matrix.mul_(1 - lr * weight_decay)
            matrix.sub_(_orthogonalize(update), alpha=length)

    def zero_grad(self) -> None:
        for matrix, _ in self._state:
            matrix.grad = None


def _orthogonalize(x: Tensor) -> Tensor:
    """Five Newton-Schulz steps. They stay in float32 on a CPU, since most only emulate bfloat16."""
    if x.shape[0] > x.shape[1]:
        return _orthogonalize(x.T).T
    x = x / (x.norm() + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
