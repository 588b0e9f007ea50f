"""Working out who wrote each value of a property: one of gpart's results, or someone else."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from gpart_neo4j.errors import GPartError
from gpart_neo4j.graph import Column, Integers, Mask, columns
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.metadata.blobs import Blob
from gpart_neo4j.stores.neo4j.metadata.results import records, version1
from gpart_neo4j.stores.neo4j.metadata.results.records import Record
from gpart_neo4j.stores.neo4j.metadata.results.written import (
    Identify,
    Identities,
    WrittenValues,
    identity_reader,
)
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.request import NodeSelection

_MAX_READS = 5
# With two or three distinct values, someone else's data matches about half of the time by chance.
_ABOVE_CHANCE = 0.1


@dataclass(frozen=True)
class Provenance:
    """Who wrote one property's value on each of some nodes.

    The arrays have a row per node. They refer to a record by its index in `records`, or -1.
    """

    records: Sequence[Record]
    """Oldest first."""
    is_stale: Sequence[bool]
    """For each record: whether most values no longer match it, so that it owns nothing."""
    ids: Integers
    values: Column
    has_value: Mask
    digest: Integers
    owner: Integers
    """The record that wrote the value."""
    listed_by: Integers
    """The newest record that lists the node, no matter who wrote its current value."""
    is_selected: Mask
    """Whether that record's run selected the node."""
    is_lookalike: Mask
    """No record lists the node, but one has its id and its value, as after a change of label."""

    def rows_of(self, ids: Integers) -> Integers:
        """The row of each of `ids`, which ascend and are all here."""
        return np.arange(len(ids)) if len(ids) == len(self.ids) else np.searchsorted(self.ids, ids)

    def among(self, ids: Integers) -> "Provenance":
        """Only the rows of `ids`, which ascend."""
        if len(ids) == len(self.ids):
            return self
        rows = self.rows_of(ids)
        per_node = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return Provenance(self.records, self.is_stale, **per_node)

    def live(self, test: Callable[[Record], bool]) -> Mask:
        """Which records are not stale and pass `test`. Index it by `owner` or by `listed_by`."""
        pairs = zip(self.records, self.is_stale, strict=True)
        return np.array([*(not stale and test(record) for record, stale in pairs), False])


@dataclass(frozen=True)
class ProvenanceReader:
    """Reads a property's values and records, and matches them up as a `Provenance`."""

    connection: Connection
    schema: Schema
    identify: Identify
    threads: int = 1
    _loaded: dict[Blob, WrittenValues] = field(default_factory=dict)

    @classmethod
    def on(cls, connection: Connection, threads: int = 1) -> "ProvenanceReader":
        schema = Schema.read(connection)
        return cls(connection, schema, identity_reader(connection, schema, threads), threads)

    @classmethod
    def with_known_nodes(
        cls, connection: Connection, schema: Schema, threads: int, known: Callable[[], Identities]
    ) -> "ProvenanceReader":
        """A reader that does not read the keys and labels of these nodes again."""
        return cls(connection, schema, identity_reader(connection, schema, threads, known), threads)

    def read_all(self, name: str) -> Provenance:
        """Read the provenance of a property on every node with a label that it was written to."""
        sets = [own for r in records.read(self.connection, [name]) for own in r.label_sets]
        labels = tuple(sorted(set().union(*sets))) if all(sets) else ()
        return self.read(name, nodes.select(self.connection, self.schema, NodeSelection(labels)))

    def read(
        self,
        name: str,
        ids: Integers,
        ignored: str = "",
        matters: Callable[[Record], bool] = lambda record: True,
    ) -> Provenance:
        """Read the provenance on `ids` and on the recorded nodes, without the run `ignored`.

        A record for which `matters` is false may count as empty, if it has no bearing on `ids` or
        on the other records. So a result on a few nodes need not read those of all other results.
        """

        def current() -> list[Record]:
            return [r for r in records.read(self.connection, [name]) if r.token != ignored]

        found = current()
        for _ in range(_MAX_READS):
            written = self._bearing_on(ids, found, matters)
            others = [w.nodes.ids for w in written if not np.array_equal(w.nodes.ids, ids)]
            everyone = np.unique(np.concatenate([ids, *others])) if others else ids
            if not found and name not in self.schema.property_keys:
                nothing = np.full(len(ids), np.nan), np.zeros(len(ids), np.bool_)
                return _attribute_values(found, written, ids, {}, *nothing)
            # Before the values, or a node that is deleted in between would count as edited.
            rules = {w.nodes.keys for w in written if len(w.nodes.ids)}
            known = {keys: self.identify(everyone, keys) for keys in rules}
            values, has_value = nodes.values_of(self.connection, everyone, name, self.threads)
            before, found = found, current()
            if versions(before) == versions(found):
                own = _attribute_values(found, written, everyone, known, values, has_value)
                if any(own.is_stale) and sum(len(w.digest) for w in written) < sum(
                    len(self._written(record).digest) for record in found
                ):
                    # After a copy of the database, its nodes may be under the others' ids.
                    return self.read(name, ids, ignored)
                return own
        raise GPartError(f"other runs keep rewriting {name!r} while this one reads it. Run again.")

    def lists_any(self, record: Record, ids: Integers) -> bool:
        """Whether the record's run selected any of `ids`."""
        return bool(self.lists(record, ids).any())

    def lists(self, record: Record, ids: Integers) -> Mask:
        """Which of `ids` the record's run selected."""
        written = self._written(record)
        return np.isin(ids, written.nodes.ids[written.is_selected], assume_unique=True)

    def relabelled(self, found: Provenance, record: Record, among: Mask) -> WrittenValues:
        """The record's entries for those of `among` that hold its value under other labels."""
        written, rows = self._written(record), np.flatnonzero(found.is_lookalike & among)
        ids = found.ids[rows[written.has(found.ids[rows], found.digest[rows])]]
        return written.unselected(np.searchsorted(written.nodes.ids, ids))

    def _written(self, record: Record) -> WrittenValues:
        if not isinstance(record.values, Blob):
            return version1.adopted(self.connection, self.schema, record, record.values)
        self._load([record])
        return self._loaded[record.values]

    def _load(self, found: Sequence[Record]) -> None:
        stored = (record.values for record in found if isinstance(record.values, Blob))
        if blobs := [blob for blob in stored if blob not in self._loaded]:
            contents = Blob.load_all(self.connection, blobs)
            self._loaded.update(zip(blobs, map(WrittenValues.decode, contents), strict=True))

    def _bearing_on(
        self, ids: Integers, found: Sequence[Record], matters: Callable[[Record], bool]
    ) -> list[WrittenValues]:
        """Each record's values, or none if no chain of shared nodes leads to what matters."""
        self._load(found)
        written = [*map(self._written, found)]
        apart = [n for n, r in enumerate(found) if not (matters(r) or r.is_version_1())]
        if not apart:
            return written
        near = [own.nodes for n, own in enumerate(written) if n not in apart]
        near.append(self.identify(ids, (near or [written[-1].nodes])[-1].keys))
        while near and apart:
            shares = near.pop().may_share_nodes([written[n].nodes for n in apart])
            joining = [*compress(apart, shares)]
            near += [written[n].nodes for n in joining]
            apart = [n for n in apart if n not in joining]
        return [WrittenValues.none() if n in apart else own for n, own in enumerate(written)]


