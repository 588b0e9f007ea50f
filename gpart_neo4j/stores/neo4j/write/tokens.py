"""The names of labels, relationship types and properties, which a database numbers in turn.

Using a new name commits it at once, even in a transaction that rolls back. So a load gives each
shard every name that it could borrow. It does so in the source's order, in which `labels()` lists.
"""

from collections.abc import Collection, Mapping, Sequence

from gpart_neo4j.graph.entities import (
    GENERATED_KEY,
    MARK_PROPERTIES,
)
from gpart_neo4j.stores.neo4j.driver.connection import Connection

_PROCEDURES = {
    "labels": ("labels() YIELD label", "createLabel"),
    "types": ("relationshipTypes() YIELD relationshipType", "createRelationshipType"),
    "properties": ("propertyKeys() YIELD propertyKey", "createProperty"),
}


def read(connection: Connection, labels: Collection[str]) -> dict[str, list[str]]:
    """The source's names. Of its labels, only those in `labels`."""
    names = {
        kind: [name for (name,) in connection.read(f"CALL db.{listing}")]
        for kind, (listing, _) in _PROCEDURES.items()
    }
    names["labels"] = [label for label in names["labels"] if label in labels]
    names["properties"] += [*MARK_PROPERTIES, GENERATED_KEY]
    return names


def create(connection: Connection, names: Mapping[str, Sequence[str]]) -> None:
    for kind, listed in names.items():
        create = _PROCEDURES[kind][1]
        connection.write(f"UNWIND $names AS name CALL db.{create}(name) FINISH", names=listed)
