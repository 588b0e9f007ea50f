"""The communicator among processes that torchrun has started, on `torch.distributed`."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from typing import cast

import torch
import torch.distributed as dist
from torch import Tensor, nn

from gpart_neo4j.distributed import codec
from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.errors import GPartError
from gpart_neo4j.runtime import devices

# A rank waits for the slowest one's read or write. One that has died is noticed at once.
_TIMEOUT = timedelta(hours=6)


class _TorchCommunicator(Communicator):
    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.group: dist.ProcessGroup | None = None

    def all_to_all[T](self, outgoing: Sequence[T]) -> list[T]:
        # `all_gather` sends one value to every rank, which needs encoding only once.
        encoded = {key: codec.encode(value) for key, value in {id(v): v for v in outgoing}.items()}
        messages = [encoded[id(value)] for value in outgoing]
        sent, ones = [*map(len, messages)], [1] * self.size
        received = self.exchange_rows(torch.tensor(sent), ones, ones).tolist()
        content = torch.frombuffer(bytearray().join(messages), dtype=torch.uint8)
        pieces = self.exchange_rows(content, sent, received).split(received)
        return [codec.decode(piece.numpy().tobytes()) for piece in pieces]

    def exchange_rows(self, rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
        arrived = rows.new_empty(sum(received), *rows.shape[1:])
        try:
            dist.all_to_all_single(arrived, rows.contiguous(), received, sent, self.group)
        except RuntimeError as error:
            raise GPartError("another rank has stopped, so this one does too.") from error
        return arrived

    def data_parallel(self, network: nn.Module) -> nn.Module:
        return nn.parallel.DistributedDataParallel(network, process_group=self.group)


@contextmanager
def joined() -> Iterator[Communicator]:
    """Set up the process group, and yield this rank's communicator.

    Under `device: auto`, either all ranks use a GPU or none does.
    """
    dist.init_process_group("gloo", timeout=_TIMEOUT)
    comm = _TorchCommunicator()
    try:
        on_cpu = comm.any(devices.resolve("auto") == "cpu" or not dist.is_nccl_available())
        backend = "gloo" if on_cpu else "cpu:gloo,cuda:nccl"
        # The work goes through a group of our own, whose threads are joined when we drop it. The
        # default group's are not, since modules that torch imports late keep it as a default
        # argument, and a thread that still releases tensors at exit aborts the process.
        comm.group = cast("dist.ProcessGroup", dist.new_group(backend=backend, timeout=_TIMEOUT))
        with devices.auto_meaning_cpu() if on_cpu else nullcontext():
            yield comm
    finally:
        gc.collect()  # DistributedDataParallel holds the group, from within a reference cycle.
        dist.destroy_process_group()
        comm.group = None
