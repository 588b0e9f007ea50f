"""Which nodes got which values from one run, and how to find those nodes again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpart_neo4j.graph import Column, Integers, Mask, columns
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.metadata.results import tables
from gpart_neo4j.stores.neo4j.read.keys import NO_KEY, KeyedNodes
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels


@dataclass(frozen=True)
class Identities:
    """The id, key and labels by which a later run recognises each node. Ids alone get reused."""

    ids: Integers
    """The nodes' internal ids, in ascending order."""
    keys: KeyRules
    key_digest: Integers
    labels: NodeLabels

    @classmethod
    def of(cls, keyed: KeyedNodes, labels: NodeLabels) -> "Identities":
        return cls(keyed.ids, keyed.keys, keyed.digests, labels)

    def __getitem__(self, rows: Mask | Integers) -> "Identities":
        return Identities(self.ids[rows], self.keys, self.key_digest[rows], self.labels[rows])

    def find(self, others: "Identities") -> Integers:
        """For each of `others`, the row here of the same node, or -1.

        That is the one with its id, its key and one of its labels. But if most nodes have other
        ids now, as after a copy of the database, it is the one with its key and its labels.
        """
        if not len(self.ids):
            return np.full(len(others.ids), -1)
        row = np.searchsorted(self.ids, others.ids).clip(max=len(self.ids) - 1)
        same = (self.ids[row] == others.ids) & (self.key_digest[row] == others.key_digest)
        same &= self.labels[row].alike_by_row(others.labels)
        if 2 * same.sum() < len(self.ids):
            order = np.argsort(self._labelled_key)
            by_key = np.searchsorted(self._labelled_key[order], others._labelled_key)
            by_key = order[by_key.clip(max=len(order) - 1)]
            has_key = self._labelled_key[by_key] == others._labelled_key
            has_key &= others.key_digest != NO_KEY
            if has_key.sum() > 2 * same.sum():
                row, same = by_key, has_key
        return np.where(same, row, -1)

    def may_share_nodes(self, others: Sequence["Identities"]) -> list[bool]:
        """For each of `others`, false if it is certain that `find` matches none of its nodes."""
        keys, sets = np.sort(self._labelled_key[self.key_digest != NO_KEY]), {*self.labels.in_use()}

        def may_share_key(other: Identities) -> bool:
            if sets.isdisjoint(other.labels.sets):
                return False
            return other.keys != self.keys or _has_any(keys, other._labelled_key)

        return [_has_any(self.ids, other.ids) or may_share_key(other) for other in others]

    @cached_property
    def _labelled_key(self) -> Integers:
        """A hash of each node's key and labels, since two labels may use the same key values."""
        sets = columns.digests(columns.from_values([[*own] for own in self.labels.sets]))
        return np.bitwise_xor(self.key_digest, sets[self.labels.code])


def _has_any(ascending: Integers, values: Integers) -> bool:
    if not len(ascending):
        return False
    return bool((ascending.take(np.searchsorted(ascending, values), mode="clip") == values).any())


Identify = Callable[[Integers, KeyRules], Identities]


def identity_reader(
    connection: Connection,
    schema: Schema,
    threads: int,
    known: Callable[[], Identities] | None = None,
) -> Identify:
    """Make a function that reads nodes' identities, unless all of them are among the `known`."""

    def identify(ids: Integers, keys: KeyRules) -> Identities:
        if known and (own := known()).keys == keys:
            if np.array_equal(ids, own.ids):
                return own
            if np.isin(ids, own.ids, assume_unique=True).all():
                return own[np.searchsorted(own.ids, ids)]
        keyed = KeyedNodes.read(connection, ids, keys, threads)
        return Identities.of(keyed, NodeLabels.read(connection, schema, ids, threads))

    return identify


@dataclass(frozen=True)
class WrittenValues:
    """The nodes that a result covers, and a hash of the value that it wrote to each."""

    nodes: Identities
    digest: Integers
    """A hash of the value that gpart left on the node."""
    is_own: Mask
    """False where the node had someone else's value, which stayed."""
    is_selected: Mask
    """False where an earlier run wrote to the node, and the last one no longer selected it."""

    @classmethod
    def none(cls) -> "WrittenValues":
        ids, flags = np.empty(0, np.int64), np.empty(0, np.bool_)
        labels = NodeLabels([], np.empty(0, np.int32))
        return cls(Identities(ids, KeyRules(), ids, labels), ids, flags, flags)

    @classmethod
    def decode(cls, content: bytes | None) -> "WrittenValues":
        """The stored values. If their chunks were deleted, no value counts as gpart's."""
        if content is None:
            return cls.none()
        column, keys, label_sets = tables.decode(content)
        labels = NodeLabels(label_sets, column["labelSet"])
        nodes = Identities(column["idStep"].cumsum(), keys, column["keyStep"].cumsum(), labels)
        return cls(nodes, column["value"], column["isOwn"], column["isSelected"])

    def has(self, ids: Integers, digest: Integers) -> Mask:
        """Which of these values gpart wrote under these ids, whichever nodes have the ids now."""
        found = np.isin(ids, self.nodes.ids[self.is_own])
        found[found] = self.digest[np.searchsorted(self.nodes.ids, ids[found])] == digest[found]
        return found

    def unselected(self, rows: Integers) -> "WrittenValues":
        """These entries, as those of nodes that the last run did not select."""
        flags = np.zeros(len(rows), np.bool_)
        return WrittenValues(self.nodes[rows], self.digest[rows], self.is_own[rows], flags)

    def disowning(self, ids: Integers) -> "WrittenValues":
        """With the values of these nodes as someone else's."""
        is_own = self.is_own & ~np.isin(self.nodes.ids, ids)
        return WrittenValues(self.nodes, self.digest * is_own, is_own, self.is_selected)

    def adding(self, other: "WrittenValues") -> "WrittenValues":
        """With the entries of `other` whose ids are not here, under this one's key rules."""
        own, theirs = self.nodes, other.nodes
        ids, rows = np.unique(np.r_[own.ids, theirs.ids], return_index=True)
        number = {
            s: i for i, s in enumerate(dict.fromkeys([*own.labels.sets, *theirs.labels.sets]))
        }
        codes = [
            np.array([number[s] for s in each.sets], np.int32)[each.code]
            for each in (own.labels, theirs.labels)
        ]
        labels = NodeLabels([*number], np.concatenate(codes)[rows])
        return WrittenValues(
            Identities(ids, own.keys, np.r_[own.key_digest, theirs.key_digest][rows], labels),
            np.r_[self.digest, other.digest][rows],
            np.r_[self.is_own, other.is_own][rows],
            np.r_[self.is_selected, other.is_selected][rows],
        )

    def save(self, connection: Connection, name: str) -> dict[str, Any]:
        """Store the chunks, and return the fields by which a record refers to them."""
        return tables.save(connection, name, self.content, self.nodes.labels.in_use())

    @property
    def node_count(self) -> int:
        return int(self.is_selected.sum())

    @cached_property
    def content(self) -> bytes:
        """The values as an Arrow stream. Ids and keys are delta-encoded, to compress well."""
        labels = self.nodes.labels.compacted()
        table: dict[str, Column] = {
            "idStep": np.diff(self.nodes.ids, prepend=0),
            "keyStep": np.diff(self.nodes.key_digest, prepend=0),
            "labelSet": labels.code,
            "value": self.digest,
            "isOwn": self.is_own,
            "isSelected": self.is_selected,
        }
        return tables.encode(table, self.nodes.keys, labels.sets)
