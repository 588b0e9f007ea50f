"""Which nodes a run is about: its names are checked, its nodes found and shared out."""

from dataclasses import dataclass, replace

from gpart_neo4j import columns
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Integers
from gpart_neo4j.stores.base import Destination, Request
from gpart_neo4j.stores.neo4j import cypher, nodes, sizing
from gpart_neo4j.stores.neo4j.connection import Connection
from gpart_neo4j.stores.neo4j.keys import Keys
from gpart_neo4j.stores.neo4j.schema import Schema
from gpart_neo4j.team import WHOLE, Share


@dataclass(frozen=True)
class Selection:
    schema: Schema
    keys: Keys
    ids: Integers
    """The nodes of all ranks."""
    share: Share

    @classmethod
    def of(
        cls, connection: Connection, request: Request, destination: Destination | None
    ) -> "Selection":
        """What ranks must agree on, only the first one reads."""
        team, schema = request.team, Schema.read(connection)
        schema = replace(
            schema,
            types=tuple(team.union(schema.types)),
            property_keys=tuple(team.union(schema.property_keys)),
        )
        keys = Keys.of(schema, request.nodes.labels, request.key_property)
        _require_names(schema, request)
        if destination:
            _require_unread(request, keys, destination)
        ids = team.first(lambda: nodes.select(connection, schema, request.nodes))
        if not len(ids):
            raise UsageError(
                "`node_query` selects no nodes."
                if request.nodes.query
                else f"the database {connection.database!r} has no nodes to select."
            )
        sizing.require_budget(connection, schema, request, ids)
        if not (name := request.shared_by):
            return cls(schema, keys, ids, WHOLE)
        value = [f"n.{cypher.quote(name)}"]
        (part,) = team.first(lambda: nodes.evaluate(connection, ids, value, "Reading parts"))
        return cls(schema, keys, ids, Share.deal(team, columns.as_parts(part, name)))


def _require_names(schema: Schema, request: Request) -> None:
    schema.require_labels(request.nodes.labels)
    schema.require_labels(request.focus.labels if request.focus else ())
    schema.require_labels(request.with_labels)
    schema.require_types(request.relationship_types)
    schema.require_properties([*request.properties, *request.excluded])
    schema.require_properties(filter(None, [request.key_property]))
    schema.require_properties(filter(None, [request.weight_property]), holder="relationship")


def _require_unread(request: Request, keys: Keys, destination: Destination) -> None:
    queries = [*filter(None, [request.nodes.query, request.relationship_query])]
    queries += [text for text, _ in request.workload]
    read = {*request.properties, *request.optional_properties, *keys.names}
    for name in destination.properties.values():
        if name in read or any(cypher.mentions_property(query, name) for query in queries):
            raise UsageError(
                f"this run reads {name!r}, so it cannot also write it. Write to another property."
            )