def _attribute_values(
    found: Sequence[Record],
    written: Sequence[WrittenValues],
    ids: Integers,
    known: Mapping[KeyRules, Identities],
    values: Column,
    has_value: Mask,
) -> Provenance:
    """Attribute each value to the record that wrote it, and find the stale records.

    A node's newest finished record decides, but a newer, unfinished one may have reached it.
    """
    holders = np.flatnonzero(has_value)
    digest, is_selected = np.zeros(len(ids), np.int64), np.zeros(len(ids), np.bool_)
    digest[holders] = columns.digests(values[holders], exact=True)
    owner, listed_by = np.full(len(ids), -1), np.full(len(ids), -1)
    identities = {keys: own[holders] for keys, own in known.items()}
    is_decided, is_explained = np.zeros((2, len(ids)), np.bool_)
    claims = {}
    for number in reversed(range(len(found))):
        own = written[number]
        if not len(own.nodes.ids):
            continue
        entry = own.nodes.find(identities[own.nodes.keys])
        rows, entry = holders[entry >= 0], entry[entry >= 0]
        vanished = int(own.is_own.sum() - own.is_own[entry].sum())
        first = listed_by[rows] < 0
        listed_by[rows[first]], is_selected[rows[first]] = number, own.is_selected[entry[first]]
        counts = own.is_own[entry] & ~is_decided[rows]
        is_decided[rows] |= found[number].state != "unfinished"
        rows, expected = rows[counts], own.digest[entry[counts]]
        is_explained[rows] |= digest[rows] == expected
        claims[number] = rows, expected, vanished

    is_stale, is_lookalike = [False] * len(found), np.zeros(len(ids), np.bool_)
    unlisted = holders[listed_by[holders] < 0]
    for number, (rows, expected, vanished) in sorted(claims.items()):
        own = written[number]
        is_lookalike[unlisted] |= own.has(ids[unlisted], digest[unlisted])
        # Nodes that were deleted and loaded again hold values in the place of the record's.
        alike = identities[own.nodes.keys].labels.alike(own.nodes.labels.in_use())
        replaced = min(vanished, int((alike & (listed_by[holders] < 0)).sum()))
        matches = int(is_explained[rows].sum())
        is_stale[number] = _is_stale(matches, len(rows) + replaced, digest[rows], expected)
        if not is_stale[number]:
            owner[rows[digest[rows] == expected]] = number
    return Provenance(
        found,
        is_stale,
        ids,
        values,
        has_value,
        digest,
        owner,
        listed_by,
        is_selected,
        is_lookalike,
    )


def versions(found: Sequence[Record]) -> set[tuple[str, str, str]]:
    """Summarise records so that two readings differ exactly if a run began or ended in between."""
    return {(record.token, record.property, record.state) for record in found}


def _is_stale(matches: int, total: int, held: Integers, expected: Integers) -> bool:
    """Whether under half of a record's values still match, or hardly more than chance explains."""
    share = matches / total if total else 1
    if not 0.5 <= share < 0.5 + _ABOVE_CHANCE:
        return share < 0.5
    distinct, code = np.unique(np.concatenate([held, expected]), return_inverse=True)
    counts = [np.bincount(half, minlength=len(distinct)) for half in np.split(code, 2)]
    return bool(share < counts[0] @ counts[1] / len(held) ** 2 + _ABOVE_CHANCE)
