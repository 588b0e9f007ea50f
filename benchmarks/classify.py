"""Test scores on the given splits, in percent, beside baselines trained in the same run.

python -m benchmarks.classify DATA [--studies default best recipe rare ppi text]
"""

import shutil
from argparse import Namespace
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch

from benchmarks import baselines, common
from gpart_neo4j import GPart
from gpart_neo4j.runtime.devices import resolve

AMAZON = ["amazon-photo", "amazon-computers"]
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def spread(scores):
    return f"{100 * np.mean(scores):.2f} ± {100 * np.std(scores, ddof=len(scores) > 1):.2f}"


def runs(folder, options, **keys):
    """Every method gets the same input: the features, or else the tags."""
    present = pd.read_parquet(folder / "nodes.parquet").columns
    keys.setdefault("feature_properties", ["features" if "features" in present else "tags"])
    keys |= {"target_property": "category", "split_property": "split", "device": options.device}
    keys["concurrency"] = torch.get_num_threads()
    gp = GPart.from_files(folder)
    return [gp.classify(random_seed=seed, **keys) for seed in range(1, options.seeds + 1)]


def scores(results):
    return [result.metrics["test"][result.metric.lower()] for result in results]


def seconds(results):
    return float(np.median([result.compute_millis / 1000 for result in results]))


def against_baselines(folder, options, results):
    data = baselines.Data.read(folder, results[0].metric)
    sage = baselines.at_best_epoch(
        baselines.train(data, baselines.RESIDUAL_SAGE, options.device, 1)
    )
    return {
        "logistic regression": f"{100 * baselines.logistic_regression(data):.2f}",
        "label propagation": f"{100 * baselines.label_propagation(data):.2f}",
        "residual SAGE": f"{100 * sage:.2f}",
        "standard error": f"{100 * (sage * (1 - sage) / (data.split == 'test').sum()) ** 0.5:.2f}",
    }


@contextmanager
def edited(folder, change):
    with TemporaryDirectory() as copy:
        shutil.copy(folder / "edges.parquet", copy)
        change(pd.read_parquet(folder / "nodes.parquet")).to_parquet(f"{copy}/nodes.parquet")
        yield Path(copy)


def default(options):
    """The default, against three baselines."""
    for name in options.graphs or [*AMAZON, "cora", "actor", "tolokers", "facebook-pages"]:
        results = runs(options.data / name, options)
        row = {"graph": name, "gpart": spread(scores(results)), "seconds": seconds(results)}
        yield row | (
            {} if options.alone else against_baselines(options.data / name, options, results)
        )


def best(options):
    """Quality best."""
    for name in options.graphs or AMAZON:
        results = runs(options.data / name, options, quality="best")
        yield {"graph": name, "gpart": spread(scores(results)), "seconds": seconds(results)}


def recipe(options):
    """The default, against one run of the published recipe in PyG."""
    for name in options.graphs or AMAZON:
        results = runs(options.data / name, options)
        data, shape = baselines.Data.read(options.data / name), baselines.PUBLISHED[name]
        curve = baselines.train(
            data, shape, options.device, 1, options.recipe_epochs, 0.001, normalize=True
        )
        # What the recipe would have answered, had it been stopped after each epoch.
        so_far = curve.test.where(curve.val > curve.val.cummax().shift(fill_value=0)).ffill()
        whole = curve.seconds.max() * 1000 / options.recipe_epochs
        as_good = curve.seconds[so_far >= np.mean(scores(results))]
        yield {
            "graph": name,
            "gpart": spread(scores(results)),
            "seconds": seconds(results),
            "recipe": 100 * baselines.at_best_epoch(curve),
            "its seconds for 1,000 epochs": whole,
            "time ratio": seconds(results) / whole,
            "recipe first as good, s": as_good.min() if len(as_good) else "not in this run",
        }


def rare(options):
    """Average precision on tolokers, with all but 1% of positives left without a split."""

    def thin(nodes):
        positive = np.flatnonzero(nodes.category == nodes.category.value_counts().idxmin())
        kept = round((len(nodes) - len(positive)) / 99)
        nodes.loc[np.random.default_rng(0).permutation(positive)[kept:], "split"] = None
        return nodes

    with edited(options.data / "tolokers", thin) as folder:
        results = runs(folder, options)
        common_class = pd.read_parquet(folder / "nodes.parquet").category.mode()[0]
        flagged = min(int((r.nodes.predictedClass != common_class).sum()) for r in results)
        row = {"gpart": spread(scores(results)), "fewest nodes flagged": flagged}
        yield row | against_baselines(folder, options, results)


def ppi(options):
    """Micro-F1 on ppi-rebuilt, and Cluster-GCN's when given the same time."""
    folder = options.data / "ppi-rebuilt"
    results = runs(folder, options, quality=options.quality)
    row = {"gpart": spread(scores(results)), "seconds": seconds(results)}
    if not options.alone:
        once = Namespace(**vars(options) | {"seeds": 1})
        short, long = (seconds(runs(folder, once, method="cluster-gcn", epochs=e)) for e in (1, 5))
        epochs = max(1, round(1 + 4 * (row["seconds"] - short) / (long - short)))
        rival = runs(folder, options, method="cluster-gcn", epochs=epochs)
        row |= {"Cluster-GCN": spread(scores(rival)), "its seconds": seconds(rival)}
        row |= against_baselines(folder, options, results) if options.device != "cpu" else {}
    yield row


def text(options):
    """facebook-pages from its names and its graph, by TF-IDF and by a text model."""
    for labels in (100, 1000, None):

        def keep(nodes, labels=labels):
            pool = np.random.default_rng(0).permutation(np.flatnonzero(nodes.split != "test"))
            nodes.loc[pool[labels or len(pool) :], "split"] = None
            return nodes

        with edited(options.data / "facebook-pages", keep) as folder:
            row = {"labels": labels or "all"}
            for name, model in {"TF-IDF": None, "text model": options.text_model}.items():
                results = runs(folder, options, feature_properties=["name"], text_model=model)
                row |= {name: spread(scores(results)), f"{name}, s": seconds(results)}
            yield row


STUDIES = {study.__name__: study for study in (default, best, recipe, rare, ppi, text)}


def main():
    parser = common.arguments(__doc__)
    parser.add_argument("--device", default="auto", type=resolve)
    parser.add_argument("--quality", default="balanced", help="for ppi")
    parser.add_argument("--text-model", default=TEXT_MODEL)
    parser.add_argument("--alone", action="store_true", help="leave the baselines out")
    parser.add_argument("--recipe-epochs", type=int, default=1000, help="fewer scales its time up")
    common.run_studies(parser, STUDIES)


if __name__ == "__main__":
    main()
