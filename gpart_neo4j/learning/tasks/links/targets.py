"""Finds in a graph what a `LinkSpec` names, or says why it is not there."""

from collections.abc import Sequence

import numpy as np

from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import Column, Graph, Mask, columns
from gpart_neo4j.learning.screening.reasons import Reasons, relationships_of
from gpart_neo4j.learning.tasks.links import direction
from gpart_neo4j.learning.tasks.links.multigraph import KeyedGraph, Multigraph
from gpart_neo4j.learning.tasks.links.schema import having_any
from gpart_neo4j.learning.tasks.links.spec import LinkSpec


def undirected(keyed: KeyedGraph, types: Sequence[str], spec: LinkSpec) -> Mask:
    """Which types are stored once for both directions."""
    if not keyed.triples.size:
        raise UsageError(
            "no relationship joins two different nodes, so there is none to learn from."
        )
    is_named = _named(types, spec.undirected_types or ())
    if spec.undirected_types is not None:
        return is_named
    return direction.undirected_types(Multigraph(len(keyed.keys), keyed.triples, is_named))


def to_predict(keyed: KeyedGraph, types: Sequence[str], undirected: Mask, spec: LinkSpec) -> Mask:
    """Which triples have the type and the labels to predict."""
    for label in (*spec.source_labels, *spec.target_labels):
        if not keyed.nodes.having(label).any():
            raise unknown_name("no node has the label", label, keyed.nodes.labels)
    source, relation, target = keyed.triples
    starts, ends = (
        having_any(keyed.nodes, own) for own in (spec.source_labels, spec.target_labels)
    )
    names = types if spec.target_type is None else [spec.target_type]
    has_type, is_reversed = _named(types, names)[relation // 2], starts[target] & ends[source]
    fits: Mask = has_type & (
        starts[source] & ends[target] | is_reversed & undirected[relation // 2]
    )
    if not fits.any():
        start, end = (
            f"a node with the label {' or '.join(map(repr, own))}" if own else "any node"
            for own in (spec.source_labels, spec.target_labels)
        )
        hint = " Some go the other way: swap `source_node_labels` and `target_node_labels`."
        raise UsageError(
            f"no {relationships_of([spec.target_type or ''])} go from {start} to {end}, "
            "so there are none to learn from." + hint * bool((has_type & is_reversed).any())
        )
    return fits


def given_split(graph: Graph, spec: LinkSpec) -> Column | None:
    """Each relationship's value of the split property, if there is one."""
    if (name := spec.split_property) is None:
        return None
    column = graph.relationship_properties.get(name)
    if column is None or not columns.present(column).any():
        raise unknown_name("no relationship has the property", name, graph.relationship_properties)
    return column


def unused(graph: Graph) -> Reasons:
    if count := np.count_nonzero(graph.source == graph.target):
        return [("loops", f"{count:,} relationships join a node to itself, as no prediction does")]
    return []


def _named(types: Sequence[str], names: Sequence[str]) -> Mask:
    for name in names:
        if name not in types:
            raise unknown_name("no relationship has the type", name, types)
    return np.array([name in names for name in types])
