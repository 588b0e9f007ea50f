"""How often an explanation names the planted cause first, and what removing its reasons does.

python -m benchmarks.explanations [--causes ...] [--nodes 2000] [--quality balanced]

Each graph has people, who know each other and pay shops. One input decides the class, and the
others are noise. A node counts if its answer is right and a single input decided its class.
"""

import argparse
import os
import time
from collections import namedtuple
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import common
from gpart_neo4j import GPart

Planted = namedtuple("Planted", "nodes edges causes")
"""`causes` maps a person's key to the property and the neighbour's key that decided its class."""
CAUSES = ["own property", "neighbour's property", "neighbour's class", "relationship property"]
RARE = 0.08
REMOVED = 2


def planted(cause, people=2000, seed=0):
    rng, shops = np.random.default_rng(seed), people // 2
    person, shop = np.arange(people), people + np.arange(shops)
    nodes = pd.concat(
        [
            pd.DataFrame(
                {"id": person, ":LABEL": "Person", "age": rng.normal(45, 12, people)}
            ).assign(
                income=rng.lognormal(10, 0.5, people),
                plan=rng.choice(["free", "basic", "plus"], people),
                isVerified=rng.random(people) < 0.5,
            ),
            pd.DataFrame({"id": shop, ":LABEL": "Shop", "rating": rng.uniform(1, 5, shops)}).assign(
                isBlocked=rng.random(shops) < 2 * RARE
            ),
        ],
        ignore_index=True,
    )
    count = rng.integers(2, 7, people)
    paid = pd.DataFrame({"source": person.repeat(count), "target": rng.choice(shop, count.sum())})
    paid = paid.drop_duplicates().assign(type="PAID")
    is_large = rng.random(len(paid)) < 2 * RARE
    paid["amount"] = rng.uniform(5, 100, len(paid)) * np.where(is_large, 0.1, 1) + 500 * is_large
    paid["hour"] = rng.uniform(0, 24, len(paid))
    knows = pd.DataFrame({"source": person.repeat(2), "target": rng.choice(person, 2 * people)})
    edges = pd.concat([paid, knows.assign(type="KNOWS")], ignore_index=True)
    split = rng.choice(["train", "val", "test"], people, p=[0.6, 0.2, 0.2])

    if cause == "own property":
        y = (nodes.age[:people] > 45).to_numpy()
        causes = dict.fromkeys(person.tolist(), ("age", None))
    elif cause == "neighbour's class":
        # Everyone has a partner, with whom they share a class that nothing else tells.
        pairs = rng.permutation(person).reshape(-1, 2)
        y = np.empty(people, bool)
        y[pairs] = rng.random((len(pairs), 1)) < 0.5
        married = pd.DataFrame(pairs, columns=["source", "target"]).assign(type="MARRIED")
        edges = pd.concat([edges, married], ignore_index=True)
        both = np.r_[pairs, pairs[:, ::-1]].tolist()
        causes = {a: ("risky", b) for a, b in both if split[b] != "test"}
    else:
        name = "isBlocked" if cause == "neighbour's property" else "amount"
        is_cause = nodes.isBlocked[paid.target].to_numpy(bool) if name == "isBlocked" else is_large
        y = np.isin(person, paid.source[is_cause])
        only = paid[is_cause].drop_duplicates("source", keep=False)
        causes = {a: (name, b) for a, b in zip(only.source, only.target, strict=True)}
    return Planted(nodes.join(pd.DataFrame({"risky": y, "split": split})), edges, causes)


def opened(folder, nodes, edges):
    folder.mkdir(exist_ok=True)
    nodes.to_parquet(folder / "nodes.parquet")
    edges.to_parquet(folder / "edges.parquet")
    return GPart.from_files(folder)


def ranked_first(graph, answers):
    """The share of the rightly answered nodes whose first reason is the cause."""
    answers = answers[answers.id.isin(graph.causes)]
    right = answers[answers.predictedClass == graph.nodes.risky[answers.id].to_numpy()]
    firsts = [[(r["property"], r["neighbor"]) for r in own[:1]] for own in right.explanation]
    return np.mean([[graph.causes[key]] == own for key, own in zip(right.id, firsts, strict=True)])


