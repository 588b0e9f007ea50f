"""The few pieces of torch that both partitioning and classification build on."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from scipy import sparse
from torch import Tensor
from torch.optim.adam import adam


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed initialisation and dropout inside the block, and leave the caller's generators alone."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute in float32 inside the block, whatever the caller has set.

    By default cuDNN rounds an LSTM's inputs to TF32, which has 10 bits of mantissa.
    """
    backends: Any = torch.backends
    kernels = [backends.cuda.matmul, backends.cudnn.rnn]
    before = [kernel.fp32_precision for kernel in kernels]
    try:
        for kernel in kernels:
            kernel.fp32_precision = "ieee"
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        for kernel, precision in zip(kernels, before, strict=True):
            kernel.fp32_precision = precision


def dropout(x: Tensor, rate: float, training: bool = True) -> Tensor:
    """Dropout in steps of 1/256. Torch's own draws a number per value, a third of a CPU's time."""
    if not (training and rate):
        return x
    words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
    draws = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape)
    hidden = min(255, round(256 * rate))
    return x * draws.ge_(hidden).to(x.dtype).mul_(256 / (256 - hidden))


class Dropout(torch.nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training)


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


class SparseOperator:
    """A constant sparse matrix that multiplies dense ones. On a CPU it shares scipy's arrays."""

    def __init__(
        self, matrix: "sparse.csr_array[Any]", device: torch.device, symmetric: bool = False
    ) -> None:
        self._source, self._symmetric = matrix, symmetric
        self.matrix = _csr_tensor(matrix, device)

    @cached_property
    def transpose(self) -> Tensor:
        """Kept, since torch would sort it anew in every backward pass."""
        if self._symmetric:
            return self.matrix
        return _csr_tensor(self._source.T.tocsr(), self.matrix.device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Tensor = _Product.apply(self, dense)
        return product


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operator: SparseOperator, dense: Tensor) -> Tensor:
        ctx.operator = operator
        return _multiply(operator.matrix, dense)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _multiply(ctx.operator.transpose, gradient)


def _multiply(matrix: Tensor, dense: Tensor) -> Tensor:
    # Sums over a hub's neighbours need single precision, whatever the layers around them use.
    with torch.autocast(dense.device.type, enabled=False):
        return (matrix @ dense.float().contiguous()).to(dense.dtype)


def _csr_tensor(matrix: "sparse.csr_array[Any]", device: torch.device) -> Tensor:
    matrix.sum_duplicates()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        return torch.sparse_csr_tensor(
            torch.as_tensor(matrix.indptr, dtype=torch.int32, device=device),
            torch.as_tensor(matrix.indices, dtype=torch.int32, device=device),
            torch.as_tensor(matrix.data, dtype=torch.float32, device=device),
            size=matrix.shape,
            device=device,
            check_invariants=False,
        )
