"""Parts of a graph, side by side in one graph."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Indices, Integers, Mask


@dataclass(frozen=True)
class Snapshot:
    """Which nodes and relationships there were at some time."""

    nodes: Mask
    relationships: Mask

    def position(self, nodes: Integers | Indices) -> Integers:
        """The snapshot's own numbers for some of its nodes."""
        return np.searchsorted(np.flatnonzero(self.nodes), nodes)


def side_by_side(graph: LocalGraph, *snapshots: Snapshot) -> LocalGraph:
    """The disjoint union of the snapshots, each with its nodes in their order."""
    nodes = np.concatenate([np.flatnonzero(own.nodes) for own in snapshots])
    chosen = [np.flatnonzero(own.relationships) for own in snapshots]
    starts = np.cumsum([0, *(np.count_nonzero(own.nodes) for own in snapshots)])

    def renumbered(ends: Indices) -> Indices:
        pieces = zip(snapshots, chosen, starts, strict=False)
        numbers = [own.position(ends[rows]) + start for own, rows, start in pieces]
        return np.concatenate(numbers, dtype=np.int32)

    ends: dict[str, Any] = {"source": renumbered(graph.source), "target": renumbered(graph.target)}
    fields = graph.node_fields(nodes) | graph.relationships(np.concatenate(chosen)) | ends
    fields["labels"] = {name: has for name, has in fields["labels"].items() if has.any()}
    fields["targets"] = graph.target_mask[nodes]
    return replace(graph, **fields)
