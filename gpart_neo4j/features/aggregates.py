"""Relationship properties as node features: their mean, minimum, maximum and sum at each node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from gpart_neo4j.features import type_detection
from gpart_neo4j.features.blocks import dense
from gpart_neo4j.features.encoders.numbers import Numbers, Times
from gpart_neo4j.features.scaling import Scaling
from gpart_neo4j.features.type_detection import Encoder
from gpart_neo4j.graph import Column, Floats, Graph, Indices, Mask, Matrix, columns

_RELATIONSHIPS_PER_STEP = 100_000


@dataclass(frozen=True)
class Aggregate:
    """Summarises one property over each node's relationships of some types, in one direction.

    Its columns are the mean of the encoded values, and the share of those relationships that have a
    value. For numbers and times, the minimum, the maximum and the sum follow. A node with no value
    is encoded as a node that lacks a property is.
    """

    name: str
    types: Sequence[str]
    """Empty for all of them, in a graph that has only one."""
    outgoing: bool
    encoders: Sequence[Encoder]
    sums: Scaling | None = None
    """Scales the sums, if the values have a size."""

    def __call__(self, graph: Graph, device: str = "cpu") -> Matrix:
        """(nodes, columns)"""
        node, values, counts, degree = self._values(graph)
        total = np.zeros((graph.num_nodes, len(self._blank) + 1))
        for start in range(0, len(node), _RELATIONSHIPS_PER_STEP):
            step = slice(start, start + _RELATIONSHIPS_PER_STEP)
            nodes, row = np.unique(node[step], return_inverse=True)
            distinct, which = columns.distinct(values[step])
            encoded = self._encoded(distinct, device)
            # A value that the encoders cannot read counts as missing.
            is_read = (encoded != self._blank).any(axis=1, keepdims=True)
            has = sparse.csr_array((counts[step], (row, which)))
            total[nodes] += has @ np.hstack([encoded * is_read, is_read])
        count = total[:, -1:]
        mean = np.where(count > 0, total[:, :-1] / count.clip(min=1), self._blank)
        blocks: list[Column] = [mean, count / degree.clip(min=1)[:, None]]
        if self._sized and self.sums:
            low, high, sums = np.hsplit(self._statistics(node, values, counts, graph.num_nodes), 3)
            blocks += [*map(self._sized.scaling.scaled, (low, high)), self.sums.scaled(sums)]
        return np.hstack(blocks, dtype=np.float32)

    def sums_in(self, graph: Graph) -> Floats:
        """Each node's sum, as (nodes, 1). It is NaN for a node that has no number or time."""
        node, values, counts, _ = self._values(graph)
        return self._statistics(node, values, counts, graph.num_nodes)[:, 2:]

    def degrees_in(self, graph: Graph) -> Floats:
        """How many relationships each node has of those that it summarises."""
        node, _, counts = self._relationships(graph)
        return np.bincount(node, counts, graph.num_nodes).astype(float)

    @property
    def share_column(self) -> int:
        """The column that has the share of the relationships with a readable value."""
        return len(self._blank)

    def with_sums(self, sums: Floats) -> "Aggregate":
        """Fit the scale of the sums to a sample of `sums_in`."""
        return replace(self, sums=Scaling.fit(sums)) if self._sized and len(sums) else self

    @property
    def plain_columns(self) -> Mask:
        """Which of its columns are not soft bins."""
        own = type_detection.plain_columns(self.encoders)
        return np.concatenate([own, np.ones(4 if self.sums else 1, np.bool_)])

    def _relationships(self, graph: Graph) -> tuple[Indices, Column, Floats]:
        """Each relationship's node, its row in the neighbourhood, and how many it stands for."""
        around = graph.neighbourhood()
        node = around.source if self.outgoing else around.target
        rows = np.flatnonzero(of_types(around, self.types) & (node < graph.num_nodes))
        counts = np.ones(len(rows))
        if around.value_multiplicity is not None:
            counts = around.value_multiplicity[rows, int(not self.outgoing)]
        return node[rows], rows, counts

    def _values(self, graph: Graph) -> tuple[Indices, Column, Floats, Floats]:
        """Each value's node, the value, how many it stands for, and each node's relationships."""
        node, rows, counts = self._relationships(graph)
        column = graph.neighbourhood().relationship_properties.get(self.name)
        values = np.full(len(rows), None) if column is None else column[rows]
        given = columns.present(values) & (counts > 0)
        return node[given], values[given], counts[given], np.bincount(node, counts, graph.num_nodes)

    def _statistics(self, node: Indices, values: Column, counts: Floats, num_nodes: int) -> Floats:
        """(nodes, 3): the minimum, the maximum and the sum, or NaN."""
        found = np.full((3, num_nodes), np.nan)
        if (encoder := self._sized) and len(node):
            distinct, which = columns.distinct(values)
            options = [encoder.day_first] if isinstance(encoder, Times) else []
            size = encoder.values(distinct, *options)[which, 0]
            node, size, counts = (own[np.isfinite(size)] for own in (node, size, counts))
            np.fmin.at(found[0], node, size)
            np.fmax.at(found[1], node, size)
            found[2, node] = np.bincount(node, size * counts, num_nodes)[node]
        return found.T

    @property
    def _sized(self) -> Numbers | Times | None:
        return next((one for one in self.encoders if isinstance(one, Numbers | Times)), None)

    def _encoded(self, values: Column, device: str = "cpu") -> Matrix:
        return np.hstack([*map(dense, type_detection.blocks_of(self.encoders, values, device))])

    @cached_property
    def _blank(self) -> Matrix:
        row: Matrix = self._encoded(np.array([None]))[0]
        return row


def of_types(graph: Graph, types: Sequence[str]) -> Mask:
    """Which relationships have one of `types`. With no `types`, all do."""
    if not types or graph.type_code is None:
        return np.full(graph.num_relationships, not types)
    return np.array([*(name in types for name in graph.type_names), False])[graph.type_code]
