"""Copying arrays from the host to a device."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def upload(array: NDArray[Any], device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """The array as a tensor on `device`. On a CPU they may share their memory.

    Unlike `torch.as_tensor`, it does not wait for the kernels that a GPU still has queued.
    """
    return torch.as_tensor(array, dtype=dtype, device="cpu").to(device, non_blocking=True)
