"""A comm on `torch.distributed`, whose ranks torchrun has started."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from typing import TypeVar, cast

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from gpart_neo4j.distributed import codec
from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.distributed.local_graph import Halo
from gpart_neo4j.errors import GPartError
from gpart_neo4j.runtime import devices

T = TypeVar("T")

# A rank waits for the slowest one's read or write. One that has died is noticed at once.
_PATIENCE = timedelta(hours=6)

# The work goes through a group of our own, whose threads are joined when we drop it. The default
# group's are not, since modules that torch imports late keep it as a default argument, and a thread
# that is still releasing its last tensors when the interpreter exits aborts the process.
_group: "dist.ProcessGroup | None" = None


class _TorchCommunicator(Communicator):
    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()

    def all_to_all(self, outgoing: Sequence[T]) -> list[T]:
        encoded = {key: codec.encode(value) for key, value in {id(v): v for v in outgoing}.items()}
        messages = [encoded[id(value)] for value in outgoing]
        sent, ones = [*map(len, messages)], [1] * self.size
        received = _swap(torch.tensor(sent), ones, ones).tolist()
        content = torch.frombuffer(bytearray().join(messages), dtype=torch.uint8)
        pieces = _swap(content, sent, received).split(received)
        return [codec.decode(piece.numpy().tobytes()) for piece in pieces]


@contextmanager
def joined() -> Iterator[Communicator]:
    """This process's comm. Under `device: auto`, either all its ranks use a GPU or none does."""
    global _group
    dist.init_process_group("gloo", timeout=_PATIENCE)
    try:
        comm = _TorchCommunicator()
        on_cpu = comm.any(devices.resolve("auto") == "cpu" or not dist.is_nccl_available())
        backend = "gloo" if on_cpu else "cpu:gloo,cuda:nccl"
        _group = cast("dist.ProcessGroup", dist.new_group(backend=backend, timeout=_PATIENCE))
        with devices.auto_meaning_cpu() if on_cpu else nullcontext():
            yield comm
    finally:
        gc.collect()  # DistributedDataParallel holds the group, from within a reference cycle.
        dist.destroy_process_group()
        _group = None


def synchronized(network: nn.Module, comm: Communicator) -> nn.Module:
    """The network, with the first rank's weights and with gradients averaged over all ranks."""
    if comm.size == 1:
        return network
    return nn.parallel.DistributedDataParallel(network, process_group=_group)


def with_halo(x: Tensor, halo: Halo) -> Tensor:
    """`x`, and below it the rows that the other ranks have for the halo. It has no gradient."""
    wanted = torch.as_tensor(np.concatenate(halo.sent), device=x.device)
    return torch.cat([x, _swap(x[wanted], [*map(len, halo.sent)], list(halo.received))])


def _swap(rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
    arrived = rows.new_empty(sum(received), *rows.shape[1:])
    try:
        dist.all_to_all_single(arrived, rows.contiguous(), received, sent, _group)
    except RuntimeError as error:
        raise GPartError("another rank has stopped, so this one does too.") from error
    return arrived
