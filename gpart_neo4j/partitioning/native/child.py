"""The child process that runs one library.

For each line of JSON on standard input, it writes a partition to `part.int32` and replies with a
line. It is run by its path and imports only that library, so that it starts in milliseconds.
"""

import faulthandler
import json
import os
import signal
import sys
from array import array
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any


def _integers(path: Path, code: Any) -> Any:
    return memoryview(path.read_bytes()).cast(code)


def metis(folder: Path, num_parts: int, imbalance: float, seed: int) -> Sequence[int]:
    import pymetis

    indptr, neighbors, node_weight, edge_weight = (
        _integers(folder / f"{name}.int64", "l")
        for name in ("indptr", "neighbors", "node_weight", "edge_weight")
    )
    return pymetis.part_graph(
        num_parts,
        pymetis.CSRAdjacency(indptr, neighbors),
        vweights=node_weight or None,
        eweights=edge_weight or None,
        recursive=False,
        options=pymetis.Options(ufactor=max(1, round(1000 * imbalance)), seed=seed),
    ).vertex_part


def kaminpar(
    folder: Path, num_parts: int, imbalance: float, seed: int, threads: int, preset: str
) -> Sequence[int]:
    import kaminpar

    kaminpar.reseed(seed)
    graph = kaminpar.load_graph(str(folder / "graph.parhip"), kaminpar.GraphFileFormat.PARHIP)
    solver = kaminpar.KaMinPar(threads, kaminpar.context_by_name(preset))
    # KaMinPar reads an imbalance of 0 as not set.
    part: list[int] = solver.compute_partition(graph, num_parts, max(imbalance, 1e-9))
    return part


def mtkahypar(
    folder: Path,
    num_parts: int,
    imbalance: float,
    seed: int,
    threads: int,
    preset: str,
    improve: bool,
) -> Sequence[int]:
    """Partition anew, or `improve` the partition in `part.int32` by a V-cycle."""
    import mtkahypar

    library = _mtkahypar(threads)
    mtkahypar.set_seed(seed)
    if hasattr(mtkahypar.PresetType, preset):
        context = library.context_from_preset(getattr(mtkahypar.PresetType, preset))
    else:
        context = library.context_from_file(str(folder / f"{preset}.ini"))
    context.set_partitioning_parameters(num_parts, imbalance, mtkahypar.Objective.CUT)
    context.logging = False
    graph = _mtkahypar_graph(folder, threads)
    if improve:
        start = _integers(folder / "part.int32", "i").tolist()
        result = graph.create_partitioned_hypergraph(context, num_parts, start)
        result.improve_partition(context, 1)
    else:
        result = graph.partition(context)
    part: list[int] = result.get_partition()
    return part


@cache
def _mtkahypar(threads: int) -> Any:
    import mtkahypar

    return mtkahypar.initialize(threads, False)


@lru_cache(maxsize=2)
def _mtkahypar_graph(folder: Path, threads: int) -> Any:
    import mtkahypar

    library = _mtkahypar(threads)
    context = library.context_from_preset(mtkahypar.PresetType.DEFAULT)
    return library.graph_from_file(str(folder / "graph.metis"), context, mtkahypar.FileFormat.METIS)


def main() -> None:
    library, threads = sys.argv[1:]
    # The parent decides what Ctrl-C means, and what a library prints must not pass for a reply.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    solve: Callable[..., Sequence[int]] = globals()[library]
    if solve is mtkahypar:
        _mtkahypar(int(threads))  # The parent may still be reading the graph.
    for line in sys.stdin:
        call = json.loads(line)
        # Ends a hung library even if the parent has been killed.
        faulthandler.dump_traceback_later(2 * call.pop("seconds"), exit=True)
        folder = Path(call.pop("folder"))
        (folder / "part.int32").write_bytes(array("i", solve(folder, **call)))
        faulthandler.cancel_dump_traceback_later()
        replies.write("done\n")
        replies.flush()


if __name__ == "__main__":
    main()
