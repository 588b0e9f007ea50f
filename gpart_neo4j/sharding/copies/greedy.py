"""Filling the gaps that make the most calls local for the least storage."""

import numpy as np

from gpart_neo4j.graph import Floats, Integers, Mask
from gpart_neo4j.sharding.copies.gaps import Gaps, Incidence

_MAX_PASSES = 4
_BIDDING_ROUNDS = 30


def choose_items(gaps: Gaps, weight: Floats, max_nodes: float, max_relationships: float) -> Mask:
    """Which items to store, within both limits, for calls that have these weights.

    Each pass ranks the calls and serves them in turn until a limit is reached. The next pass spends
    what is left of either limit on the calls that still fit.
    """
    is_stored = np.zeros(len(gaps.is_node), np.bool_)
    for _ in range(_MAX_PASSES):
        size = np.column_stack([gaps.is_node, ~gaps.is_node])
        room = np.floor([max_nodes, max_relationships]) - size[is_stored].sum(axis=0)
        size = size & ~is_stored[:, None]
        gap_size = gaps.items @ size
        fits = gaps.of_calls @ np.any(gap_size > room, axis=1) == 0
        calls = np.flatnonzero(fits & (weight > 0) & ~gaps.is_local(is_stored))
        if not len(calls):
            break
        of_calls, cost = gaps.of_calls[calls], size @ (1 / room.clip(min=1))
        price = _shared_costs(of_calls, gaps.items, cost, weight[calls]) / weight[calls]
        # Rounded, so that the order of summation does not decide between equal calls.
        turn = np.argsort(np.argsort(price.astype(np.float32), kind="stable"))
        item_turn = _earliest(gaps.items, _earliest(of_calls, turn, len(calls)), len(calls))
        spent = np.cumsum([np.bincount(item_turn, s, len(calls) + 1)[:-1] for s in size.T], axis=1)
        is_stored |= item_turn < np.count_nonzero((room >= spent.T).all(axis=1))
    return is_stored


def _shared_costs(of_calls: Incidence, items: Incidence, cost: Floats, weight: Floats) -> Floats:
    """Each call's part of the items' costs, which the calls that need an item share between them.

    Shares follow bids, and a call that pays much for its weight lowers its bid: proportional
    response (Wu and Zhang 2007). Cost by weight then ranks calls as the densest subsets do, so a
    large expansion is cheap for each of many calls, though no one of them would pay for it.
    """
    bid = weight
    for _ in range(_BIDDING_ROUNDS):
        demand = (bid @ of_calls) @ items
        paid = bid * (of_calls @ (items @ (cost / np.where(demand > 0, demand, 1))))
        bid = bid * weight / paid
        bid = (bid / bid.max()).clip(min=1e-200)
    return paid


def _earliest(needs: Incidence, turn: Integers, never: int) -> Integers:
    """For each column, the earliest turn of a row that needs it."""
    earliest = np.full(needs.shape[1], never)
    np.minimum.at(earliest, needs.indices, np.repeat(turn, np.diff(needs.indptr)))
    return earliest
