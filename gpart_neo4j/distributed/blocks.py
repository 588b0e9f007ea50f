"""Nodes dealt to ranks in consecutive blocks, for work that keeps per-node arrays on every rank."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import torch
from torch import Tensor

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator


@dataclass(frozen=True)
class NodeBlocks:
    """Which consecutive nodes each rank owns. A node's *row* is its position in its rank's block.

    In a single process a node is its own row, and every method returns what it was given.
    """

    comm: Communicator = SINGLE_PROCESS
    starts: Sequence[int] = (0,)
    """Each rank's first node. The last rank has all from there on."""

    @property
    def first(self) -> int:
        return self.starts[self.comm.rank]

    def own(self, values: Tensor) -> Tensor:
        """A view of this rank's rows of `values` [num_nodes]."""
        return values[self.first : [*self.starts, None][self.comm.rank + 1]]

    def nodes_at(self, rows: Tensor) -> Tensor:
        return rows + self.first if self.first else rows

    def keep_own(self, nodes: Tensor, *values: Tensor) -> list[Tensor]:
        """This rank's among `nodes` [n], as rows, and their `values`, each [n]."""
        if self.comm.size == 1:
            return [nodes, *values]
        kept = (self._owner(nodes) == self.comm.rank).nonzero().squeeze(1)
        return [nodes[kept] - self.first, *(own[kept] for own in values)]

    def all_gather(self, *values: Tensor) -> list[Tensor]:
        """Collective. Each of `values` [n], joined over all ranks in their order."""
        if self.comm.size == 1:
            return [*values]
        sent = [len(values[0])] * self.comm.size
        received = self._counts(sent)
        return [self.comm.exchange_rows(own.repeat(len(sent)), sent, received) for own in values]

    def sum(self, values: Tensor) -> Tensor:
        """Collective. The sum over all ranks of `values`, which has the same shape on each."""
        if self.comm.size == 1:
            return values
        ones = [1] * self.comm.size
        pieces = self.comm.exchange_rows(values.expand(len(ones), *values.shape), ones, ones)
        return pieces.sum(0, dtype=values.dtype)

    def to_owners(self, nodes: Tensor, *values: Tensor) -> list[Tensor]:
        """Collective. Send `values`, each [n], to the owners of `nodes` [n].

        Returns the rows that something arrived for, and then the values.
        """
        if self.comm.size == 1:
            return [nodes, *values]
        owner = self._owner(nodes)
        chosen = [(owner == rank).nonzero().squeeze(1) for rank in range(self.comm.size)]
        sent = [*map(len, chosen)]
        order, received = torch.cat(chosen), self._counts(sent)
        nodes, *arrived = (
            self.comm.exchange_rows(own.index_select(0, order), sent, received)
            for own in (nodes, *values)
        )
        return [nodes.sub_(self.first), *arrived]

    def in_step[B](self, batches: Sequence[B], empty: B) -> Iterator[B]:
        """Collective. `batches`, and then `empty` ones until every rank has had equally many."""
        if self.comm.size == 1:
            return iter(batches)
        missing = max(self._counts([len(batches)] * self.comm.size)) - len(batches)
        return chain(batches, repeat(empty, missing))

    def _counts(self, sent: list[int]) -> list[int]:
        """Collective. `all_to_all` for integers, without the cost of the codec."""
        ones = [1] * self.comm.size
        return self.comm.exchange_rows(torch.tensor(sent, device="cpu"), ones, ones).tolist()

    def _owner(self, nodes: Tensor) -> Tensor:
        owner = torch.zeros_like(nodes, dtype=torch.int16)
        for start in self.starts[1:]:
            owner += nodes >= start
        return owner


ONE_BLOCK = NodeBlocks()
