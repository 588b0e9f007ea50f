"""Reading whole nodes and relationships, one batch at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from neo4j.exceptions import BrokenRecordError

from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Indices, Integers
from gpart_neo4j.graph.batches import NO_KEY, Nodes, Relationships, categories, label_text
from gpart_neo4j.graph.entities import GENERATED_KEY, HOME_SHARD
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.graph.properties import Entries, Properties, PropertiesBuilder
from gpart_neo4j.runtime import progress
from gpart_neo4j.stores.neo4j.driver import temporal, values
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes, relationships
from gpart_neo4j.stores.neo4j.read.counts import Counts
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels
from gpart_neo4j.stores.request import NodeSelection

_FIRST_BATCH, _MAX_BATCH, _BATCH_BYTES = 500, 40_000, 4_000_000
# The server works on one batch while this process unpacks another.
_THREADS = 2


class RelationshipBatch(NamedTuple):
    relationships: Relationships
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
        self._of_nodes = _ColumnReader("labels(n)", [], datetime)
        self._of_relationships = _ColumnReader("type(n)", ["id(a)", "id(b)"], datetime)
        self.keys = np.zeros(len(ids), np.int64)
        """The hash of each node's key. Iterating over `nodes` fills it in."""
        self.type_counts = Counter[str]()
        """The number of relationships of each type. Iterating over `relationships` fills it in."""

    def nodes(self) -> Iterator[Nodes]:
        """Yield the nodes in batches, in the order of `ids`."""
        size, done = _FIRST_BATCH, 0

        def spans() -> Iterator[Span]:
            """Each has the size that suits the nodes read last."""
            stop = 0
            while stop < len(self.ids):
                start, stop = stop, min(stop + size, len(self.ids))
                yield Span(start, stop)

        with progress.stage("Reading nodes", len(self.ids)) as advance:
            for batch in self._connection.stream(self._read_nodes, spans(), _THREADS):
                own = slice(done, done + len(batch))
                keyed = self._with_generated_keys(batch, self.ids[own])
                self.keys[own], done = keyed.keys, own.stop
                size = min(
                    _MAX_BATCH, _BATCH_BYTES * len(batch) // batch.properties.table.nbytes + 1
                )
                yield keyed
                advance(len(batch))

    def relationships(self) -> Iterator[RelationshipBatch]:
        """Yield the relationships in batches. Iterate over `nodes` first, which reads the keys."""
        self.type_counts.clear()
        if not len(self.ids):
            return
        numbering = relationships.Numbering(self.ids)

        def read(tx: Transaction, chunk: Any) -> RelationshipBatch:
            found = self._of_relationships.read(tx, *relationships.match_chunk(chunk, "n"))
            source, target = map(numbering.number, found.extras)
            batch = Relationships(
                self.keys[source], found.names, self.keys[target], found.properties
            )
            inside = np.flatnonzero((source >= 0) & (target >= 0))
            if len(inside) < len(batch):
                batch = batch.take(inside)
            return RelationshipBatch(batch, found.ids[inside], source[inside], target[inside])

        chunks = relationships.chunks(self._connection, "", self.ids, _MAX_BATCH, _THREADS)
        with progress.stage("Reading relationships", len(chunks)) as advance:
            for found in self._connection.stream(read, chunks, _THREADS):
                names, code = categories(found.relationships.types)
                self.type_counts.update(dict(zip(names, np.bincount(code).tolist(), strict=True)))
                yield found
                advance(1)

    def relationships_alone(self) -> Iterator[Relationships]:
        return (found.relationships for found in self.relationships())

    def locked_nodes(self, tx: Transaction, ids: Integers) -> Nodes:
        """Lock some nodes until `tx` ends, and read those that exist, in the order of their ids."""
        found = self._locked(tx, self._of_nodes, "(n)", ids)
        return Nodes.of(found.names, found.properties, self._rules)

    def locked_relationships(self, tx: Transaction, ids: Integers) -> Relationships:
        """The same for relationships, with their ends' ids in place of their keys."""
        found = self._locked(tx, self._of_relationships, "(a)-[n]->(b)", ids)
        return Relationships(found.extras[0], found.names, found.extras[1], found.properties)

    @staticmethod
    def _locked(
        tx: Transaction, reader: "_ColumnReader", pattern: str, ids: Integers
    ) -> "_Columns":
        match, parameters = f"MATCH {pattern} WHERE id(n) IN $ids", {"ids": ids.tolist()}
        # Setting a property to itself takes the lock, and changes nothing.
        rows(tx, f"{match} SET n.{HOME_SHARD} = n.{HOME_SHARD}", **parameters)
        return reader.read(tx, match, parameters)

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
            counts = Counts.read(self._connection)
            types.update({name: counts.relationships([name]) for name in schema.types})
        return +labels, types - self.type_counts

    def _read_nodes(self, tx: Transaction, span: Span) -> Nodes:
        listed, parameters = nodes.id_list(self.ids[span.rows])
        found = self._of_nodes.read(tx, f"MATCH (n) WHERE id(n) IN {listed}", parameters)
        if len(found.ids) < span.stop - span.start:
            raise GPartError("nodes were deleted while they were being read. Run again.")
        return Nodes.of(found.names, found.properties, self._rules)

    def _with_generated_keys(self, batch: Nodes, ids: Integers) -> Nodes:
        keyless = np.flatnonzero(batch.keys == NO_KEY)
        if not (self._make_key and len(keyless)):
            return batch
        made = pa.array(map(self._make_key, ids[keyless].tolist()), pa.string())
        properties = batch.properties.adding(Entries.of("strings", GENERATED_KEY, keyless, made))
        return Nodes.of(batch.labels, properties, self._rules)


