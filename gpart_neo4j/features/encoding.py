"""A model's fitted encoders, and the feature matrix that they make of a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby

import numpy as np
from scipy import sparse

from gpart_neo4j.errors import UsageError
from gpart_neo4j.features import written_vectors
from gpart_neo4j.features.aggregates import Aggregate
from gpart_neo4j.features.blocks import Features, dense, side_by_side
from gpart_neo4j.features.encoders.numbers import Vectors, as_read_by, is_vector
from gpart_neo4j.features.encoders.words import Sentences
from gpart_neo4j.features.type_detection import Encoder, blocks_of, encoders_for, plain_columns
from gpart_neo4j.graph import Column, Floats, Graph, Mask, Matrix, columns


@dataclass(frozen=True)
class FeatureEncoding:
    """Turns nodes into rows: `node_labels`, then the `properties`, then the `aggregates`."""

    properties: Mapping[str, Sequence[Encoder]]
    node_labels: Sequence[str]
    aggregates: Sequence[Aggregate] = ()
    """Summaries of the properties of a node's relationships. Each property's are consecutive."""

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
    def relationship_properties(self) -> list[str]:
        """The relationship properties that it reads."""
        return list(dict.fromkeys(one.name for one in self.aggregates))

    @cached_property
    def plain_columns(self) -> Mask:
        """The columns that a decision tree needs: all but the soft bins, which repeat a number."""
        return np.concatenate([np.ones(len(self.node_labels), np.bool_), *self._plain.values()])

    @property
    def text_models(self) -> set[str]:
        """The sentence-transformers models that the encoders need."""
        encoders = chain(*self.properties.values(), *(one.encoders for one in self.aggregates))
        return {encoder.model for encoder in encoders if isinstance(encoder, Sentences)}

    def __call__(self, graph: Graph, device: str = "cpu") -> Features:
        """(nodes, columns). A property that the graph lacks counts as missing on every node."""
        labels = np.array([*map(graph.having, self.node_labels)], np.float32)
        blocks: list[Features] = [labels.reshape(-1, graph.num_nodes).T]
        for name, encoders in self.properties.items():
            column = graph.properties.get(name, np.full(graph.num_nodes, None))
            _require_known_length(name, column, encoders)
            blocks += blocks_of(encoders, column, device)
        return side_by_side(blocks + self._aggregated(graph, device))

    def with_relationships_of(self, x: Features, graph: Graph) -> Features:
        """`x` with its aggregates taken from `graph`, which has the same nodes."""
        if not self.aggregates:
            return x
        start = self.columns_of(self.aggregates[0].name, of_relationships=True).start
        return side_by_side([x[:, :start], *self._aggregated(graph)])

    def columns_of(self, name: str, of_relationships: bool = False) -> slice:
        """The columns of the feature matrix that come from a node or relationship property."""
        return self._columns[name, of_relationships]

    def fingerprints(self, x: Features, name: str, of_relationships: bool = False) -> Floats:
        """A hash of a property's columns in each row of `x`, which is 0 where it is missing."""
        own = self.columns_of(name, of_relationships)
        blank = self._blank_row[own]
        weights = np.random.default_rng(0).uniform(1, 2, len(blank)).astype(np.float32)
        return np.asarray(np.round(x[:, own] @ weights - blank @ weights, 4), float)

    def unread_relationships(self, x: Features, graph: Graph, name: str) -> tuple[Floats, Floats]:
        """How many of each node's relationships should have a property, and how many lack it."""
        start, (total, unread) = self.columns_of(name, True).start, np.zeros((2, graph.num_nodes))
        for own in (one for one in self.aggregates if one.name == name):
            degree, share = own.degrees_in(graph), dense(x[:, [start + own.share_column]])[:, 0]
            total, unread = total + degree, unread + degree * (1 - share)
            start += len(own.plain_columns)
        return total, unread

    def without(
        self,
        x: Features,
        properties: Sequence[tuple[str, Mask]],
        labels: Sequence[str],
        relationship_properties: Sequence[tuple[str, Mask]] = (),
    ) -> Features:
        """`x` as if no node had `labels`, and each property were missing on its mask's nodes.

        It is cheaper than encoding such a graph.
        """
        blank, every_row = self._blank_row, np.ones(x.shape[0], np.bool_)
        gone: list[tuple[slice | int, Mask]] = [(self.columns_of(n), on) for n, on in properties]
        gone += [(self.columns_of(name, True), on) for name, on in relationship_properties]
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

    def _aggregated(self, graph: Graph, device: str = "cpu") -> list[Features]:
        return [aggregate(graph, device) for aggregate in self.aggregates]

    @cached_property
    def _plain(self) -> dict[tuple[str, bool], Mask]:
        """The `plain_columns` of each property, by its name and whether relationships have it."""
        found = {(name, False): plain_columns(own) for name, own in self.properties.items()}
        for name, own in groupby(self.aggregates, lambda one: one.name):
            found[name, True] = np.concatenate([one.plain_columns for one in own])
        return found

    @cached_property
    def _columns(self) -> dict[tuple[str, bool], slice]:
        spans, start = {}, len(self.node_labels)
        for key, own in self._plain.items():
            spans[key], start = slice(start, start + len(own)), start + len(own)
        return spans

    @cached_property
    def _blank_row(self) -> Matrix:
        """The features of a node with no labels and no properties."""
        row: Matrix = dense(self(Graph.edgeless(1)))[0]
        return row


def _require_known_length(name: str, column: Column, encoders: Sequence[Encoder]) -> None:
    """Embeddings of another model would all count as missing, and the answers would be noise."""
    vectors = [encoder for encoder in encoders if isinstance(encoder, Vectors)]
    if not vectors or not len(values := column[columns.present(column)]):
        return
    expected = {len(encoder.scaling.center) for encoder in vectors}
    # The first value nearly always settles it, and parsing all of them takes time.
    for own in (values[:1], values):
        found = {len(value) for value in as_read_by(vectors[0], own) if is_vector(value)}
        if found & expected:
            return
    raise UsageError(
        f"the model needs lists of {min(expected)} numbers in {name!r}, but "
        + (
            written_vectors.why_unreadable(values)
            or (f"finds lists of {min(found)}" if found else "finds none")
        )
        + "."
    )
