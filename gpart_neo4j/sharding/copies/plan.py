"""Spending the storage that a limit allows: on replicating hubs, and on single copies."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Mask
from gpart_neo4j.graph.workload import Calls
from gpart_neo4j.runtime import progress
from gpart_neo4j.sharding.copies.forecast import with_forecast
from gpart_neo4j.sharding.copies.gaps import Gaps
from gpart_neo4j.sharding.copies.greedy import choose_items
from gpart_neo4j.sharding.copies.hubs import nodes_saved
from gpart_neo4j.sharding.layout import Layout

# The sets of hubs that are tried: those that save more than this many nodes per other shard.
_HUB_SAVINGS = (16, 8, 4, 2, 0.5)
# More hubs must gain this share of the calls, or a small change of the graph could tip the choice.
_MIN_GAIN = 0.005
# Relationships between hubs are on every shard, so many hubs save nodes only to store more in all.
_MAX_HUB_GROWTH = 1.05


class _Plan(NamedTuple):
    layout: Layout
    fits: bool
    local_share: float


def overhead(layout: Layout, is_reference: Mask) -> float:
    """All proxies and replicas as a fraction of the nodes, with reference data left out of both."""
    return _stand_ins(layout, is_reference) / max(1, int((~is_reference).sum()))


def with_copies(plain: Layout, calls: Calls, is_reference: Mask, max_overhead: float) -> Layout:
    """The layout within `max_overhead` in which one shard answers the most calls.

    If there is none, it is the best that stores no more nodes or relationships than `plain`.
    """
    graph, calls = plain.graph, with_forecast(plain, calls)
    num_nodes = int((~is_reference).sum())
    num_relationships = np.count_nonzero(~(is_reference[graph.source] & is_reference[graph.target]))
    best = _Plan(plain, False, -1)
    for layout in _with_more_hubs(plain):
        progress.pulse()
        if best.fits and _storage(layout) > _MAX_HUB_GROWTH * _storage(plain):
            break
        stand_ins = _stand_ins(layout, is_reference)
        spare_nodes = max_overhead * num_nodes - stand_ins
        # Relationships may grow by the same fraction as the nodes still may.
        spare_relationships = max(0, spare_nodes) / max(1, num_nodes) * num_relationships
        spare_relationships += _relationships(plain) - _relationships(layout)
        fits = bool(spare_nodes >= 0)
        if spare_relationships < 0 or (not fits and stand_ins > _stand_ins(plain, is_reference)):
            continue
        gaps = Gaps.find(layout, calls)
        is_stored = np.zeros(len(gaps.is_node), np.bool_)
        if fits:
            is_stored = choose_items(gaps, calls.weight, spare_nodes, spare_relationships)
        local_share = float(calls.weight @ gaps.is_local(is_stored) / (calls.weight.sum() or 1))
        if (fits, local_share - _MIN_GAIN) > (best.fits, best.local_share):
            best = _Plan(replace(layout, copies=gaps.copies(is_stored)), fits, local_share)
        if best.fits and best.local_share > 1 - _MIN_GAIN:
            break
    return best.layout


def _with_more_hubs(plain: Layout) -> Iterator[Layout]:
    """`plain`, and then layouts that replicate more and more hubs."""
    yield plain
    saved, count = nodes_saved(plain), 0
    for saving in _HUB_SAVINGS:
        is_hub = saved > saving * (plain.num_shards - 1)
        if count < (count := int(is_hub.sum())):
            yield replace(plain, is_replica=plain.is_replica | is_hub)


def _stand_ins(layout: Layout, is_reference: Mask) -> int:
    return sum(len(s.proxies) + int((~is_reference[s.replicas]).sum()) for s in layout.shards)


def _storage(layout: Layout) -> int:
    return sum(sum(held.counts.values()) for held in layout.shards)


def _relationships(layout: Layout) -> int:
    return sum(len(held.relationships) for held in layout.shards)
