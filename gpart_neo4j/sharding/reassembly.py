"""An export's shards, read back as the one graph that they were cut from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpart_neo4j.graph import Graph, Integers, Mask, hashing
from gpart_neo4j.graph.batches import Nodes, Relationships, categories
from gpart_neo4j.graph.entities import MISSING
from gpart_neo4j.graph.expansions import Expansions, distinct
from gpart_neo4j.sharding import stand_ins
from gpart_neo4j.sharding.archive import Archive
from gpart_neo4j.sharding.hashes import (
    concatenate,
    filter_batches,
    node_hashes,
    relationship_hashes,
    with_ends,
)


class _ShardNodes(NamedTuple):
    """All that is kept of a shard's nodes."""

    keys: Integers
    hashes: Integers
    """Those of the nodes as the source has them."""
    homes: Integers
    missing: Integers
    """A hash of each pair of a node and an expansion that it says it lacks."""

    @property
    def is_own(self) -> Mask:
        return np.equal(self.homes, stand_ins.AT_HOME)


class _Boundary(NamedTuple):
    """The stored relationships that have an end on several shards, in the order of the shards."""

    shard: Integers
    row: Integers
    """Each one's position among its shard's relationships."""
    source: Integers
    target: Integers
    type_code: Integers
    hashes: Integers


