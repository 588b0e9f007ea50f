"""Link prediction: its quality, its calibration, and how its cost grows.

python -m benchmarks.links DATA [--studies ranks hidden scale] [--graphs ...] [--quality best]

`hidden` goes from Neo4j to written relationships, on one thread. Its CPU seconds are those of the
server and of gpart's whole process.
"""

import os
import resource
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import torch
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from benchmarks import database, gds
from benchmarks.common import arguments, gpart, run_studies, timed
from gpart_neo4j.graph import Graph, columns
from gpart_neo4j.learning.tasks.links.fit import fit
from gpart_neo4j.learning.tasks.links.spec import LinkSpec
from gpart_neo4j.server import EmbeddedServer

_TOP_K = 10
_COMMAND = f"predict-links --top-k {_TOP_K} --concurrency 1"
_HIDDEN_SHARE = 0.1
_IS_UNDIRECTED = {"facebook-pages": True, "cit-hepph": False}


def load(folder):
    """A graph folder whose keys run from 0, with its types, its properties and its split."""
    edges, nodes = (pd.read_parquet(folder / f"{name}.parquet") for name in ("edges", "nodes"))
    codes, names = pd.factorize(edges["type"]) if "type" in edges else (None, ())
    return Graph(
        len(nodes),
        edges.source.to_numpy(np.int32),
        edges.target.to_numpy(np.int32),
        properties={
            name: columns.from_values([*map(_plain, nodes[name])])
            for name in nodes
            if name not in ("id", "split")
        },
        type_names=tuple(names),
        type_code=codes,
        relationship_properties={"split": edges.split.to_numpy(object)} if "split" in edges else {},
    )


def _plain(value):
    return value.tolist() if isinstance(value, np.ndarray) else value


def ranks(options):
    """Filtered ranks against all candidates, on the official splits"""
    for name in options.graphs or ["codex-s", "wn18rr", "fb15k-237"]:
        graph = load(options.data / name)
        for seed in range(options.seeds):
            spec = LinkSpec(split_property="split", seed=seed, quality=options.quality)
            start = time.process_time()
            fitted, fit_seconds = timed(lambda: fit(graph, spec, options.device))  # noqa: B023
            _, seconds = timed(lambda: fitted.model.predict(graph, _TOP_K, options.device))  # noqa: B023
            test = fitted.metrics["test"]
            yield {
                "graph": name,
                "validation MRR": fitted.metrics["validation"]["mrr"],
                **{f"{own.name} alone": own.validation_score for own in fitted.candidates},
                "test MRR": test["mrr"],
                "Hits@1": test["hitsAt1"],
                "Hits@10": test["hitsAt10"],
                "fit s": fit_seconds,
                "predict s": seconds,
                "CPU s": time.process_time() - start,
            }


def hidden(options):
    """A tenth of the links hidden before the run: the share of them in their source's top 10"""
    for name in options.graphs or _IS_UNDIRECTED:
        yield from _hidden_from(options.data / name, options.quality)


def _hidden_from(original, quality):
    name = original.name
    whole, edges = load(original), pd.read_parquet(original / "edges.parquet")
    is_hidden = np.random.default_rng(0).random(len(edges)) < _HIDDEN_SHARE
    known, missing = (
        _matrix(whole, whole.source[own], whole.target[own]) for own in (~is_hidden, is_hidden)
    )
    missing = missing + missing.T if _IS_UNDIRECTED.get(name) else missing

    def row(method, source, target, probability=None, seconds=""):
        found = _matrix(whole, source, target)
        right, near = (missing * own for own in (found, found + found.T))
        return {
            "graph": name,
            "method": method,
            "Hits@10": right.nnz / missing.nnz,
            "in either direction": near.nnz / missing.nnz,
            "share right": right.nnz / found.nnz,
            "mean probability": float(np.mean(probability)) if probability else "",
            "CPU s": seconds,
        }

    with TemporaryDirectory() as temporary:
        (folder := Path(temporary) / name).mkdir()
        shutil.copy(original / "nodes.parquet", folder)
        edges[~is_hidden].to_parquet(folder / "edges.parquet", index=False)
        with database.holding(folder, prepare=gds.install) as driver, driver.session() as own:
            yield from (row(*each) for each in _written_links(own, folder, quality))
    yield row("resource allocation", *_by_allocation(known))


