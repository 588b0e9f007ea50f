"""The cut with `balanceBy`, beside the cut without it and METIS's multi-constraint mode.

    python -m benchmarks.groups DATA

It needs `gpmetis`, from conda-forge's or Debian's `metis`. pymetis lacks that mode.
"""

import subprocess
from dataclasses import replace
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq

from benchmarks import common
from gpart_neo4j.graph import columns
from gpart_neo4j.partitioning import methods
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.groups import Groups
from gpart_neo4j.partitioning.problem import Problem

CASES = {
    "acm": ":LABEL",
    "freebase-films": ":LABEL",
    "pole": ":LABEL",
    "actor": "category",
    "minesweeper": "split",
    "amazon-computers": "category",
}


def gpmetis(problem, groups, seed):
    weights = groups.members.toarray().astype(int)
    if (weights.sum(axis=1) != 1).any():
        weights = np.c_[problem.node_weight, weights]
    edges = np.split(np.c_[problem.neighbors + 1, problem.edge_weight], problem.indptr[1:-1])
    lines = [f"{problem.num_nodes} {problem.num_edges} 011 {weights.shape[1]}"]
    lines += [" ".join(map(str, np.append(*row))) for row in zip(weights, edges, strict=True)]
    with TemporaryDirectory() as folder:
        Path(folder, "graph").write_text("\n".join(lines) + "\n")
        words = ["gpmetis", "-ufactor=30", f"-seed={seed}", "graph", str(problem.num_parts)]
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        return np.loadtxt(f"{folder}/graph.part.{problem.num_parts}", np.int32)


def compare(problem, groups, seeds):
    k = problem.num_parts
    free = Goal(k, problem.imbalance, np.ones(problem.num_nodes))
    plans = [methods.PartitionOptions(device="cpu", seed=seed) for seed in seeds]
    found = {
        "without": [methods.solve(problem, free, plan).part for plan in plans],
        "gpart": [
            methods.solve(problem, replace(free, groups=groups), plan).part for plan in plans
        ],
        "METIS": [gpmetis(problem, groups, seed) for seed in seeds],
    }
    cut = {name: mean(map(problem.cut, parts)) for name, parts in found.items()}
    worst = {
        name: max((groups.counts(p, k).max(axis=1) / groups.even_share(k)).max() for p in parts)
        for name, parts in found.items()
    }
    return {
        "cut / without": cut["gpart"] / cut["without"],
        "cut / METIS's": cut["gpart"] / cut["METIS"],
        **{f"worst, {name}": f"{own - 1:.0%}" for name, own in worst.items()},
    }


def main():
    parser = common.arguments(__doc__, [*CASES], seeds=1)
    parser.add_argument("--parts", type=int, nargs="+", default=[4, 32])
    options, rows = parser.parse_args(), []
    for name in options.graphs:
        folder, by = options.data / name, CASES[name]
        values = columns.from_values(pq.read_table(folder / "nodes.parquet")[by].to_pylist())
        groups = Groups.of_values(values, by, np.ones(len(values), bool))
        for parts in options.parts:
            problem = Problem.from_graph(common.load_graph(folder), parts)
            row = {"graph": name, "by": by, "groups": len(groups.names), "k": parts}
            rows.append(row | compare(problem, groups, range(1, options.seeds + 1)))
    common.print_table(common.with_means(rows, "graph"))


if __name__ == "__main__":
    main()
