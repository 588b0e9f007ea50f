"""`gpart embed` by a logistic regression on its vectors, beside the raw features' and GDS's.

python -m benchmarks.embed DATA --studies quality             # from files
python -m benchmarks.embed DATA --studies gds --split test    # from Neo4j, with times

The score is accuracy. For lists of labels it is micro F1, where each node takes as many of its
likeliest labels as it has. The regularisation is chosen on validation.
"""

import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from benchmarks import common, database, gds
from gpart_neo4j import GPart

GRAPHS = ["cora", "amazon-photo", "blogcatalog", "imdb"]
EXCLUDED = ["category", "split"]
COMMAND = "embed --node-labels Node --exclude-properties category,split --write-property gpart"
PROJECT = (
    "CALL gds.graph.project('g', 'Node', {ALL: {type: '*', orientation: 'UNDIRECTED'}},"
    " {nodeProperties: $features})"
)
SHARED = "embeddingDimension: 128, randomSeed: 1, concurrency: 2, writeProperty: $name"
PEERS = {
    "FastRP": f"CALL gds.fastRP.write('g', {{{SHARED}}})",
    "FastRP with features": f"CALL gds.fastRP.write('g', {{{SHARED}, propertyRatio: 0.5,"
    " featureProperties: $features, nodeSelfInfluence: 1.0, iterationWeights: [1.0, 1.0, 1.0]})",
    "node2vec": f"CALL gds.node2vec.write('g', {{{SHARED}}})",
}


@cache
def nodes_of(folder):
    return pd.read_parquet(folder / "nodes.parquet").set_index("id").sort_index()


def score(folder, x, split):
    """The percentage right on `split`. `x` has a row for each node, in the order of their ids."""
    nodes = nodes_of(folder)
    rows = {name: np.flatnonzero(nodes.split == name) for name in ("train", "val", split)}
    y = {name: nodes.category.iloc[own] for name, own in rows.items()}
    is_multi_label = not isinstance(y["train"].iloc[0], str)
    if is_multi_label:
        labels = MultiLabelBinarizer().fit(y["train"])
        y = {name: labels.transform(own) for name, own in y.items()}

    def fit(strength):
        model = LogisticRegression(alpha=strength, max_iter=300)
        model = OneVsRestClassifier(model) if is_multi_label else model
        return model.fit(x[rows["train"]], y["train"])

    def right(model, name):
        if not is_multi_label:
            return float(model.score(x[rows[name]], y[name]))
        rank = (-model.decision_function(x[rows[name]])).argsort(axis=1).argsort(axis=1)
        return float(y[name][rank < y[name].sum(axis=1, keepdims=True)].mean())

    best = max(map(fit, (10, 1, 0.1, 0.01)), key=lambda model: right(model, "val"))
    return 100 * right(best, split)


def raw_features(folder):
    """The stored features or, of a table of properties, what `to_pyg` encodes, standardised."""
    nodes = nodes_of(folder)
    if "features" in nodes:
        return sparse.csr_array(np.stack(nodes.features))
    names = [name for name in nodes if name not in (*EXCLUDED, ":LABEL", "name")]
    if not names:
        return None
    x = GPart.from_files(folder).to_pyg(feature_properties=names).x.numpy()
    is_number = np.abs(x).max(axis=0) > 1
    x[:, is_number] = (x[:, is_number] - x[:, is_number].mean(0)) / x[:, is_number].std(0)
    return sparse.csr_array(x)


def quality(options):
    """The vectors from files, and the raw features."""
    for name in options.graphs:
        folder = options.data / name
        scores = []
        for seed in range(options.seeds):
            result = GPart.from_files(folder).embed(exclude_properties=EXCLUDED, random_seed=seed)
            vectors = np.stack(result.nodes.sort_values("id").embedding)
            scores.append(score(folder, vectors, options.split))
        row = {"graph": name, "gpart": float(np.mean(scores))}
        row["seconds to compute"] = result.compute_millis / 1000
        if (raw := raw_features(folder)) is not None:
            row["raw features"] = score(folder, raw, options.split)
        yield row


def beside_gds(options):
    """From Neo4j to written vectors. gpart's time is that of its whole process."""
    for name in options.graphs:
        folder = options.data / name
        with (
            database.holding(folder, options.keep, gds.install) as driver,
            driver.session() as session,
        ):

            def row(method, seconds, name=name, folder=folder, session=session):
                found = session.run("MATCH (n:Node) RETURN n[$name] ORDER BY n.id", name=method)
                vectors = normalize(np.nan_to_num(np.array(found.value())))
                found = score(folder, vectors, options.split)
                return {"graph": name, "method": method, "score": found, "seconds": seconds}

            # In a database that was kept, the peers' vectors would be gpart's features.
            session.run(
                f"MATCH (n:Node) REMOVE {', '.join(f'n.`{own}`' for own in PEERS)}"
            ).consume()
            words = [sys.executable, "-m", "gpart_neo4j", *COMMAND.split()]
            yield row("gpart", common.timed(lambda w=words: subprocess.check_output(w))[1])
            GPart(driver).remove_result("gpart")
            for method, call in PEERS.items():
                features = ["features"] if "$features" in call else []
                if features and "features" not in nodes_of(folder):
                    continue
                steps = (PROJECT, call, "CALL gds.graph.drop('g') YIELD graphName")
                given = {"name": method, "features": features}
                _, seconds = common.timed(
                    lambda steps=steps, given=given: [
                        session.run(q, given).consume() for q in steps
                    ]
                )
                yield row(method, seconds)


if __name__ == "__main__":
    parser = common.arguments(__doc__, GRAPHS)
    parser.add_argument("--split", choices=["val", "test"], default="val", help="the nodes scored")
    database.add_option(parser)
    common.run_studies(parser, {"quality": quality, "gds": beside_gds})
