"""The numbers of nodes and relationships that the server's count store keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from neo4j.exceptions import ClientError

from gpart_neo4j.errors import DatabaseError
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection

_FIELDS = ("label", "startLabel", "relationshipType", "endLabel")


@dataclass(frozen=True)
class Counts:
    """Counts by label and type, none of which scans the graph. `None` stands for any label."""

    connection: Connection
    store: Mapping[tuple[str | None, ...], int] | None = None
    """The whole count store, by kind and `_FIELDS`. Without it, each count takes a query."""

    @classmethod
    def read(cls, connection: Connection) -> "Counts":
        try:
            found = connection.value(
                "CALL db.stats.retrieve('GRAPH COUNTS') YIELD data"
                " RETURN data {.nodes, .relationships}"
            )
        except DatabaseError as error:
            if not isinstance(error.__cause__, ClientError):
                raise
            return cls(connection)  # Only an administrator may call it.
        entries = ((kind, entry) for kind, own in found.items() for entry in own)
        return cls(connection, {(kind, *map(e.get, _FIELDS)): e["count"] for kind, e in entries})

    def nodes(self, label: str | None = None) -> int:
        if self.store is None:
            return self._count(_node(label))
        return self.store.get(("nodes", label, None, None, None), 0)

    def relationships(
        self, types: Sequence[str], start: str | None = None, end: str | None = None
    ) -> int:
        """Count those of any of `types`, or all. Only one end may have a label."""
        if (store := self.store) is None:
            return self._count(f"{_node(start)}-[{cypher.any_of(types)}]->{_node(end)}")
        named = {*types} or [None]
        return sum(store.get(("relationships", None, start, name, end), 0) for name in named)

    def _count(self, pattern: str) -> int:
        return int(self.connection.value(f"MATCH {pattern} RETURN count(*)"))


def _node(label: str | None) -> str:
    return f"({cypher.any_of([label] if label else [])})"
