"""Choosing where tensors live. torch is slow to import, so it loads only once it is needed."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from gpart_neo4j.errors import GPartError, UsageError

if TYPE_CHECKING:
    import torch

# With less work, threads mostly wait for each other: ten times as long where the cores are busy.
_NODES_PER_THREAD = 2_500


def usable_cores() -> int:
    """Under torchrun, this rank's share of them."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))


def resolve(name: str) -> str:
    """`cpu` or `cuda:N`. Asking for a GPU that is not there is an error, never a fall-back."""
    if name == "cpu" or (name == "auto" and not _has_cuda_driver()):
        return "cpu"
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto" and not count:
        return "cpu"
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if index >= count:
        found = f"only {count}" if count else "no GPU"
        raise UsageError(f"`device` is {name}, but torch finds {found}. Choose auto or cpu.")
    return f"cuda:{index}"


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def free_bytes(name: str) -> int:
    """On a GPU, counting what torch has set aside and does not use."""
    import torch

    unused = torch.cuda.memory_reserved(name) - torch.cuda.memory_allocated(name)
    return torch.cuda.mem_get_info(name)[0] + unused


@contextmanager
def using(name: str, threads: int, num_nodes: int) -> Iterator["torch.device"]:
    """Compute on a resolved device with up to `threads` threads, then restore the setting."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(min(threads, 1 + num_nodes // _NODES_PER_THREAD))
    try:
        yield torch.device(name)
    except torch.OutOfMemoryError as error:
        raise GPartError(f"{name} ran out of memory. Set `device` to cpu.") from error
    finally:
        torch.set_num_threads(before)
