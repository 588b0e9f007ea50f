"""The passes of the sketch: a graph with some of its values replaced and relationships removed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from gpart_neo4j.features.aggregates import of_types
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoders.words import Tags
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.features.type_detection import Encoder
from gpart_neo4j.graph import Column, Integers, Mask, columns
from gpart_neo4j.graph.hashing import mix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Ensemble
from gpart_neo4j.learning.explain import variables
from gpart_neo4j.learning.explain.copies import repeated
from gpart_neo4j.learning.explain.sketch import BUCKETS, PASSES, bucket_of
from gpart_neo4j.learning.explain.stand_ins import StandIns, fingerprints, has_value, spans_of
from gpart_neo4j.learning.explain.variables import Variable
from gpart_neo4j.learning.spec import TaskSpec

_MAX_CATEGORIES = 16


class Occlusion:
    """The variables that a model reads of a graph, and the data with some of them occluded.

    The data is that of several `copies` of the graph. Making one is collective.
    """

    def __init__(
        self,
        data: TrainingData,
        spec: TaskSpec,
        encoding: FeatureEncoding,
        stand_ins: StandIns,
        copies: int,
        ensemble: Ensemble,
    ) -> None:
        data, self.copies = repeated(data, copies), copies
        graph = data.graph
        self._data, self._encoding, self._stand_ins = data, encoding, stand_ins
        self._around, self._spans = graph.neighbourhood(), spans_of(encoding)
        widths = np.array([span.stop - span.start for span in self._spans.values()], int)
        self._span_of_column = np.arange(len(widths)).repeat(widths)
        self._x, self._usual_x = data.x[:, : widths.sum()], stand_ins.features(widths.sum())
        self._is_context = ~spec.target_nodes(graph)
        self.node_hashes = graph.neighbourhood_values(node_hashes(graph, spec.seed))
        self._reads_neighbours = ensemble.hops(data.schema.propagation) > 0
        self._relationship = self._relationships()
        self._target = self._known_targets(spec, ensemble.uses_labels)
        self._features = [*map(self._feature, self._spans)]
        self._facts = {name: self._fact(name) for name in encoding.relationship_properties}
        self.variables = [*self._features, *self._facts.values(), self._target, self._relationship]

    def passes(self) -> Iterator[TrainingData]:
        """The data without each bucket of each round in turn. Each copy takes one of them."""
        data, known, around = self._data, self._data.known, self._around
        copy = np.arange(around.num_nodes) * self.copies // around.num_nodes
        for first in range(0, PASSES, self.copies):
            rounds, buckets = np.divmod(first + copy, BUCKETS)
            hidden = {}
            for own in self.variables:
                at = slice(None) if own.is_on_nodes else around.source
                hidden[own] = own.can_occlude & (bucket_of(own.hashes(), rounds[at]) == buckets[at])
            facts = {
                name: self._values_without(name, hidden[own], rounds[around.source])
                for name, own in self._facts.items()
            }
            graph = data.graph.with_relationship_properties(facts)
            graph = graph.with_relationships(~hidden[self._relationship])
            x = self._x_without([hidden[own] for own in self._features], rounds[: data.num_nodes])
            x = self._encoding.with_relationships_of(x, graph)
            usual = self._stand_ins.y[rounds[known.nodes]]
            y = np.where(hidden[self._target][known.nodes, None], usual, known.y)
            yield replace(data, x=x, known=replace(known, y=y)).with_relationships_of(graph)

    def _x_without(self, hidden: Sequence[Mask], rounds: Integers) -> Features:
        """The nodes' own features, with each span's stand-in on the nodes of its mask."""
        x, usual, span_of = self._x, self._usual_x, self._span_of_column
        if not hidden:
            return x
        is_hidden, row = np.column_stack(hidden)[: len(rounds)], 2 * rounds + self._is_context
        if isinstance(x, np.ndarray):
            return np.where(is_hidden[:, span_of], usual[row], x)
        kept = x.tocoo()
        kept.data = kept.data * ~is_hidden[kept.row, span_of[kept.col]]
        # `table` has each span of each stand-in in a row of its own, which `chosen` adds to nodes.
        (node, span), (own, column), count = is_hidden.nonzero(), usual.nonzero(), len(hidden)
        ones, size = np.ones(len(node), np.float32), count * len(usual)
        chosen = sparse.csr_array((ones, (node, count * row[node] + span)), (len(row), size))
        cells = (count * own + span_of[column], column)
        table = sparse.csr_array((usual[own, column], cells), (size, len(span_of)))
        return sparse.csr_array(kept + chosen @ table)

    def _values_without(self, name: str, hidden: Mask, rounds: Integers) -> Column:
        """A relationship property with stand-ins, which go by the type, where it is `hidden`."""
        values = self._facts[name].values
        pairs = zip(self._encoding.aggregates, self._stand_ins.relationship_values, strict=True)
        for aggregate, stand_ins in pairs:
            if aggregate.name == name:
                rows = hidden & of_types(self._around, aggregate.types)
                usual = columns.from_values(stand_ins)
                values = values.astype(values.dtype if values.dtype == usual.dtype else object)
                values[rows] = usual[rounds[rows]]
        return values

    def _relationships(self) -> Variable:
        """Parallel relationships of a type are one input, whichever way they point."""
        source, target = self._around.source, self._around.target
        ends = mix(self.node_hashes[source]) + mix(self.node_hashes[target])
        hashes = mix(ends) + variables.type_hashes(self._around)
        return Variable(variables.RELATIONSHIP, None, hashes, source != target)

    def _known_targets(self, spec: TaskSpec, are_used: bool) -> Variable:
        graph, known = self._data.graph, self._data.known
        is_known = self._data.mask_of(known.nodes) & are_used
        name, values = spec.target_property, spec.target(graph)
        variable = self._on_nodes(variables.TARGET, name, values, is_known, not spec.is_numeric)
        levels = known.order and graph.neighbourhood_values(known.order.level)
        return replace(variable, levels=levels)

    def _feature(self, name: str) -> Variable:
        """A node property, or the node labels."""
        graph, span, encoders = self._data.graph, self._spans[name], self._encoding.properties
        own, usual = fingerprints(self._x[:, span]), fingerprints(self._usual_x[::2, span])
        differs = ~(np.isclose(own, usual.min()) & np.isclose(own, usual.max()))
        where = np.where(self._is_context, has_value(self._encoding, self._x, name), differs)
        values = graph.properties.get(name, np.full(graph.num_nodes, None))
        if name not in encoders:
            return replace(
                self._on_nodes(variables.LABELS, name, values, where, False), is_own=True
            )
        variable = self._on_nodes(
            variables.PROPERTY, name, values, where, _is_category(encoders[name])
        )
        return replace(variable, is_own=not self._reads_neighbours)

    def _fact(self, name: str) -> Variable:
        """A relationship property."""
        around, aggregates = self._around, [a for a in self._encoding.aggregates if a.name == name]
        values = around.relationship_properties.get(name, np.full(around.num_relationships, None))
        is_read = np.logical_or.reduce([of_types(around, one.types) for one in aggregates])
        digests = columns.digests(values)
        is_category = _is_category([own for one in aggregates for own in one.encoders])
        return Variable(
            variables.RELATIONSHIP_PROPERTY,
            name,
            mix(self._relationship.holders) + digests,
            is_read & columns.present(values),
            values,
            digests if is_category else None,
        )

    def _on_nodes(
        self, kind: str, name: str, values: Column, where: Mask, is_category: bool
    ) -> Variable:
        values, where = map(self._data.graph.neighbourhood_values, (values, where))
        categories = columns.digests(values) if is_category else None
        return Variable(kind, name, self.node_hashes, where, values, categories)


def _is_category(encoders: Sequence[Encoder]) -> bool:
    return all(isinstance(one, Tags) and len(one.vocabulary) <= _MAX_CATEGORIES for one in encoders)
