"""Link prediction: its quality, its calibration, and how its cost grows.

python -m benchmarks.links DATA [--studies ranks hidden scale] [--graphs ...] [--quality best]
"""

import resource
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from benchmarks.common import arguments, run_studies, timed
from gpart_neo4j.graph import Graph, columns
from gpart_neo4j.learning.tasks.links.fit import fit
from gpart_neo4j.learning.tasks.links.spec import LinkSpec

_TOP_K = 10
_HIDDEN_SHARE = 0.1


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
    for name in options.graphs or ["facebook-pages", "cit-hepph"]:
        whole = load(options.data / name)
        for seed in range(options.seeds):
            is_hidden = np.random.default_rng(seed).random(whole.num_relationships) < _HIDDEN_SHARE
            graph = replace(whole, **whole.relationships(~is_hidden))
            start, spec = time.process_time(), LinkSpec(seed=seed, quality=options.quality)
            fitted = fit(graph, spec, options.device)
            links = fitted.model.predict(graph, _TOP_K, options.device)
            seconds = time.process_time() - start
            missing = _matrix(whole, whole.source[is_hidden], whole.target[is_hidden])
            missing = missing + missing.T if fitted.model.undirected_types else missing
            is_right = missing[links.source, links.target] > 0
            is_likely = links.probability > 0.2
            yield {
                "graph": name,
                "gpart": is_right.sum() / missing.nnz,
                "resource allocation": _allocation_hits(graph, missing) / missing.nnz,
                "reported Hits@10": fitted.metrics["test"]["hitsAt10"],
                "mean probability": links.probability.mean(),
                "share right": is_right.mean(),
                "mean above 0.2": links.probability[is_likely].mean(),
                "share of those right": is_right[is_likely].mean(),
                "CPU s": seconds,
            }


def _matrix(graph, source, target):
    return sparse.csr_array((np.ones(len(source)), (source, target)), (graph.num_nodes,) * 2)


def _allocation_hits(graph, missing):
    """How many of the `missing` links are in the top 10 by exact resource allocation."""
    adj = _matrix(graph, graph.source, graph.target)
    adj = ((adj + adj.T) > 0).astype(np.float32)
    onward, hits = sparse.csr_array(adj / adj.sum(1).clip(1)[:, None]), 0
    for rows in np.array_split(np.arange(graph.num_nodes), graph.num_nodes // 256 + 1):
        score = (adj[rows] @ onward).toarray()
        score[adj[rows].nonzero()] = score[np.arange(len(rows)), rows] = -1
        best = np.argpartition(-score, _TOP_K)[:, :_TOP_K]
        hits += np.count_nonzero(np.take_along_axis(missing[rows].toarray(), best, 1))
    return hits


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
