"""From what a search reached to a graph in which degrees and means are those of the whole graph.

A node's relationships are grouped by relation. In each group, those to sampled neighbours also
stand for those whose neighbours were not read. If a group has none, one of its relationships is
led to a donor: a node that was read, and that lies at the end of the same relation elsewhere.
"""

from dataclasses import replace

import numpy as np

from gpart_neo4j.graph import Floats, Graph, Integers
from gpart_neo4j.graph.hashing import mix
from gpart_neo4j.stores.neighbourhood.search import Reached

_DEPTH_OF_ALL_VALUES = 2
"""Up to this depth, all listed relationships give their values. A sample has a lower maximum."""


def complete(reached: Reached) -> tuple[Graph, Integers]:
    """The graph on the reached nodes, and the store's id of each of its relationships."""
    other = reached.position(reached.ends.other)
    rows = _inside(reached, other)
    return _graph(reached, rows, other[rows])


def weighted(reached: Reached, with_values: bool = False) -> tuple[Graph, Integers]:
    """As `complete`, with the multiplicities by which a sample stands for all that was listed."""
    ends = reached.ends
    node, other = reached.position(ends.node), reached.position(ends.other)
    rows, width = _inside(reached, other), (ends.relation.max(initial=0) | 1) + 1
    groups, listed_group = len(reached.ids) * width, node * width + ends.relation
    # Each relationship is two entries: as its row lists it, and from its other end.
    near, far = np.r_[node[rows], other[rows]], np.r_[other[rows], node[rows]]
    relation = np.r_[ends.relation[rows], ends.relation[rows] ^ 1]
    group = near * width + relation
    is_sampled = reached.depth[far] == reached.depth[near] + 1
    is_sampled &= (reached.chance[far] < 1) | reached.is_cut[near]

    lacks_sample = np.bincount(group[is_sampled], minlength=groups) == 0
    unread = np.flatnonzero((other < 0) & lacks_sample[listed_group])
    led = unread[np.unique(listed_group[unread], return_index=True)[1]]
    is_eligible = reached.depth[far] > 0
    donor = _donors(
        node[led], ends.relation[led], ends.other[led], far[is_eligible], relation[is_eligible]
    )
    # An explanation names the start's neighbours, so it gets no false ones.
    donor = np.where(reached.depth[node[led]] > 0, donor, node[led])
    # These are there only for their properties. They are loops, which pass no message.
    gives_value = with_values & (other < 0) & (reached.depth[node] <= _DEPTH_OF_ALL_VALUES)
    gives_value[led] = False
    loose = np.flatnonzero(gives_value)
    one_sided = np.r_[led, loose]

    def by_end(entries: Floats, of_one_sided: Floats) -> Floats:
        both = np.c_[entries.reshape(2, -1), [of_one_sided, np.zeros(len(one_sided))]]
        return np.where(ends.relation[np.r_[rows, one_sided]] % 2, both[::-1], both).T

    def multiplicities(listed_unit: Floats, unit: Floats) -> Floats:
        """Scale the sampled entries so that each group adds up to what was listed of it."""
        total = np.bincount(listed_group, ends.multiplicity * listed_unit, groups)
        rest = (total - np.bincount(group, unit * ~is_sampled, groups)).clip(min=0)
        drawn = is_sampled * unit / reached.chance[far]
        scale = rest / np.bincount(group, drawn, groups).clip(min=1e-12)
        entries = np.where(is_sampled, drawn * scale[group], unit)
        return by_end(entries, np.r_[rest[listed_group[led]], np.zeros(len(loose))])

    def evenly() -> Floats:
        count = np.bincount(np.r_[group, listed_group[one_sided]], minlength=groups).clip(min=1)
        each = (np.bincount(listed_group, ends.multiplicity, groups) / count).clip(min=1)
        return by_end(each[group], each[listed_group[one_sided]])

    graph, ids = _graph(reached, np.r_[rows, one_sided], np.r_[other[rows], donor, node[loose]])
    return replace(
        graph,
        multiplicity=multiplicities(np.ones(len(node)), np.ones(len(near))),
        neighbour_multiplicity=multiplicities(_shares(node, ends.other), _shares(near, far)),
        value_multiplicity=evenly() if with_values else None,
    ), ids


def _inside(reached: Reached, other: Integers) -> Integers:
    """A row of the `ends` for each relationship between two reached nodes."""
    rows = np.flatnonzero(other >= 0)
    return rows[np.unique(reached.ends.relationship[rows], return_index=True)[1]]


def _graph(reached: Reached, rows: Integers, other: Integers) -> tuple[Graph, Integers]:
    """The relationships in these `rows` of the `ends`, led to the `other` nodes, and their ids."""
    ends = reached.ends
    node, (code, is_incoming) = reached.position(ends.node[rows]), np.divmod(ends.relation[rows], 2)
    source, target = np.where(is_incoming, [other, node], [node, other]).astype(np.int32)
    graph = Graph(len(reached.ids), source, target, type_code=code.astype(np.int32))
    return graph, ends.relationship[rows]


def _shares(node: Integers, other: Integers) -> Floats:
    """1 over the number of relationships between the same two nodes."""
    _, pair, count = np.unique(
        other * (node.max(initial=0) + 1) + node, return_inverse=True, return_counts=True
    )
    return 1 / count[pair]


def _donors(
    node: Integers, relation: Integers, salt: Integers, pool: Integers, pool_relation: Integers
) -> Integers:
    """For each `relation`, one of the `pool` that it leads to. With none, the `node` itself."""
    order = np.argsort(pool_relation, kind="stable")
    first, last = np.searchsorted(pool_relation[order], [relation, relation + 1])
    chosen = first + mix(salt) % (last - first).clip(min=1)
    return np.where(last > first, np.r_[pool[order], 0][chosen], node)
