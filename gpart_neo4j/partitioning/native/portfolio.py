"""The method `auto` on a CPU: choose a library by the graph's shape, or combine several runs."""

from collections.abc import Sequence

import numpy as np

from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning import limits
from gpart_neo4j.partitioning.annealing import anneal
from gpart_neo4j.partitioning.native.interpreters import is_installed
from gpart_neo4j.partitioning.native.isolated import with_isolated, without_isolated
from gpart_neo4j.partitioning.native.libraries import Libraries, libraries
from gpart_neo4j.partitioning.problem import Problem

_SMALL_EDGES = 100_000
_FEW_PARTS, _LARGE_PART = 128, 200
_MAX_QUICK_EDGES, _MAX_QUICK_DEGREE = 1_000_000, 20
_FOUNDERS, _GENERATIONS, _GENERATIONS_BEFORE_ANNEALING = 3, 7, 3
_MIN_ANNEALING_DEGREE, _MIN_ANNEALING_CUT = 6, 1 / 3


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
        if quality == "fast" and not is_large:
            if _is_grid_like(problem) and is_installed("pymetis"):
                return native.metis(seed), "metis"
            if _suits_quick(problem, threads):
                return native.mtkahypar("quick", seed), "mtkahypar"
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
    return problem.num_edges >= _SMALL_EDGES and _has_even_degrees(problem)


def _has_even_degrees(problem: Problem) -> bool:
    degree = np.diff(problem.indptr)
    return bool(degree.std() < degree.mean() / 2)


def _is_grid_like(problem: Problem) -> bool:
    """Whether nearly all nodes have the same few neighbours, which suits METIS's matchings.

    Label propagation leaves ragged borders there. Roads have fewer neighbours, and natural cuts.
    """
    degree = np.diff(problem.indptr)
    return bool(3.5 < degree.mean() < 8.5 and degree.std() < degree.mean() / 3)


def _suits_quick(problem: Problem, threads: int) -> bool:
    """Whether Mt-KaHyPar's `quick` settings are about as fast as KaMinPar, and as lean.

    On one thread they are not, since the library must then restart for each run. They have no
    local search, and so may leave a chain or a ring in many pieces.
    """
    is_small = problem.num_edges <= _MAX_QUICK_EDGES and problem.num_parts <= _FEW_PARTS
    is_sparse = _mean_degree(problem) <= _MAX_QUICK_DEGREE
    return threads > 1 and is_small and is_sparse and not _has_even_degrees(problem)


def _mean_degree(problem: Problem) -> float:
    return 2 * problem.num_edges / problem.num_nodes


def _evolve(native: Libraries, seed: int, threads: int) -> Indices:
    """A small evolutionary search, which recombines the best partition with ever new ones."""
    problem = native.problem
    founders = [native.mtkahypar("lean", seed + turn) for turn in range(_FOUNDERS)]
    if problem.num_edges >= _SMALL_EDGES or _has_even_degrees(problem):
        founders.append(native.mtkahypar("DEFAULT", seed))  # Its many levels pay only there.
    if is_installed("kaminpar"):
        use_strong = _is_mesh_like(problem) and problem.num_parts <= _FEW_PARTS
        preset = "strong" if use_strong else _kaminpar_preset(problem, "best")
        founders.append(native.kaminpar(preset, seed))

    def fittest_with_child(parents: list[Indices], turn: int) -> Indices:
        parents = sorted(parents, key=problem.fitness)
        child = _v_cycles(native, _recombine(problem, parents, turn, threads), turn)
        return min(parents[0], child, key=problem.fitness)

    best = fittest_with_child(founders, seed)
    anneals = _suits_annealing(problem, best)
    first = seed + _FOUNDERS
    for turn in range(first, first + (_GENERATIONS_BEFORE_ANNEALING if anneals else _GENERATIONS)):
        if problem.fitness(best) == (0, 0):
            return best
        # Children soon resemble each other, so each generation takes in an unrelated parent.
        stranger = native.mtkahypar("lean", turn)
        others = sorted(founders, key=problem.fitness)[:_FOUNDERS]
        best = fittest_with_child([best, stranger, *others], turn)
        founders.append(stranger)
    if anneals:
        mutant = _v_cycles(native, anneal(problem, best, seed), seed, cycles=2)
        best = fittest_with_child([best, mutant], seed)
    return best


def _suits_annealing(problem: Problem, part: Indices) -> bool:
    """Whether the graph is dense and has no clear cuts. Elsewhere annealing gains little."""
    share = 2 * problem.cut(part) / problem.edge_weight.sum()
    return bool(_mean_degree(problem) >= _MIN_ANNEALING_DEGREE and share >= _MIN_ANNEALING_CUT)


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