def random_reasons(graph, key, count, rng):
    """Any of a person's own values, relationships, and values on or behind those."""
    edges, names = graph.edges, graph.nodes.drop(columns=["id", ":LABEL", "split"])
    found = [("property", name, None) for name in names.loc[key].dropna().index if name != "risky"]
    for _, edge in edges[(edges.source == key) | (edges.target == key)].iterrows():
        other = edge.source + edge.target - key
        found += [("neighbor property", name, other) for name in names.loc[other].dropna().index]
        found += [("relationship property", name, other) for name in edge[3:].dropna().index]
        found.append(("relationship", None, other))
    return [found[i] for i in rng.permutation(len(found))[:count]]


def without(graph, reasons, rng):
    """The tables without each node's reasons. A value is replaced by another node's."""
    nodes, edges = graph.nodes.copy(), graph.edges.copy()
    for key, (kind, name, other) in ((k, one) for k, own in reasons.items() for one in own):
        between = edges.source.isin([key, other]) & edges.target.isin([key, other])
        if kind == "relationship":
            edges = edges[~between]
        elif kind == "relationship property":
            edges.loc[between, name] = rng.choice(graph.edges[name].dropna())
        else:
            nodes.loc[key if other is None else other, name] = rng.choice(
                graph.nodes[name].dropna()
            )
    return nodes, edges


def removal(graph, answers, folder, rng, trials=4):
    """The mean fall in the answer's probability without the top reasons, and without random ones.

    Each trial edits the tables around a few nodes, so that their edits hardly meet, and predicts.
    """
    falls = {"top": [], "random": []}
    explained = answers[answers.id.isin(graph.causes)].set_index("id")
    for _ in range(trials):
        chosen = explained.sample(len(answers) // 40, random_state=rng)
        top = {
            key: [(r["kind"], r["property"], r["neighbor"]) for r in own[:REMOVED]]
            for key, own in chosen.explanation.items()
        }
        random = {key: random_reasons(graph, key, len(own), rng) for key, own in top.items()}
        for name, reasons in {"top": top, "random": random}.items():
            gp = opened(folder / "edited", *without(graph, reasons, rng))
            after = gp.predict(model_name="planted").nodes.set_index("id").loc[chosen.index]
            is_same = after.predictedClass == chosen.predictedClass
            held = after.predictedProbability.where(is_same, 1 - after.predictedProbability)
            falls[name] += (chosen.predictedProbability - held).tolist()
    return {name: float(np.mean(own)) for name, own in falls.items()}


def measure(cause, folder, people=2000, quality="balanced", seed=0, trials=4):
    graph = planted(cause, people, seed)
    gp = opened(folder / "graph", graph.nodes, graph.edges)
    keys = {"target_property": "risky", "split_property": "split", "quality": quality}
    trained = gp.classify(**keys, model_name="planted", replace_model=True, random_seed=seed)
    start = time.process_time()
    answers = gp.predict(model_name="planted", explain=True).nodes
    seconds = time.process_time() - start
    falls = removal(graph, answers, folder, np.random.default_rng(seed), trials)
    return {
        "cause": cause,
        "test accuracy": trained.metrics["test"]["accuracy"],
        "most important property": next(
            e["name"] for e in trained.importance if "property" in e["kind"]
        ),
        "ranked first": float(ranked_first(graph, answers)),
        "fall without the top reasons": falls["top"],
        "without random ones": falls["random"],
        "CPU seconds": seconds,
    }


def summary(seeds):
    return seeds.mean() if seeds.dtype == float else ", ".join(seeds.unique())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--causes", nargs="+", default=CAUSES, choices=CAUSES)
    parser.add_argument("--nodes", type=int, default=2000, help="how many people")
    parser.add_argument("--quality", default="balanced")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        os.environ["GPART_HOME"] = folder  # The models are saved there.
        rows = [
            measure(cause, Path(folder), options.nodes, options.quality, seed)
            for cause in options.causes
            for seed in range(options.seeds)
        ]
    means = pd.DataFrame(rows).groupby("cause", sort=False).agg(summary).reset_index()
    common.print_table(means.to_dict("records"))


if __name__ == "__main__":
    main()
