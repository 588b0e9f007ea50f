"""One rank's share of a `Problem`: every node's weight, and the arcs of a block of nodes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.graph import Graph, Indices, Integers
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.problem import Problem, cut_costs
from gpart_neo4j.partitioning.weights import quantize
from gpart_neo4j.runtime import spill

_ARCS_PER_ROUND = 2**20
_MAX_RUNS = 2**16


@dataclass(frozen=True)
class ProblemShare(Problem):
    """`indptr` has a row only for each node of this rank's block.

    `edge_weight` has the narrowest signed type that holds its values.
    """

    comm: Communicator
    starts: list[int]
    """The first node of each rank's block."""
    num_arcs: int
    """Those of all ranks."""

    @classmethod
    def exchanged(cls, share: Graph, goal: Goal, comm: Communicator) -> "ProblemShare":
        """Collective. Send each relationship of every rank's `share` to the owners of its ends.

        The blocks have equally many arcs. Each round completes one run of nodes in every block.
        """
        size, ends = share.num_nodes, (share.source, share.target)
        bounds, max_arcs = _runs(share, comm)
        rounds = (len(bounds) - 1) // comm.size
        round_of = np.repeat(np.arange(len(bounds) - 1, dtype=np.uint16) % rounds, np.diff(bounds))
        round_at = [round_of.astype(np.min_scalar_type(rounds))[end] for end in ends]
        cost, starts = cut_costs(share, comm), bounds[::rounds]
        cost = cost.astype(_type_for(cost), copy=False)
        spill.page_out()
        neighbors, weights = np.empty(max_arcs, np.int32), []
        degrees, count = [np.zeros(1, np.int32)], 0
        for number in range(rounds):
            out, back = (np.flatnonzero(own == number) for own in round_at)
            arcs = np.stack(
                [np.append(a[out], b[back]) for a, b in (ends, ends[::-1], (cost, cost))]
            )
            mine = [(low <= arcs[0]) & (arcs[0] < high) for low, high in pairwise(starts)]
            source, target, weight = np.hstack(comm.all_to_all([arcs[:, own] for own in mine]))
            first, last = bounds[comm.rank * rounds + number :][:2].tolist()
            run = sparse.csr_array((weight, (source - first, target)), shape=(last - first, size))
            run.eliminate_zeros()
            neighbors[count : (count := count + run.nnz)] = run.indices
            weights.append(run.data.astype(_type_for(run.data)))
            degrees.append(np.diff(run.indptr))
        del cost, round_at
        spill.page_out()
        neighbors = spill.spilled(neighbors[:count])
        weight = np.concatenate(weights)
        del weights
        divisor = int(np.gcd.reduce(comm.all_gather(int(np.gcd.reduce(weight)))))
        if count and divisor > 1:
            weight //= divisor
        return cls(
            *(np.cumsum(np.concatenate(degrees), dtype=np.int64), neighbors, spill.spilled(weight)),
            *(quantize(goal.node_weight), goal.num_parts, goal.imbalance),
            *(comm, starts[:-1].tolist(), comm.sum(count)),
        )

    @property
    def num_edges(self) -> int:
        return self.num_arcs // 2

    def around_cut(self, part: Indices) -> Problem:
        """Collective. A small stand-in for the whole problem, from which to repair `part`.

        It has the arcs of each rank's least attached nodes, up to as many in all as one rank holds.
        Any other node has a heavy loop instead, so that it is the last to leave its part.
        """
        first, degree = self.starts[self.comm.rank], np.diff(self.indptr)
        rows = sparse.csr_array(
            (self.edge_weight, self.neighbors, self.indptr), shape=(len(degree), self.num_nodes)
        )
        is_inside = np.repeat(part[first : first + len(degree)], degree) == part[self.neighbors]
        signed = np.where(is_inside, self.edge_weight, -self.edge_weight)
        attachment = sparse.csr_array((signed, rows.indices, rows.indptr), shape=rows.shape).sum(1)
        order = np.argsort(attachment, kind="stable")
        budget = max(_ARCS_PER_ROUND, len(self.neighbors) // self.comm.size)
        is_loose = np.cumsum(degree[order]) <= budget
        loose, firm = order[is_loose], order[~is_loose] + first
        kept = rows[loose].tocoo()
        own = np.hstack(
            [
                np.stack([loose[kept.row] + first, kept.col, kept.data], dtype=np.int32),
                np.stack([firm, firm, np.full(len(firm), 2**30)], dtype=np.int32),
            ]
        )
        source, target, weight = np.hstack(self.comm.all_gather(own))
        whole = sparse.csr_array((weight, (source, target)), shape=(self.num_nodes,) * 2)
        arcs = (whole.indptr.astype(np.int64), whole.indices.astype(np.int32), whole.data)
        return Problem(*arcs, self.node_weight, self.num_parts, self.imbalance)


def _type_for(weights: NDArray[Any]) -> np.dtype[Any]:
    """The narrowest signed type that holds `weights`, none of which is negative."""
    return np.min_scalar_type(-int(weights.max(initial=0)) - 1)


def _runs(share: Graph, comm: Communicator) -> tuple[Integers, int]:
    """Collective. Split the nodes into runs with equally many arcs, equally many for each rank.

    Returns their bounds, and how many arcs this rank's runs have.
    """
    degree: NDArray[Any] = np.zeros(share.num_nodes + 1, np.int32)
    for end in (share.source, share.target):
        np.add.at(degree[1:], end, np.int32(1))
    before = np.cumsum(comm.sum(degree), dtype=np.int64)
    rounds = min(int(before[-1]) // _ARCS_PER_ROUND, _MAX_RUNS - comm.size) // comm.size + 1
    bounds = np.searchsorted(before, np.linspace(0, before[-1], rounds * comm.size + 1))
    bounds[-1] = share.num_nodes
    return bounds, int(np.diff(before[bounds[::rounds]])[comm.rank])
