"""Which rank owns which node."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column


@dataclass(frozen=True)
class NodeOwnership:
    """The assignment of nodes to ranks, which converts between global and local node numbers.

    A rank's nodes keep the order that they have in the whole graph.
    """

    comm: Communicator = SINGLE_PROCESS
    owner: NDArray[np.int32] | None = None
    """The rank that owns each node of the whole graph. `None` in a single process."""
    follows_parts: bool = True
    """Whether neighbours mostly have the same owner, so that a rank can afford its halo."""

    @classmethod
    def in_turn(cls, comm: Communicator, num_nodes: int) -> "NodeOwnership":
        """Deal the nodes out one by one, for a run that has no parts to go by."""
        if num_nodes < comm.size:
            raise UsageError(f"{num_nodes:,} nodes are too few for {comm.size} ranks.")
        owner = np.arange(num_nodes, dtype=np.int32) % np.int32(comm.size)
        return cls(comm, owner, follows_parts=False)

    @classmethod
    def assign(cls, comm: Communicator, part: NDArray[np.int32]) -> "NodeOwnership":
        """Assign consecutive parts to each rank, with about equally many nodes on each.

        Partitioners give neighbouring parts close numbers, so this keeps the halos small.
        """
        sizes = np.bincount(part)
        if len(sizes) < comm.size:
            raise UsageError(
                f"`partition_property` has {len(sizes):,} parts, too few for {comm.size} ranks."
            )
        middle = np.cumsum(sizes) - sizes / 2
        # A giant part must not leave a rank with none.
        ranks = np.arange(comm.size)
        starts = np.searchsorted(middle, ranks * len(part) / comm.size)
        starts = np.maximum.accumulate(starts - ranks).clip(max=len(sizes) - comm.size) + ranks
        owner = np.searchsorted(starts, np.arange(len(sizes)), "right") - 1
        return cls(comm, owner.astype(np.int32)[part])

    def among(self, keep: NDArray[np.bool_]) -> "NodeOwnership":
        """The ownership of the subgraph whose nodes `keep` selects from the whole graph."""
        return self if self.owner is None else replace(self, owner=self.owner[keep])

    def local_rows[A: Column](self, values: A, nodes: NDArray[np.int64] | slice = slice(None)) -> A:
        """This rank's rows of `values`, which has one for each of the whole graph's `nodes`."""
        if self.owner is None:
            return values
        return cast("A", values[self.owner[nodes] == self.comm.rank])

    def local_index(self, nodes: NDArray[np.int64]) -> NDArray[np.int64]:
        """This rank's numbers for those of the whole graph's `nodes` that it holds."""
        if self.owner is None:
            return nodes
        return np.searchsorted(
            np.flatnonzero(self.owner == self.comm.rank), self.local_rows(nodes, nodes)
        )

    def all_gather[A: Column](self, values: A, nodes: NDArray[np.int64] | slice = slice(None)) -> A:
        """The reverse of `local_rows`: every rank's rows, in the order of `nodes`."""
        if self.owner is None:
            return values
        pieces, owner = self.comm.all_gather(values), self.owner[nodes]
        kinds = {piece.dtype for piece in pieces if len(piece)}
        whole = np.empty(
            (len(owner), *values.shape[1:]), kinds.pop() if len(kinds) == 1 else object
        )
        for rank, piece in enumerate(pieces):
            whole[owner == rank] = piece
        return cast("A", whole)


ALL_NODES = NodeOwnership()
