"""Figures of an embedding: how alike related nodes are, and some nodes' nearest neighbours."""

from collections.abc import Iterator, Mapping

import numpy as np

from gpart_neo4j.graph import Column, Matrix, SelectedGraph
from gpart_neo4j.graph.outputs import EMBEDDING
from gpart_neo4j.report.figures import Bar, Bars, Figure, Table

_PAIRS = 10_000
_EXAMPLES, _NEAREST = 8, 3


def figures(graph: SelectedGraph, vectors: Matrix, rows: Mapping[str, Column]) -> Iterator[Figure]:
    """`vectors` and `rows` have a row for each of the graph's target nodes."""
    if len(vectors) > 1:
        yield _similarities(graph, vectors)
        if keys := [own for name, own in rows.items() if name != EMBEDDING]:
            yield _nearest(vectors, keys)


def _similarities(graph: SelectedGraph, vectors: Matrix) -> Bars:
    is_target, rng = graph.target_mask, np.random.default_rng(0)
    joined = is_target[graph.source] & is_target[graph.target] & (graph.source != graph.target)
    edges = rng.permutation(np.flatnonzero(joined))[:_PAIRS]
    first, step = rng.integers(len(vectors), size=_PAIRS), rng.integers(1, len(vectors), _PAIRS)
    pairs = {
        "related nodes": (np.cumsum(is_target) - 1)[[graph.source[edges], graph.target[edges]]],
        "any two nodes": np.array([first, (first + step) % len(vectors)]),
    }
    means = {
        name: float(np.vdot(vectors[a], vectors[b])) / len(a)
        for name, (a, b) in pairs.items()
        if len(a)
    }
    return Bars(
        "Similarity",
        "The mean cosine of the vectors of pairs of nodes.",
        [Bar(name, max(0, mean), f"{mean:.2f}") for name, mean in means.items()],
        1,
    )


def _nearest(vectors: Matrix, keys: list[Column]) -> Table:
    def name(row: int) -> str:
        return str(next((own[row] for own in keys if own[row] is not None), row))

    count, table = min(_NEAREST, len(vectors) - 1), []
    for row in np.random.default_rng(0).permutation(len(vectors))[:_EXAMPLES].tolist():
        cosine = vectors @ vectors[row]
        cosine[row] = -np.inf
        nearest = np.argsort(-cosine)[:count].tolist()
        table.append([name(row), *(f"{name(own)} ({cosine[own]:.2f})" for own in nearest)])
    return Table(
        "Nearest nodes",
        "Some nodes at random, and those with the most similar vectors.",
        ["node", *(f"nearest {rank + 1}" for rank in range(count))],
        table,
    )
