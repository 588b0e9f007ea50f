"""How large a selection is, from the server's counts and a sample of nodes."""

from gpart_neo4j.stores.base import Request, Size, width_of
from gpart_neo4j.stores.neo4j import cypher
from gpart_neo4j.stores.neo4j.connection import Connection
from gpart_neo4j.stores.neo4j.schema import Schema

_SAMPLE = 50


def measure(connection: Connection, request: Request) -> Size:
    """One label and one type at a time, which the count store answers without a scan."""
    schema = Schema.read(connection)
    schema.require_labels(request.nodes.labels)
    schema.require_types(request.relationship_types)
    labels = [cypher.any_of([name]) for name in request.nodes.labels] or [""]
    types = [cypher.any_of([name]) for name in request.relationship_types] or [""]

    def count(pattern: str) -> int:
        return int(connection.value(f"MATCH {pattern} RETURN count(*)"))

    own = sum(count(f"({cypher.any_of([name])})") for name in schema.own_labels)
    nodes = min(sum(count(f"({label})") for label in labels), count("()") - own)
    leaving = sum(count(f"({label})-[{kind}]->()") for label in labels for kind in types)
    sample = connection.read(
        f"MATCH (n{cypher.any_of(request.nodes.labels)})"
        f" WHERE NOT n{cypher.any_of(schema.own_labels)}"
        f" WITH n LIMIT {_SAMPLE} RETURN properties(n)"
    )
    width = width_of([properties for (properties,) in sample], request)
    return Size(nodes, min(leaving, schema.relationship_count), width)
