"""What the benchmarks share: reading graphs, the METIS yardstick, timing and tables."""

import argparse
import json
import subprocess
import sys
import time
from collections import namedtuple
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryFile

import numpy as np
import pandas as pd
import psutil

from gpart_neo4j.graph import Graph

Run = namedtuple("Run", "result seconds peak largest")


def arguments(description, graphs=None, seeds=3):
    """A parser for the data folder, the graphs to use and the number of seeds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of graphs")
    parser.add_argument("--graphs", nargs="*", default=graphs)
    parser.add_argument("--seeds", type=int, default=seeds)
    return parser


def run_studies(parser, studies, means=False):
    """Print a table for each chosen study: a function that yields rows, titled by its doc."""
    parser.add_argument("--studies", nargs="+", default=[*studies], choices=studies)
    options = parser.parse_args()
    for name in options.studies:
        rows = []
        for row in studies[name](options):
            print(row, file=sys.stderr, flush=True)  # A study can take an hour.
            rows.append(row)
        print(f"{studies[name].__doc__}\n")
        print_table(with_means(rows, "graph") if means and len(rows) > 1 else rows)


def graph_names(data):
    return sorted(path.parent.name for path in data.glob("*/edges.parquet"))


def load_graph(folder):
    """The structure of a graph folder whose keys run from 0."""
    edges = pd.read_parquet(Path(folder) / "edges.parquet")
    nodes = pd.read_parquet(Path(folder) / "nodes.parquet", columns=["id"])
    return Graph(len(nodes), edges.source.to_numpy(np.int32), edges.target.to_numpy(np.int32))


def metis(problem, seed):
    """pymetis's k-way partitioner, called in this process by its quickest route."""
    import pymetis

    def unless_uniform(weight):
        return weight.astype(np.int64) if weight.max(initial=1) > 1 else None

    _, part = pymetis.part_graph(
        problem.num_parts,
        pymetis.CSRAdjacency(problem.indptr, problem.neighbors.astype(np.int64)),
        vweights=unless_uniform(problem.node_weight),
        eweights=unless_uniform(problem.edge_weight),
        recursive=False,
        options=pymetis.Options(ufactor=round(1000 * problem.imbalance), seed=seed),
    )
    return np.asarray(part, dtype=np.int32)


def timed(function):
    """What `function` returns, and the seconds that it took."""
    start = time.perf_counter()
    result = function()
    return result, time.perf_counter() - start


def gpart(*words, launcher=(sys.executable,)):
    """One whole command: its result, its seconds, and the peak bytes of its processes together.

    Memory is sampled every 20 ms. `largest` is the peak of the largest process alone.
    """
    line = [*launcher, "-m", "gpart_neo4j", *map(str, words), "--json"]
    peak = largest = 0
    with TemporaryFile() as output:
        start, process = time.perf_counter(), psutil.Popen(line, stdout=output)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                held = [p.memory_info().rss for p in [process, *process.children(recursive=True)]]
                peak, largest = max(peak, sum(held)), max(largest, *held)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, line)
        output.seek(0)
        return Run(json.load(output), seconds, peak, largest)


def with_means(rows, label):
    """The rows, and one more with the geometric mean of each column of floats."""
    keys = dict.fromkeys(key for row in rows for key in row if isinstance(row[key], float))
    means = {
        key: geometric_mean(row[key] for row in rows if isinstance(row.get(key), float))
        for key in keys
    }
    return [*rows, {label: "geometric mean"} | means]


def print_table(rows):
    """Print dicts that share their keys as a Markdown table."""

    def cell(value):
        if isinstance(value, float):
            return f"{value:,.3f}" if value < 10 else f"{value:,.1f}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    if not rows:
        return
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[cell(row.get(column, "")) for column in columns] for row in rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)
