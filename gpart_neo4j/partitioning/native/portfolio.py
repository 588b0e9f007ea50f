"""The method `auto` on a CPU: choose a library by the graph's shape, or combine several runs."""

from collections.abc import Sequence

import numpy as np

from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning import limits
from gpart_neo4j.partitioning.native.interpreters import is_installed
from gpart_neo4j.partitioning.native.isolated import with_isolated, without_isolated
from gpart_neo4j.partitioning.native.libraries import Libraries, libraries
from gpart_neo4j.partitioning.problem import Problem

_SMALL_EDGES = 100_000
_FEW_PARTS, _LARGE_PART = 128, 200
_LEAN_RUNS, _GENERATIONS, _PARENTS = 3, 2, 5


def solve(problem: Problem, quality: str, seed: int, threads: int) -> tuple[Indices, str]:
    """Each node's part, and the name of the solver that was chosen."""
    if problem.is_trivial:
        return problem.round_robin(), "trivial"
    if not (linked := np.diff(problem.indptr) > 0).all():
        part, solver = solve(without_isolated(problem, linked), quality, seed, threads)
        return with_isolated(problem, linked, part), solver
    is_large = limits.is_large(problem.num_nodes, problem.num_edges, problem.num_parts)
    with libraries(problem, threads) as native:
        if quality == "best" and not is_large:
            return _evolve(native, seed, threads), "portfolio"
        if (quality == "fast" or is_large or _is_mesh_like(problem)) and is_installed("kaminpar"):
            return native.kaminpar(_kaminpar_preset(problem, quality), seed), "kaminpar"
        if not limits.gain_table_fits(problem.num_nodes, problem.num_parts):
            return native.mtkahypar("LARGE_K", seed), "mtkahypar"
        part = native.mtkahypar("lean", seed)
        if quality != "fast" and problem.num_edges < _SMALL_EDGES:
            part = _v_cycles(native, part, seed)
        return part, "mtkahypar"


def _kaminpar_preset(problem: Problem, quality: str) -> str:
    if quality == "fast":
        return "fast"
    if problem.num_parts <= _FEW_PARTS:
        return "eco" if quality == "best" or _is_mesh_like(problem) else "default"
    # With many parts, eco takes minutes around hubs. It also spends milliseconds on each part,
    # and cuts small ones no better.
    has_large_parts = problem.num_nodes >= _LARGE_PART * problem.num_parts
    return "eco" if has_large_parts and _is_mesh_like(problem) else "default"


def _is_mesh_like(problem: Problem) -> bool:
    """Whether degrees are even, as in meshes and roads, whose cuts need a deep local search."""
    degree = np.diff(problem.indptr)
    return bool(problem.num_edges >= _SMALL_EDGES and degree.std() < degree.mean() / 2)


def _evolve(native: Libraries, seed: int, threads: int) -> Indices:
    """A small evolutionary search: run several libraries, then recombine the best partitions."""
    problem = native.problem
    population = [native.mtkahypar("lean", seed + turn) for turn in range(_LEAN_RUNS)]
    population.append(native.mtkahypar("DEFAULT", seed))
    if is_installed("kaminpar"):
        use_strong = _is_mesh_like(problem) and problem.num_parts <= _FEW_PARTS
        population.append(
            native.kaminpar("strong" if use_strong else _kaminpar_preset(problem, "best"), seed)
        )
    for turn in range(seed, seed + _GENERATIONS):
        parents = sorted(population, key=problem.fitness)[:_PARENTS]
        child = _recombine(problem, parents, turn, threads)
        population.append(_v_cycles(native, child, turn))
    return min(population, key=problem.fitness)


def _v_cycles(native: Libraries, part: Indices, seed: int, cycles: int = 1) -> Indices:
    """Improve `part` by Mt-KaHyPar's V-cycles, which it cannot run once no edge is cut."""
    for turn in range(seed, seed + cycles):
        if native.problem.cut(part):
            part = min(part, native.mtkahypar("polish", turn, part), key=native.problem.fitness)
    return part


def _recombine(problem: Problem, parents: Sequence[Indices], seed: int, threads: int) -> Indices:
    """A child of `parents`, which are sorted best first.

    The edges that no parent cuts are contracted. In the small graph that is left, moving one node
    adopts a whole region from another parent.
    """
    from scipy.sparse.csgraph import connected_components

    uncut = problem.adjacency().copy()
    uncut.data *= ~np.logical_or.reduce([problem.crossing(parent) for parent in parents])
    uncut.eliminate_zeros()
    count, piece = connected_components(uncut, connection="strong")
    coarse = problem.contract(piece)
    if coarse.is_trivial:
        return parents[0]
    start = np.empty(count, np.int32)
    start[piece] = parents[0]
    with libraries(coarse, threads) as native:
        fresh = native.mtkahypar("lean", seed)
        children = [_v_cycles(native, start, seed, cycles=3), _v_cycles(native, fresh, seed)]
    return min(children, key=coarse.fitness)[piece]
