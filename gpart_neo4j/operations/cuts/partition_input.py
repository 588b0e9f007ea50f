"""Preparing a graph for a partitioner: setting replicas aside, and pinning hand-set parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpart_neo4j.distributed.graph_share import ranks_of
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Floats, Graph, Indices, Mask, SelectedGraph, columns
from gpart_neo4j.graph.outputs import Outputs
from gpart_neo4j.operations.config.partition import PartitionConfig
from gpart_neo4j.operations.core.execute import Existing
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.operations.cuts.groups import node_groups, ungrouped
from gpart_neo4j.operations.cuts.weights import node_weights, replicas, weigh_relationships
from gpart_neo4j.partitioning import workload
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.stores.results import ExistingValues

COLUMN = "partitionId"


@dataclass(frozen=True)
class PartitionInput:
    """A selected graph as a partitioner sees it, and the mapping of its parts back to the nodes."""

    is_included: Mask
    """For each selected node, whether it is in `graph`."""
    graph: SelectedGraph
    """The nodes that are in the partition, with weighted relationships."""
    old_part: Indices
    """For each node of `graph`, its current part in the database, or -1."""
    is_replica: Mask
    cuttable: Graph
    """The graph without its replicas and with the workload's edges, which the partitioner cuts."""
    goal: Goal
    """The balance constraints and the pinned nodes, for the nodes of `cuttable`."""
    invalid_values: Column
    """The hand-set values that are not part numbers. Their nodes are left out."""

    @classmethod
    def of(
        cls, keys: PartitionConfig, selected: SelectedGraph, existing: Existing
    ) -> "PartitionInput":
        nothing = np.zeros(selected.num_nodes, np.bool_)
        stored = existing.get(COLUMN) or ExistingValues(*[nothing] * len(ExistingValues._fields))
        old = _as_parts(stored.values, stored.is_own | stored.is_edited)
        _require_pinned_parts(old, stored, keys.parts)
        is_invalid = stored.is_edited & ((old < 0) | (old >= keys.parts))
        is_included = ~(is_invalid | stored.is_skipped)
        graph = _subgraph(weigh_relationships(keys, selected), is_included)
        old, is_replica = old[is_included], replicas(keys, graph)
        pinned = np.where(stored.is_edited[is_included], old, -1)[~is_replica]
        groups = node_groups(keys, graph, is_replica)
        goal = Goal(
            keys.parts,
            keys.imbalance,
            node_weights(keys, graph)[~is_replica],
            "balance" if keys.balance == "relationships" else "node_weight_property",
            pinned if (pinned >= 0).any() else None,
            groups.of_nodes(~is_replica) if groups else None,
        )
        goal.require_feasible()
        cuttable = _subgraph(workload.with_workload(graph, is_replica), ~is_replica)
        return cls(is_included, graph, old, is_replica, cuttable, goal, stored.values[is_invalid])

    @property
    def old_cuttable_part(self) -> Indices:
        return self.old_part[~self.is_replica]

    @property
    def cuttable_load(self) -> Floats | None:
        """How often the workload's calls start from each node of `cuttable`."""
        return self.graph.workload.load[~self.is_replica] if self.graph.workload else None

    def with_replicas(self, cut: Indices) -> Indices:
        """Extend `cut` to all of `graph`. A replica goes to the part that its calls read most.

        One that has no calls keeps its part, or gets one round-robin.
        """
        if not self.is_replica.any():
            return cut
        turn = np.cumsum(self.is_replica, dtype=np.int32) % np.int32(self.goal.num_parts)
        part = np.where(
            (self.old_part >= 0) & (self.old_part < self.goal.num_parts), self.old_part, turn
        )
        part[~self.is_replica] = cut
        return workload.with_replicas_near_their_calls(self.graph, part, self.is_replica)

    def outputs(self, part: Indices) -> Outputs:
        """The part of every selected node. One that is not in the partition has -1."""
        column = np.full(len(self.is_included), -1)
        column[self.is_included] = part
        return Outputs({COLUMN: column})

    def facts(self, scores: dict[str, Any]) -> dict[str, Any]:
        """Collective. The statistics from which `sync` will tell how much the graph has changed."""
        return {
            "nodeCount": self.graph.num_nodes,
            "relationshipCount": ranks_of(self.graph).sum(self.graph.num_relationships),
            "edgeCut": scores["edge_cut"],
        }

    def left_out(self, keys: PartitionConfig) -> Iterator[LeftOut]:
        yield from ungrouped(keys, self.goal.groups, self.cuttable.num_nodes)
        if len(self.invalid_values):
            yield LeftOut(
                name=f"{len(self.invalid_values):,} nodes",
                reason=f"someone has given them a value such as "
                f"{columns.describe(self.invalid_values[0])}, which is no part",
            )


def _subgraph[G: Graph](graph: G, keep: Mask) -> G:
    return graph if keep.all() else graph.subgraph(keep)


def _as_parts(values: Column, wanted: Mask) -> Indices:
    """Read the `wanted` values as part numbers. Every other row gets -1."""
    numbers = np.full(len(values), -1.0)
    given = values[wanted]
    if given.dtype.kind not in "if":
        given = np.array([v if type(v) in (int, float) else -1 for v in given.tolist()], float)
    numbers[wanted] = given
    is_part = (numbers >= 0) & (numbers < 2**31) & (numbers == np.rint(numbers))
    return np.where(is_part, numbers, -1).astype(np.int32)


def _require_pinned_parts(old: Indices, stored: ExistingValues, num_parts: int) -> None:
    """Refuse to dissolve a part that someone has put a node in."""
    dissolved = stored.is_edited & (old >= num_parts) & (old <= old[stored.is_own].max(initial=-1))
    if count := int(dissolved.sum()):
        raise UsageError(
            f"{count:,} nodes were put by hand into parts such as {old[dissolved][0]}, which "
            f"{num_parts:,} `parts` would not have. Move them, or pass `overwrite`."
        )
