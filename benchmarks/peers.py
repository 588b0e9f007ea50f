"""KaMinPar and Mt-KaHyPar, called directly. Only the partitioning itself is timed."""

import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import timed
from gpart_neo4j.partitioning.native.interpreters import python_for
from gpart_neo4j.partitioning.native.libraries import write_parhip

KAMINPAR = """
import array, pathlib, sys, time, kaminpar
folder, preset, seed, threads, parts, imbalance = sys.argv[1:]
graph = kaminpar.load_graph(f"{folder}/graph.parhip", kaminpar.GraphFileFormat.PARHIP)
kaminpar.reseed(int(seed))
solver = kaminpar.KaMinPar(int(threads), kaminpar.context_by_name(preset))
start = time.perf_counter()
part = solver.compute_partition(graph, int(parts), float(imbalance))
pathlib.Path(folder, "seconds").write_text(str(time.perf_counter() - start))
pathlib.Path(folder, "part").write_bytes(array.array("i", part))
"""


def kaminpar(problem, seed, threads, preset="default"):
    with TemporaryDirectory() as folder:
        write_parhip(problem, Path(folder))
        words = (folder, preset, seed, threads, problem.num_parts, problem.imbalance)
        subprocess.run([python_for("kaminpar"), "-c", KAMINPAR, *map(str, words)], check=True)
        return np.fromfile(f"{folder}/part", np.int32), float(Path(folder, "seconds").read_text())


def mtkahypar(problem, seed, threads, preset="DEFAULT"):
    import mtkahypar

    library = _mtkahypar(threads)
    mtkahypar.set_seed(seed)
    context = library.context_from_preset(getattr(mtkahypar.PresetType, preset))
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
