"""Checks whether a graph still has the inputs that a trained model cannot do without.

`ablation` finds them in training. A prediction checks them, and refuses to answer without them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking, RelationshipPattern
from gpart_neo4j.graph import Column, Floats, Mask, columns

# The kinds of input. Saved models hold these texts.
PROPERTY = "property"
RELATIONSHIP_PROPERTY = "relationship property"
LABEL = "node label"
TYPE = "relationship type"
RELATIONSHIPS = "relationships"
WEIGHTS = "weights"
"""Those of the relationship type of that name."""

MIN_NODES = 5
"""Fewer nodes than this may all lack an input by chance."""
SIGNIFICANCE = 0.01
MAX_SHARE_LEFT = 0.05
"""A property counts as missing once it is at most this common, relative to training."""
_MIN_COVERAGE = 0.2
_MIN_NODES_FOR_CONSTANT, _MAX_SHARE_VARIED = 20, 0.01


@dataclass(frozen=True)
class Input:
    """A node or relationship property, a node label, a relationship type, or all relationships."""

    kind: str
    name: str
    label: str | None = None
    """For a property, the node label that it belongs to, since labels may share property names."""

    @property
    def is_property(self) -> bool:
        """Whether it is a property, of nodes or of relationships."""
        return self.kind in (PROPERTY, RELATIONSHIP_PROPERTY)

    @property
    def is_ranked(self) -> bool:
        """Whether `importance` lists it: a property on all its labels, or a relationship type."""
        return self.kind == TYPE or (self.is_property and self.label is None)

    def columns_in(self, encoding: FeatureEncoding) -> slice:
        """The columns of the feature matrix that come from a property."""
        return encoding.columns_of(self.name, self.kind == RELATIONSHIP_PROPERTY)

    def scope(self, graph: LocalGraph) -> Mask:
        """The nodes that should have the input: those with its label, or all if none has that."""
        nodes = graph.having(self.label)
        return nodes if graph.any(nodes) else graph.having()

    def present(self, graph: LocalGraph) -> Mask:
        """The nodes that have the input, or whose relationships do."""
        if self.kind == LABEL:
            return graph.having(self.name)
        has = np.zeros(graph.num_nodes, np.bool_)
        if self.kind == PROPERTY:
            column = graph.properties.get(self.name)
            return has if column is None else columns.present(column) & self.scope(graph)
        around = graph.neighbourhood()
        if self.kind == RELATIONSHIP_PROPERTY:
            if (column := around.relationship_properties.get(self.name)) is None:
                return has
            own = columns.present(column)
        else:
            own = RelationshipPattern(self.name if self.kind == TYPE else None).matches(graph)
        ends = np.r_[around.source[own], around.target[own]]
        has[ends[ends < graph.num_nodes]] = True
        return has & self.scope(graph) if self.label else has

    def __str__(self) -> str:
        if self.kind == RELATIONSHIPS:
            return "any relationships"
        if self.kind == WEIGHTS:
            return f"the weights of :{self.name}" if self.name else "the relationship weights"
        return f"the {self.kind} {self.name!r}" + (f" of :{self.label}" if self.label else "")


ALL_RELATIONSHIPS = Input(RELATIONSHIPS, RELATIONSHIPS)


@dataclass(frozen=True)
class Requirement:
    """A group of inputs, of which a graph must have at least one."""

    inputs: Sequence[Input]
    share: float
    """The share of the nodes in its scope that had the commonest of them in training."""

    def is_too_rare(self, present: int, nodes: int) -> bool:
        """Whether `present` out of `nodes` is significantly below the share in training."""
        from scipy.stats import binom

        return bool(binom.cdf(present, nodes, self.share) < SIGNIFICANCE)


@dataclass(frozen=True)
class EncodedGraph:
    """A masked graph with its feature matrix, for checking which inputs a model can read."""

    graph: LocalGraph
    encoding: FeatureEncoding
    x: Features
    target_labels: Sequence[str]
    """The labels of the target nodes in training."""
    masking: Masking = field(default_factory=Masking)
    """What was hidden in `graph`, and so is not missing from it."""

    def breaks(self, requirement: Requirement, missing: Sequence[Input]) -> bool:
        """Whether all the requirement's inputs are lacking. `missing` is from `missing_from`."""
        return all(
            (one.is_property or one in missing) and self._lacks(one, requirement)
            for one in requirement.inputs
        )

    def fingerprints(self, one: Input) -> Floats:
        """A hash of a property's encoding on each node that should have it, or 0 for no value."""
        of_relationships = one.kind == RELATIONSHIP_PROPERTY
        return self.encoding.fingerprints(self.x, one.name, of_relationships)[self._scope(one)]

    def values(self, one: Input) -> Column:
        """Hashes of a property's values, by which to tell whether it varies."""
        if one.kind == PROPERTY:
            return self.fingerprints(one)
        # Its aggregates would still vary, with the number of relationships.
        column = self.graph.neighbourhood().relationship_properties.get(one.name, np.empty(0))
        return columns.digests(column[columns.present(column)])

    def coverage(self, one: Input) -> tuple[Mask, Mask, Mask]:
        """The nodes that should have a property, those with a readable value, and those with all.

        A node should have a relationship property on each of its relationships of those types.
        """
        if one.kind == PROPERTY:
            has = self.encoding.fingerprints(self.x, one.name) != 0
            is_hidden = self.masking.hides(one.name, self.graph)
            return self.graph.having(one.label) & ~is_hidden, has, has
        degree, unread = self.encoding.unread_relationships(self.x, self.graph, one.name)
        return degree > 0, unread < degree, unread == 0

    def is_constant(self, one: Input) -> bool:
        """Whether a property is encoded alike on nearly all the nodes that should have it."""
        if not one.is_property:
            return False
        graph, values = self.graph, self.values(one)
        # A value that nearly all the nodes have is the median of at least one piece of the graph.
        medians = graph.unique(np.sort(values)[len(values) // 2 :][:1])
        varied = min((graph.count(values != median) for median in medians), default=0)
        nodes = graph.comm.sum(len(values))
        return nodes >= _MIN_NODES_FOR_CONSTANT and varied <= _MAX_SHARE_VARIED * nodes

    def _lacks(self, one: Input, requirement: Requirement) -> bool:
        """Whether the input is missing, on enough nodes that chance does not explain it."""
        graph, scope = self.graph, self._scope(one)
        nodes = graph.count(scope)
        if nodes < MIN_NODES and not (one.kind == PROPERTY and graph.all(scope)):
            return False
        if not one.is_property:
            return requirement.is_too_rare(0, nodes)
        # A value that the model cannot read, such as text for a number, is as good as none.
        present = graph.count(self.fingerprints(one) != 0)
        # Under another label, the nodes that should have it may be a small share of the graph.
        is_renamed = one.label is not None and one.label not in graph.labels
        limit = 0 if is_renamed else MAX_SHARE_LEFT * requirement.share * nodes
        return present <= limit and requirement.is_too_rare(present, nodes)

    def _scope(self, one: Input) -> Mask:
        """The nodes that should have the input.

        Target nodes with other labels than in training need what training's target nodes had.
        """
        graph = self.graph
        if one.label in self.target_labels:
            as_in_training = np.logical_or.reduce([*map(graph.having, self.target_labels)])
            if not graph.any(as_in_training & graph.target_mask):
                return graph.target_mask
        return one.scope(graph)


def inputs_of(encoding: FeatureEncoding, types: Sequence[str]) -> list[Input]:
    """A model's properties, node labels, and the relationship `types` that it tells apart."""
    names = {
        PROPERTY: encoding.properties,
        RELATIONSHIP_PROPERTY: encoding.relationship_properties,
        LABEL: encoding.node_labels,
        TYPE: types,
    }
    return [Input(kind, name) for kind, own in names.items() for name in own]


def where_common(one: Input, graph: LocalGraph) -> Iterator[Input]:
    """Split a property into an input for each label that often has it. Others pass unchanged."""
    if not one.is_property:
        yield one
        return
    rest = one.present(graph)
    size = {name: graph.count(has) for name, has in graph.labels.items()}
    total = graph.count()

    def rank(label: str) -> tuple[bool, bool, int, str]:
        # A label that every node has would ask the property of kinds of node that never had it.
        return label not in graph.target_labels, size[label] == total, -size[label], label

    for label in [*sorted(size, key=rank), None]:
        has = graph.having(label)
        if graph.count(rest & has) >= _MIN_COVERAGE * max(graph.count(has), MIN_NODES):
            rest = rest & ~has
            yield replace(one, label=label)


def features_without(
    encoding: FeatureEncoding, x: Features, graph: LocalGraph, inputs: Sequence[Input]
) -> Features:
    """`x` without the properties and node labels among `inputs`."""
    of_nodes, of_relationships = (
        [(one.name, one.scope(graph)) for one in inputs if one.kind == kind]
        for kind in (PROPERTY, RELATIONSHIP_PROPERTY)
    )
    labels = [one.name for one in inputs if one.kind == LABEL]
    return encoding.without(x, of_nodes, labels, of_relationships)


def missing_from(graph: LocalGraph, inputs: Sequence[Input]) -> list[Input]:
    """The inputs that no node of the graph has."""
    types = graph.used_types()
    return [
        one
        for one in inputs
        if not (one.name in types if one.kind == TYPE else graph.any(one.present(graph)))
    ]


def coverage_of(encoded: EncodedGraph, inputs: Sequence[Input]) -> list[Requirement]:
    """For each property, the share of the nodes that should have it and have it in full."""
    graph, found = encoded.graph, []
    for whole in filter(lambda one: one.is_property, inputs):
        for one in where_common(whole, graph) if whole.kind == PROPERTY else [whole]:
            should, _, has = encoded.coverage(one)
            if one.kind == RELATIONSHIP_PROPERTY and graph.any(should & graph.target_mask):
                should = should & graph.target_mask
            found.append(
                Requirement([one], graph.count(should & has) / max(graph.count(should), 1))
            )
    return found


def partly_missing(
    encoded: EncodedGraph, coverage: Sequence[Requirement]
) -> Iterator[tuple[Input, int, bool]]:
    """Each property that more target nodes lack than in training, how many, and if nearly all."""
    graph = encoded.graph
    for usual in coverage:
        should, _, has = encoded.coverage(one := usual.inputs[0])
        targets = should & graph.target_mask
        present, nodes = graph.count(has & targets), graph.count(targets)
        if usual.is_too_rare(present, nodes):
            yield one, nodes - present, present <= MAX_SHARE_LEFT * usual.share * nodes
