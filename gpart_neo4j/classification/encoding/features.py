"""The encoders of one model, and the matrix that they make of a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gpart_neo4j import columns
from gpart_neo4j.classification.encoding.blocks import Features, side_by_side
from gpart_neo4j.classification.encoding.inference import Encoder, encoders_for
from gpart_neo4j.classification.encoding.numbers import Vectors, is_vector
from gpart_neo4j.classification.encoding.words import Sentences
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Graph, Mask


@dataclass(frozen=True)
class FeatureEncoding:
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
        encoders = (encoder for found in self.properties.values() for encoder in found)
        return {encoder.model for encoder in encoders if isinstance(encoder, Sentences)}

    def __call__(self, graph: Graph, device: str = "cpu") -> Features:
        nobody = np.zeros(graph.num_nodes, np.bool_)
        labels = np.array([graph.labels.get(name, nobody) for name in self.node_labels], np.float32)
        blocks: list[Features] = [labels.reshape(-1, graph.num_nodes).T]
        for name, encoders in self.properties.items():
            column = graph.properties.get(name, np.full(graph.num_nodes, None))
            _require_known_length(name, column, encoders)
            blocks += [
                encoder.embed(column, device) if isinstance(encoder, Sentences) else encoder(column)
                for encoder in encoders
            ]
        return side_by_side(blocks)

    def layout(self) -> tuple[dict[str, range], Features]:
        """Each property's columns, which follow the labels', and the row of a node with nothing."""
        none = np.empty(0, np.int32)
        bare, spans, start = Graph(1, none, none), {}, len(self.node_labels)
        for name, encoders in self.properties.items():
            width = FeatureEncoding({name: encoders}, [])(bare).shape[1]
            spans[name], start = range(start, start + width), start + width
        return spans, self(bare)

    def without(self, x: Features, properties: Sequence[str], labels: Sequence[str]) -> Features:
        """`x` as if no node had these, at less cost than encoding it again."""
        spans, bare = self.layout()
        is_gone = np.zeros(x.shape[1], np.bool_)
        is_gone[[self.node_labels.index(name) for name in labels]] = True
        is_gone[[column for name in properties for column in spans[name]]] = True
        if isinstance(x, np.ndarray):
            return np.where(is_gone, sparse.csr_array(bare).toarray(), x)
        filling = sparse.csr_array(bare * is_gone)[np.zeros(x.shape[0], np.int32)]
        return sparse.csr_array(x * ~is_gone + filling)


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
