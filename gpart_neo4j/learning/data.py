"""The graph, features and labels that networks learn from and predict on."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import Integers, Mask, Matrix
from gpart_neo4j.learning.task import Targets, Task
from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.nn.network_size import Dimensions
from gpart_neo4j.nn.relations import EdgeSchema, Relations


class View(NamedTuple):
    """Some of the known labels, and the nodes that may see them. Both have a row for each node."""

    visible: Mask
    """The nodes whose labels are shown."""
    weight: Matrix
    """How much of each node's label input comes from this view. Over all views, at most 1."""


class TimeOrder(NamedTuple):
    """Puts the nodes in levels, such that a node is later than every label of a lower level."""

    level: Integers
    """One for each local node."""
    num_levels: int
    """Over the whole graph."""


@dataclass(frozen=True)
class KnownLabels:
    """The local nodes whose labels a model may see, and those labels."""

    nodes: Integers
    y: Matrix
    """Their rows of the task's `target_matrix`."""
    hashes: Integers
    """For each, the random number that puts it in a fold."""
    total: int
    """How many such nodes the whole graph has."""
    order: TimeOrder | None = None
    """If there is one, a node may see only earlier labels."""
    copies: Integers | None = None
    """For each of `nodes`, a second node that shows the same label, and is not trained on."""

    @classmethod
    def of(
        cls, task: Task, graph: LocalGraph, nodes: Integers, y: Targets, seed: int
    ) -> "KnownLabels":
        """This rank's share of the whole graph's `nodes` and their `y`."""
        local, own_y = graph.local_index(nodes), graph.local_rows(y, nodes)
        return cls(local, task.target_matrix(own_y), node_hashes(graph, seed)[local], len(nodes))

    def table(self, num_nodes: int) -> Matrix:
        """(nodes, outputs + 1): each label that is shown, and then 1. Other nodes have zeros."""
        table = np.zeros((num_nodes, self.y.shape[1] + 1), np.float32)
        for nodes in [self.nodes] if self.copies is None else [self.nodes, self.copies]:
            table[nodes, :-1], table[nodes, -1] = self.y, 1
        return table

    def views(self, count: int, num_nodes: int) -> Iterator[View]:
        """The labels in `count` views, such that none can echo back to its own node.

        A known node sees the labels outside its own fold. Any other sees the mean of those views,
        in which all labels weigh alike. With an `order`, there is instead a view for each level.
        """
        if self.order:
            level, is_shown = self.order.level, self.table(num_nodes)[:, -1] > 0
            for number in range(self.order.num_levels):
                yield View(is_shown & (level < number), (level == number).astype(np.float32))
            return
        fold = np.full(num_nodes, -1)
        fold[self.nodes] = self.hashes % count
        for number in range(count):
            weight = np.where(fold < 0, 1 / count, fold == number).astype(np.float32)
            yield View((fold >= 0) & (fold != number), weight)

    def sample(self, size: int) -> Mask:
        """Which of `nodes` are in a random sample of about `size` from the whole graph."""
        return self.hashes % self.total < size

    def targets(self, device: torch.device) -> Tensor:
        return torch.tensor(self.y, device=device)


@dataclass(frozen=True)
class GraphData:
    """One rank's encoded features and adjacency matrices, on the host. It has no labels."""

    graph: LocalGraph
    x: Features
    relations: Relations
    total_nodes: int
    """How many nodes the whole graph has."""

    @property
    def comm(self) -> Communicator:
        return self.graph.comm

    @property
    def num_nodes(self) -> int:
        return int(self.x.shape[0])

    @property
    def num_edges(self) -> int:
        """Each pair of neighbours counts twice."""
        return self.relations.undirected.nnz

    @property
    def schema(self) -> EdgeSchema:
        return self.relations.schema

    def adjacency(
        self, device: torch.device, by_relation: bool = False, weighted: bool = False
    ) -> GraphAdjacency:
        relations = self.relations
        undirected = relations.weighted if weighted else relations.undirected
        separate = relations.by_relation if by_relation else []
        return GraphAdjacency(undirected, separate, device, relations.halo)


@dataclass(frozen=True)
class TrainingData(GraphData):
    """One rank's part of the data for a supervised task.

    It holds the `known` labels and no others, so no other label can become an input.
    """

    task: Task
    known: KnownLabels
    wanted: Mask
    """The nodes whose outputs are needed. A member may give anything for the others."""
    num_fitted: int | None = None
    """If set, nothing may be fitted on any but so many leading nodes. The others come later."""
    _cache: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls, task: Task, graph: LocalGraph, x: Features, schema: EdgeSchema, known: KnownLabels
    ) -> "TrainingData":
        """Collective."""
        wanted = graph.target_mask.copy()
        # The known nodes' outputs show whether a model still holds, which an excerpt cannot.
        wanted[known.nodes] |= not graph.excerpt
        return cls(graph, x, Relations(graph, schema), graph.count(), task, known, wanted)

    @property
    def dimensions(self) -> Dimensions:
        sizes = (self.x.shape[1], self.task.num_outputs, self.schema.num_relations)
        return Dimensions(self.num_nodes, *sizes, self.num_edges)

    def with_relationships_of(self, graph: LocalGraph) -> "TrainingData":
        return replace(self, graph=graph, relations=Relations(graph, self.schema))

    def cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Collective. A value that depends on the relationships, known labels and `key` alone.

        It is computed once for all the passes that change only features.
        """
        basis, values = self._cache.get("last", ((), {}))
        if [*map(id, basis)] != [id(self.relations), id(self.known)]:
            self._cache["last"] = _, values = (self.relations, self.known), {}
        if self.comm.any(key not in values):
            values[key] = compute()
        return cast("T", values[key])

    def mask_of(self, nodes: Integers) -> Mask:
        """Which of the local nodes are among `nodes`."""
        return np.bincount(nodes, minlength=self.num_nodes) > 0

    def label_totals(self) -> Matrix:
        """Collective. The sum of each column of the known labels, over the whole graph."""
        return np.asarray(self.comm.sum(self.known.y.sum(axis=0, dtype=float)))
