"""Hiding the property values and relationships that a model must not see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Mask


@dataclass(frozen=True)
class RelationshipPattern:
    """`(:label)-[:type]-(:other_label)`, in either direction. `None` matches anything."""

    type: str | None = None
    label: str | None = None
    other_label: str | None = None

    def matches(self, graph: LocalGraph) -> Mask:
        """Which relationships of `graph.neighbourhood()` fit the pattern."""
        around = graph.neighbourhood()
        near = graph.neighbourhood_values(graph.having(self.label))
        far = graph.neighbourhood_values(graph.having(self.other_label))
        joins: Mask = near[around.source] & far[around.target]
        joins |= far[around.source] & near[around.target]
        if self.type is None:
            return joins
        if around.type_code is None or self.type not in graph.type_names:
            return np.zeros_like(joins)
        joins &= around.type_code == graph.type_names.index(self.type)
        return joins


@dataclass(frozen=True)
class Masking:
    """What to hide in a graph. It is saved with the model, so predictions see what training saw."""

    properties: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    """A property is hidden on the nodes that have all the labels of one of its lists."""
    relationships: Sequence[RelationshipPattern] = ()

    def __call__(self, graph: LocalGraph) -> LocalGraph:
        properties = dict(graph.properties)
        for name in properties.keys() & self.properties:
            properties[name] = blanked(properties[name], self.hides(name, graph))
        for pattern in self.relationships:
            graph = graph.with_relationships(~pattern.matches(graph))
        return replace(graph, properties=properties)

    def hides(self, name: str, graph: LocalGraph) -> Mask:
        """The nodes on which a property is hidden."""
        on = [graph.having(*labels) for labels in self.properties.get(name, ())]
        is_hidden: Mask = np.logical_or.reduce([np.zeros(graph.num_nodes, np.bool_), *on])
        return is_hidden


def blanked(column: Column, rows: Mask) -> Column:
    """The column with no value in `rows`."""
    return np.where(rows, np.array(None), column) if rows.any() else column
