"""The few pieces of torch that both partitioning and classification build on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from scipy import sparse
from torch import Tensor


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed initialisation and dropout inside the block, and leave the caller's generators alone."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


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


@dataclass(frozen=True)
class SparseOperator:
    """A constant sparse matrix that multiplies dense ones.

    It keeps its transpose, which torch would otherwise sort anew in every backward pass.
    """

    matrix: Tensor
    transpose: Tensor

    @classmethod
    def from_scipy(
        cls, matrix: "sparse.csr_array[Any]", device: torch.device, symmetric: bool = False
    ) -> "SparseOperator":
        forward = _csr_tensor(matrix, device)
        return cls(forward, forward if symmetric else _csr_tensor(matrix.T.tocsr(), device))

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
            torch.tensor(matrix.indptr, dtype=torch.int32, device=device),
            torch.tensor(matrix.indices, dtype=torch.int32, device=device),
            torch.tensor(matrix.data, dtype=torch.float32, device=device),
            size=matrix.shape,
            device=device,
            check_invariants=False,
        )
