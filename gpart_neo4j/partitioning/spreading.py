"""Sharing out a workload's calls between the parts.

Where most of a graph is data that no call starts from, the smallest cut puts all the busy nodes in
one part, and fills the others with the rest. One shard would then get every call.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Floats, Graph, Indices, Mask
from gpart_neo4j.partitioning import methods
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.repair import repair

# A part may get this fraction more than its share of the calls, besides `imbalance`.
_TOLERANCE = 0.25
# With fewer start nodes, the load depends more on which of them are busy than on their number.
_MIN_STARTS_PER_PART = 25
# While the load is balanced, the nodes' own weights add this fraction to it.
_SIZE_WEIGHT = 0.3


def with_load_spread(
    cut: methods.Partition,
    load: Floats,
    graph: Graph,
    goal: Goal,
    options: methods.PartitionOptions,
) -> methods.Partition:
    """`cut`, unless one part has too much of the nodes' `load`. Then a cut that shares it out.

    That cut balances the load first, and then meets `goal` by moving the least busy nodes.
    """

    def heaviest(part: Indices) -> float:
        return float(np.bincount(part, load).max() * goal.num_parts / load.sum())

    is_few = np.count_nonzero(load) < _MIN_STARTS_PER_PART * goal.num_parts
    allowed = 1 + goal.imbalance + _TOLERANCE
    if is_few or heaviest(cut.part) <= allowed:
        return cut
    size = goal.node_weight / (goal.node_weight.sum() or 1)
    by_load = replace(goal, node_weight=load / load.sum() + _SIZE_WEIGHT * size, groups=None)
    with suppress(UsageError):  # The user's own weights or pins may not allow both balances.
        spread = methods.partition(graph, by_load, options)
        pinned = goal.with_pins(np.where(_busiest(load, spread.part, goal), spread.part, -1))
        problem = Problem.from_graph(graph, goal.num_parts, goal.imbalance, goal.node_weight)
        part = repair(
            problem, replace(goal, pinned=pinned), _cut_around(pinned, graph, goal, options)
        )
        limit = max(heaviest(part), allowed) * load.sum() / goal.num_parts
        part = methods.spread(problem, goal, part, options, (load, limit))
        if heaviest(part) < heaviest(cut.part):
            return replace(spread, part=part)
    return cut


def _cut_around(
    pinned: Indices, graph: Graph, goal: Goal, options: methods.PartitionOptions
) -> Indices:
    """A cut that nearly meets `goal`, and keeps each node in its `pinned` part unless that is -1.

    The native partitioners know no pins. So each part's pinned nodes are merged into one node,
    which is made too heavy to share a part with another such node.
    """
    k, is_free = goal.num_parts, pinned < 0
    merged = np.where(is_free, k + np.cumsum(is_free) - 1, pinned).astype(np.int32)
    weight = np.bincount(merged, goal.node_weight, k).astype(float)
    ballast = 2 * weight.sum() / k
    weight[:k] += ballast
    anchors = np.where(np.arange(len(weight)) < k, np.arange(len(weight)), -1).astype(np.int32)
    around = Goal(k, goal.imbalance / 3, weight, pinned=anchors)
    smaller = Graph(len(weight), merged[graph.source], merged[graph.target], graph.weight)
    plain = replace(options, method="auto", gap=methods.GapOptions(), old=anchors)
    return methods.partition(smaller, around, plain).part[merged]


def _busiest(load: Floats, part: Indices, goal: Goal) -> Mask:
    """In each part, the nodes with the highest load, up to the weight that a part may have."""
    order = np.lexsort((-load, part))
    filled = np.cumsum(goal.node_weight[order])
    before = np.append(0, np.cumsum(np.bincount(part, goal.node_weight)))[part[order]]
    is_busiest = np.zeros(len(load), np.bool_)
    is_busiest[order] = filled - before <= goal.tight_capacity
    return is_busiest & (load > load.min())
