"""A team on `torch.distributed`, whose ranks torchrun has started."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from gpart_neo4j import wire
from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Halo
from gpart_neo4j.team import Team

T = TypeVar("T")

# A rank waits for the slowest one's read or write. One that has died is noticed at once.
_PATIENCE = timedelta(hours=6)


class _Ranks(Team):
    def __init__(self) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()

    def exchange(self, outgoing: Sequence[T]) -> list[T]:
        encoded = {key: wire.encode(value) for key, value in {id(v): v for v in outgoing}.items()}
        messages = [encoded[id(value)] for value in outgoing]
        sent, ones = [*map(len, messages)], [1] * self.size
        received = _swap(torch.tensor(sent), ones, ones).tolist()
        content = torch.frombuffer(bytearray().join(messages), dtype=torch.uint8)
        pieces = _swap(content, sent, received).split(received)
        return [wire.decode(piece.numpy().tobytes()) for piece in pieces]


@contextmanager
def joined() -> Iterator[Team]:
    has_gpu = torch.cuda.is_available() and dist.is_nccl_available()
    dist.init_process_group("cpu:gloo,cuda:nccl" if has_gpu else "gloo", timeout=_PATIENCE)
    try:
        yield _Ranks()
    finally:
        dist.destroy_process_group()


def synchronized(network: nn.Module, team: Team) -> nn.Module:
    """The network, with the first rank's weights and with gradients averaged over all ranks."""
    return nn.parallel.DistributedDataParallel(network) if team.size > 1 else network


def with_halo(x: Tensor, halo: Halo) -> Tensor:
    """`x`, and below it the rows that the other ranks have for the halo. It has no gradient."""
    wanted = torch.as_tensor(np.concatenate(halo.sent), device=x.device)
    return torch.cat([x, _swap(x[wanted], [*map(len, halo.sent)], list(halo.received))])


def _swap(rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
    arrived = rows.new_empty(sum(received), *rows.shape[1:])
    try:
        dist.all_to_all_single(arrived, rows.contiguous(), received, sent)
    except RuntimeError as error:
        raise GPartError("another rank has stopped, so this one does too.") from error
    return arrived
