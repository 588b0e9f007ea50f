"""Creating tokens: the names of labels, relationship types and properties that a database knows."""

from collections.abc import Sequence

from gpart_neo4j.graph.entities import HOME_SHARD, MISSING
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema


def share_tokens(connection: Connection, schemas: Sequence[Schema]) -> None:
    """Give a shard the tokens of all shards' `schemas`. It commits nothing if it has them.

    A new token is committed even by a transaction that rolls back. So a query that borrowed one
    would break the shard's seal, and the router would have to read the whole shard.
    """
    wanted = {
        "createLabel": {name for schema in schemas for name in schema.labels},
        "createRelationshipType": {name for schema in schemas for name in schema.types},
        "createProperty": {HOME_SHARD, MISSING}.union(*(s.property_keys for s in schemas)),
    }
    for procedure, names in wanted.items():
        connection.write(f"UNWIND $names AS name CALL db.{procedure}(name)", names=sorted(names))
