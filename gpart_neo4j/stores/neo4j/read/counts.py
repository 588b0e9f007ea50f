"""The numbers of nodes and relationships that the server's count store keeps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from neo4j.exceptions import ClientError

from gpart_neo4j.errors import DatabaseError
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection


@dataclass(frozen=True)
class Counts:
    """Counts by label and type, none of which scans the graph. `None` stands for any label."""

    connection: Connection
    store: Counter[tuple[str | None, ...]] | None = None
    """By label, and by start label, type and end label. Without it, each count takes a query."""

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
        store = Counter[tuple[str | None, ...]]()
        for entry in found["nodes"]:
            store[(entry.get("label"),)] = entry["count"]
        # It counts a label's relationships only by type.
        for entry in found["relationships"]:
            if name := entry.get("relationshipType"):
                for own in (name, None):
                    store[entry.get("startLabel"), own, entry.get("endLabel")] += entry["count"]
        return cls(connection, store)

    def nodes(self, label: str | None = None) -> int:
        if self.store is None:
            return self._count(_node(label))
        return self.store[(label,)]

    def relationships(
        self, types: Sequence[str], start: str | None = None, end: str | None = None
    ) -> int:
        """Count those of any of `types`, or all. Only one end may have a label."""
        if (store := self.store) is None:
            return self._count(f"{_node(start)}-[{cypher.any_of(types)}]->{_node(end)}")
        named: list[str | None] = [*{*types}] or [None]
        return sum(store[start, name, end] for name in named)

    def _count(self, pattern: str) -> int:
        return int(self.connection.value(f"MATCH {pattern} RETURN count(*)"))


def _node(label: str | None) -> str:
    return f"({cypher.any_of([label] if label else [])})"
