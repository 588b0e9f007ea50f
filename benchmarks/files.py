"""Reading a graph's files: python -m benchmarks.files

Each figure is the best of several runs in a process of its own, from the path to the `Graph`'s
arrays. The yardstick is pyarrow's read of the same files into tables, with its default settings.
"""

import argparse
import gzip
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from gpart_neo4j.stores.files.store import FileStore
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import Request

SNAP_HEAD = b"# Directed graph\n# FromNodeId\tToNodeId\n"
CASES = {
    "CSV": ["edges.csv"],
    "CSV with nodes": ["edges.csv", "nodes.csv"],
    "SNAP text": ["edges.txt"],
    "SNAP text, gzip": ["edges.txt.gz"],
    "Parquet": ["edges.parquet"],
    "Parquet with nodes": ["edges.parquet", "nodes.parquet"],
    "CSV, weights": ["edges.csv"],
    "CSV, scattered ids": ["edges.csv"],
    "CSV, text ids": ["edges.csv"],
}


def write(folder, case, size):
    """A random graph with ten edges for each node, and gaps among its ids."""
    rng = np.random.default_rng(0)
    span = 2**40 if "scattered" in case else size // 10 * 11 // 10
    ids = pa.array(np.sort(rng.choice(span, size // 10, replace=False)))
    if "text ids" in case:
        ids = pc.binary_join_element_wise("n", ids.cast(pa.string()), "")
    edges = {end: ids.take(rng.integers(len(ids), size=size)) for end in ("source", "target")}
    if "weights" in case:
        edges["weight"] = rng.random(size).round(4)
    for name in CASES[case]:
        table = pa.table({"id": ids} if name.startswith("nodes") else edges)
        if name.endswith(".parquet"):
            pq.write_table(table, folder / name)
            continue
        is_snap = ".txt" in name
        style = pyarrow.csv.WriteOptions(
            include_header=not is_snap, delimiter="\t" if is_snap else ",", quoting_style="none"
        )
        with (
            gzip.open(folder / name, "wb", 1) if ".gz" in name else (folder / name).open("wb") as f
        ):
            f.write(SNAP_HEAD * is_snap)
            pyarrow.csv.write_csv(table, f, style)


def with_pyarrow(folder):
    for path in folder.iterdir():
        if path.suffix == ".parquet":
            pq.read_table(path)
        elif path.suffix == ".csv":
            pyarrow.csv.read_csv(path)
        else:
            rows = pyarrow.csv.ReadOptions(skip_rows=2, column_names=["source", "target"])
            pyarrow.csv.read_csv(path, rows, pyarrow.csv.ParseOptions(delimiter="\t"))


def with_gpart(folder):
    with FileStore(folder).open(Request()) as snapshot:
        materialize(snapshot.reader)


def _measure(read, folder, runs):
    def peak():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    before, times = peak(), []
    for run in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        read(folder)
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        if not run:
            megabytes = peak() - before
    return *np.min(times, axis=0), megabytes


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def speed(options):
    """Reading edges: seconds beside pyarrow's, and the growth from a tenth as many edges."""
    for case in options.cases:
        with TemporaryDirectory() as small, TemporaryDirectory() as large:
            apart(write, Path(small), case, options.edges // 10)
            apart(write, Path(large), case, options.edges)
            tenth = apart(_measure, with_gpart, Path(small), options.runs)
            ours = apart(_measure, with_gpart, Path(large), options.runs)
            bare = apart(_measure, with_pyarrow, Path(large), options.runs)
            bare_tenth = apart(_measure, with_pyarrow, Path(small), options.runs)
        yield {
            "files": case,
            "seconds": ours[0],
            "pyarrow": bare[0],
            "ratio": ours[0] / bare[0],
            "ratio in CPU time": ours[1] / bare[1],
            "MiB": round(ours[2]),
            "growth in CPU time": ours[1] / tenth[1],
            "pyarrow's growth": bare[1] / bare_tenth[1],
            "growth in memory": ours[2] / tenth[2],
        }


if __name__ == "__main__":
    from benchmarks.common import run_studies

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--cases", nargs="+", default=[*CASES], choices=CASES)
    run_studies(parser, {"speed": speed})
