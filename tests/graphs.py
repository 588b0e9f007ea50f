"""Small graphs whose right answers are known."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import columns


def graph_of(num_nodes, edges, weight=None, **properties):
    source, target = np.array(edges, np.int32).reshape(-1, 2).T
    return LocalGraph(
        num_nodes,
        source,
        target,
        None if weight is None else np.array(weight, float),
        {name: column(values) for name, values in properties.items()},
    )


def column(values):
    return columns.from_values(values.tolist() if isinstance(values, np.ndarray) else list(values))


def ring_of_cliques(count, size):
    """Its best cut into `count` parts is the `count` edges of the ring."""
    inside = [(a, b) for a in range(size) for b in range(a)]
    edges = [(c * size + a, c * size + b) for c in range(count) for a, b in inside]
    edges += [(c * size, (c + 1) % count * size + 1) for c in range(count)]
    return graph_of(count * size, edges)


def grid(side):
    node = np.arange(side * side).reshape(side, side)
    pairs = [(node[:-1], node[1:]), (node[:, :-1], node[:, 1:])]
    return graph_of(side * side, np.vstack([np.c_[a.ravel(), b.ravel()] for a, b in pairs]))


def star(leaves):
    return graph_of(leaves + 1, [(0, leaf) for leaf in range(1, leaves + 1)])


def communities(nodes=600, classes=3, degree=6, affinity=0.9, seed=0):
    """Each node's class, and edges of which the share `affinity` stay within a class."""
    rng = np.random.default_rng(seed)
    y = np.arange(nodes) % classes
    source = rng.integers(nodes, size=nodes * degree // 2)
    same = rng.integers(nodes // classes, size=len(source)) * classes + y[source]
    anywhere = rng.integers(nodes, size=len(source))
    return y, np.c_[source, np.where(rng.random(len(source)) < affinity, same, anywhere)]


def noisy_features(y, signal, width=8, seed=0):
    rng = np.random.default_rng(seed)
    return signal * np.eye(width)[y] + rng.normal(size=(len(y), width))


def write_folder(folder, edges, edge_columns=None, **nodes):
    """A graph folder whose keys run from 0."""
    folder.mkdir(parents=True, exist_ok=True)
    nodes = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in nodes.items()}
    nodes.setdefault("id", list(range(len(next(iter(nodes.values()))))))
    pq.write_table(pa.table(nodes), folder / "nodes.parquet")
    table = pd.DataFrame(edges, columns=["source", "target"]).assign(**edge_columns or {})
    table.to_parquet(folder / "edges.parquet")
    return folder
