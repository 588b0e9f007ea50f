"""How the files in this folder were made. It runs only with gpart 0.1, commit e1204a2::

    PYTHONPATH=CHECKOUT_OF_0.1 python make.py

The networks are narrow so that the files stay small. Never make them again with later code.
"""

import json
import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gpart_neo4j import GPart
from gpart_neo4j.model_file import FORMAT_VERSION

HERE = Path(__file__).parent
NODES, LABELLED, PARTS = 480, 300, 3
KINDS = np.array(["ash", "birch", "cedar"])
EVERY_ENCODER = ["size", "position", "history", "seen", "colour", "code", "notes"]

_SMALL = {"target_property": "kind", "feature_properties": ["size", "position"], "hidden_size": 8}
_WEIGHTED = {"relationship_weight_property": "strength"}
CLASSIFIERS = {
    "default": _SMALL | _WEIGHTED | {"feature_properties": EVERY_ENCODER},
    "multi-label": _SMALL | {"target_property": "topics", "quality": "fast"},
    "gcn": _SMALL | _WEIGHTED | {"method": "gcn"},
    "sage": _SMALL | {"method": "sage"},
    "cluster-gcn": _SMALL | _WEIGHTED | {"method": "cluster-gcn"},
    "n-gcn": _SMALL | _WEIGHTED | {"method": "n-gcn"},
    "stacked": _SMALL | _WEIGHTED | {"layers": 2, "quality": "fast", "epochs": 60},
    "paper": _SMALL | _WEIGHTED | {"preset": "paper", "epochs": 80},
}
GAP_MODELS = {"gap-features": {"feature_properties": ["position"]}, "gap-structure": {}}


def write_graph(rng):
    y = rng.integers(3, size=NODES)

    def hint():
        """The class for about half of the nodes, and another for the rest."""
        return np.where(rng.random(NODES) < 0.3, y, rng.integers(3, size=NODES))

    words = np.array(
        [
            "root",
            "bark",
            "leaf",
            "seed",
            "twig",
            "moss",
            "sap",
            "bud",
            "cone",
            "trunk",
            "grove",
            "shade",
        ]
    )
    notes = [" ".join(words[(4 * k + rng.integers(7, size=14)) % 12]) for k in hint()]
    notes[-1] = "root " * 3990 + "shade " * 4000
    size = (hint() + rng.normal(size=NODES)).round(2)
    size[-3:] = 1e9, -1e9, np.nan
    start = datetime(2020, 1, 6, tzinfo=UTC)
    topics = [[KINDS[k], *(["evergreen"] if k == 2 or rng.random() < 0.1 else [])] for k in y]
    nodes = {
        "id": np.arange(NODES),
        "size": size,
        "position": (1.2 * np.eye(4)[y] + rng.normal(size=(NODES, 4))).round(1).tolist(),
        "history": [(k + rng.normal(size=rng.integers(1, 9))).round(1).tolist() for k in hint()],
        "seen": [
            start + timedelta(days=int(rng.integers(700)), hours=int(8 * k + rng.integers(8)))
            for k in hint()
        ],
        "colour": np.array(["red", "green", "blue"])[hint()],
        "code": ["aab"[k] + "".join(rng.choice(list("ab"), 14)) for k in hint()],
        "notes": notes,
        "kind": [*KINDS[y[:LABELLED]], *[None] * (NODES - LABELLED)],
        "topics": topics[:LABELLED] + [None] * (NODES - LABELLED),
    }
    source = rng.integers(NODES, size=3 * NODES)
    alike = np.array([rng.choice(np.flatnonzero(y == k)) for k in y[source]])
    target = np.where(rng.random(len(source)) < 0.7, alike, rng.integers(NODES, size=len(source)))
    edges = {
        "source": source,
        "target": target,
        "type": [f"T{k}" for k in rng.geometric(0.3, len(source)).clip(max=8)],
        "strength": (rng.uniform(0.5, 2, len(source)) + (y[source] == y[target])).round(1),
    }
    (HERE / "graph").mkdir(exist_ok=True)
    for name, table in (("nodes", nodes), ("edges", edges)):
        pq.write_table(pa.table(table), HERE / "graph" / f"{name}.parquet", compression="zstd")
    return {"kind": KINDS[y], "topics": topics}


def write_without_targets(folder):
    nodes = pq.read_table(HERE / "graph" / "nodes.parquet").drop_columns(["kind", "topics"])
    pq.write_table(nodes, folder / "nodes.parquet")
    pq.write_table(pq.read_table(HERE / "graph" / "edges.parquet"), folder / "edges.parquet")


def main(scratch):
    assert FORMAT_VERSION == 1
    os.environ["GPART_HOME"] = str(scratch / "home")
    answers = {f"truth/{k}": v for k, v in write_graph(np.random.default_rng(0)).items()}
    write_without_targets(scratch)
    gp, unlabelled = GPart.from_files(HERE / "graph"), GPart.from_files(scratch)
    for name, keys in CLASSIFIERS.items():
        gp.classify(model_name=name, concurrency=1, **keys)
        answers[f"{name}/class"] = gp.predict(model_name=name).nodes["predictedClass"]
        alone = unlabelled.predict(model_name=name).nodes
        answers[f"{name}/class without labels"] = alone["predictedClass"]
        answers[f"{name}/probability without labels"] = alone["predictedProbability"]
    for name, keys in GAP_MODELS.items():
        gp.train_gap(model_name=name, parts=PARTS, concurrency=1, **keys)
        cut = gp.partition(model_name=name, parts=PARTS, refine=False, concurrency=1)
        answers[f"{name}/part"] = cut.nodes["partitionId"]
    descriptions = {}
    for name in CLASSIFIERS | GAP_MODELS:
        gp.models.export_file(name, HERE / f"{name}.safetensors", overwrite=True)
        descriptions[name] = gp.models.describe(name).description
    pd.DataFrame(answers).to_parquet(HERE / "answers.parquet", compression="zstd")
    (HERE / "descriptions.json").write_text(json.dumps(descriptions) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
