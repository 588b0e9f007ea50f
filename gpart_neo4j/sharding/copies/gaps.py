"""What the shards lack for a workload's calls."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Indices, Integers, Mask
from gpart_neo4j.graph.workload import LOOKUP, Calls
from gpart_neo4j.sharding.layout import Copies, Layout

type Incidence = "sparse.csr_array[np.float64]"


@dataclass(frozen=True)
class Gaps:
    """A *gap* is an expansion or a node that a call reads, and that its shard lacks in part.

    An *item* is a node or a relationship that some shard would have to store to fill a gap.
    """

    rows: Integers
    """Each gap's shard, node, type code or `LOOKUP`, and 1 for incoming."""
    of_calls: Incidence
    """Calls by gaps."""
    items: Incidence
    """Gaps by items."""
    is_node: Mask
    """For each item, whether it is a node and not a relationship."""

    @classmethod
    def find(cls, layout: Layout, calls: Calls) -> "Gaps":
        graph, index, num_shards = layout.graph, layout.expansions, layout.num_shards
        call, node, type_code, is_incoming = calls.reads.T
        shard = shard_of_calls(layout.part, calls)[call]
        number = np.where(type_code == LOOKUP, ~node, index.number(node, type_code, is_incoming))
        _, first, read = np.unique(
            number * num_shards + shard, return_index=True, return_inverse=True
        )
        rows = np.column_stack([shard[first], calls.reads[first, 1:]]).astype(np.int64)

        looked_up = np.flatnonzero(rows[:, 2] == LOOKUP)
        expanded, relationship = index.relationships(number[first])
        gap = np.concatenate([looked_up, expanded, expanded, expanded])
        ends = (graph.source[relationship], graph.target[relationship])
        entity = np.concatenate([rows[looked_up, 1], *ends, graph.num_nodes + relationship])
        item = entity * num_shards + rows[gap, 0]
        stored = [
            np.append(held.all_nodes, graph.num_nodes + held.relationships) * num_shards + own
            for own, held in enumerate(layout.shards)
        ]
        is_lacking = ~np.isin(item, np.concatenate(stored))
        lacking, column = np.unique(item[is_lacking], return_inverse=True)
        items = _incidence(gap[is_lacking], column, (len(rows), len(lacking)))
        is_gap = np.diff(items.indptr) > 0
        return cls(
            rows[is_gap],
            _incidence(call, read, (len(calls), len(rows)))[:, is_gap],
            items[is_gap],
            lacking < graph.num_nodes * num_shards,
        )

    def is_local(self, is_stored: Mask | None = None) -> Mask:
        """Which calls one shard answers, as it is or once it stores these items."""
        is_open = np.ones(len(self.rows)) if is_stored is None else self.items @ ~is_stored
        return np.asarray(self.of_calls @ is_open == 0)

    def copies(self, is_stored: Mask) -> Copies:
        """The copies that fill each gap whose items are all among these."""
        filled = self.rows[self.items @ ~is_stored == 0]
        is_lookup = filled[:, 2] == LOOKUP
        return Copies(filled[is_lookup, :2], filled[~is_lookup])


def shard_of_calls(part: Indices, calls: Calls) -> Integers:
    """The shard that gets each call: its start node's home, or else the first."""
    return np.where(calls.start >= 0, part[calls.start], 0).astype(np.int64)


def _incidence(row: Integers | Indices, column: Integers, shape: tuple[int, int]) -> Incidence:
    return sparse.csr_array((np.ones(len(row), np.bool_), (row, column)), shape).astype(np.float64)
