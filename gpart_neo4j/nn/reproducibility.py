"""Seeds and numeric precision, set for one block without changing the caller's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed initialisation and dropout inside the block, and leave the caller's generators alone."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


class _Tf32Switch:
    """Keeps TF32 off while any thread needs that, since torch sets it for the whole process."""

    def __init__(self) -> None:
        backends: Any = torch.backends
        self._kernels = [backends.cuda.matmul, backends.cudnn.rnn]
        self._lock, self._users = threading.Lock(), 0
        self._before: list[str] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [kernel.fp32_precision for kernel in self._kernels]
                self._set(["ieee"] * len(self._kernels))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._set(self._before)

    def _set(self, precisions: list[str]) -> None:
        for kernel, precision in zip(self._kernels, precisions, strict=True):
            kernel.fp32_precision = precision


_WITHOUT_TF32 = _Tf32Switch()


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute in float32 inside the block, whatever the caller has set.

    By default cuDNN rounds an LSTM's inputs to TF32, which has 10 bits of mantissa.
    """
    with _WITHOUT_TF32, torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        yield
