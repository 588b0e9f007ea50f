"""How large a selection is, from the server's counts and a sample of nodes."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.graph import Integers
from gpart_neo4j.stores.checks import selected_types, values_per_node, with_relationship_sample
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.driver.temporal import is_temporal
from gpart_neo4j.stores.neo4j.read.counts import Counts
from gpart_neo4j.stores.request import CLASS_SAMPLE, Request, Size

_SAMPLE, _RELATIONSHIPS_EACH = 50, 5
_SOURCES, _TARGETS_EACH = 2_000, 50


def measure(connection: Connection, request: Request) -> Size:
    """Estimate a selection's size from the count store, which needs no scan of the graph."""
    schema = Schema.read(connection)
    schema.require_labels(request.not_inherited(request.nodes.labels))
    labels, types = request.nodes.labels or [None], selected_types(request, schema.types)
    counts = Counts.read(connection)
    own = sum(map(counts.nodes, schema.own_labels))
    nodes = min(sum(map(counts.nodes, labels)), counts.nodes() - own)
    leaving = sum(counts.relationships(types, start=label) for label in labels)
    arriving = sum(counts.relationships(types, end=label) for label in labels)
    sample = connection.value(
        f"MATCH (n{cypher.any_of(request.nodes.labels)})"
        f" WHERE NOT n{cypher.any_of(schema.own_labels)}"
        f" WITH n LIMIT {_SAMPLE} RETURN collect(id(n))"
    )
    relationships = min(leaving, arriving, schema.relationship_count)
    size = Size(
        nodes,
        relationships,
        _sampled_values_per_node(connection, request, sample),
        _classes(connection, request),
    )
    return with_relationship_properties(connection, schema, request, size, np.array(sample, int))


def with_relationship_properties(
    connection: Connection, schema: Schema, request: Request, size: Size, ids: Integers
) -> Size:
    """Add the relationship properties that are read, from a sample around the nodes `ids`."""
    if not request.reads_relationship_properties:
        return size
    types = cypher.any_of(selected_types(request, schema.types))
    sample = connection.value(
        "UNWIND $ids AS i CALL (i) { MATCH (n) WHERE id(n) = i RETURN n }"
        f" CALL (n) {{ MATCH (n)-[r{types}]-() RETURN r LIMIT {_RELATIONSHIPS_EACH} }}"
        " RETURN collect([k IN keys(r) |"
        f" [k, CASE WHEN {is_temporal('r[k]')} THEN 0 ELSE r[k] END]])",
        ids=ids[:: len(ids) // _SAMPLE + 1].tolist(),
    )
    return with_relationship_sample(size, [*map(dict, sample)], request)


def _classes(connection: Connection, request: Request) -> int:
    if not (request.targets and request.targets.target):
        return 0
    labels, target = (
        request.targets.labels or request.nodes.labels,
        cypher.quote(request.targets.target),
    )
    query = (
        f"MATCH (n{cypher.any_of(labels)}) WHERE n.{target} IS NOT NULL WITH n LIMIT {CLASS_SAMPLE}"
        f" WITH [] + n.{target} AS own UNWIND own AS class"
        " WITH count(DISTINCT class) AS named, max(size(own)) AS positions"
        " RETURN CASE WHEN positions > named THEN positions ELSE named END"
    )
    return int(connection.value(query))


def require_budget(connection: Connection, schema: Schema, request: Request, ids: Integers) -> None:
    """Refuse the nodes `ids` if the run would not fit in memory, before anything else is read."""
    if request.budget is None:
        return
    width = _sampled_values_per_node(connection, request, ids[:: len(ids) // _SAMPLE + 1].tolist())
    # Nothing is known of a query's relationships until it has run.
    size = Size(len(ids), 0 if request.relationship_query else schema.relationship_count, width)
    size = with_relationship_properties(connection, schema, request, size, ids)
    if request.budget(size):
        types = cypher.any_of(selected_types(request, schema.types))
        inside = min(size.relationships, _relationships_among(connection, types, ids))
        if refusal := request.budget(replace(size, relationships=inside)):
            raise refusal


def _sampled_values_per_node(connection: Connection, request: Request, ids: list[int]) -> float:
    named = [*request.properties, *request.optional_properties]
    if not named and request.all_properties_except is None:
        return 0
    sample = connection.value(
        "MATCH (n) WHERE id(n) IN $ids RETURN collect("
        "[k IN coalesce($names, keys(n)) |"
        f" [k, CASE WHEN NOT ({is_temporal('n[k]')}) THEN n[k] END]])",
        ids=ids,
        names=named if request.all_properties_except is None else None,
    )
    return values_per_node([*map(dict, sample)], request)


def _relationships_among(connection: Connection, types: str, ids: Integers) -> int:
    sample = ids[:: len(ids) // _SOURCES + 1]
    found = connection.read(
        f"UNWIND $ids AS i MATCH (n) WHERE id(n) = i RETURN COUNT {{ (n)-[{types}]->() }},"
        f" COLLECT {{ MATCH (n)-[{types}]->(b) RETURN id(b) LIMIT {_TARGETS_EACH} }}",
        ids=sample.tolist(),
    )
    inside = sum(
        degree * np.mean(ids.take(np.searchsorted(ids, targets), mode="clip") == targets)
        for degree, targets in found
        if targets
    )
    return round(inside * len(ids) / len(sample))
