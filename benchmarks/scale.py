"""Large generated graphs, as whole processes. FOLDER keeps them and their databases: about 12 GB.

python -m benchmarks.scale FOLDER [--studies partition small_heap reddit_import reddit ranks]
python -m benchmarks.scale FOLDER --studies partition_on_ranks [--edges 5000000] [--parhip PATH]
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse

from benchmarks import common, database, generated
from gpart_neo4j.datasets.public import graph_tables
from gpart_neo4j.partitioning.native.libraries import _write_metis_text
from gpart_neo4j.partitioning.problem import Problem

REDDIT = {"nodes": 233_000, "edges": 57_300_000, "width": 602, "classes": 41}
WRITE = ("--write-property", "answer", "--overwrite")
CLASSIFY = ("classify", "--target-property", "category", "--feature-properties", "features")


def measured(*words):
    estimate = common.gpart(*words, "--estimate").result["bytesExpected"]
    run = common.gpart(*words)
    stages = {"read": "preProcessingMillis", "compute": "computeMillis", "write": "writeMillis"}
    return run, {
        "seconds": run.seconds,
        **{name: run.result[key] / 1000 for name, key in stages.items()},
        "peak GB": run.peak / 1e9,
        "estimate / peak": estimate / run.peak,
    }


def partition(options):
    """From Neo4j to 16 written parts, with a 2 GB heap."""
    for nodes in (500_000, 5_000_000):
        edges = 10 * nodes
        folder = generated.folder(options.data / f"social-{nodes}", nodes, edges)
        with database.holding(folder, options.data / "databases", bulk=True) as driver:
            driver.execute_query("MATCH ()-[r]->() RETURN max(id(r))")  # Fills the page cache.
            run, row = measured("partition", "--parts", 16, *WRITE)
        each = {"microseconds each": 1e6 * run.seconds / edges, "bytes each": run.peak // edges}
        yield {"relationships": edges} | row | each | {"cut": run.result["cutFraction"]}


def small_heap(options):
    """With a 256 MB heap."""
    keep, hub = options.data / "databases", options.data / "hub"
    hub.mkdir(parents=True, exist_ok=True)
    leaves = np.arange(1, 1_000_001)
    tables = graph_tables(np.stack([0 * leaves, leaves]), weight=np.ones(len(leaves) + 1))
    pq.write_table(tables.nodes, hub / "nodes.parquet")
    pq.write_table(tables.edge_sheets[0].sheet.table, hub / "edges.parquet")
    with database.holding(hub, keep, heap="256m", bulk=True):
        yield {"graph": "a hub of 1M"} | measured("partition", "--parts", 16, *WRITE)[1]
        some = ("--node-query", "MATCH (n:Node) WHERE n.id % 10 = 0 RETURN n")
        yield {"graph": "a tenth of it"} | measured("partition", "--parts", 16, *some, *WRITE)[1]
    wide = generated.folder(options.data / "embeddings", 30_000, 300_000, width=1536)
    with database.holding(wide, keep, heap="256m"):
        yield {"graph": "30,000 embeddings of 1,536"} | measured(
            *CLASSIFY, "--quality", "fast", *WRITE
        )[1]


def reddit_files(folder):
    """Distinct edges, in the files that Reddit comes in."""
    if not (folder / "reddit_graph.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        nodes, rng = REDDIT["nodes"], np.random.default_rng(1)
        place = rng.permutation(nodes)
        own = generated.labelled(place, REDDIT["width"], REDDIT["classes"])
        # Three edges in four join nodes that lie within a class's width of each other.
        source = rng.integers(nodes, size=int(1.03 * REDDIT["edges"]))
        reach = np.where(rng.random(len(source)) < 0.75, nodes // REDDIT["classes"], nodes // 2)
        target = (source + 1 + rng.integers(reach)) % nodes
        ends = np.argsort(place).astype(np.int32)[np.stack([source, target])]
        once = sparse.csr_array((np.ones(len(source), np.float32), tuple(ends)), (nodes, nodes))
        split = rng.choice([1, 2, 3], nodes, p=[0.66, 0.1, 0.24])
        features, label = own["features"].astype(float), own["category"]
        np.savez(folder / "reddit_data.npz", feature=features, label=label, node_types=split)
        sparse.save_npz(folder / "reddit_graph.npz", (once + once.T).tocoo(), compressed=False)
    return folder


def reddit_import(options):
    """`gpart import reddit`, on generated files of its size."""
    files = reddit_files(options.data / "reddit")
    with database.holding(None, options.data / "databases" / "reddit"):
        run = common.gpart("import", "reddit", "--root", files)
    created = run.result["relationshipsCreated"]
    yield {"relationships": created, "seconds": run.seconds, "peak GB": run.peak / 1e9}


def reddit(options):
    """From that database to written labels."""
    with database.holding(None, options.data / "databases" / "reddit"):
        run, row = measured(*CLASSIFY, "--split-property", "split", *WRITE)
    counts = {"nodes": run.result["nodeCount"], "relationships": run.result["relationshipCount"]}
    yield counts | row


def torchrun(ranks):
    launcher = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node", str(ranks))
    return (sys.executable, *launcher * (ranks > 1))


def parhip_cut(program, folder, ranks):
    """ParHIP's cut into 16 parts, with its preset for social graphs. `mpirun` lies beside it."""
    if not (folder / "graph.metis").exists():
        _write_metis_text(Problem.from_graph(common.load_graph(folder.parent), 16), folder)
    mpirun = [program.with_name("mpirun"), "--oversubscribe", "--allow-run-as-root", "-n", ranks]
    keys = ["graph.metis", "--k=16", "--imbalance=3", "--preconfiguration=fastsocial"]
    line = [*map(str, [*mpirun, program, *keys])]
    log = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True).stdout
    return int(re.search(r"final edge cut (\d+)", log)[1])


