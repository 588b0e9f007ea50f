"""All nodes of a graph with one rank's share of its relationships, as partitioning takes it."""

from dataclasses import dataclass
from typing import Self

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Graph, Integers


@dataclass(frozen=True)
class GraphShare(LocalGraph):
    """Every rank has the same nodes, and each relationship is on exactly one of the `ranks`."""

    ranks: Communicator = SINGLE_PROCESS

    @classmethod
    def gathered(cls, piece: LocalGraph, share: Graph) -> Self:
        """Collective. Join the nodes of all ranks' pieces, with their properties and labels."""
        return cls(
            share.num_nodes,
            **share.relationships(),
            type_names=share.type_names,
            properties={name: piece.gather(own) for name, own in piece.properties.items()},
            labels={name: piece.gather(has) for name, has in piece.labels.items()},
            ranks=piece.comm,
        )

    def degree(self) -> Integers:
        """Collective. How many relationship ends each node has in the whole graph."""
        return self.ranks.sum(super().degree())


def ranks_of(graph: Graph) -> Communicator:
    """The ranks that share the relationships of `graph`."""
    return graph.ranks if isinstance(graph, GraphShare) else SINGLE_PROCESS
