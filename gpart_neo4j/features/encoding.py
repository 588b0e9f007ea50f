"""A model's fitted encoders, and the feature matrix that they make of a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.blocks import Features, dense, side_by_side
from gpart_neo4j.features.encoders.numbers import Vectors, is_vector
from gpart_neo4j.features.encoders.words import Sentences
from gpart_neo4j.features.type_detection import Encoder, encoders_for
from gpart_neo4j.graph import Column, Floats, Graph, Mask, Matrix, columns


@dataclass(frozen=True)
class FeatureEncoding:
    """Turns nodes into rows: a column for each of `node_labels`, then each property's columns."""

    properties: Mapping[str, Sequence[Encoder]]
    node_labels: Sequence[str]

    @classmethod
    def fit(
        cls,
        graph: Graph,
        names: Sequence[str],
        node_labels: Sequence[str],
        rows: Mask,
        text_model: str | None,
    ) -> "FeatureEncoding":
        """Fit on `rows`. A property that has nothing to learn from is left out."""
        fitted = {name: encoders_for(graph.properties[name][rows], text_model) for name in names}
        return cls({name: found for name, found in fitted.items() if found}, node_labels)

    @property
    def text_models(self) -> set[str]:
        """The sentence-transformers models that the encoders need."""
        encoders = (encoder for found in self.properties.values() for encoder in found)
        return {encoder.model for encoder in encoders if isinstance(encoder, Sentences)}

    def __call__(self, graph: Graph, device: str = "cpu") -> Features:
        """(nodes, columns). A property that the graph lacks counts as missing on every node."""
        labels = np.array([*map(graph.having, self.node_labels)], np.float32)
        blocks: list[Features] = [labels.reshape(-1, graph.num_nodes).T]
        for name, encoders in self.properties.items():
            column = graph.properties.get(name, np.full(graph.num_nodes, None))
            _require_known_length(name, column, encoders)
            blocks += [
                encoder.embed(column, device) if isinstance(encoder, Sentences) else encoder(column)
                for encoder in encoders
            ]
        return side_by_side(blocks)

    def columns_of(self, name: str) -> slice:
        """The columns of the feature matrix that come from a property."""
        return self._columns[name]

    def fingerprints(self, x: Features, name: str) -> Floats:
        """A hash of a property's columns in each row of `x`, which is 0 where it is missing."""
        own = self.columns_of(name)
        blank = self._blank_row[own]
        weights = np.random.default_rng(0).uniform(1, 2, len(blank)).astype(np.float32)
        return np.asarray(np.round(x[:, own] @ weights - blank @ weights, 4), float)

    def without(
        self, x: Features, properties: Sequence[tuple[str, Mask]], labels: Sequence[str]
    ) -> Features:
        """`x` as if no node had `labels`, and each property were missing on its mask's nodes.

        It is cheaper than encoding such a graph.
        """
        blank, every_row = self._blank_row, np.ones(x.shape[0], np.bool_)
        gone: list[tuple[slice | int, Mask]] = [(self.columns_of(n), on) for n, on in properties]
        gone += [(self.node_labels.index(name), every_row) for name in labels]
        for rows in {rows.tobytes(): rows for _, rows in gone}.values():
            is_gone = np.zeros(x.shape[1], np.bool_)
            for span, own in gone:
                is_gone[span] |= np.array_equal(own, rows)
            if isinstance(x, np.ndarray):
                x = np.where(rows[:, None] & is_gone, blank, x)
            else:
                filling = sparse.csr_array(rows[:, None]) @ sparse.csr_array([blank * is_gone])
                x = sparse.csr_array(x - x * is_gone * rows[:, None] + filling)
        return x

    @cached_property
    def _columns(self) -> dict[str, slice]:
        spans, start = {}, len(self.node_labels)
        for name, encoders in self.properties.items():
            width = FeatureEncoding({name: encoders}, [])(Graph.edgeless(1)).shape[1]
            spans[name], start = slice(start, start + width), start + width
        return spans

    @cached_property
    def _blank_row(self) -> Matrix:
        """The features of a node with no labels and no properties."""
        row: Matrix = dense(self(Graph.edgeless(1)))[0]
        return row


def _require_known_length(name: str, column: Column, encoders: Sequence[Encoder]) -> None:
    """Embeddings of another model would all count as missing, and the answers would be noise."""
    expected = {len(encoder.scaling.center) for encoder in encoders if isinstance(encoder, Vectors)}
    if expected and columns.present(column).any():
        found = {len(value) for value in column if is_vector(value)}
        if not found & expected:
            raise UsageError(
                f"the model needs lists of {min(expected)} numbers in {name!r}, but finds "
                + (f"lists of {min(found)}." if found else "none.")
            )
