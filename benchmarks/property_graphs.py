"""Test scores in percent and CPU seconds on every labelled graph, beside trees on typed paths.

python -m benchmarks.property_graphs DATA [--studies scores cost] [--quality Q]

A graph's entry below only says what its task is. gpart gets no setting and no metric.
"""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks import common, path_trees
from benchmarks.classify import spread
from gpart_neo4j import GPart

METRICS = {
    "company-fraud": "average_precision",
    "tolokers": "average_precision",
    "payments": "average_precision",
    "f1-seasons": "roc_auc",
    "minesweeper": "roc_auc",
    "blogcatalog": "f1_micro",
    "imdb": "f1_micro",
    **dict.fromkeys(["acm", "aifb", "freebase-films", "cora", "actor"], "accuracy"),
    **dict.fromkeys(["amazon-photo", "amazon-computers", "facebook-pages"], "accuracy"),
}
# In aifb a name spells out the class. The published task on facebook-pages has only the tags.
UNUSED = {"aifb": ["name"], "facebook-pages": ["name"]}


def cpu_timed(function, *arguments, **keys):
    start = time.process_time()
    return function(*arguments, **keys), time.process_time() - start


def trees(folder, metric, seed):
    """The script's test score. For lists, its threshold is chosen on validation."""
    nodes, edges = (pd.read_parquet(folder / f"{name}.parquet") for name in ("nodes", "edges"))
    split, edges = nodes.split, edges if "type" in edges else edges.assign(type="")
    if not (split == "val").any():
        spared = split[split == "train"].sample(frac=0.15, random_state=seed).index
        split = split.mask(split.index.isin(spared), "val")
    classes = [np.atleast_1d(own) for own in nodes.category[split.notna()]]
    known = MultiLabelBinarizer().fit_transform(classes)
    y = np.zeros((len(nodes), known.shape[1]))
    y[split.notna()] = known
    unused = ["id", ":LABEL", "category", "split", *UNUSED.get(folder.name, [])]
    features = nodes.drop(columns=unused, errors="ignore")
    probability = path_trees.probabilities(features, edges, y, split, seed)
    val, test = (split.dropna().to_numpy() == name for name in ("val", "test"))

    def f1(rows, threshold):
        return metrics.f1_score(known[rows], probability[rows] > threshold, average="micro")

    if metric == "f1_micro":
        return f1(test, max(np.linspace(0.1, 0.7, 13), key=lambda own: f1(val, own)))
    if metric == "accuracy":
        return np.mean(known[test].argmax(axis=1) == probability[test].argmax(axis=1))
    return getattr(metrics, f"{metric}_score")(known[test, 1], probability[test, 1])


def scores(options):
    """The default, against the trees."""
    GPart.from_files(options.data / "cora").classify(target_property="category", quality="fast")
    for name in options.graphs or METRICS:
        folder, metric, seeds = options.data / name, METRICS[name], range(1, options.seeds + 1)
        keys = {"target_property": "category", "split_property": "split", "concurrency": 1}
        keys |= {"exclude_properties": UNUSED.get(name), "quality": options.quality}
        ours = [cpu_timed(GPart.from_files(folder).classify, **keys, random_seed=s) for s in seeds]
        theirs = [cpu_timed(trees, folder, metric, seed) for seed in seeds]
        tests = [result.metrics["test"] for result, _ in ours]
        seconds, their_seconds = (np.median([own for _, own in runs]) for runs in (ours, theirs))
        yield {
            "graph": name,
            "metric": metric,
            "gpart": spread([test[metric] for test in tests]),
            "macro-F1": spread([test["f1_macro"] for test in tests]),
            "trees": spread([score for score, _ in theirs]),
            "seconds": seconds,
            "time ratio": seconds / their_seconds,
        }


def cost(options):
    """pole, with only the target named."""
    for seed in range(1, options.seeds + 1):
        with TemporaryDirectory() as home:
            os.environ["GPART_HOME"] = home
            keys = {"target_property": "last_outcome", "quality": options.quality, "concurrency": 1}
            gp = GPart.from_files(options.data / "pole")
            result, seconds = cpu_timed(gp.classify, **keys, model_name="m", random_seed=seed)
            size = sum(path.stat().st_size for path in Path(home).rglob("*.safetensors"))
        accuracy = 100 * result.metrics["test"]["accuracy"]
        yield {"seed": seed, "accuracy": accuracy, "seconds": seconds, "MB": size / 1e6}


def main():
    parser = common.arguments(__doc__)
    parser.add_argument("--quality", default="balanced")
    common.run_studies(parser, {"scores": scores, "cost": cost})


if __name__ == "__main__":
    main()
