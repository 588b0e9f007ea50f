"""KaMinPar and Mt-KaHyPar, called in this process. Only the partitioning itself is timed."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import timed
from gpart_neo4j.partitioning.native.libraries import write_parhip


def kaminpar(problem, seed, threads, preset="default"):
    import kaminpar

    with TemporaryDirectory() as folder:
        write_parhip(problem, Path(folder))
        graph = kaminpar.load_graph(f"{folder}/graph.parhip", kaminpar.GraphFileFormat.PARHIP)
    kaminpar.reseed(seed)
    solver = kaminpar.KaMinPar(threads, kaminpar.context_by_name(preset))
    part, seconds = timed(
        lambda: solver.compute_partition(graph, problem.num_parts, problem.imbalance)
    )
    return np.array(part, np.int32), seconds


def mtkahypar(problem, seed, threads):
    import mtkahypar

    library = _mtkahypar(threads)
    mtkahypar.set_seed(seed)
    context = library.context_from_preset(mtkahypar.PresetType.DEFAULT)
    context.set_partitioning_parameters(
        problem.num_parts, problem.imbalance, mtkahypar.Objective.CUT
    )
    context.logging = False
    edges = problem.adjacency().tocoo()
    once = edges.row < edges.col
    graph = library.create_graph(
        context,
        problem.num_nodes,
        problem.num_edges,
        list(zip(edges.row[once].tolist(), edges.col[once].tolist(), strict=True)),
        problem.node_weight.tolist(),
        edges.data[once].tolist(),
    )
    result, seconds = timed(lambda: graph.partition(context))
    return np.array(result.get_partition(), np.int32), seconds


@cache
def _mtkahypar(threads):
    import mtkahypar

    return mtkahypar.initialize(threads, False)
