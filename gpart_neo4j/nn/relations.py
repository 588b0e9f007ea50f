"""A graph's relationships as sparse matrices: one for all, or one for each type and direction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Floats, Indices, Mask, Matrix
from gpart_neo4j.nn.propagation_settings import PropagationSettings

Sparse = sparse.csr_array

_TYPES_COUNTED = 256


@dataclass(frozen=True)
class EdgeSchema:
    """The relationship types, directions and weights of the graph that a model was trained on."""

    types: Sequence[str]
    """The most frequent first. Empty where there is only one."""
    directed: bool
    weight_unit: float | None
    """The mean weight, where weights differ."""
    separate_types: int = 6
    """How many of `types` get matrices of their own. The rest share theirs."""
    weight_gain: float = 8
    """The factor on a node's mean weights among its degree features."""
    propagation: PropagationSettings = field(default_factory=PropagationSettings)
    """How known labels spread along the relationships."""

    @classmethod
    def of(cls, graph: LocalGraph) -> "EdgeSchema":
        """Collective."""
        comm, around = graph.comm, graph.neighbourhood()
        starts_here = around.source < graph.num_nodes
        types: list[str] = []
        if around.type_code is not None:
            own = np.bincount(around.type_code[starts_here] + 1, None, len(graph.type_names) + 1)
            counts = comm.sum(own[1:])
            ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            types = [graph.type_names[code] for code in ranked[:_TYPES_COUNTED]]
        surplus = 2 * np.bincount(around.source, minlength=around.num_nodes) - around.degree()
        unit = None
        if around.weight is not None:
            weight = around.weight[starts_here]
            mean = comm.sum(float(weight.sum())) / max(1, comm.sum(len(weight)))
            unit = mean if comm.any(not np.allclose(weight, mean, 1e-9, 0)) else None
        return cls(
            types if len(types) > 1 else [], comm.any(surplus[: graph.num_nodes].any()), unit
        )

    @property
    def is_plain(self) -> bool:
        """Whether the relationships have one type, no direction and one weight."""
        return not (self.types or self.directed or self.weight_unit)

    @property
    def num_type_groups(self) -> int:
        """The separate types, and one group for all the others."""
        return min(len(self.types), self.separate_types + 1) or 1

    @property
    def num_relations(self) -> int:
        """A relation is a group of types in one direction."""
        return self.num_type_groups * (1 + self.directed)


