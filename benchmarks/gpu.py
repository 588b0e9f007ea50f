"""Every CUDA test and GPU benchmark, in one table. It needs no network, Neo4j or data files.

python dev.py gpu [--device cpu] [--output gpu.md]

On the CPU, which is also the default where there is no GPU, the graphs are tiny.
"""

import argparse
import os
import pickle
import subprocess
import sys
import time
import traceback
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from benchmarks import common, generated, peers
from gpart_neo4j import GPart
from gpart_neo4j.graph import Graph
from gpart_neo4j.partitioning import methods
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.native.interpreters import is_installed
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.runtime.devices import resolve, usable_cores

ROOT = Path(__file__).parents[1]
PARTS = 16
SECONDS_FOR_TESTS, SECONDS = 200, 420
"""METIS gets as long as the tests. No benchmark starts after the second limit."""


class Size(NamedTuple):
    edges_to_cut: int
    """Before repeats are dropped."""
    nodes_to_learn: int


FULL, TINY = Size(62_000_000, 30_000), Size(40_000, 400)
FEATURES = {"feature_properties": ["features"]}
CLASSIFY = FEATURES | {"target_property": "category"}
LEARNING = [
    ("classify", "classify", CLASSIFY | {"quality": "fast"}, "accuracy"),
    ("classify by sage", "classify", CLASSIFY | {"method": "sage", "epochs": 20}, "accuracy"),
    ("regress", "regress", FEATURES | {"target_property": "region", "quality": "fast"}, "r2"),
    ("gap", "partition", {"method": "gap", "parts": 8, "epochs": 50}, "edge_cut"),
    ("embed", "embed", FEATURES, "variance_kept"),
    ("predict-links", "predict_links", {"quality": "fast", "feature_properties": []}, "mrr"),
]


def tests():
    """Those that `tests/conftest.py` marks `gpu`. Raises if one fails."""
    workers = f"--numprocesses={min(8, usable_cores())}"
    folders = [f"tests/{name}" for name in ("nn", "learning", "partitioning", "runtime")]
    folders += ["tests/distributed", "tests/operations/test_embed.py"]
    run, seconds = common.timed(
        lambda: subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--tb=short", workers, "-m=gpu", *folders],
            cwd=ROOT,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
    )
    print(run.stdout, file=sys.stderr)
    summary = run.stdout.strip().rpartition("\n")[2].rpartition(" in ")[0]
    if run.returncode:
        raise RuntimeError(summary)
    return {"result": summary, "seconds": seconds}


def prepare(kind, edges, device, folder):
    """Save a graph and then, for as long as it is let, METIS's cut of it."""
    nodes, *ends = generated.distinct_edges(kind, edges, device)
    torch.cuda.empty_cache()
    problem = Problem.from_graph(Graph(nodes, *ends), PARTS)
    _save(problem, folder / kind)
    if find_spec("pymetis"):
        part, seconds = common.timed(lambda: common.metis(problem, 1))
        _save((problem.cut(part), seconds), folder / f"{kind} by METIS")


def _save(value, path):
    path.with_suffix(".part").write_bytes(pickle.dumps(value))
    path.with_suffix(".part").rename(path)


def _load(path):
    return pickle.loads(path.read_bytes())


def multilevel(problem, device):
    goal = Goal(problem.num_parts, problem.imbalance, problem.node_weight.astype(float))
    plan = methods.PartitionOptions("multilevel", "balanced", device, 1, usable_cores())
    return methods.solve(problem, goal, plan).part


def partitioning(kind, device, folder):
    """The time includes the copies to the device and back. KaMinPar's is its own call's."""
    problem = _load(folder / kind)
    part, seconds = common.timed(lambda: multilevel(problem, device))
    cut = problem.cut(part)
    row = {"edges": problem.num_edges, "result": f"cut {cut:,}", "seconds": seconds}
    rivals = {}
    if (by_metis := folder / f"{kind} by METIS").exists():
        rivals["METIS"] = _load(by_metis)
    if is_installed("kaminpar"):
        theirs, their_seconds = peers.kaminpar(problem, 1, usable_cores())
        rivals["KaMinPar"] = problem.cut(theirs), their_seconds
    for name, (their_cut, their_seconds) in rivals.items():
        row |= {f"result / {name}": cut / their_cut, f"time / {name}": seconds / their_seconds}
    return row


def learning(gp, operation, keys, metric, device):
    """One operation on the device and, if that is a GPU, on the CPU."""

    def run(on):
        result, seconds = common.timed(lambda: getattr(gp, operation)(**keys, device=on))
        scores = result.metrics["test"] if hasattr(result, "metrics") else vars(result)
        return result.relationship_count, scores[metric], seconds

    edges, score, seconds = run(device)
    row = {"edges": edges, "result": f"{metric} {score:,.4g}", "seconds": seconds}
    if device != "cpu":
        _, their_score, their_seconds = run("cpu")
        row |= {"result / CPU": score / their_score, "time / CPU": seconds / their_seconds}
    return row


def measured(what, work, device):
    """A row of the table. A failure is a row too, so that one run shows them all."""
    if device != "cpu":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats(device)
    try:
        row = {"what": what} | work()
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        row = {"what": what, "result": f"FAILED: {error!r:.200}"}
    if device != "cpu":
        row["GPU MB"] = torch.cuda.max_memory_allocated(device) // 10**6
    print(row, file=sys.stderr, flush=True)
    return row


def rows(device, size, folder):
    """The tests run beside METIS, which uses one core for each graph. The rest run alone."""
    start = time.monotonic()
    processes = [
        get_context("spawn").Process(target=prepare, args=(kind, size.edges_to_cut, device, folder))
        for kind in generated.KINDS
    ]
    for process in processes:
        process.start()
    yield measured("tests", tests, device)
    for process in processes:
        process.join(None if size == TINY else max(0, start + SECONDS_FOR_TESTS - time.monotonic()))
        process.kill()

    def warm_up():
        nodes, *ends = generated.distinct_edges("social", TINY.edges_to_cut, device)
        multilevel(Problem.from_graph(Graph(nodes, *ends), PARTS), device)

    nodes = size.nodes_to_learn
    gp = GPart.from_files(generated.folder(folder / "labelled", nodes, 10 * nodes, width=64))
    work = {
        f"multilevel on {kind}": partial(partitioning, kind, device, folder)
        for kind in generated.KINDS
    }
    work |= {name: partial(learning, gp, *rest, device) for name, *rest in LEARNING}
    warm_up()
    for what, function in work.items():
        if size == FULL and time.monotonic() > start + SECONDS:
            yield {"what": what, "result": "not run: the time was up"}
        else:
            yield measured(what, function, device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--output", type=Path, default="gpu.md", help="where the table goes")
    options = parser.parse_args()
    device = resolve(options.device)
    name = "No GPU" if device == "cpu" else torch.cuda.get_device_name(device)
    with TemporaryDirectory() as folder:
        os.environ["GPART_HOME"] = folder
        table = [*rows(device, TINY if device == "cpu" else FULL, Path(folder))]
    with options.output.open("w", encoding="utf-8") as file, redirect_stdout(file):
        print(f"{name}, {usable_cores()} cores, torch {torch.__version__}\n")
        common.print_table(table)
    print(options.output.read_text("utf-8"))
    sys.exit(any(row["result"].startswith("FAILED") for row in table))


if __name__ == "__main__":
    main()
