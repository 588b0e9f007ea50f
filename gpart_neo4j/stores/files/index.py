"""Access by key and by node to a graph in files, from an index that is kept between runs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpart_neo4j.distributed.ownership import ALL_NODES
from gpart_neo4j.graph import Column, Integers, Mask, columns
from gpart_neo4j.graph.keys import Key
from gpart_neo4j.stores import checks
from gpart_neo4j.stores.files.reader import TableReader, node_column, relationship_values
from gpart_neo4j.stores.files.selection import Selection
from gpart_neo4j.stores.files.tables import Tables
from gpart_neo4j.stores.neighbourhood import keys
from gpart_neo4j.stores.neighbourhood.search import Ends
from gpart_neo4j.stores.request import Request


@dataclass(frozen=True)
class IndexedTables:
    """A graph's tables, with each key's row and each node's relationships at hand."""

    tables: Tables
    key: Column
    row_of_key: Mapping[Any, int] = field(repr=False)
    earlier_rows: Mapping[Any, list[int]] = field(repr=False)
    """The other rows of a key that several nodes have."""
    type_names: Sequence[str]
    ends: Ends
    """Both ends of every relationship, sorted by node and then by relation."""
    starts: Integers
    """Where each node's `ends` begin, and where the last one's stop."""

    @classmethod
    def of(cls, tables: Tables, key_property: str | None) -> "IndexedTables":
        source, target = tables.source, tables.target
        names = tables.type_names or ("",) * bool(len(source))
        code = np.zeros_like(source) if tables.type_code is None else tables.type_code
        node, relation = np.r_[source, target], np.r_[2 * code, 2 * code + 1]
        order = np.lexsort((relation, node))
        ends = Ends(
            node[order],
            np.r_[target, source][order],
            order % max(1, len(source)),
            relation[order],
            np.broadcast_to(1.0, len(order)),
        )
        starts = np.searchsorted(ends.node, np.arange(len(tables.nodes) + 1))
        key = node_column(tables, key_property) if key_property else tables.keys
        identities, earlier = [*map(columns.identity, key.tolist())], defaultdict(list)
        rows = dict(zip(identities, range(len(key)), strict=True))
        for row, own in enumerate(identities if len(rows) < len(key) else ()):
            if rows[own] != row:
                earlier[own].append(row)
        return cls(tables, key, rows, earlier, names, ends, starts)

    def rows_with(self, key: Key) -> list[int]:
        if key not in self.row_of_key:
            return []
        return [*self.earlier_rows.get(key, ()), self.row_of_key[key]]


@dataclass(frozen=True)
class TableIndex:
    """The `GraphIndex` of a graph in files."""

    indexed: IndexedTables
    request: Request

    @cached_property
    def selection(self) -> Selection:
        return Selection.of(self.indexed.tables, self.request)

    @cached_property
    def targets(self) -> Integers:
        indexed, labels = self.indexed, self.indexed.tables.labels
        candidates = [
            keys.Candidate(row, each, [name for name, has in labels.items() if has[row]])
            for key in self.request.nodes.keys
            for each in keys.spellings(key)
            for row in indexed.rows_with(each)
        ]
        names = (
            [self.request.key_property] if self.request.key_property else indexed.tables.key_names
        )
        return np.array(keys.match(self.request, candidates, " or ".join(map(repr, names))))

    @property
    def node_count(self) -> int:
        return len(self.indexed.key)

    @property
    def labels(self) -> Collection[str]:
        return self.indexed.tables.labels.keys()

    @cached_property
    def type_names(self) -> Sequence[str]:
        known = self.indexed.type_names
        selected = checks.selected_types(self.request, [*filter(None, known)])
        return [name for name in known if name in selected or not (selected and name)]

    def degrees(self, ids: Integers) -> Integers:
        return np.subtract(self.indexed.starts[ids + 1], self.indexed.starts[ids])

    def ends(self, ids: Integers, limit: int | None = None) -> Ends:
        every, first, size = self.indexed.ends, self.indexed.starts[ids], self.degrees(ids)
        taken = size
        if limit:
            first, size = self._by_relation(first, size)
            taken = size.clip(max=limit)
        step = np.repeat(size / taken.clip(min=1), taken)
        turn = np.arange(taken.sum()) - np.repeat(np.cumsum(taken) - taken, taken)
        rows = np.repeat(first, taken) + (turn * step).astype(np.int64)
        node, other, relationship, relation = (own[rows].astype(np.int64) for own in every[:4])
        code = self._codes[relation // 2]
        keep = (code >= 0) & self.selection.is_read[other]
        for name, *labels in self._hidden:
            near, far = (self._having(label) for label in labels)
            joins = (near[node] & far[other]) | (far[node] & near[other])
            keep &= ~joins | (name is not None and np.array(self.type_names)[code] != name)
        found = (node, other, relationship, 2 * code + relation % 2, step)
        return Ends._make(own[keep] for own in found)

    def sample(self, label: str | None, count: int) -> Integers:
        rows = np.flatnonzero(self._having(label) & self.selection.is_read)
        return rows[:: len(rows) // count + 1]

    def relationship_values(self, ids: Integers) -> dict[str, Any]:
        return relationship_values(self.indexed.tables, self.request, ids)

    def reader(self, ids: Integers | None) -> TableReader:
        indexed, (is_read, is_named) = self.indexed, np.zeros((2, self.node_count), np.bool_)
        ids = np.flatnonzero(self.selection.is_read) if ids is None else ids
        is_read[ids], is_named[self.targets] = True, True
        selection = Selection(is_read, is_named)
        return TableReader(
            indexed.tables, self.request, selection, ALL_NODES, ids, indexed.key[ids]
        )

    @cached_property
    def _codes(self) -> Integers:
        """For each of the tables' types, its position in `type_names`, or -1."""
        position = {name: code for code, name in enumerate(self.type_names)}
        return np.array([position.get(name, -1) for name in self.indexed.type_names], np.int64)

    @cached_property
    def _hidden(self) -> list[tuple[str | None, str | None, str | None]]:
        wanted = self.request.neighbourhoods
        patterns = wanted.hidden(self.type_names) if wanted and self.type_names else ()
        return [(own.type, own.label, own.other_label) for own in patterns]

    def _having(self, label: str | None) -> Mask:
        return self.indexed.tables.labels.get(
            label or "", np.broadcast_to(not label, self.node_count)
        )

    def _by_relation(self, first: Integers, size: Integers) -> tuple[Integers, Integers]:
        """Split ranges of `ends` into a range for each relation."""
        relations = np.arange(2 * len(self.indexed.type_names) + 1, dtype=np.int32)
        bounds = np.array(
            [
                start + np.searchsorted(self.indexed.ends.relation[start : start + own], relations)
                for start, own in zip(first.tolist(), size.tolist(), strict=True)
            ]
        )
        return bounds[:, :-1].ravel(), np.diff(bounds).ravel()
