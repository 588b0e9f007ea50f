"""One call's view of a shard: its data, plus what it borrows in a transaction that rolls back."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import neo4j

from gpart_neo4j.graph.entities import HOME_SHARD, MISSING
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.neo4j.driver import cypher, values
from gpart_neo4j.stores.neo4j.driver.connection import Reply
from gpart_neo4j.stores.neo4j.shards.copies import (
    MARK_LABELS,
    MARK_PROPERTIES,
    Copies,
    CopyReader,
    Key,
    NodeCopy,
)
from gpart_neo4j.stores.neo4j.shards.gaps import EVERYTHING
from gpart_neo4j.stores.neo4j.shards.lending import past_the_limit
from gpart_neo4j.stores.neo4j.shards.loaded import LoadedShard, ShardChangedError

BORROWING_SECONDS = 120
"""After this, the server ends a transaction that borrows, so that a lost client frees the shard."""

_EACH = "UNWIND range(0, $count - 1) AS i"
_EACH_PAIR = f"{_EACH} MATCH (a) WHERE id(a) = $sources[i] MATCH (b) WHERE id(b) = $targets[i]"
_BY_ID = "MATCH (n) WHERE id(n) IN $ids"

type _Link = tuple[Key, str, Key]


class Borrower:
    """Reads a shard, and begins its transaction only when there is something to write."""

    def __init__(self, shard: LoadedShard, rules: KeyRules, limit: int, stack: ExitStack) -> None:
        """Closing `stack` rolls back, and then checks that nobody has written to the shard."""
        self._shard, self._limit, self._stack = shard, limit, stack
        self._transaction: neo4j.Transaction | None = None
        self.reader = CopyReader(self.read, shard.number, rules)
        self._ids: dict[Key, int] = {}
        self._links: set[_Link] = set()
        self._borrowed = 0

    def read(self, query: str, parameters: Mapping[str, Any]) -> Reply:
        if self._transaction is None:
            return self._shard.read(query, parameters)
        return Reply.of(self._transaction.run(query, dict(parameters)))

    def add(self, copies: Copies) -> bool:
        """Create those of the copies that the shard lacks, and say whether there were any."""
        unseen = [node for node in copies.nodes.values() if node.key not in self._ids]
        self._ids |= self.reader.find(unseen)
        nodes = [node for node in unseen if node.key not in self._ids]
        links = [link for link in copies.relationships if link not in self._links]
        self._links.update(links)
        held = self._held([link for link in links if link[0] in self._ids and link[2] in self._ids])
        relationships = [(k, p) for k in links if k not in held for p in copies.relationships[k]]
        self._borrowed += len(nodes) + len(relationships)
        if self._borrowed > self._limit:
            raise past_the_limit(self._limit)
        if nodes:
            self._create_nodes(nodes)
        if relationships:
            self._create_relationships(*zip(*relationships, strict=True))
        return bool(nodes or relationships)

    def hide(self, marked: Sequence[int], foreign: Sequence[int]) -> None:
        """Take gpart's marks off some nodes, and delete others."""
        if marked:
            marks = ["n:" + ":".join(sorted(MARK_LABELS)), *(f"n.{p}" for p in MARK_PROPERTIES)]
            self._write(f"{_BY_ID} REMOVE {', '.join(marks)}", {"ids": marked})
        if foreign:
            self._write(f"{_BY_ID} DETACH DELETE n", {"ids": foreign})

    def _held(self, links: Sequence[_Link]) -> set[_Link]:
        if not links:
            return set()
        exists = "EXISTS { (a)-[r]->(b) WHERE type(r) = $types[i] }"
        reply = self.read(
            f"{_EACH_PAIR} WITH * WHERE {exists} RETURN collect(i)", self._ends(links)
        )
        return {links[i] for i in reply.records[0][0]}

    def _create_nodes(self, nodes: Sequence[NodeCopy]) -> None:
        marked = [n.properties | {HOME_SHARD: n.home, MISSING: [EVERYTHING]} for n in nodes]
        properties = values.SetProperties("n", marked)
        (created,) = self._write(
            f"{_EACH} CREATE (n) {properties.clause} SET n:$($labels[i])"
            " RETURN collect([i, id(n)])",
            {"count": len(nodes), "labels": [node.labels for node in nodes]}
            | properties.parameters(slice(None)),
        )
        self._ids |= {nodes[i].key: own for i, own in created[0]}

    def _create_relationships(
        self, links: Sequence[_Link], encoded: Sequence[Mapping[str, Any]]
    ) -> None:
        properties = values.SetProperties("r", encoded)
        self._write(
            f"{_EACH_PAIR} CREATE (a)-[r:$($types[i])]->(b) {properties.clause}",
            self._ends(links) | properties.parameters(slice(None)),
        )

    def _ends(self, links: Sequence[_Link]) -> dict[str, Any]:
        return {
            "count": len(links),
            "sources": [self._ids[source] for source, _, _ in links],
            "types": [name for _, name, _ in links],
            "targets": [self._ids[target] for _, _, target in links],
        }

    def _write(self, query: str, parameters: Mapping[str, Any]) -> list[neo4j.Record]:
        if self._transaction is None:
            self._begin()
        return self.read(query, parameters).records

    def _begin(self) -> None:
        """Begin by locking the shard's record, as a load does.

        Borrowers of one shard then take turns, and cannot deadlock on nodes or on unique keys.
        """
        self._stack.callback(self._shard.require_unchanged)
        session = self._stack.enter_context(self._shard.connection.bare_session(neo4j.WRITE_ACCESS))
        self._transaction = session.begin_transaction({"app": "gpart"}, BORROWING_SECONDS)
        self._stack.callback(self._transaction.close)  # Which rolls back. Nothing here commits.
        lock = f"MATCH (s:{cypher.SHARD_LABEL}) SET s.writtenAt = datetime() RETURN s.token"
        if [token for (token,) in self.read(lock, {}).records] != [self._shard.token]:
            raise ShardChangedError
