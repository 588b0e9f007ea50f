"""Checking, before any work is done, that the account may write the result."""

from collections.abc import Sequence
from contextlib import suppress

from gpart_neo4j.errors import DatabaseError, UnreachableError
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows

# With the names as parameters, the server need not plan this again for each new property.
_SET_EACH = "MATCH (m) WHERE id(m) = $id UNWIND $names AS name SET m[name] = coalesce(m[name], 0)"


class _RehearsedError(Exception):
    """Raised to roll the trial write back."""


def require_write(
    connection: Connection,
    label: str,
    node_id: int = -1,
    names: Sequence[str] = (),
    relationship_type: str | None = None,
) -> None:
    """Try creating a node with `label` and setting `names` on one node, then roll back.

    With a `relationship_type`, try creating a relationship too. Only trying tells, since roles,
    denials and read-only databases all have a say.
    """
    loop = f"-[:{cypher.quote(relationship_type)}]->(n)" if relationship_type else ""

    def rehearse(tx: Transaction) -> None:
        rows(tx, f"CREATE (n:{label} {{formatVersion: 0}}){loop}")
        if names:
            rows(tx, _SET_EACH, id=node_id, names=[*names])
        raise _RehearsedError

    try:
        with suppress(_RehearsedError):
            connection.transact(rehearse, write=True)
    except UnreachableError:
        raise
    except DatabaseError as error:
        raise DatabaseError(
            f"the result could not be written, so the run did not start. {error} Writing takes "
            "a writable database, and a role that may create names, such as publisher."
        ) from error