def _matrix(graph, source, target):
    return sparse.csr_array((np.ones(len(source)), (source, target)), (graph.num_nodes,) * 2)


def _by_allocation(known):
    """The ends of each node's top 10 by exact resource allocation."""
    adj, nodes = ((known + known.T) > 0).astype(np.float32), np.arange(known.shape[0])
    onward, best = sparse.csr_array(adj / adj.sum(1).clip(1)[:, None]), []
    for rows in np.array_split(nodes, len(nodes) // 256 + 1):
        score = (adj[rows] @ onward).toarray()
        score[adj[rows].nonzero()] = score[np.arange(len(rows)), rows] = -1
        best.append(np.argpartition(-score, _TOP_K)[:, :_TOP_K].flatten())
    return nodes.repeat(_TOP_K), np.concatenate(best)


def _written_links(session, folder, quality):
    """For each method: its name, its links' ends and probabilities, and its CPU seconds."""
    server = psutil.Process(EmbeddedServer(Path(os.environ["GPART_HOME"])).status().pid)

    def spent():
        return sum(server.cpu_times()[:2]) + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def written(method, start):
        seconds = spent() - start
        lists = "collect(a.id), collect(b.id), collect(r.probability)"
        return method, *session.run(f"MATCH (a)-[r:{method}]->(b) RETURN {lists}").single(), seconds

    for own in dict.fromkeys([quality, "fast"]):
        start, method = spent(), f"gpart_{own}"
        gpart(*_COMMAND.split(), "--quality", own, "--write-relationship-type", method)
        yield written(method, start)
    has_features = _store_features(session, pd.read_parquet(folder / "nodes.parquet"))
    for method, is_tuned in {"GDS_plain": False, "GDS_tuned": True}.items():
        start = spent()
        for query in gds.link_pipeline(has_features, is_tuned):
            session.run(query, topK=_TOP_K, type=method).consume()
        yield written(method, start)


def _store_features(session, nodes):
    """GDS reads only numbers, so it gets the principal components of any tags, at no charge."""
    if "tags" not in nodes:
        return False
    words = [[*tags, category] for tags, category in zip(nodes.tags, nodes.category, strict=True)]
    x = normalize(MultiLabelBinarizer(sparse_output=True).fit_transform(words))
    session.run(
        "UNWIND range(0, size($ids) - 1) AS i MATCH (n:Node {id: $ids[i]}) SET n.features = $x[i]",
        ids=nodes.id.tolist(),
        x=TruncatedSVD(64, random_state=0).fit_transform(x).tolist(),
    ).consume()
    return True


def scale(options):
    """The top 10 for every node of the first tenth of a graph, and then of all of it"""
    for name in options.graphs or ["web-cnr-2000"]:
        whole = load(options.data / name)
        for graph in whole.subgraph(np.arange(whole.num_nodes) < whole.num_nodes // 10), whole:
            start, spec = time.process_time(), LinkSpec(quality=options.quality)
            fitted, fit_seconds = timed(lambda: fit(graph, spec, options.device))  # noqa: B023
            _, seconds = timed(lambda: fitted.model.predict(graph, _TOP_K, options.device))  # noqa: B023
            yield {
                "graph": name,
                "nodes": graph.num_nodes,
                "relationships": graph.num_relationships,
                "validation Hits@10": fitted.metrics["validation"]["hitsAt10"],
                "fit s": fit_seconds,
                "predict s": seconds,
                "CPU s": time.process_time() - start,
                "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
            }


if __name__ == "__main__":
    parser = arguments(__doc__, seeds=1)
    parser.add_argument("--quality", default="balanced", choices=["fast", "balanced", "best"])
    parser.add_argument("--device", type=torch.device, default="cpu")
    run_studies(parser, {"ranks": ranks, "hidden": hidden, "scale": scale})