class Reassembly:
    """The source's nodes and relationships, each once, and any faults in how shards copy them."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._type_codes: dict[str, int] = {}
        self.faults: list[str] = []
        """Descriptions of where the shards disagree with one another."""
        self._nodes = [self._read_nodes(shard) for shard in range(archive.num_shards)]
        self._shared = distinct(concatenate(held.keys[~held.is_own] for held in self._nodes))
        self._check_stand_ins()
        hashes, pieces = zip(*map(self._read_relationships, range(archive.num_shards)), strict=True)
        boundary = _Boundary(*map(concatenate, zip(*pieces, strict=True)))

        # A shard holds all of the parallel relationships of one type, or none.
        parallel = with_ends(hashing.mix(boundary.type_code), boundary.source, boundary.target)
        _, firsts, group = np.unique(parallel, return_index=True, return_inverse=True)
        first = firsts[group]
        is_original = boundary.shard == boundary.shard[first]
        self._check_copies(boundary, first)
        if archive.version > 1:
            self._check_missing(boundary, first, is_original)

        self._is_original = [np.ones(len(own), np.bool_) for own in hashes]
        for mask, share in zip(self._is_original, self._shares(boundary), strict=True):
            mask[boundary.row[share]] = is_original[share]
        self.node_hashes = concatenate(held.hashes[held.is_own] for held in self._nodes)
        self.relationship_hashes = concatenate(map(np.compress, self._is_original, hashes))

    def nodes(self) -> Iterator[Nodes]:
        for shard, held in enumerate(self._nodes):
            own = filter_batches(self._archive.nodes(shard), held.is_own)
            yield from map(stand_ins.unmarked, own)

    def relationships(self) -> Iterator[Relationships]:
        """A relationship that is on several shards comes from the first of them."""
        for shard, is_original in enumerate(self._is_original):
            yield from filter_batches(self._archive.relationships(shard), is_original)

    def _read_nodes(self, shard: int) -> _ShardNodes:
        keys, hashes, homes, missing = [], [], [], []
        for batch in self._archive.nodes(shard):
            keys.append(batch.keys)
            hashes.append(node_hashes(stand_ins.unmarked(batch)))
            homes.append(stand_ins.homes(batch))
            for kind, rows, _, lists in batch.properties.named([MISSING]):
                if kind == "stringLists":
                    lacking = np.repeat(batch.keys[rows], lists.value_lengths())
                    missing.append(_pair_hashes(lacking, lists.flatten()))
        return _ShardNodes(*map(concatenate, [keys, hashes, homes, missing]))

    def _read_relationships(self, shard: int) -> tuple[Integers, _Boundary]:
        """The hashes of all of a shard's relationships, and those of them that others may hold."""
        pieces = []
        for batch in self._archive.relationships(shard):
            names, code = categories(batch.types)
            known = [self._type_codes.setdefault(name, len(self._type_codes)) for name in names]
            type_code = np.array(known)[code]
            pieces.append((batch.source, batch.target, type_code, relationship_hashes(batch)))
        source, target, type_code, hashes = (concatenate(p[i] for p in pieces) for i in range(4))
        ends = np.concatenate([source, target])
        if not _is_in(ends, self._nodes[shard].keys).all():
            self.faults.append(f"shard {shard} has relationships whose ends it lacks")
        rows = np.flatnonzero(_is_in(ends, self._shared).reshape(2, -1).any(axis=0))
        columns = (column[rows] for column in (source, target, type_code, hashes))
        return hashes, _Boundary(np.full(len(rows), shard), rows, *columns)

    def _check_stand_ins(self) -> None:
        at_home, originals = [], []
        for shard, held in enumerate(self._nodes):
            is_copied = held.is_own & _is_in(held.keys, self._shared)
            at_home.append(held.keys[is_copied] + shard)
            originals.append(held.hashes[is_copied])
        places, contents = (pd.Index(distinct(concatenate(each))) for each in (at_home, originals))
        for shard, held in enumerate(self._nodes):
            away = ~held.is_own
            if (places.get_indexer(pd.Index(held.keys[away] + held.homes[away])) < 0).any():
                self.faults.append(f"shard {shard} has proxies that name the wrong home")
            differs = contents.get_indexer(pd.Index(held.hashes[away])) < 0
            if self._archive.version > 1 and differs.any():
                self.faults.append(
                    f"shard {shard} has copies of nodes that differ from their home's"
                )

    def _check_copies(self, boundary: _Boundary, first: Integers) -> None:
        """Compare a shard's parallel relationships with those of the first shard that has them."""
        _, stored = np.unique(first * len(self._nodes) + boundary.shard, return_inverse=True)
        sums = np.zeros(len(stored), np.int64)
        np.add.at(sums, stored, boundary.hashes)
        self.faults += [
            f"shard {shard} has copies of relationships that differ from another shard's"
            for shard in distinct(boundary.shard[sums[stored] != sums[stored[first]]]).tolist()
        ]

    def _check_missing(self, boundary: _Boundary, first: Integers, is_original: Mask) -> None:
        keys, ends = np.unique([boundary.source, boundary.target], return_inverse=True)
        source, target = ends.reshape(2, -1)[:, is_original].astype(np.int32)
        type_code, type_names = (
            boundary.type_code[is_original].astype(np.int32),
            (*self._type_codes,),
        )
        graph = Graph(len(keys), source, target, type_names=type_names, type_code=type_code)
        expansions, names = Expansions(graph), stand_ins.expansion_names(type_names)
        in_graph, position = np.cumsum(is_original) - 1, pd.Index(keys).get_indexer
        for shard, share in enumerate(self._shares(boundary)):
            held = self._nodes[shard]
            nodes = distinct(position(pd.Index(held.keys)))
            lacking = expansions.incomplete(nodes[nodes >= 0], in_graph[first[share]])
            node, code, is_incoming = lacking.T
            expected = _pair_hashes(keys[node], names.take(2 * code + is_incoming))
            if not np.array_equal(np.sort(expected), np.sort(held.missing)):
                self.faults.append(f"shard {shard} has nodes whose {MISSING} is wrong")

    def _shares(self, boundary: _Boundary) -> list[slice]:
        starts = np.searchsorted(boundary.shard, np.arange(len(self._nodes) + 1))
        return list(map(slice, starts[:-1], starts[1:]))


def _pair_hashes(keys: Integers, names: pa.Array) -> Integers:
    return keys + hashing.of_values(names)


def _is_in(values: Integers, others: Integers) -> Mask:
    """`np.isin` by a hash table, which is quicker than its sort."""
    return pd.Index(values).isin(others)
