"""Selecting a run's nodes: checking the request, finding their ids, and assigning ranks."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from gpart_neo4j.distributed.ownership import NodeOwnership
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Integers, Mask
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.checks import selected_types
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes, sizing
from gpart_neo4j.stores.reader import assign_nodes
from gpart_neo4j.stores.request import NodeSelection, Request
from gpart_neo4j.stores.results import Destination, OutdatedResultError


@dataclass(frozen=True)
class Selection:
    """The ids of a run's nodes, with the schema and the key rules that apply to them."""

    schema: Schema
    keys: KeyRules
    ids: Integers
    """The nodes of all ranks."""
    is_context: Mask
    """Which nodes are read only because `Request.context` selects them."""
    ownership: NodeOwnership

    @classmethod
    def of(
        cls, connection: Connection, request: Request, destination: Destination | None
    ) -> "Selection":
        """Find the nodes. Only the first rank reads them, so that all ranks agree."""
        comm, schema = request.comm, checked_schema(connection, request)
        keys = checked_keys(schema, request, destination)
        named = comm.broadcast(lambda: nodes.select(connection, schema, request.nodes))
        targets = comm.broadcast(lambda: _targets(connection, request, schema, named))
        if not len(targets):
            raise OutdatedResultError(_why_none(connection, request, len(named)))
        ids, is_context = named, np.zeros(len(named), np.bool_)
        if request.context:
            ids = comm.broadcast(lambda: _with_context(connection, schema, request, named, targets))
            is_context = ~np.isin(ids, named, assume_unique=True)
        sizing.require_budget(connection, schema, request, ids)

        def read_parts(name: str) -> Column:
            value = [f"n.{cypher.quote(name)}"]
            return comm.broadcast(lambda: nodes.evaluate(connection, ids, value, "Reading parts"))[
                0
            ]

        return cls(schema, keys, ids, is_context, assign_nodes(request, ids, read_parts))


def checked_schema(connection: Connection, request: Request) -> Schema:
    """Read the schema, and refuse a request that names what the database does not have."""
    schema = Schema.read(connection)
    schema = replace(
        schema,
        types=tuple(request.comm.union(schema.types)),
        property_keys=tuple(request.comm.union(schema.property_keys)),
    )
    schema.require_labels(request.not_inherited(request.labels))
    selected_types(request, schema.types)
    for names, holders in (
        ([*request.properties, request.key_property], ["node"]),
        (request.excluded_properties, ["node", "relationship"]),
        ([request.weight_property, *request.relationship_properties], ["relationship"]),
    ):
        hints = schema.property_hints(connection, *holders)
        schema.require_properties(filter(None, names), holders[0], hints)
    return schema


def checked_keys(schema: Schema, request: Request, destination: Destination | None) -> KeyRules:
    """The key rules of a request's nodes. Refuses to write to a key, or to what the run reads."""
    # A node must go by one key, whichever of the nodes around it are targets.
    labels = [selection.labels for selection in (request.nodes, *request.context)]
    named_labels = tuple(sorted({*chain(*labels)})) if all(labels) else ()
    keys = schema.key_rules(named_labels, request.key_property)
    if destination:
        require_unread(request, keys, destination)
    return keys


def _targets(connection: Connection, request: Request, schema: Schema, named: Integers) -> Integers:
    """Those of the `named` nodes that get an answer, as far as the request's labels tell."""
    if not (request.targets and request.targets.labels):
        return named
    labelled = nodes.select(connection, schema, NodeSelection(request.targets.labels))
    return np.intersect1d(named, labelled, assume_unique=True)


def _why_none(connection: Connection, request: Request, selected: int) -> str:
    if selected and request.targets:
        return f"no selected node has the label {' or '.join(map(repr, request.targets.labels))}."
    if request.nodes.query:
        return "`node_query` selects no nodes."
    if request.nodes.labels:
        return f"no node has the label {' or '.join(map(repr, request.nodes.labels))}."
    return f"the database {connection.database!r} has no nodes to select."


def _with_context(
    connection: Connection, schema: Schema, request: Request, named: Integers, targets: Integers
) -> Integers:
    """The ids of the first context selection with all `targets`, or of the last plus `named`."""
    for selection in request.context:
        is_named = selection == request.nodes
        around = named if is_named else nodes.select(connection, schema, selection)
        if np.isin(targets, around, assume_unique=True).all():
            # Other nodes that the caller names would be neighbours that the model never saw.
            return around
    return np.union1d(around, named)


def require_unread(request: Request, keys: KeyRules, destination: Destination) -> None:
    """Refuse to write a property that the run reads, or that is a key."""
    queries = replace(request, context=()).queries
    read = {*request.properties, *request.optional_properties, *keys.names}
    for name in destination.properties.values():
        if name in read or any(cypher.mentions_property(query, name) for query in queries):
            raise UsageError(
                f"this run reads {name!r}, so it cannot also write it. Write to another "
                "property, or leave it out of the query and let `sync` answer the new nodes."
            )
