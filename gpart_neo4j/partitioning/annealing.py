"""Simulated annealing, which finds smaller cuts than local search does where degrees are high."""

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Floats, Indices, Integers
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.runtime import progress

_MAX_SWEEPS, _MAX_EDGE_VISITS, _NODES_PER_SWEEP = 300, 400_000_000, 16
_BATCHES = 4
"""The nodes of a batch move at once. In a single batch, neighbours would swap parts for ever."""
_FIRST_TEMPERATURE, _LAST_TEMPERATURE = 0.3, 0.04
_PROPORTIONAL_GAIN, _INTEGRAL_GAIN = 0.5, 0.1


def anneal(problem: Problem, start: Indices, seed: int) -> Indices:
    """Let each node draw a neighbour's part, ever more greedily. The answer is nearly balanced.

    A PI controller sets a price on each part, which keeps its weight near the capacity.
    """
    rng, k, part = np.random.default_rng(seed), problem.num_parts, start.copy()
    adjacency = problem.adjacency() / problem.edge_weight.mean()
    degree: Floats = adjacency.sum(axis=1)
    # A node's connectivity varies by about the root of its degree, so its noise does too.
    noise = np.sqrt(degree)
    weight = problem.node_weight * (degree.mean() / problem.node_weight.mean())
    nodes_of = [np.sort(own) for own in np.array_split(rng.permutation(len(part)), _BATCHES)]
    batches = [(nodes, adjacency[nodes]) for nodes in nodes_of]
    price, integral, capacity = np.zeros(k), np.zeros(k), problem.capacity
    sweeps = min(_MAX_SWEEPS, _MAX_EDGE_VISITS // problem.num_edges, len(part) // _NODES_PER_SWEEP)
    for temperature in np.linspace(_FIRST_TEMPERATURE, _LAST_TEMPERATURE, sweeps):
        progress.pulse()
        for nodes, edges in batches:
            conn = edges @ _one_hot(part, k)
            node = np.repeat(nodes, np.diff(conn.indptr))
            # The highest score with Gumbel noise is a draw from the Boltzmann distribution.
            gumbel = -np.log(rng.standard_exponential(len(node), np.float32) + 1e-20)
            score = conn.data - price[conn.indices] * weight[node]
            chosen = _best_in_row(node, score + temperature * noise[node] * gumbel)
            part[node[chosen]] = conn.indices[chosen]
            excess = np.bincount(part, problem.node_weight, k) / capacity - 1
            integral = (integral + _INTEGRAL_GAIN * excess).clip(min=0)
            price = (integral + _PROPORTIONAL_GAIN * excess).clip(min=0)
    return part


def _one_hot(part: Indices, num_parts: int) -> "sparse.csr_array[np.float64]":
    rows = np.arange(len(part) + 1, dtype=np.int32)
    return sparse.csr_array((np.ones(len(part)), part, rows), (len(part), num_parts))


def _best_in_row(row: Integers, score: Floats) -> Integers:
    """The position of the highest score in each run of equal `row`s."""
    if not len(row):
        return row
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    highest = np.repeat(np.maximum.reduceat(score, starts), np.diff(starts, append=len(row)))
    found = np.flatnonzero(score == highest)
    return found[np.diff(row[found], prepend=-1) > 0]