class Relations:
    """A graph's adjacency matrices. Row i lists the nodes that send messages to i, without i.

    Neighbours on other ranks have columns, but no rows.
    """

    def __init__(self, graph: LocalGraph, schema: EdgeSchema) -> None:
        self._graph, self._rows, self.schema = graph.neighbourhood(), graph.num_nodes, schema
        self.halo = graph.halo

    @cached_property
    def undirected(self) -> "Sparse[np.float32]":
        """1 for each pair of neighbours or, in a sample, how many neighbours one stands for."""
        counts = self._graph.neighbour_multiplicity
        outgoing, incoming = self._both_ways(self._joins_two, None, counts)
        undirected = outgoing + incoming
        undirected.data[:] = 1 if counts is None else undirected.data.clip(min=1)
        return self._own(undirected)

    @cached_property
    def weighted(self) -> "Sparse[np.float32]":
        """For each pair of neighbours, the total weight of the relationships between them."""
        counts = self._graph.multiplicity
        outgoing, incoming = self._both_ways(self._joins_two, self._weight, counts)
        return self._own(outgoing + incoming)

    @cached_property
    def by_relation(self) -> "list[Sparse[np.float32]]":
        """One weighted matrix for each direction of each frequent type, and of all the others."""
        return self._by_relation(self._weight, self._graph.multiplicity)

    @cached_property
    def component(self) -> Indices:
        """Each node's connected component. Only a graph with no halo can tell."""
        return connected_components(self.undirected, connection="strong")[1]

    def degree_features(self, by_relation: bool, weighted: bool = False) -> Matrix:
        """(nodes, features): each node's log degrees, by type, direction and weight."""
        counts: list[Any] = [
            self.undirected.sum(axis=1),
            *(self._degrees_by_relation if by_relation else []),
        ]
        counts += [self.weighted.sum(axis=1)] if weighted else []
        return np.asarray(np.log1p(np.column_stack(counts), dtype=np.float32))

    @cached_property
    def _degrees_by_relation(self) -> list[Any]:
        graph, kinds = self._graph, len(self.schema.types) + 1
        counts: list[Any] = []
        each = (None, None) if graph.multiplicity is None else graph.multiplicity.T
        for end, multiplicity in zip((graph.source, graph.target), each, strict=True):
            cell = end.astype(np.int64) * kinds + self._type_rank
            table = np.bincount(cell, multiplicity, graph.num_nodes * kinds).reshape(-1, kinds)
            counts.append(table[: self._rows].astype(np.float32))
        if self.schema.weight_unit:
            gain = self.schema.weight_gain
            sizes = [np.diff(m.indptr) for m in self.by_relation]
            if graph.multiplicity is not None:
                sizes = [m.sum(axis=1) for m in self._neighbours_by_relation()]
            pairs = zip(self.by_relation, sizes, strict=True)
            counts += [gain * m.sum(axis=1) / size.clip(min=1) for m, size in pairs]
        return counts

    @cached_property
    def _joins_two(self) -> Mask:
        return np.not_equal(self._graph.source, self._graph.target)

    @property
    def _weight(self) -> Any:
        """Each relationship's weight, in units of the training graph's mean. `None` for all 1."""
        weight, unit = self._graph.weight, self.schema.weight_unit
        return weight / unit if unit and weight is not None else None

    def _own(self, matrix: "Sparse[np.float32]") -> "Sparse[np.float32]":
        return matrix[: self._rows] if self.halo else matrix

    @cached_property
    def _type_rank(self) -> Any:
        """Each relationship's position in `schema.types`. Any other type comes after them."""
        graph, types = self._graph, list(self.schema.types)
        if graph.type_code is None or not types:
            return np.zeros(graph.num_relationships, np.int16)
        ranks = [types.index(name) if name in types else len(types) for name in graph.type_names]
        return np.array([*ranks, len(types)], np.int16)[graph.type_code]

    def _neighbours_by_relation(self) -> "list[Sparse[np.float32]]":
        matrices = self._by_relation(None, self._graph.neighbour_multiplicity)
        for matrix in matrices:
            matrix.data = matrix.data.clip(min=1)
        return matrices

    def _by_relation(self, weight: Any, multiplicity: Floats | None) -> "list[Sparse[np.float32]]":
        schema, matrices = self.schema, []
        group = self._type_rank.clip(max=schema.separate_types)
        for number in range(schema.num_type_groups):
            keep = self._joins_two & (group == number)
            outgoing, incoming = self._both_ways(keep, weight, multiplicity)
            matrices += [outgoing, incoming] if schema.directed else [outgoing + incoming]
        return list(map(self._own, matrices))

    def _both_ways(
        self, keep: Mask, weight: Any, multiplicity: Floats | None
    ) -> "tuple[Sparse[np.float32], Sparse[np.float32]]":
        """The relationships in their sources' rows, and in their targets' rows."""
        if multiplicity is None:
            outgoing = self._matrix(keep, weight)
            return outgoing, outgoing.T.tocsr()
        outgoing, incoming = (
            self._matrix(keep & (own > 0), own if weight is None else own * weight)
            for own in multiplicity.T
        )
        return outgoing, incoming.T.tocsr()

    def _matrix(self, keep: Mask, weight: Any) -> "Sparse[np.float32]":
        graph = self._graph
        values = np.ones(np.count_nonzero(keep), np.float32) if weight is None else weight[keep]
        ends = (graph.source[keep], graph.target[keep])
        shape = (graph.num_nodes, graph.num_nodes)
        return sparse.coo_array((np.asarray(values, np.float32), ends), shape=shape).tocsr()
