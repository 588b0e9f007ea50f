"""Cuts and times of gpart's partitioners and their peers, as ratios to METIS's.

    python -m benchmarks.partition DATA
    python -m benchmarks.partition DATA --parts 1500 --graphs web-cnr-2000 road-fla \\
        --methods balanced multilevel --memory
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
TIMED_FROM = 100_000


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


def measure(method, problem, seeds):
    runs = [METHODS[method](problem, seed) for seed in range(1, seeds + 1)]
    if method not in PEERS:
        assert not any(problem.fitness(part)[0] for part, _ in runs), f"{method} is unbalanced"
    return mean(problem.cut(part) for part, _ in runs), mean(seconds for _, seconds in runs)


def main():
    parser = common.arguments(__doc__)
    parser.add_argument("--parts", type=int, nargs="+", default=[8, 64])
    parser.add_argument("--methods", nargs="+", default=[*METHODS], choices=METHODS)
    parser.add_argument("--memory", action="store_true", help="also report peak memory")
    options = parser.parse_args()
    chosen = [name for name in options.methods if name != "METIS"]

    cuts, times, memory = [], [], []
    for name in options.graphs or common.graph_names(options.data):
        whole = Problem.from_graph(common.load_graph(options.data / name), 2)
        if not cuts:
            ring = np.arange(5000, dtype=np.int32)
            warm_up = Problem.from_graph(common.Graph(5000, ring, np.roll(ring, 1)), 2)
            for method in ["METIS", *chosen]:
                measure(method, warm_up, 1)
        for parts in options.parts:
            problem, row = replace(whole, num_parts=parts), {"graph": name, "k": parts}
            metis_cut, metis_time = measure("METIS", problem, options.seeds)
            found, peaks = {}, {}
            for method in chosen:
                with watching_memory(peaks, method) if options.memory else nullcontext():
                    found[method] = measure(method, problem, options.seeds)
            cuts.append(row | {method: cut / metis_cut for method, (cut, _) in found.items()})
            if "best" in found:
                rivals = [metis_cut, *(found[peer][0] for peer in PEERS if peer in found)]
                cuts[-1]["best / best peer"] = found["best"][0] / min(rivals)
            if problem.num_edges >= TIMED_FROM:
                ratios = {method: seconds / metis_time for method, (_, seconds) in found.items()}
                times.append(row | {"METIS, s": f"{metis_time:.2f}"} | ratios)
            memory.append(row | peaks)
    for title, rows in [("Cut", cuts), ("Time", times)]:
        print(f"{title}, as a ratio to METIS's\n")
        common.print_table(common.with_means(rows, "graph"))
    if options.memory:
        print("Peak memory, in MB above the loaded graph\n")
        common.print_table(memory)


if __name__ == "__main__":
    main()
