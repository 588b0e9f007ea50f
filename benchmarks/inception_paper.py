"""The experiments of the Graph-Inception paper, as tables and one figure per graph.

    python -m benchmarks.inception_paper DATA --plots FOLDER
    python -m benchmarks.inception_paper DATA --plots FOLDER --graphs ppi reddit

A graph is a folder in DATA, or else a public data set, which is downloaded.
"""

import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pyarrow.parquet as pq
import torch

from benchmarks import common
from gpart_neo4j import GPart, datasets
from gpart_neo4j.learning.inputs.builder import InputBuilder
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.runtime.devices import resolve

PAPER_PARTS = {"ppi": 50, "reddit": 1500, "amazon": 200}
DEPTHS = (2, 6, 12)


class Lab:
    """Runs on one graph, each the mean of the seeds."""

    def __init__(self, folder, name, options):
        self.gp, self.options, self._done = GPart.from_files(folder), options, {}
        self.parts = PAPER_PARTS.get(name.split("-")[0], 50)
        self.nodes = pq.read_metadata(folder / "nodes.parquet").num_rows

    def run(self, **keys):
        keys |= {"target_property": "category", "split_property": "split"}
        keys |= {"feature_properties": ["features"], "device": self.options.device}
        keys["concurrency"] = torch.get_num_threads()
        if (known := tuple(sorted(map(str, keys.items())))) not in self._done:
            self._done[known] = self._measure(keys)
            print(keys, self._done[known] | {"curve": ""}, file=sys.stderr)
        return self._done[known]

    def in_parts(self, parts=None, **keys):
        """A batch is a tenth of the graph, so that small parts stay affordable."""
        return self.run(parts=parts or self.parts, batch_size=self.nodes // 10, **keys)

    def _measure(self, keys):
        results, training, tests = [], [], []
        for seed in range(self.options.seeds):
            with timing_inference() as seconds:
                results.append(self.gp.classify(random_seed=seed, **keys))
            training.append(results[-1].compute_millis / 1000 - sum(seconds))
            tests.append(max(seconds))  # A wide network may have followed the first one.
        scores = [100 * r.metrics["test"][r.metric.lower()] for r in results]
        return {
            "score": float(np.mean(scores)),
            "spread": float(np.std(scores, ddof=len(scores) > 1)),
            "training, s": float(np.mean(training)),
            "test, s": float(np.median(tests)),
            "curve": [(h["epoch"], h["validation_loss"]) for h in results[0].history],
        }


@contextmanager
def timing_inference():
    """The seconds that each trained network then takes from encoded features to all logits."""
    seconds, fit = [], Trainer.fit

    def fit_and_time(trainer, *arguments, **keys):
        run, inputs = fit(trainer, *arguments, **keys), InputBuilder(trainer.data)
        seconds.append(
            common.timed(lambda: run.member.outputs(inputs, trainer.budget, trainer.data.wanted))[1]
        )
        return run

    with patch.object(Trainer, "fit", fit_and_time):
        yield seconds


def experiments(lab):
    """For each panel of the figure, its series. Our form keeps its defaults."""
    epochs, width = lab.options.epochs, lab.options.width
    alike = {"preset": "paper", "hidden_size": width, "epochs": epochs}
    inception = alike | {"method": "graph-inception", "scales": 4}
    deep = {"method": "cluster-gcn", "preset": "paper", "hidden_size": width // 2}
    return {
        "methods": {
            "Graph-Inception, as published": lab.in_parts(**inception),
            "Graph-Inception, ours": lab.run(method="graph-inception"),
            "Cluster-GCN": lab.in_parts(method="cluster-gcn", **alike),
            "N-GCN": lab.run(method="n-gcn", preset="paper", epochs=5 * epochs, parts=1),
        },
        "parts": {k: lab.in_parts(k, **inception) for k in (10, 50, 200, 1000)},
        "K": {k: lab.in_parts(**inception | {"scales": k}) for k in (1, 2, 3, 4, 5)},
        # Both take as many steps.
        "layers, in parts": {n: lab.in_parts(layers=n, epochs=epochs // 2, **deep) for n in DEPTHS},
        "layers, uncut": {n: lab.run(parts=1, layers=n, epochs=5 * epochs, **deep) for n in DEPTHS},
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
    parser.add_argument("--epochs", type=int, default=20, help="the most for a run in parts")
    parser.add_argument("--width", type=int, default=64, help="the paper gives none")
    options = parser.parse_args()
    options.plots.mkdir(parents=True, exist_ok=True)
    for name in options.graphs:
        with TemporaryDirectory() as download:
            folder = options.data / name
            if not folder.is_dir():
                folder, tables = Path(download), datasets.read(name)
                pq.write_table(tables.nodes, folder / "nodes.parquet")
                pq.write_table(tables.edge_sheets[0].sheet.table, folder / "edges.parquet")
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
