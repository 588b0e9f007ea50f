"""Expansions: a node's relationships of one type and direction, as a query plan follows them."""

from functools import cached_property

import numpy as np

from gpart_neo4j.graph.arrays import Indices, Integers
from gpart_neo4j.graph.graph import Graph


class Expansions:
    """An index of a graph's relationships by node, type and direction.

    An expansion goes by one integer, its *number*. The index has only those that are not empty.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph, self._num_types = graph, max(1, len(graph.type_names))
        self.type_code = (
            np.zeros(graph.num_relationships, np.int32)
            if graph.type_code is None
            else graph.type_code
        )

    def number(
        self,
        node: Indices | Integers,
        type_code: int | Indices | Integers,
        is_incoming: int | Indices | Integers,
    ) -> Integers:
        """One integer for each expansion, in the order of node, type and direction."""
        return np.asarray((node.astype(np.int64) * self._num_types + type_code) * 2 + is_incoming)

    def unpack(self, numbers: Integers) -> tuple[Integers, Integers, Integers]:
        """The inverse of `number`: nodes, type codes, and 1 for incoming."""
        rest, is_incoming = np.divmod(numbers, 2)
        return *np.divmod(rest, self._num_types), is_incoming

    def sizes(self, numbers: Integers) -> Integers:
        """How many relationships each expansion has."""
        return _counts(self._ends, numbers)

    def of_nodes(self, nodes: Indices | Integers) -> tuple[Integers, Integers]:
        """Pairs of a position in `nodes` and the number of one of that node's expansions."""
        first = self.number(nodes, 0, 0)
        rows, found = matches(self._numbers, first, first + 2 * self._num_types)
        return rows, self._numbers[found]

    def relationships(self, numbers: Integers) -> tuple[Integers, Integers]:
        """Pairs of a position in `numbers` and one of that expansion's relationships."""
        rows, found = matches(self._ends, numbers, numbers + 1)
        return rows, self._relationship_of_ends[found]

    def incomplete(self, nodes: Integers, held: Integers) -> Integers:
        """The expansions of ascending `nodes` that have a relationship outside the rows `held`.

        Each is a row of node, type code and 1 for incoming. The rows are in ascending order.
        """
        _, numbers = self.of_nodes(nodes)
        is_short = _counts(np.sort(self._of(held)), numbers) < self.sizes(numbers)
        return np.column_stack(self.unpack(numbers[is_short]))

    def _of(self, rows: Integers | slice) -> Integers:
        ends = enumerate([self._graph.source, self._graph.target])
        return np.concatenate([self.number(end[rows], self.type_code[rows], i) for i, end in ends])

    @cached_property
    def _numbers(self) -> Integers:
        return distinct(self._ends)

    @cached_property
    def _ends(self) -> Integers:
        """The expansion at each end of each relationship, ascending."""
        return np.sort(self._of(slice(None)))

    @cached_property
    def _relationship_of_ends(self) -> Integers:
        return np.argsort(self._of(slice(None))) % max(1, self._graph.num_relationships)


def distinct(values: Integers) -> Integers:
    """`np.unique` by sorting, which for many integers is several times quicker than its hashing."""
    ordered = np.sort(values)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def matches(ordered: Integers, low: Integers, high: Integers) -> tuple[Integers, Integers]:
    """All pairs of positions `i` and `j` for which `low[i] <= ordered[j] < high[i]`."""
    start = np.searchsorted(ordered, low)
    sizes = np.searchsorted(ordered, high) - start
    rows = np.repeat(np.arange(len(low)), sizes)
    return rows, np.arange(len(rows)) + (start + sizes - np.cumsum(sizes))[rows]


def _counts(ordered: Integers, values: Integers) -> Integers:
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
