"""Random walks along relationships of given types and directions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Floats, Mask, Matrix


@dataclass(frozen=True)
class Step:
    """One step along a relationship."""

    type: str | None
    """`None` follows any type."""
    direction: Literal["out", "in", "both"]

    def reversed(self) -> "Step":
        if self.direction == "both":
            return self
        return Step(self.type, "in" if self.direction == "out" else "out")


ANY_STEP = Step(None, "both")


class Walks:
    """The walks of one graph, which never take a loop. All methods but `degree` are collective."""

    def __init__(self, graph: LocalGraph) -> None:
        self._graph, self._around = graph, graph.neighbourhood()
        self._matrices: dict[Step, sparse.csr_array[np.float32]] = {}
        self._degrees: dict[Step, Matrix] = {}

    def degree(self, step: Step) -> Matrix:
        """For each node, how many relationships it can take the step along."""
        if step not in self._degrees:
            self._degrees[step] = np.asarray(self._matrix(step).sum(axis=1), np.float32)
        return self._degrees[step]

    def advance(self, walkers: Matrix, step: Step) -> Matrix:
        """From how many walkers stand on each node to how many do after the step."""
        leaving = self._graph.neighbourhood_values(walkers / self.degree(step).clip(min=1))
        if self._around.multiplicity is not None:  # A sample's two directions differ.
            return np.asarray(self._matrix(step).T @ leaving)
        return np.asarray(self._matrix(step.reversed()) @ leaving)

    def along(self, path: Sequence[Step], starts: Mask) -> Callable[[Matrix], Floats]:
        """The function from values to their mean where a walk along `path` ends.

        It goes from (nodes, width) to (starts, width), and counts 0 where a walk gets stuck. Only
        the nodes that the walks reach cost time. Sums have double precision, so that the order of
        the nodes cannot move a value across a tree's threshold.
        """
        reached = [starts]
        for step in path[:-1]:
            reached.append(self.advance(reached[-1].astype(np.float32), step) > 0)
        means = []
        for step, rows in zip(path, reached, strict=False):
            share = sparse.diags_array(rows / self.degree(step).clip(min=1).astype(float))
            means.append(sparse.csr_array(share @ self._matrix(step)))
            means[-1].eliminate_zeros()
        if means:
            means[0] = means[0][np.flatnonzero(starts)]

        def expected(values: Any) -> Floats:
            for mean in reversed(means):
                values = mean @ self._graph.neighbourhood_values(values)
            return np.asarray(values if means else values[starts], float)

        return expected

    def _matrix(self, step: Step) -> "sparse.csr_array[np.float32]":
        """(nodes, nodes and halo): how many relationships lead from each node to each other."""
        if step not in self._matrices:
            around = self._around
            keep = around.source != around.target
            if step.type is not None:
                keep &= step.type in around.type_names and (
                    around.type_code == around.type_names.index(step.type)
                )
            ends = (around.source[keep], around.target[keep])
            shape = (around.num_nodes, around.num_nodes)
            out, back = (
                sparse.coo_array((around.counts_at(end, keep), ends), shape=shape) for end in (0, 1)
            )
            back = back.T
            one_way = out if step.direction == "out" else back
            whole = sparse.csr_array(out + back if step.direction == "both" else one_way)
            self._matrices[step] = whole[: self._graph.num_nodes] if self._graph.halo else whole
        return self._matrices[step]
