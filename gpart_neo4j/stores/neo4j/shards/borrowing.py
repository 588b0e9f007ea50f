"""One call's view of a shard: its data, plus what it borrows in a transaction that rolls back."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import neo4j

from gpart_neo4j.graph.entities import HOME_SHARD, MARK_LABELS, MARK_PROPERTIES, MISSING
from gpart_neo4j.stores.neo4j.driver import cypher, values
from gpart_neo4j.stores.neo4j.driver.connection import Reply
from gpart_neo4j.stores.neo4j.shards.copies import (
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

_MAX_PENDING = 4
_EACH = "UNWIND range(0, $count - 1) AS i"
_EACH_PAIR = f"{_EACH} MATCH (a) WHERE id(a) = $sources[i] MATCH (b) WHERE id(b) = $targets[i]"
_BY_ID = "MATCH (n) WHERE id(n) IN $ids"

type _Link = tuple[Key, str, Key]


class Borrower:
    """Reads a shard, and begins its transaction only when there is something to write."""

    def __init__(self, shard: LoadedShard, limit: int, stack: ExitStack) -> None:
        """Closing `stack` rolls back, and then checks that nobody has written to the shard."""
        self._shard, self._limit, self._stack = shard, limit, stack
        self._transaction: neo4j.Transaction | None = None
        self._reader = CopyReader(self.read, shard)
        self._nodes: dict[int, NodeCopy] = {}
        self._ids: dict[Key, int] = {}
        self._links: set[_Link] = set()
        self._borrowed = 0

    def read(self, query: str, parameters: Mapping[str, Any]) -> Reply:
        if self._transaction is None:
            return self._shard.read(query, parameters)
        return Reply.of(self._transaction.run(query, dict(parameters)))

    def identify(self, ids: Sequence[int]) -> list[NodeCopy]:
        """The keys and homes of some of the nodes that the call can see."""
        unknown = [own for own in ids if own not in self._nodes]
        self._remember(self._reader.describe(unknown, keys_only=True).nodes)
        return [self._nodes[own] for own in ids]

    def add(self, loans: Iterable[Copies]) -> set[int]:
        """Create those of the copies that the shard lacks, and say which shards lent those."""
        nodes: dict[Key, tuple[int, NodeCopy]] = {}
        links: dict[_Link, tuple[int, list[dict[str, Any]]]] = {}
        for loan in loans:
            unseen = (node for node in loan.nodes.values() if node.key not in self._ids)
            for node in unseen:
                nodes.setdefault(node.key, (loan.shard, node))
            for link in loan.relationships.keys() - self._links:
                links.setdefault(link, (loan.shard, loan.relationships[link]))
            # The shard may have most of these already, but they must fit in memory meanwhile.
            if len(nodes) + len(links) > _MAX_PENDING * max(self._limit, 1_000):
                raise past_the_limit(self._limit)
        self._remember(self._reader.find(node for _, node in nodes.values()))
        self._links.update(links)
        for link in self._held([k for k in links if k[0] in self._ids and k[2] in self._ids]):
            del links[link]
        new = [lent for key, lent in nodes.items() if key not in self._ids]
        relationships = [(link, own) for link, (_, parallel) in links.items() for own in parallel]
        self._borrowed += len(new) + len(relationships)
        if self._borrowed > self._limit:
            raise past_the_limit(self._limit)
        if new:
            self._create_nodes([node for _, node in new])
        if relationships:
            self._create_relationships(*zip(*relationships, strict=True))
        return {lender for lender, _ in (*new, *links.values())}

    def unmark(self, ids: Sequence[int]) -> None:
        """Take gpart's labels and properties off some nodes."""
        if ids:
            marks = ["n:" + ":".join(sorted(MARK_LABELS)), *(f"n.{p}" for p in MARK_PROPERTIES)]
            self._write(f"{_BY_ID} REMOVE {', '.join(marks)}", {"ids": ids})

    def delete(self, ids: Sequence[int]) -> None:
        self._write(f"{_BY_ID} DETACH DELETE n", {"ids": ids})

    def _remember(self, nodes: Mapping[int, NodeCopy]) -> None:
        self._nodes |= nodes
        self._ids |= {node.key: own for own, node in nodes.items()}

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
        # A node that this shard lacked is not replicated everywhere.
        self._remember({own: replace(nodes[i], is_whole_at_home=True) for i, own in created[0]})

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
