"""The experiments of the Graph-Inception paper, as tables and one figure per graph.

    python -m benchmarks.inception_paper DATA --plots FOLDER
    python -m benchmarks.inception_paper DATA --plots FOLDER --graphs ppi reddit

A graph is a folder in DATA, or else a public data set, which is downloaded.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pyarrow.parquet as pq
import torch

from benchmarks import common
from gpart_neo4j import GPart, datasets
from gpart_neo4j.classification import member
from gpart_neo4j.devices import resolve

PAPER_PARTS = {"ppi": 50, "reddit": 1500, "amazon": 200}
INCEPTION = {"method": "graph-inception", "preset": "paper"}


class Lab:
    """Runs on one graph, each the mean of the seeds."""

    def __init__(self, folder, name, options):
        self.gp, self.options = GPart.from_files(folder), options
        self.parts = PAPER_PARTS.get(name.split("-")[0], 50)
        self.nodes = pq.read_metadata(folder / "nodes.parquet").num_rows

    def run(self, **keys):
        keys |= {"target_property": "category", "split_property": "split"}
        keys |= {"feature_properties": ["features"], "device": self.options.device}
        keys["concurrency"] = torch.get_num_threads()
        if "preset" in keys:
            keys.setdefault("epochs", self.options.epochs)
        results = [self.gp.classify(random_seed=s, **keys) for s in range(self.options.seeds)]
        scores = [100 * r.metrics["test"][r.metric.lower()] for r in results]
        return {
            "score": float(np.mean(scores)),
            "spread": float(np.std(scores)),
            "training, s": float(np.mean([r.compute_millis / 1000 for r in results])),
            "test, s": INFERENCE[-1],
            "curve": [(h["epoch"], h["validation_loss"]) for h in results[0].history],
        }

    def in_parts(self, parts=None, **keys):
        """A batch is a tenth of the graph, so that small parts stay affordable."""
        return self.run(parts=parts or self.parts, batch_size=self.nodes // 10, **keys)


INFERENCE = []


def time_inference():
    """Note how long each final pass over the whole graph takes."""
    original = member._all_logits

    def timed(*arguments):
        start = time.perf_counter()
        logits = original(*arguments)
        INFERENCE.append(time.perf_counter() - start)
        return logits

    member._all_logits = timed


def experiments(lab):
    """For each panel of the figure, its series."""
    deep = {"method": "cluster-gcn", "hidden_size": 64, "epochs": lab.options.epochs}
    return {
        "methods": {
            "Graph-Inception, as published": lab.in_parts(**INCEPTION),
            "Graph-Inception, ours": lab.run(method="graph-inception"),
            "Cluster-GCN": lab.in_parts(method="cluster-gcn", preset="paper"),
            "N-GCN": lab.run(method="n-gcn", preset="paper", epochs=5 * lab.options.epochs),
        },
        "parts": {parts: lab.in_parts(parts, **INCEPTION) for parts in (10, 50, 200, 1000)},
        "K": {scales: lab.in_parts(scales=scales, **INCEPTION) for scales in (1, 2, 3, 4, 5)},
        "layers, in parts": {depth: lab.in_parts(layers=depth, **deep) for depth in (2, 8, 16)},
        "layers, uncut": {
            depth: lab.run(parts=1, layers=depth, **deep | {"epochs": 10 * lab.options.epochs})
            for depth in (2, 8, 16)
        },
    }


def plot(name, found, path):
    figure, (curves, *sweeps) = plt.subplots(1, 4, figsize=(15, 3.4), layout="constrained")
    for method, run in found["methods"].items():
        curves.plot(*zip(*run["curve"], strict=True), label=method)
    curves.set(xlabel="epoch", ylabel="validation loss", xscale="log", yscale="log", title=name)
    curves.legend(fontsize="small")
    for axes, label in zip(sweeps, ("parts", "K", "layers"), strict=True):
        for series in (series for series in found if series.startswith(label)):
            runs = found[series].values()
            ticks = [*map(str, found[series])]
            axes.errorbar(
                ticks,
                [r["score"] for r in runs],
                [r["spread"] for r in runs],
                marker="o",
                label=series,
            )
        axes.set(xlabel=label, ylabel="test score, %")
    sweeps[-1].legend(fontsize="small")
    figure.savefig(path, dpi=80)


def main():
    parser = common.arguments(__doc__, ["amazon-photo", "amazon-computers", "ppi-rebuilt"])
    parser.add_argument("--plots", type=Path, required=True)
    parser.add_argument("--device", default="auto", type=resolve)
    parser.add_argument("--epochs", type=int, default=100, help="the most for a run in parts")
    options = parser.parse_args()
    options.plots.mkdir(parents=True, exist_ok=True)
    time_inference()
    for name in options.graphs:
        with TemporaryDirectory() as download:
            folder = options.data / name
            if not folder.is_dir():
                folder, tables = Path(download), datasets.read(name)
                pq.write_table(tables.nodes, folder / "nodes.parquet")
                pq.write_table(tables.edges, folder / "edges.parquet")
            found = experiments(Lab(folder, name, options))
        plot(name, found, options.plots / f"{name}.png")
        common.print_table(
            [
                {name: series, "": key} | {k: v for k, v in run.items() if k != "curve"}
                for series, runs in found.items()
                for key, run in runs.items()
            ]
        )


if __name__ == "__main__":
    main()
