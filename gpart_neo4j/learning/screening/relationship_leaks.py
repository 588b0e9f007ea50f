"""Detecting relationships that leak, because they were added along with the class."""

from collections.abc import Iterator

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features import selection
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.features.masking import RelationshipPattern
from gpart_neo4j.graph import Integers, Mask
from gpart_neo4j.learning.screening.leak_test import LeakTest

# A neighbour of more target nodes than this can tell the class by which of them it joins.
_MAX_TARGETS_PER_MARKED_NODE = 2


def leaking_relationships(test: LeakTest) -> Iterator[RelationshipPattern]:
    """The relationship types that leak, either as a whole or only towards one node label."""
    graph = test.graph
    type_code = graph.neighbourhood().type_code
    if type_code is None:
        return
    near, far, relationship = relationship_ends(graph, test.rows)
    code = type_code[relationship]
    # Sums of these are exact, so that equal sets of neighbours have equal sums.
    identity = graph.neighbourhood_values(node_hashes(graph) >> 31)
    kinds = [*graph.target_labels, *context_labels(graph)]
    far_labels = {
        k: graph.neighbourhood_values(has) for k, has in graph.labels.items() if k in kinds
    }

    def leaks(ends: Integers) -> bool:
        total = np.bincount(near[ends], identity[far[ends]], len(test.rows))
        neighbours = np.where(total > 0, total, np.nan)
        if test.can_compare:
            # It may tell the class through anything beyond it, so that is taken for granted.
            return test.is_filled_in_later(neighbours)
        return selection.restates_target(test.gather(neighbours)[test.is_labelled], test.target)

    def degree(ends: Integers) -> Integers:
        return test.gather(np.bincount(near[ends], minlength=len(test.rows)))

    def is_label_to_blame(ends: Integers, towards: Mask) -> bool:
        """Whether it is the neighbours' label that leaks, and not the relationships to them.

        That is so if the label was put on neighbours that were there before. Without those
        relationships, the labelled nodes would stand out by their lower degree.
        """
        marked = graph.unique(identity[far[ends[towards]]])
        is_shared = graph.count(towards) > _MAX_TARGETS_PER_MARKED_NODE * len(marked)
        if is_shared or not test.can_compare:
            return False
        return any(
            not _are_extra(degree(ends[towards]), degree(ends[wider]), test.is_labelled)
            for wider in (has[far[ends]] for has in far_labels.values())
            if not graph.any(towards & ~wider) and not leaks(ends[wider])
        )

    order = np.argsort(code, kind="stable")
    bounds = np.searchsorted(code[order], np.arange(len(graph.type_names) + 1))
    for name, start, stop in zip(graph.type_names, bounds, bounds[1:], strict=False):
        ends = order[start:stop]
        if leaks(ends):
            yield RelationshipPattern(name, test.label)
            continue
        for other, has in far_labels.items():
            towards = has[far[ends]]
            is_part = graph.any(towards) and not graph.all(towards)
            if is_part and leaks(ends[towards]) and not is_label_to_blame(ends, towards):
                yield RelationshipPattern(name, test.label, other)


def relationship_ends(graph: LocalGraph, rows: Integers) -> tuple[Integers, Integers, Integers]:
    """The relationships at the local nodes `rows`, in either direction, as three arrays.

    They hold the near node's position in `rows`, the far node, and the relationship. The last two
    are numbered as in `graph.neighbourhood()`.
    """
    around = graph.neighbourhood()
    position = np.full(around.num_nodes, -1)
    position[rows] = np.arange(len(rows))
    near, far = position[np.r_[around.source, around.target]], np.r_[around.target, around.source]
    ends = np.flatnonzero(near >= 0)
    return near[ends], far[ends].astype(np.int64), ends % max(1, around.num_relationships)


def context_labels(graph: LocalGraph) -> list[str]:
    """The labels that no target node has. A label that some have may depend on the class."""
    return [name for name, has in graph.labels.items() if not graph.any(has & graph.target_mask)]


def _are_extra(some: Integers, degree: Integers, is_labelled: Mask) -> bool:
    """Whether the labelled nodes' degrees are more like the others' without `some` neighbours.

    The distance falls by the mean of `some` if all of them are extra, and rises by it if none is.
    """
    from scipy.stats import wasserstein_distance

    before, after = (
        wasserstein_distance(own[is_labelled], own[~is_labelled]) for own in (degree, degree - some)
    )
    return bool(before - after > some[is_labelled].mean() / 2)
