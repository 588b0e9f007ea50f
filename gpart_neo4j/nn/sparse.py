"""Products of a constant sparse matrix and a dense one, with gradients."""

import warnings
from functools import cached_property
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from gpart_neo4j.nn.waiting import upload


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
            upload(matrix.indptr, device, torch.int32),
            upload(matrix.indices, device, torch.int32),
            upload(matrix.data, device, torch.float32),
            size=matrix.shape,
            device=device,
            check_invariants=False,
        )
