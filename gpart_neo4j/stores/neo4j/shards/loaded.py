"""A shard as it was when last checked. Every read notices if it has been written to since."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpart_neo4j.graph.entities import HOME_SHARD
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection, Reply

_KEYS_PER_CHUNK = 500_000


class ShardChangedError(Exception):
    """Something has been committed in a shard since it was checked, so a read may be wrong."""


def bookmark(connection: Connection) -> frozenset[str]:
    return connection.run("RETURN 1", {}).bookmark


def own_values(label: str, name: str, page: range) -> tuple[str, dict[str, Any]]:
    """Clauses that give a `value` for each own node on a page of a label, and their parameters.

    Only numbers and texts are given, since Python and Cypher agree on which of those are equal.
    """
    query = (
        f"MATCH (n:{cypher.quote(label)}) WITH n SKIP $_gpart_skip LIMIT $_gpart_count"
        f" WITH n.{cypher.quote(name)} AS value WHERE n.{HOME_SHARD} IS NULL"
        " AND value IS :: INTEGER NOT NULL | FLOAT NOT NULL | STRING NOT NULL"
    )
    return query, {"_gpart_skip": page.start, "_gpart_count": len(page)}


@dataclass(frozen=True)
class LoadedShard:
    connection: Connection
    number: int
    token: str
    """The token of the load that wrote it."""
    bookmark: frozenset[str]
    whole_labels: frozenset[str]
    keys: Sequence[tuple[str, str]]
    """The export's key rules, as pairs of a label and a property. The first that fits applies."""
    temporal_reads: set[bool] = field(default_factory=set)
    """Which reads have met a date or a time: those of keys only (true), or of all properties."""

    def read(self, query: str, parameters: Mapping[str, Any]) -> Reply:
        # The bookmark comes with the reply, so this check costs no round trip.
        reply = self.connection.run(query, parameters)
        if reply.bookmark != self.bookmark:
            raise ShardChangedError
        return reply

    def require_unchanged(self) -> None:
        if bookmark(self.connection) != self.bookmark:
            raise ShardChangedError

    def count(self, label: str) -> int:
        return int(self.read(f"MATCH (n:{cypher.quote(label)}) RETURN count(n)", {}).records[0][0])

    def values(self, label: str, name: str) -> Iterator[int | float | str]:
        """All of `own_values`."""
        for skip in range(0, self.count(label), _KEYS_PER_CHUNK):
            query, parameters = own_values(label, name, range(skip, skip + _KEYS_PER_CHUNK))
            yield from self.read(f"{query} RETURN collect(value)", parameters).records[0][0]

    def owns(self, label: str, key: Any) -> bool:
        """Whether one of the shard's own nodes has the label and the key."""
        # A label with no rule of its own is on nodes that have their keys by other labels.
        names = {name for own, name in self.keys if own == label} or {n for _, n in self.keys}
        has_key = " OR ".join(f"n.{cypher.quote(name)} = $key" for name in sorted(names))
        matched = f"MATCH (n:{cypher.quote(label)}) WHERE ({has_key}) AND n.{HOME_SHARD} IS NULL"
        return bool(self.read(f"{matched} RETURN 1 LIMIT 1", {"key": key}).records)
