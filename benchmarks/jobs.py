"""The jobs that `benchmarks.against` runs in each checkout. It imports only public names."""

import hashlib
import json
import sys
import time
from pathlib import Path

from gpart_neo4j import GPart

REPEATABLE = {"concurrency": 1, "device": "cpu"}
TARGET = {"target_property": "category", "split_property": "split"}


def classify(graph, **keys):
    def job(data):
        result = GPart.from_files(data / graph).classify(**TARGET, **REPEATABLE, **keys)
        scores = [
            {name: round(value, 6) for name, value in own.items() if isinstance(value, float)}
            for own in result.metrics.values()
        ]
        return result.nodes.to_json(double_precision=6), scores, result.left_out

    return job


def save_and_predict(data):
    classify("f1-seasons", model_name="saved", quality="fast")(data)
    result = GPart.from_files(data / "f1-seasons").predict(model_name="saved", **REPEATABLE)
    return result.nodes.to_json(double_precision=6), result.left_out


def partition(graph, **keys):
    return lambda data: (
        GPart.from_files(data / graph).partition(parts=8, **REPEATABLE, **keys).nodes.to_json()
    )


def reuse_gap(name, **keys):
    def job(data):
        gp = GPart.from_files(data / "cora")
        gp.train_gap(parts=8, model_name=name, **REPEATABLE, **keys)
        return partition("cora", method="gap", model_name=name)(data)

    return job


def to_pyg(data):
    exported = GPart.from_files(data / "tolokers").to_pyg(**TARGET)
    return [exported[name].numpy().tobytes() for name in ("x", "y", "edge_index", "train_mask")]


JOBS = {
    "to-pyg": to_pyg,
    "classify": classify("cora"),
    "classify-lists": classify("imdb", quality="fast"),
    "classify-rare": classify("company-fraud"),
    "classify-parts": classify("actor", method="sage", parts=6, epochs=5),
    "classify-stacked": classify("company-fraud", method="graph-inception", layers=2, epochs=5),
    "classify-paper": classify("minesweeper", preset="paper", epochs=1, hidden_size=16),
    **{name: classify("cora", method=name, epochs=20) for name in ("gcn", "cluster-gcn", "n-gcn")},
    "predict": save_and_predict,
    "partition": partition("cit-hepph"),
    "multilevel": partition("email-enron", method="multilevel"),
    "gap": partition("cora", method="gap"),
    "gap-batches": partition("cora", method="gap", embedder="gcn", batch_size=1000, epochs=20),
    "gap-structure": reuse_gap("structure", epochs=2),
    "gap-features": reuse_gap("features", epochs=20, feature_properties=["features"]),
}


def main(data, *names):
    found = {}
    for name in names:
        start = time.perf_counter()
        answer = JOBS[name](Path(data))
        seconds = time.perf_counter() - start
        found[name] = hashlib.sha256(repr(answer).encode()).hexdigest()[:16], seconds
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