class _Columns(NamedTuple):
    """Nodes or relationships, in the order of their ids."""

    ids: Integers
    names: pa.Array
    """Each one's type, or its labels as text."""
    properties: Properties
    extras: list[Integers]


class _ColumnReader:
    """Reads the entities that a query matches as `n`, with integer `extras`.

    The server groups those that have the same `name` and property keys, and sends each group as a
    list per property. Having it spell dates and times costs a test of every value, so that begins
    only once such a value has been met.
    """

    def __init__(self, name: str, extras: Sequence[str], datetime: str) -> None:
        self._num_lists = 1 + len(extras)
        lists = ", ".join(f"collect({each})" for each in ["id(n)", *extras])
        self._plain, self._with_text = (
            f"WITH {name} AS name, keys(n) AS keys, collect(n) AS members, [{lists}] AS lists"
            f" RETURN name, lists, keys, [k IN keys | [n IN members | {value}]]"
            for value in ("n[k]", temporal.as_text("n[k]", datetime))
        )
        self._has_temporal = False

    def read(self, tx: Transaction, match: str, parameters: Mapping[str, Any]) -> _Columns:
        if not self._has_temporal:
            try:
                return self._unpack(rows(tx, f"{match} {self._plain}", **parameters))
            except (values.TemporalValueError, BrokenRecordError):
                self._has_temporal = True
        return self._unpack(rows(tx, f"{match} {self._with_text}", **parameters))

    def _unpack(self, groups: Sequence[Sequence[Any]]) -> _Columns:
        builder, names, lists = PropertiesBuilder(), [], []
        for name, own, keys, columns in groups:
            names.append(name if isinstance(name, str) else label_text(name))
            lists.append(own)
            for key, column in zip(keys, columns, strict=True):
                builder.add(key, own[0], values.encode_all(column))
        ids, *extras = (
            np.fromiter(chain.from_iterable(own[i] for own in lists), np.int64)
            for i in range(self._num_lists)
        )
        order = np.argsort(ids, kind="stable")
        group = np.repeat(np.arange(len(lists)), [len(own[0]) for own in lists])
        return _Columns(
            ids[order],
            pa.array(names, pa.string()).take(group[order]),
            builder.build(ids[order]),
            [extra[order] for extra in extras],
        )
