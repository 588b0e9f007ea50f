"""Time `predict` for one key at a time, and compare its answers with the whole graph's.

python -m benchmarks.by_key DATA --keep FOLDER
"""

import os
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import common, database, generated
from gpart_neo4j import GPart

WARM_UP = 20
LABELLED_SHARE = 0.15


def small_world(folder):
    """100,000 nodes in nested communities, with hubs and ten classes."""
    generated.folder(folder, 100_000, 500_000, width=16)
    nodes = pd.read_parquet(folder / "nodes.parquet", columns=["id", "features", "category"])
    is_labelled = np.random.default_rng(0).random(len(nodes)) < LABELLED_SHARE
    nodes["category"] = nodes.category.astype("Int64").where(is_labelled)
    nodes.to_parquet(folder / "nodes.parquet")
    return folder


def clocked(function, **keys):
    """What `function` returns, its seconds, and this process's CPU seconds."""
    start = time.process_time()
    return *common.timed(lambda: function(**keys)), time.process_time() - start


def measure(gp, folder, options):
    """Train with the defaults, unless the model is there, and answer a sample of the nodes."""
    name = f"{folder.name}-{options.quality}"
    if name not in [model.name for model in gp.models.list()]:
        has_split = "split" in pd.read_parquet(folder / "nodes.parquet")
        gp.classify(
            target_property="category",
            split_property="split" if has_split else None,
            quality=options.quality,
            model_name=name,
        )
    runs = [clocked(gp.predict, model_name=name) for _ in range(2)]
    result, whole_seconds, whole_cpu = min(runs, key=lambda run: run[1])
    whole = result.nodes.sample(WARM_UP + options.keys, random_state=0)
    calls = [clocked(gp.predict, model_name=name, keys=[key]) for key in whole.id][WARM_UP:]
    results, seconds, cpu = zip(*calls, strict=True)
    found, whole = pd.concat([own.nodes for own in results]), whole[WARM_UP:]
    is_same = found.predictedClass.to_numpy() == whole.predictedClass.to_numpy()
    error = abs(found.predictedProbability.to_numpy() - whole.predictedProbability.to_numpy())
    return {
        "graph": folder.name,
        "whole graph, ms": round(1000 * whole_seconds),
        "its CPU ms": round(1000 * whole_cpu),
        "one key, median ms": round(1000 * np.median(seconds)),
        "95th percentile": round(1000 * np.quantile(seconds, 0.95)),
        "median CPU ms": round(1000 * np.median(cpu)),
        "nodes read": round(np.median([own.node_count for own in results])),
        "approximate, %": float(100 * found.isApproximate.mean()),
        "same class, %": float(100 * is_same.mean()),
        "mean change of probability": float(error.mean()),
    }


@contextmanager
def graphs(options):
    """The folders of the chosen graphs, and a folder for what is kept."""
    with TemporaryDirectory() as temporary:
        home = options.keep or Path(temporary)
        yield (
            home,
            (
                small_world(home / "graphs" / name)
                if name == "small-world"
                else options.data / name
                for name in options.graphs
            ),
        )


def files(options):
    """One key at a time, in files"""
    with graphs(options) as (home, folders):
        os.environ["GPART_HOME"] = str(home / "files")
        for folder in folders:
            yield measure(GPart.from_files(folder), folder, options)


def neo4j(options):
    """One key at a time, in Neo4j"""
    with graphs(options) as (home, folders):
        for folder in folders:
            with database.holding(folder, home) as driver:
                yield measure(GPart(driver), folder, options)


if __name__ == "__main__":
    parser = common.arguments(__doc__, ["payments", "small-world"])
    parser.add_argument("--keys", type=int, default=1000, help="how many nodes to answer")
    parser.add_argument("--quality", default="balanced")
    database.add_option(parser)
    common.run_studies(parser, {"files": files, "neo4j": neo4j})
