"""What `auto` does on a CPU: each library where it wins, and at `best` several combined."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning import limits
from gpart_neo4j.partitioning.native.isolated import with_isolated, without_isolated
from gpart_neo4j.partitioning.native.libraries import Libraries, is_installed, libraries
from gpart_neo4j.partitioning.problem import Problem

_SMALL = 100_000
_FEW_PARTS = 128
_LEAN_TRIES, _GENERATIONS, _PARENTS = 3, 2, 5


def solve(problem: Problem, quality: str, seed: int, threads: int) -> tuple[Indices, str]:
    """A partition, and what made it."""
    if problem.is_trivial:
        return problem.in_turn(), "trivial"
    if not (linked := np.diff(problem.indptr) > 0).all():
        part, solver = solve(without_isolated(problem, linked), quality, seed, threads)
        return with_isolated(problem, linked, part), solver
    with libraries(problem, threads) as native:
        if quality == "best" and not _is_large(problem):
            return _best(native, seed, threads), "portfolio"
        if _prefers_kaminpar(problem, quality):
            return native.kaminpar(_kaminpar_preset(problem, quality), seed), "kaminpar"
        if problem.num_nodes * problem.num_parts > limits.MAX_GAINS:
            return native.mtkahypar("LARGE_K", seed), "mtkahypar"
        part = native.mtkahypar("lean", seed)
        if quality != "fast" and problem.num_edges < _SMALL:
            part = _polish(native, part, seed)
        return part, "mtkahypar"


def _prefers_kaminpar(problem: Problem, quality: str) -> bool:
    wins = quality == "fast" or _is_large(problem) or _is_mesh_like(problem)
    return wins and is_installed("kaminpar")


def _kaminpar_preset(problem: Problem, quality: str) -> str:
    if quality == "fast":
        return "fast"
    if _is_mesh_like(problem):
        return "eco"
    # Around hubs, eco's local search takes minutes once there are many parts.
    return "eco" if quality == "best" and problem.num_parts <= _FEW_PARTS else "default"


def _is_large(problem: Problem) -> bool:
    return limits.is_large(problem.num_nodes, problem.num_edges, problem.num_parts)


def _is_mesh_like(problem: Problem) -> bool:
    """Even degrees, as in meshes and roads, whose cuts are thin and need a deep local search."""
    degree = np.diff(problem.indptr)
    return bool(problem.num_edges >= _SMALL and degree.std() < degree.mean() / 2)


def _best(native: Libraries, seed: int, threads: int) -> Indices:
    """Several different tries, and then children of the best of them."""
    problem = native.problem
    tries = [native.mtkahypar("lean", seed + turn) for turn in range(_LEAN_TRIES)]
    tries.append(native.mtkahypar("DEFAULT", seed))
    if is_installed("kaminpar"):
        is_thin = _is_mesh_like(problem) and problem.num_parts <= _FEW_PARTS
        tries.append(
            native.kaminpar("strong" if is_thin else _kaminpar_preset(problem, "best"), seed)
        )
    for turn in range(seed, seed + _GENERATIONS):
        child = _combine(problem, sorted(tries, key=problem.fitness)[:_PARENTS], turn, threads)
        tries.append(_polish(native, child, turn))
    return min(tries, key=problem.fitness)


def _polish(native: Libraries, part: Indices, seed: int, cycles: int = 1) -> Indices:
    """V-cycles, which Mt-KaHyPar cannot run once no edge is cut."""
    for turn in range(seed, seed + cycles):
        if native.problem.cut(part):
            part = min(part, native.mtkahypar("polish", turn, part), key=native.problem.fitness)
    return part


def _combine(problem: Problem, parents: Sequence[Indices], seed: int, threads: int) -> Indices:
    """Contract what no parent cuts. On the rest, one move can swap in a piece of another parent."""
    agreed = problem.adjacency().copy()
    agreed.data *= ~np.logical_or.reduce([problem.crossing(parent) for parent in parents])
    agreed.eliminate_zeros()
    count, piece = connected_components(agreed, connection="strong")
    coarse = problem.contract(piece)
    if coarse.is_trivial:
        return parents[0]
    start = np.empty(count, np.int32)
    start[piece] = parents[0]
    with libraries(coarse, threads) as native:
        fresh = native.mtkahypar("lean", seed)
        children = [_polish(native, start, seed, cycles=3), _polish(native, fresh, seed)]
    return min(children, key=coarse.fitness)[piece]
