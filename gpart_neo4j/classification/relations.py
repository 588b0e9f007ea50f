"""The relationships as matrices: merged into one, or apart by type and direction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Graph, Mask, Matrix

Sparse = sparse.csr_array

_TYPES_APART = 6
_TYPES_COUNTED = 256


@dataclass(frozen=True)
class Detail:
    """What the relationships of the training graph tell, beyond who is next to whom."""

    types: Sequence[str]
    """The most frequent first. Empty where there is only one."""
    directed: bool
    weight_unit: float | None
    """The mean weight, where weights differ."""

    @classmethod
    def of(cls, graph: Graph) -> "Detail":
        types: list[str] = []
        if graph.type_code is not None:
            counts = np.bincount(graph.type_code + 1, minlength=len(graph.type_names) + 1)[1:]
            ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            types = [graph.type_names[code] for code in ranked[:_TYPES_COUNTED]]
        outgoing = np.bincount(graph.source, minlength=graph.num_nodes)
        weight = graph.weight
        return cls(
            types if len(types) > 1 else [],
            directed=bool((2 * outgoing != graph.degree()).any()),
            weight_unit=float(weight.mean())
            if weight is not None and np.diff(weight).any()
            else None,
        )

    def __bool__(self) -> bool:
        return bool(self.types or self.directed or self.weight_unit)


class Relations:
    """Row i of each matrix lists the nodes that i hears from. None has loops."""

    def __init__(self, graph: Graph, detail: Detail) -> None:
        self._graph, self.detail = graph, detail

    @cached_property
    def merged(self) -> "Sparse[np.float32]":
        """1 for each pair of neighbours."""
        directed = self._matrix(self._graph.source != self._graph.target, None)
        merged = directed + directed.T
        merged.data[:] = 1
        return merged

    @cached_property
    def apart(self) -> "list[Sparse[np.float32]]":
        """One weighted matrix for each direction of each frequent type, and of all the others."""
        graph, detail = self._graph, self.detail
        weight = None
        if detail.weight_unit and graph.weight is not None:
            weight = graph.weight / detail.weight_unit
        group = self._type_rank.clip(max=_TYPES_APART)
        matrices = []
        for number in range(min(len(detail.types), _TYPES_APART + 1) or 1):
            forward = self._matrix((graph.source != graph.target) & (group == number), weight)
            matrices += [forward, forward.T.tocsr()] if detail.directed else [forward + forward.T]
        return matrices

    def profile(self, detailed: bool) -> Matrix:
        """What a node's own relationships say about it: how many, and of what kind and weight."""
        graph = self._graph
        counts: list[Any] = [np.diff(self.merged.indptr)]
        if detailed:
            kinds = len(self.detail.types) + 1
            for end in (graph.source, graph.target):
                cell = end.astype(np.int64) * kinds + self._type_rank
                counts.append(np.bincount(cell, None, graph.num_nodes * kinds).reshape(-1, kinds))
            if self.detail.weight_unit:
                counts += [8 * m.sum(axis=1) / np.diff(m.indptr).clip(min=1) for m in self.apart]
        return np.asarray(np.log1p(np.column_stack(counts), dtype=np.float32))

    @cached_property
    def _type_rank(self) -> Any:
        """Each relationship's position in `detail.types`. Any other type comes after them."""
        graph, types = self._graph, list(self.detail.types)
        if graph.type_code is None or not types:
            return np.zeros(graph.num_relationships, np.int16)
        ranks = [types.index(name) if name in types else len(types) for name in graph.type_names]
        return np.array([*ranks, len(types)], np.int16)[graph.type_code]

    def _matrix(self, keep: Mask, weight: Any) -> "Sparse[np.float32]":
        graph = self._graph
        values = np.ones(np.count_nonzero(keep), np.float32) if weight is None else weight[keep]
        ends = (graph.source[keep], graph.target[keep])
        shape = (graph.num_nodes, graph.num_nodes)
        return sparse.coo_array((np.asarray(values, np.float32), ends), shape=shape).tocsr()
