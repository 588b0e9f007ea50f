"""The multilevel engine on a GPU, against METIS and KaMinPar. It needs no data and no Neo4j.

python -m benchmarks.gpu
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import torch

from benchmarks import common, generated, peers
from gpart_neo4j.graph import Graph
from gpart_neo4j.partitioning import methods
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.runtime.devices import resolve, usable_cores


def generate(kind, edges, device):
    nodes, *ends = generated.distinct_edges(kind, edges, device)
    return Problem.from_graph(Graph(nodes, *ends), 2)


def run_metis(problem):
    part, seconds = common.timed(lambda: common.metis(problem, 1))
    return problem.cut(part), seconds


def run_ours(problem, device, seed):
    goal = Goal(problem.num_parts, problem.imbalance, problem.node_weight.astype(float))
    plan = methods.PartitionOptions("multilevel", "balanced", device, seed, usable_cores())
    part, seconds = common.timed(lambda: methods.solve(problem, goal, plan).part)
    assert not problem.fitness(part)[0]
    return problem.cut(part), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=62_000_000, help="before repeats are dropped")
    parser.add_argument("--parts", type=int, nargs="+", default=[8, 64])
    parser.add_argument("--kinds", nargs="+", default=[*generated.KINDS], choices=generated.KINDS)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--no-metis", action="store_true", help="it takes minutes")
    options = parser.parse_args()
    device = resolve(options.device)
    run_ours(generate("social", 1_000_000, device), device, 1)

    rows, problems = [], []
    for kind in options.kinds:
        whole = generate(kind, options.edges, device)
        for parts in options.parts:
            problem = replace(whole, num_parts=parts)
            if device != "cpu":
                torch.cuda.reset_peak_memory_stats()
            cut, seconds = run_ours(problem, device, 1)
            rival, rival_seconds = peers.kaminpar(problem, 1, usable_cores())
            rows.append(
                {
                    "graph": kind,
                    "edges": problem.num_edges,
                    "k": parts,
                    "cut": cut,
                    "seconds": seconds,
                    "GPU MB": 0 if device == "cpu" else torch.cuda.max_memory_allocated() // 10**6,
                    "cut / KaMinPar": cut / problem.cut(rival),
                    "time / KaMinPar": seconds / rival_seconds,
                }
            )
            problems.append(problem)
    if not options.no_metis:
        # METIS uses one core, so its runs go side by side, after all the others.
        with ProcessPoolExecutor(max(1, usable_cores() // 2), get_context("spawn")) as pool:
            for row, (cut, seconds) in zip(rows, pool.map(run_metis, problems), strict=True):
                row |= {"cut / METIS": row["cut"] / cut, "time / METIS": row["seconds"] / seconds}
    common.print_table(common.with_means(rows, "graph"))


if __name__ == "__main__":
    main()
