"""A breadth-first search within a budget, which samples where a level is too large.

Each node carries the mass of a random walk from the start. A level that does not fit is drawn by
priority sampling (Duffield et al. 2007) on that mass, so the budget goes where the walk goes. The
random numbers are hashes of the nodes' ids, so the same graph always gives the same sample.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gpart_neo4j.graph import Floats, Integers, Mask
from gpart_neo4j.graph.hashing import mix

MAX_NODES = 3_000
"""A neighbourhood is read whole for as long as it has at most so many nodes."""
MAX_SCANNED = 40_000
"""How many relationships one level may list."""
SAMPLE_SIZES = (1_024, 512, 256, 128)
"""The nodes of the first level that does not fit, and of the levels after it."""
ENLARGEMENT = 6
"""The factor on all three for an enlarged search."""
_MIN_SCANNED_EACH = 4


class Ends(NamedTuple):
    """Relationships, each as seen from the node at one of its ends. All are the store's ids."""

    node: Integers
    other: Integers
    relationship: Integers
    relation: Integers
    """Twice the code of the type, plus 1 if the relationship points to `node`."""
    multiplicity: Floats
    """How many relationships it stands for, which is 1 unless its node's list was cut short."""

    @classmethod
    def joined(cls, pieces: "list[Ends]") -> "Ends":
        none = np.empty(0, np.int64)
        return cls(*map(np.concatenate, zip([none] * 4 + [np.empty(0)], *pieces, strict=True)))


class AdjacencyLists(Protocol):
    """The selected relationships of a store, by node."""

    def degrees(self, ids: Integers) -> Integers:
        """At least the number of each node's relationships, found without listing them."""

    def ends(self, ids: Integers, limit: int | None = None) -> Ends:
        """The nodes' relationships: all, or at most `limit` for each node and relation."""


@dataclass(frozen=True)
class Reached:
    """The nodes that a search chose, by ascending id, and the relationships that it listed."""

    ids: Integers
    depth: Integers
    chance: Floats
    """The probability with which the node was drawn."""
    is_cut: Mask
    """Whether only some of the node's relationships were listed."""
    ends: Ends
    is_complete: bool
    """Whether it has every relationship of every node within the hops, and both their ends."""

    def position(self, ids: Integers) -> Integers:
        """Each id's position among the nodes, or -1."""
        place = np.searchsorted(self.ids, ids)
        return np.where(self.ids.take(place, mode="clip") == ids, place, -1)


def search(lists: AdjacencyLists, start: int, hops: int, is_enlarged: bool = False) -> Reached:
    """Reach the nodes within `hops` of `start`, and the neighbours that make up their degrees."""
    level, mass = np.array([start]), np.ones(1)
    levels, chances, listed, cut = [level], [np.ones(1)], [], []
    factor, is_complete = ENLARGEMENT if is_enlarged else 1, True
    sizes = [factor * size for size in SAMPLE_SIZES]
    for depth in range(hops + 1):
        budget = MAX_SCANNED * (sizes[0] if sizes else factor * SAMPLE_SIZES[-1]) // SAMPLE_SIZES[0]
        ends, shortened = _scan(lists, level, mass, budget)
        listed.append(ends)
        cut.append(shortened)
        seen = np.concatenate(levels)
        level, mass = _step(ends, level, mass, seen)
        room = factor * MAX_NODES - len(seen) * (depth < hops)
        is_complete &= len(level) <= room and not len(shortened)
        chance = np.ones(len(level))
        if not is_complete:
            if not sizes or depth == hops:
                break
            chance = _draw(level, mass, sizes.pop(0), depth)
            drawn = chance > 0
            level, mass, chance = level[drawn], mass[drawn] / chance[drawn], chance[drawn]
        if not len(level):
            break
        levels.append(level)
        chances.append(chance)
    ids = np.concatenate(levels)
    order, depths = np.argsort(ids), np.repeat(np.arange(len(levels)), [*map(len, levels)])
    is_cut = np.isin(ids, np.concatenate(cut))
    chance, ends = np.concatenate(chances), Ends.joined(listed)
    return Reached(ids[order], depths[order], chance[order], is_cut[order], ends, is_complete)


def alone(lists: AdjacencyLists, ids: Integers) -> Reached:
    """Ascending `ids`, with a few relationships of each, and no neighbours."""
    ones = np.ones(len(ids))
    ends = lists.ends(ids, _MIN_SCANNED_EACH)
    return Reached(ids, np.zeros_like(ids), ones, ones > 0, ends, is_complete=False)


def _scan(lists: AdjacencyLists, ids: Integers, mass: Floats, budget: int) -> tuple[Ends, Integers]:
    """List about `budget` relationships of the nodes, and say whose lists were cut short."""
    degree = lists.degrees(ids)
    order = np.argsort(degree / mass, kind="stable")
    is_cut = np.empty(len(ids), np.bool_)
    is_cut[order] = np.cumsum(degree[order]) > budget
    limit = max(_MIN_SCANNED_EACH, budget // (2 * max(1, int(is_cut.sum()))))
    is_cut &= degree > limit
    pieces = [lists.ends(ids[~is_cut])] if not is_cut.all() else []
    pieces += [lists.ends(ids[is_cut], limit)] if is_cut.any() else []
    return Ends.joined(pieces), ids[is_cut]


def _step(ends: Ends, ids: Integers, mass: Floats, seen: Integers) -> tuple[Integers, Floats]:
    """The new nodes that the walk reaches in one step from `ids`, and the mass that each gets.

    Models average over all neighbours, and also over each relation's. So half of a node's mass goes
    evenly to its relationships, and half evenly to its relations.
    """
    node, width = np.searchsorted(ids, ends.node), ends.relation.max(initial=0) + 1
    cell = node * width + ends.relation
    counts = np.bincount(cell, ends.multiplicity, len(ids) * width).reshape(-1, width)
    degree, relations = counts.sum(axis=1), np.count_nonzero(counts, axis=1)
    share = (1 / degree[node] + 1 / (relations[node] * counts.ravel()[cell])) / 2
    is_new = ~np.isin(ends.other, seen)
    reached, place = np.unique(ends.other[is_new], return_inverse=True)
    return reached, np.bincount(place, (mass[node] * share * ends.multiplicity)[is_new])


def _draw(ids: Integers, mass: Floats, size: int, salt: int) -> Floats:
    """Draw `size` nodes. Gives each the probability with which it was drawn, or 0 if it was not."""
    if len(ids) <= size:
        return np.ones(len(ids))
    uniform = (mix(mix(ids) + salt).view(np.uint64) + 1.0) / 2.0**64
    priority = mass / uniform
    threshold = np.partition(priority, -size - 1)[-size - 1]
    return np.asarray(np.minimum(1, mass / threshold) * (priority > threshold))
