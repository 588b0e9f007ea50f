"""One rank's piece of a graph, with collective methods that compute over the whole graph."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self, cast

import numpy as np

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.distributed.halo import Halo, split
from gpart_neo4j.distributed.ownership import ALL_NODES, NodeOwnership
from gpart_neo4j.graph import Column, Graph, Integers, Mask, SelectedGraph, columns
from gpart_neo4j.graph.arrays import take_rows

_SAMPLE_VALUES = 1_000_000
_MIN_SAMPLE_NODES, _MAX_SAMPLE_NODES = 1_000, 20_000


@dataclass(frozen=True)
class LocalGraph(SelectedGraph):
    """The nodes that this rank owns and their relationships. In one process, the whole graph.

    The fields describe the *local* nodes only. A method whose docstring begins with "Collective"
    talks to the other ranks: every rank must call it at the same point, and never under a
    condition that holds for only some of them. No property does.
    """

    ownership: NodeOwnership = ALL_NODES
    halo: Halo | None = None
    share: Graph | None = None
    """If ownership follows no parts, the nodes have neither relationships nor a halo. This has the
    relationships that the rank has read instead, numbered as in the whole graph."""

    @classmethod
    def of(cls, share: Graph, ownership: NodeOwnership) -> Self:
        """Collective. This rank's piece of a graph's structure, given the relationships it read."""
        if ownership.owner is None:
            return cls(**vars(share))
        size = int(np.count_nonzero(ownership.owner == ownership.comm.rank))
        if not ownership.follows_parts:
            return cls.edgeless(size, ownership=ownership, share=share)
        inside, halo = split(share, ownership.owner, ownership.comm)
        return cls(size, **inside, type_names=share.type_names, ownership=ownership, halo=halo)

    @property
    def comm(self) -> Communicator:
        return self.ownership.comm

    # Totals over the whole graph.

    def count(self, mask: Mask | None = None) -> int:
        """Collective. The true values of `mask` on all ranks. By default, the number of nodes."""
        return self.comm.sum(self.num_nodes if mask is None else int(np.count_nonzero(mask)))

    def any(self, mask: Mask) -> bool:
        """Collective. Whether `mask` holds anywhere in the whole graph."""
        return self.comm.any(mask.any())

    def all(self, mask: Mask) -> bool:
        """Collective. Whether `mask` holds everywhere in the whole graph."""
        return not self.comm.any(not mask.all())

    def unique(self, values: Column) -> Column:
        """Collective. The distinct `values` in the whole graph, sorted."""
        return np.unique(np.concatenate(self.comm.all_gather(np.unique(values))))

    def totals(self) -> tuple[int, int]:
        """Collective. How many nodes and how many relationships the whole graph has."""
        if self.share is not None:
            return self.share.num_nodes, self.comm.sum(self.share.num_relationships)
        # Two ranks know each relationship that crosses between them.
        crossing = len(self.halo.relationships["source"]) if self.halo else 0
        return self.count(), self.comm.sum(2 * self.num_relationships + crossing) // 2

    def used_types(self) -> list[str]:
        """Collective. The types that some relationship of the whole graph has, sorted."""
        code = self.neighbourhood().type_code
        if code is None:
            return []
        counts = np.bincount(code + 1, minlength=len(self.type_names) + 1)[1:]
        return self.comm.union(compress(self.type_names, counts))

    def decide_once[T](self, decide: Callable[[], T]) -> T:
        """Collective. Run `decide` on one rank for all, so rounding cannot make them disagree."""
        return self.comm.broadcast(decide)

    # Values at given nodes. `nodes` are numbered in the whole graph, and all of it by default.

    def local_index(self, nodes: Integers) -> Integers:
        """The local numbers of those of `nodes` that are local."""
        return self.ownership.local_index(nodes)

    def local_rows[A: Column](self, values: A, nodes: Integers | slice = slice(None)) -> A:
        """The local nodes' rows of `values`, which has a row for each of `nodes`."""
        return self.ownership.local_rows(values, nodes)

    def gather[A: Column](self, values: A, nodes: Integers | slice = slice(None)) -> A:
        """Collective. The inverse of `local_rows`: all ranks' rows, in the order of `nodes`."""
        return self.ownership.all_gather(values, nodes)

    def values_at[A: Column](self, values: A, nodes: Integers) -> A:
        """Collective. Look up `nodes` on their owners. `values` has a row per local node."""
        return self.gather(cast("A", values[self.local_index(nodes)]), nodes)

    def gather_targets(self, values: Column) -> Column:
        """Collective. All ranks' `values`, each with a row per local target node, in node order."""
        if self.ownership.owner is None:
            return values
        return self.gather(values, np.flatnonzero(self.gather(self.target_mask)))

    def distinguishing_labels(self) -> dict[str, Mask]:
        """Collective. The labels but those that every node has, which say nothing about any."""
        return {name: has for name, has in self.labels.items() if not self.all(has)}

    def all_nodes(self, properties: Iterable[str | None]) -> "LocalGraph":
        """Collective. The whole graph's nodes, with their labels and at least `properties`."""
        if self.ownership.owner is None:
            return self
        names = [name for name in properties if name and name in self.properties]
        return self._nodes_at(np.arange(len(self.ownership.owner)), names)

    def sample(self) -> tuple["LocalGraph", int]:
        """Collective. Every n-th node with all its properties, and that n.

        A single process holds all nodes anyway, so there n is 1.
        """
        if self.ownership.owner is None:
            return self, 1
        first_rows = [column[:100] for column in self.properties.values()]
        width = max(self.comm.all_gather(sum(np.mean([*map(np.size, c)]) for c in first_rows)))
        wanted = np.clip(_SAMPLE_VALUES / max(1, width), _MIN_SAMPLE_NODES, _MAX_SAMPLE_NODES)
        total = len(self.ownership.owner)
        stride = int(np.ceil(total / wanted))
        return self._nodes_at(np.arange(0, total, stride), self.properties), stride

    def _nodes_at(self, nodes: Integers, properties: Iterable[str]) -> "LocalGraph":
        keys = self.key_digest
        return LocalGraph.edgeless(
            len(nodes),
            properties={name: self.values_at(self.properties[name], nodes) for name in properties},
            labels={name: self.values_at(has, nodes) for name, has in self.labels.items()},
            key_digest=None if keys is None else self.values_at(keys, nodes),
            target_labels=self.target_labels,
            targets=self.values_at(self.target_mask, nodes),
        )

    # The neighbours.

    def neighbourhood(self) -> Graph:
        """The local nodes with all their relationships, followed by the halo nodes."""
        if self.halo is None:
            return self
        joined = columns.concatenate_rows([self.relationships(), self.halo.relationships])
        return Graph(self.num_nodes + sum(self.halo.received), type_names=self.type_names, **joined)

    def neighbourhood_values(self, values: Column) -> Column:
        """Collective. Extend a value per local node with the halo's, to match `neighbourhood()`."""
        if self.halo is None:
            return values
        theirs = self.comm.all_to_all([values[nodes] for nodes in self.halo.sent])
        return np.concatenate([values, *theirs])

    def with_relationship_properties(self, properties: Mapping[str, Column]) -> Self:
        """The same graph with other values, given for the relationships of `neighbourhood()`."""
        fields, count = {"relationship_properties": properties}, self.num_relationships
        halo = self.halo and replace(
            self.halo,
            relationships={**self.halo.relationships, **take_rows(fields, slice(count, None))},
        )
        return replace(self, **take_rows(fields, slice(count)), halo=halo)

    def with_relationships(self, keep: Mask) -> Self:
        """The same nodes, with the relationships of `neighbourhood()` that `keep` chooses."""
        inside, crossing = np.split(keep, [self.num_relationships])
        halo = self.halo and replace(
            self.halo, relationships=take_rows(self.halo.relationships, crossing)
        )
        return replace(self, **self.relationships(inside), halo=halo)
