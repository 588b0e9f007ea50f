"""One rank's piece of a graph. In a single process, that is the whole graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.distributed.ownership import ALL_NODES, NodeOwnership
from gpart_neo4j.graph import Column, Graph, Indices, SelectedGraph


@dataclass(frozen=True)
class Halo:
    """The other ranks' nodes next to this rank's. They are numbered after its own, rank by rank."""

    relationships: Mapping[str, NDArray[Any]]
    """Those with one end on this rank, as `Graph.relationships` gives them."""
    sent: Sequence[Indices]
    """For each rank, the nodes here that are in its halo."""
    received: Sequence[int]
    """For each rank, how many of its nodes are in this halo."""


@dataclass(frozen=True)
class LocalGraph(SelectedGraph):
    """The nodes that this rank owns, the relationships among them, and their halo."""

    ownership: NodeOwnership = ALL_NODES
    halo: Halo | None = None

    @property
    def comm(self) -> Communicator:
        return self.ownership.comm

    def gather_targets(self, values: Column) -> Column:
        """From a value for each target node here, those of all ranks."""
        if self.ownership.owner is None:
            return values
        return self.ownership.all_gather(
            values, np.flatnonzero(self.ownership.all_gather(self.target_mask))
        )

    def with_halo(self) -> Graph:
        """The structure of these nodes and of their halo."""
        if self.halo is None:
            return self
        inside, border = self.relationships(), self.halo.relationships
        joined: dict[str, Any] = {k: np.concatenate([inside[k], border[k]]) for k in inside}
        return Graph(self.num_nodes + sum(self.halo.received), type_names=self.type_names, **joined)

    def totals(self) -> tuple[int, int]:
        """The nodes and the relationships of all ranks."""
        border = len(self.halo.relationships["source"]) if self.halo else 0
        comm = self.ownership.comm
        return comm.sum(self.num_nodes), comm.sum(2 * self.num_relationships + border) // 2
