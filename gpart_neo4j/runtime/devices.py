"""Choosing where tensors live. torch is slow to import, so it loads only once it is needed."""

import ctypes
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING

from gpart_neo4j.errors import GPartError, UsageError

if TYPE_CHECKING:
    import torch

# With less work, threads mostly wait for each other: ten times as long where the cores are busy.
_NODES_PER_THREAD = 2_500
_CUDA_TARGET = re.compile(r"(?P<form>sm|compute)_(?P<major>\d+)(?P<minor>\d)(?P<only>[af]?)")

_auto_means_cpu = ContextVar("auto_means_cpu", default=False)


def usable_cores() -> int:
    """The number of cores that this process may use. Under torchrun, the local ranks share them."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, cores // _local_ranks())


def resolve(name: str) -> str:
    """Turn the `device` key into `cpu` or `cuda:N`. Naming an unusable GPU is an error."""
    if name == "cpu" or (name == "auto" and (_auto_means_cpu.get() or not _has_cuda_driver())):
        return "cpu"
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    built_for = torch.cuda.get_arch_list()
    usable = [has_kernels(torch.cuda.get_device_capability(i), built_for) for i in range(count)]
    return choose(name, usable, int(os.environ.get("LOCAL_RANK", "0")), _local_ranks())


def choose(name: str, usable: Sequence[bool], rank: int = 0, ranks: int = 1) -> str:
    """Choose a local rank's device. `usable` says which GPUs torch has kernels for."""
    cards = [index for index, works in enumerate(usable) if works]
    _, _, named = name.partition(":")
    # NCCL cannot run two ranks on one GPU.
    if not named and len(cards) >= max(ranks, rank + 1):
        return f"cuda:{cards[rank]}"
    if name == "auto":
        return "cpu"
    if named and ranks > 1:
        problem = "ranks cannot share a GPU"
    elif named and int(named) in cards:
        return f"cuda:{int(named)}"
    elif len(usable) < (int(named) + 1 if named else ranks):
        problem = f"torch finds {f'only {len(usable)}' if usable else 'no GPU'}"
        problem += f" for {ranks} ranks" if ranks > 1 else ""
    else:
        problem = "this build of torch has no kernels for the GPU, so it needs another build"
    raise UsageError(f"`device` is {name}, but {problem}. Choose auto or cpu.")


def has_kernels(capability: tuple[int, int], built_for: Sequence[str]) -> bool:
    """Whether a GPU can run code that was compiled for any of these, such as `sm_80`."""
    targets = [*filter(None, map(_CUDA_TARGET.fullmatch, built_for))]
    for target in targets:
        version = (int(target["major"]), int(target["minor"]))
        # Binary code runs within its major version. PTX is compiled anew for any later one.
        portable = target["form"] == "compute" and not target["only"]
        in_range = version <= capability and (portable or version[0] == capability[0])
        if version == capability or (in_range and target["only"] != "a"):
            return True
    return not targets  # Other makers' GPUs have other names, and are left to torch.


@contextmanager
def auto_meaning_cpu() -> Iterator[None]:
    """Inside the block, `auto` chooses no GPU."""
    token = _auto_means_cpu.set(True)
    try:
        yield
    finally:
        _auto_means_cpu.reset(token)


def _local_ranks() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def free_bytes(name: str) -> int:
    """A GPU's free memory, including what torch has reserved and does not use."""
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
        # NCCL, and the test for bfloat16, go by the current GPU.
        with nullcontext() if name == "cpu" else torch.cuda.device(name):
            yield torch.device(name)
    except torch.OutOfMemoryError as error:
        raise GPartError(f"{name} ran out of memory. Set `device` to cpu.") from error
    finally:
        torch.set_num_threads(before)
