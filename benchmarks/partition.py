"""Cuts and times of gpart's partitioners and their peers, as ratios to METIS's.

    python -m benchmarks.partition DATA
    python -m benchmarks.partition DATA --parts 1500 --graphs web-cnr-2000 road-fla \\
        --methods balanced multilevel --memory

A graph named KIND:EDGES, such as mesh:500000, is generated.
"""

import threading
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from statistics import mean

import numpy as np
import psutil

from benchmarks import common, peers
from gpart_neo4j.partitioning import methods
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.native.process import close_idle
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.runtime.devices import usable_cores

THREADS = usable_cores()
HIGHEST = "Mt-KaHyPar highest"


def ours(method, quality):
    def run(problem, seed):
        goal = Goal(problem.num_parts, problem.imbalance, problem.node_weight.astype(float))
        plan = methods.PartitionOptions(method, quality, "cpu", seed, THREADS)
        return common.timed(lambda: methods.solve(problem, goal, plan).part)

    return run


PEERS = {
    "METIS": lambda problem, seed: common.timed(lambda: common.metis(problem, seed)),
    "KaMinPar": lambda problem, seed: peers.kaminpar(problem, seed, THREADS),
    "KaMinPar eco": lambda problem, seed: peers.kaminpar(problem, seed, THREADS, "eco"),
    "Mt-KaHyPar": lambda problem, seed: peers.mtkahypar(problem, seed, THREADS),
    HIGHEST: lambda problem, seed: peers.mtkahypar(problem, seed, THREADS, "HIGHEST_QUALITY"),
}
METHODS = PEERS | {
    **{quality: ours("auto", quality) for quality in ("fast", "balanced", "best")},
    "multilevel": ours("multilevel", "balanced"),
}


@contextmanager
def watching_memory(peaks, name):
    """Record by how much this process and its children grow, in MB."""
    me, done = psutil.Process(), threading.Event()

    def used():
        return sum(process.memory_info().rss for process in [me, *me.children()])

    def watch():
        while not done.wait(0.02):
            with suppress(psutil.Error):
                peaks[name] = max(peaks.get(name, 0), (used() - before) // 10**6)

    close_idle()
    before, watcher = used(), threading.Thread(target=watch)
    watcher.start()
    yield
    done.set()
    watcher.join()


def load(data, name):
    kind, _, edges = name.partition(":")
    if not edges:
        return common.load_graph(data / name)
    from benchmarks import generated

    return common.Graph(*generated.distinct_edges(kind, int(edges)))


def measure(method, problem, seeds):
    runs = [METHODS[method](problem, seed) for seed in range(1, seeds + 1)]
    if method not in PEERS:
        assert not any(problem.fitness(part)[0] for part, _ in runs), f"{method} is unbalanced"
    return mean(problem.cut(part) for part, _ in runs), mean(seconds for _, seconds in runs)


def warm_up(names):
    """Start each library's process, on a ring and on a torus, which get different ones."""
    node = np.arange(900, dtype=np.int32)
    for steps in ([1], [1, 30]):
        ends = np.tile(node, len(steps)), np.concatenate([np.roll(node, step) for step in steps])
        for name in names:
            measure(name, Problem.from_graph(common.Graph(len(node), *ends), 2), 1)


def main():
    parser = common.arguments(__doc__)
    parser.add_argument("--parts", type=int, nargs="+", default=[8, 64])
    parser.add_argument("--methods", nargs="+", default=[*METHODS], choices=METHODS)
    parser.add_argument("--memory", action="store_true", help="also report peak memory")
    options = parser.parse_args()
    chosen = [name for name in options.methods if name != "METIS"]

    cuts, times, memory = [], [], []
    for name in options.graphs or common.graph_names(options.data):
        whole = Problem.from_graph(load(options.data, name), 2)
        if not cuts:
            warm_up(["METIS", *chosen])
        for parts in options.parts:
            problem, row = replace(whole, num_parts=parts), {"graph": name, "k": parts}
            metis_cut, metis_time = measure("METIS", problem, options.seeds)
            found, peaks = {}, {}
            for method in chosen:
                with watching_memory(peaks, method) if options.memory else nullcontext():
                    found[method] = measure(method, problem, options.seeds)
            cuts.append(row | {method: cut / metis_cut for method, (cut, _) in found.items()})
            ratios = {method: seconds / metis_time for method, (_, seconds) in found.items()}
            times.append(row | {"METIS, s": f"{metis_time:.3f}"} | ratios)
            if "best" in found and HIGHEST in found:
                for own in (cuts[-1], times[-1]):
                    own["best / highest"] = own["best"] / own[HIGHEST]
            memory.append(row | peaks)
    for title, rows in [("Cut", cuts), ("Time", times)]:
        print(f"{title}, as a ratio to METIS's\n")
        common.print_table(common.with_means(rows, "graph"))
    if options.memory:
        print("Peak memory, in MB above the loaded graph\n")
        common.print_table(memory)


if __name__ == "__main__":
    main()