def partition_on_ranks(options):
    """From files to 16 parts. The peak is that of one process with its child, or of one rank."""
    nodes = options.edges // 10
    folder = generated.folder(options.data / f"social-{nodes}", nodes, options.edges)
    for ranks in (1, 2, 4):
        run = common.gpart("partition", "--graph", folder, "--parts", 16, launcher=torchrun(ranks))
        peak = run.largest if ranks > 1 else run.peak
        row = {"ranks": ranks, "cut": run.result["edgeCut"], "peak GB": peak / 1e9}
        if options.parhip and ranks > 1:
            (folder / ".parhip").mkdir(exist_ok=True)
            row["ParHIP's cut"] = parhip_cut(options.parhip, folder / ".parhip", ranks)
        yield row


def ranks(options):
    """One process beside two ranks, from Neo4j to written labels. MB above a tiny run."""
    keys = (*CLASSIFY, "--partition-property", "region", *WRITE)
    folder = generated.folder(options.data / "ranks", 60_000, 600_000, width=602)
    with database.holding(folder, options.data / "databases"):
        for name, launcher in {"one process": torchrun(1), "two ranks": torchrun(2)}.items():
            tiny = ("--node-query", "MATCH (n:Node) WHERE n.id < 300 RETURN n", "--epochs", 1)
            idle = common.gpart(*keys, *tiny, launcher=launcher).largest
            run = common.gpart(*keys, launcher=launcher)
            yield {
                "": name,
                "accuracy": 100 * run.result["metrics"]["test"]["accuracy"],
                "seconds": run.seconds,
                "MB per process": (run.largest - idle) // 10**6,
            }


STUDIES = (partition, small_heap, reddit_import, reddit, partition_on_ranks, ranks)

if __name__ == "__main__":
    parser = common.arguments(__doc__)
    parser.add_argument("--edges", type=int, default=50_000_000, help="for partition_on_ranks")
    parser.add_argument("--parhip", type=Path, help="the program, from conda-forge's kahip")
    common.run_studies(parser, {study.__name__: study for study in STUDIES})
