"""The multilevel engine on a GPU, against METIS and KaMinPar. It needs no data and no Neo4j.

python -m benchmarks.gpu
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import torch

from benchmarks import common, peers
from gpart_neo4j.devices import resolve, usable_cores
from gpart_neo4j.graph import Graph
from gpart_neo4j.partitioning import methods
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.problem import Problem


def mesh(edges):
    """A cube of nodes, each joined to the six around it."""
    side = round((edges / 3) ** (1 / 3) + 1)
    cube = torch.arange(side**3).view(side, side, side)
    ends = [[cube.narrow(axis, start, side - 1).flatten() for axis in range(3)] for start in (0, 1)]
    return side**3, torch.cat(ends[0]), torch.cat(ends[1])


def spatial(edges):
    """Points on a plane, mostly linked to near ones, with a tail of longer links."""
    side = round((edges / 8) ** 0.5)
    source = torch.randint(side**2, (edges,))
    reach = 2 * torch.rand(edges, 1).clamp(min=1e-4) ** -0.4
    step = (torch.randn(edges, 2) * reach).round().long()
    row, column = (source // side + step[:, 0]) % side, (source + step[:, 1]) % side
    return side**2, source, row * side + column


def social(edges):
    """Power-law degrees, and nested communities that hold most of the links."""
    nodes = edges // 20
    activity = (torch.rand(nodes, dtype=torch.float64).clamp(min=1e-7) ** -0.6).cumsum(0)
    at = torch.rand(edges, dtype=torch.float64)
    width = 200 / nodes * 8.0 ** torch.empty(edges).geometric_(0.5).sub(1).clamp(max=8).double()
    width = width.clamp(max=1)
    other = ((at / width).floor() + torch.rand_like(at)) * width % 1
    source, target = (torch.searchsorted(activity, end * activity[-1]) for end in (at, other))
    return nodes, source, target


def web(edges):
    """R-MAT, with the Graph500 parameters: huge hubs, and no good cut."""
    scale = (edges // 16).bit_length()
    source, target = torch.zeros(2, edges, dtype=torch.int64)
    for _ in range(scale):
        draw = torch.rand(edges)
        source = 2 * source + (draw > 0.76)
        target = 2 * target + (((draw > 0.57) & (draw <= 0.76)) | (draw > 0.95))
    used, ends = torch.stack([source, target]).unique(return_inverse=True)
    return len(used), *ends


KINDS = {"mesh": mesh, "spatial": spatial, "social": social, "r-mat": web}


def generate(kind, edges, device):
    """Distinct edges of weight 1, on nodes in random order."""
    torch.manual_seed(1)
    with torch.device(device):
        nodes, source, target = KINDS[kind](edges)
        order = torch.randperm(nodes)
        source, target = order[source], order[target]
        pairs = (source.minimum(target) * nodes + source.maximum(target)).unique()
    ends = (end.int().cpu().numpy() for end in (pairs // nodes, pairs % nodes))
    return Problem.from_graph(Graph(nodes, *ends), 2)


def run_metis(problem):
    part, seconds = common.timed(lambda: common.metis(problem, 1))
    return problem.cut(part), seconds


def run_ours(problem, device, seed):
    goal = Goal(problem.num_parts, problem.imbalance, problem.node_weight.astype(float))
    plan = methods.Plan("multilevel", "balanced", device, seed, usable_cores())
    part, seconds = common.timed(lambda: methods.solve(problem, goal, plan).part)
    assert not problem.fitness(part)[0]
    return problem.cut(part), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=62_000_000, help="before repeats are dropped")
    parser.add_argument("--parts", type=int, nargs="+", default=[8, 64])
    parser.add_argument("--kinds", nargs="+", default=[*KINDS], choices=KINDS)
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
