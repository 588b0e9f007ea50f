"""Reading whole nodes and relationships, one batch at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from neo4j.exceptions import BrokenRecordError

from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Indices, Integers
from gpart_neo4j.graph.entities import GENERATED_KEY, Node, Relationship, digests, dumps
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.runtime import progress
from gpart_neo4j.stores.neo4j.driver import cypher, temporal, values
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes, relationships
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels
from gpart_neo4j.stores.request import NodeSelection

_FIRST_BATCH, _MAX_BATCH, _BATCH_BYTES = 500, 40_000, 8_000_000


class RelationshipBatch(NamedTuple):
    relationships: list[Relationship]
    ids: Integers
    source: Indices
    """The positions of the sources among the reader's nodes."""
    target: Indices


class EntityReader:
    """Reads the nodes `ids` and the relationships among them. A guard must keep the ids stable.

    With `make_key`, a node that has no key is read as if it had the one made from its id.
    `datetime` is one of the spellings in `temporal`.
    """

    def __init__(
        self,
        connection: Connection,
        ids: Integers,
        rules: KeyRules,
        make_key: Callable[[int], str] | None = None,
        datetime: str = temporal.AS_INSTANT,
    ) -> None:
        self._connection, self.ids, self._rules = connection, ids, rules
        self._make_key = make_key
        self._of_nodes, self._of_relationships = _Properties(datetime), _Properties(datetime)
        self.keys = np.zeros(len(ids), np.int64)
        """The hash of each node's key. Iterating over `nodes` fills it in."""
        self.type_counts = Counter[str]()
        """The number of relationships of each type. Iterating over `relationships` fills it in."""

    def nodes(self) -> Iterator[list[Node]]:
        """Yield the nodes in batches, in the order of `ids`."""
        start, size = 0, _FIRST_BATCH
        with progress.stage("Reading nodes", len(self.ids)) as advance:
            while start < len(self.ids):
                span = Span(start, min(start + size, len(self.ids)))
                pieces = self._connection.in_chunks("Reading nodes", self._read_nodes, [span])
                batch = [self._node(*found) for piece in pieces for found in piece]
                self.keys[span.rows] = digests(node.key for node in batch)
                yield batch
                advance(len(batch))
                held = sum(len(node.properties) for node in batch)
                start, size = span.stop, min(_MAX_BATCH, _BATCH_BYTES * len(batch) // held + 1)

    def relationships(self) -> Iterator[RelationshipBatch]:
        """Yield the relationships in batches. Iterate over `nodes` first, which reads the keys."""
        self.type_counts.clear()
        if not len(self.ids):
            return
        number = relationships.Numbering(self.ids).number
        query = (
            f"{relationships.match_by_source('n')}"
            " RETURN collect(id(n)), collect(id(a)), collect(id(b)), collect(type(n))"
        )

        def read(tx: Transaction, chunk: relationships.SourceChunk) -> RelationshipBatch:
            share = {"ids": chunk.ids.tolist(), "stride": chunk.stride, "offset": chunk.offset}
            own, source_id, target_id, names, stored = self._of_relationships.read(tx, query, share)
            source, target = number(np.array(source_id, int)), number(np.array(target_id, int))
            inside = np.flatnonzero(target >= 0)
            ends = (self.keys[end[inside]].tolist() for end in (source, target))
            batch = [
                Relationship(a, names[i], b, dumps(stored[i]) if stored[i] else "{}")
                for i, a, b in zip(inside.tolist(), *ends, strict=True)
            ]
            ids = np.array(own, int)[inside]
            return RelationshipBatch(batch, ids, source[inside], target[inside])

        chunks = relationships.by_source(self._connection, "", self.ids, _MAX_BATCH, 1)
        # A few at a time, so that the server works on one while this process unpacks another.
        for span in progress.track(Span.covering(0, len(chunks), 4), "Reading relationships"):
            for found in self._connection.in_chunks("Reading", read, chunks[span.rows], threads=2):
                self.type_counts.update(each.type for each in found.relationships)
                yield found

    def relationships_alone(self) -> Iterator[list[Relationship]]:
        return (found.relationships for found in self.relationships())

    def count_others(self, schema: Schema) -> tuple[Counter[str], Counter[str]]:
        """The user's nodes by label, and the relationships by type, that were not read.

        Nodes that have no label count under a blank one.
        """
        everyone = nodes.select(self._connection, schema, NodeSelection())
        others = np.setdiff1d(everyone, self.ids, assume_unique=True)
        found = NodeLabels.read(self._connection, schema, others, threads=1)
        labels = Counter[str]()
        for names, count in zip(found.sets, np.bincount(found.code).tolist(), strict=False):
            labels.update(dict.fromkeys(names or [""], count))
        types = Counter[str]()
        if self.type_counts.total() < schema.relationship_count:
            for name in schema.types:
                query = f"MATCH ()-[r:{cypher.quote(name)}]->() RETURN count(r)"
                types[name] = self._connection.value(query)
        return +labels, types - self.type_counts

    def _read_nodes(self, tx: Transaction, span: Span) -> list[tuple[int, list[str], Any]]:
        listed, parameters = nodes.id_list(self.ids[span.rows])
        query = f"MATCH (n) WHERE id(n) IN {listed} RETURN collect(id(n)), collect(labels(n))"
        found, labels, stored = self._of_nodes.read(tx, query, parameters)
        if len(found) < span.stop - span.start:
            raise GPartError("nodes were deleted while they were being read. Run again.")
        return [(found[i], labels[i], stored[i]) for i in np.argsort(found).tolist()]

    def _node(self, node_id: int, labels: Sequence[str], properties: dict[str, Any]) -> Node:
        key = self._rules.key(labels, properties)
        if not key and self._make_key:
            properties[GENERATED_KEY] = self._make_key(node_id)
            key = self._rules.key(labels, properties)
        return Node(key, _labels(*labels), dumps(properties))


class _Properties:
    """Adds the properties of `n` to a query's answer, encoded.

    Having the server spell dates and times costs a test of every value, so it begins only once
    such a value has been met.
    """

    def __init__(self, datetime: str) -> None:
        self._pairs = f"[k IN keys(n) | [k, {temporal.as_text('n[k]', datetime)}]]"
        self._has_temporal = False

    def read(self, tx: Transaction, query: str, parameters: dict[str, Any]) -> list[Any]:
        if not self._has_temporal:
            try:
                ((*others, maps),) = rows(tx, f"{query}, collect(properties(n))", **parameters)
                return [*others, [{k: values.encode(v) for k, v in own.items()} for own in maps]]
            except (values.TemporalValueError, BrokenRecordError):
                self._has_temporal = True
        ((*others, pairs),) = rows(tx, f"{query}, collect({self._pairs})", **parameters)
        return [*others, [{k: values.encode(v) for k, v in own} for own in pairs]]


@cache
def _labels(*names: str) -> str:
    return dumps(sorted(names))
