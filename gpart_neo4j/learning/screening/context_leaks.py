"""Properties and labels that were filled in on a target node's neighbours along with its class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import Column, Integers, Mask, columns
from gpart_neo4j.learning.screening.leak_test import LeakTest, digests
from gpart_neo4j.learning.screening.relationship_leaks import context_labels, relationship_ends


@dataclass(frozen=True)
class Neighbours:
    """The target nodes' neighbours of one label, or their relationships, to test for leaks."""

    label: str | None
    """`None` in a graph where no label tells the context nodes from the target nodes."""
    test: LeakTest
    """The test, narrowed to the target nodes that have such a neighbour."""
    nodes: Integers
    """The neighbours or the relationships, numbered as in `LocalGraph.neighbourhood`."""
    near: Integers
    """Each relationship's target node, as a position in `test.rows`. Sorted, with ties shuffled."""
    far: Integers
    """Each relationship's neighbour, as a position in `nodes`."""

    @classmethod
    def per_label(cls, test: LeakTest, graph: LocalGraph) -> "Iterator[Neighbours]":
        """The neighbours of each context label, along the relationships of `graph`."""
        if not test.can_compare or not graph.any(test.is_context):
            return
        near, far, _ = shuffled_ends(test, graph)
        labels: Sequence[str | None] = context_labels(graph)
        for label in labels or [None]:
            has = graph.labels[label] if label else test.is_context
            ends = graph.neighbourhood_values(has)[far]
            found = cls.of(label, test, near[ends], far[ends])
            if found.test.can_compare and found.test.is_labelled.any():
                yield found

    @classmethod
    def of(cls, label: str | None, test: LeakTest, near: Integers, far: Integers) -> "Neighbours":
        """Collective. From some of `shuffled_ends`."""
        has_one = np.bincount(near, minlength=len(test.rows)) > 0
        nodes, position = np.unique(far, return_inverse=True)
        own = test.among(test.gather(has_one))
        return cls(label, own, nodes, (np.cumsum(has_one) - 1)[near], position)

    def is_leak(self, column: Column) -> bool:
        """Whether the neighbours' property or label leaks. `column` has a value per local node."""
        values = self.test.graph.neighbourhood_values(column)[self.nodes]
        return self.test.graph.any(columns.present(values)) and self.test.leaks(self.seen(values))

    def seen(self, values: Column) -> Column:
        """Collective. For each target node one of `values`, which is blank only if all its are."""
        test, present = self.test, columns.present(values)
        chosen = self._one_each(present)
        usual = test.gather(digests(values[chosen]))[
            test.gather(present[chosen]) & ~test.is_labelled
        ]
        # A value that most unlabelled nodes see is a default, and so as blank as none.
        distinct, counts = np.unique(usual, return_counts=True)
        if 2 * counts.max(initial=0) > len(usual):
            is_filled = present & (digests(values) != distinct[counts.argmax()])
            other = self._one_each(is_filled)
            chosen = np.where(is_filled[other], other, chosen)
        return values[chosen]

    def _one_each(self, preferred: Mask) -> Integers:
        """Pick a neighbour of each target node, `preferred` if possible. Positions in `nodes`."""
        first = np.searchsorted(self.near, np.arange(len(self.test.rows)))
        ends = np.flatnonzero(preferred[self.far])
        ends = ends[np.diff(self.near[ends], prepend=-1) > 0]
        first[self.near[ends]] = ends
        return self.far[first]


def shuffled_ends(test: LeakTest, graph: LocalGraph) -> tuple[Integers, Integers, Integers]:
    """Collective. The `relationship_ends` of the test's nodes, sorted by node."""
    near, far, relationship = relationship_ends(graph, test.rows)
    # Each target node has an order of its own, or one hub would speak for them all.
    shuffled = node_hashes(graph, 1)[test.rows[near]]
    shuffled *= graph.neighbourhood_values(node_hashes(graph))[far] | 1
    order = np.lexsort((shuffled, near))
    return near[order], far[order], relationship[order]
