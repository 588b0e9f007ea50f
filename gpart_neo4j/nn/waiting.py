"""Ways to keep the host from waiting for a GPU, which then has no kernels queued.

A CPU saves work by dropping the items that no longer matter. For a GPU the host would have to
learn how many are left, so a GPU keeps them, masked or as padding.
"""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def upload(array: NDArray[Any], device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """The array as a tensor on `device`. On a CPU they may share their memory.

    Unlike `torch.as_tensor`, it does not wait for the kernels that a GPU still has queued.
    """
    return torch.as_tensor(array, dtype=dtype, device="cpu").to(device, non_blocking=True)


def is_queued(tensor: Tensor) -> bool:
    """Whether work on `tensor` is queued, so that the host waits if it reads a result."""
    return not tensor.is_cpu


def kept(mask: Tensor, *values: Tensor) -> list[Tensor]:
    """The items of `values` at which `mask` is true. A GPU's host waits to count them."""
    index = mask.nonzero().squeeze(1)
    return [own.index_select(0, index) for own in values]


def narrowed(mask: Tensor, *values: Tensor) -> list[Tensor]:
    """`mask` [n] and `values`, each [n], with at least the items at which the mask is true."""
    if is_queued(mask):
        return [mask, *values]
    return kept(mask, mask, *values)


def either(condition: Tensor, first: Callable[[], Tensor], second: Callable[[], Tensor]) -> Tensor:
    """`first()` if the scalar `condition` holds, or else `second()`."""
    if is_queued(condition):
        return first().where(condition, second())
    return first() if condition else second()
