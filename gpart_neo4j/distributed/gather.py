"""What every rank must know of the whole graph, so that all build the same classifier."""

from collections.abc import Iterable

import numpy as np

from gpart_neo4j.graph import Column, Graph, Integers

_SAMPLE_VALUES = 1_000_000
_SAMPLE_NODES = (1_000, 20_000)


def of(graph: Graph, names: Iterable[str | None]) -> Graph:
    """All ranks' nodes with the named properties, and no relationships."""
    if graph.share.owner is None:
        return graph
    present = [name for name in names if name and name in graph.properties]
    return _pooled(graph, np.arange(len(graph.share.owner)), present)


def sample(graph: Graph) -> tuple[Graph, int]:
    """Every n-th of all ranks' nodes with all its properties, and that n."""
    if graph.share.owner is None:
        return graph, 1
    first_rows = [column[:100] for column in graph.properties.values()]
    width = max(graph.share.team.gather(sum(np.mean([*map(np.size, c)]) for c in first_rows)))
    total = len(graph.share.owner)
    stride = int(np.ceil(total / np.clip(_SAMPLE_VALUES / max(1, width), *_SAMPLE_NODES)))
    return _pooled(graph, np.arange(0, total, stride), graph.properties), stride


def with_halo(graph: Graph, values: Column) -> Column:
    """From a value for each of this rank's nodes, one for each node of `graph.with_halo()`."""
    if graph.halo is None:
        return values
    theirs = graph.share.team.exchange([values[nodes] for nodes in graph.halo.sent])
    return np.concatenate([values, *theirs])


def _pooled(graph: Graph, nodes: Integers, names: Iterable[str]) -> Graph:
    share, rows, none = graph.share, graph.share.local(nodes), np.empty(0, np.int32)
    keys = graph.key_digest
    return Graph(
        len(nodes),
        none,
        none,
        properties={name: share.pooled(graph.properties[name][rows], nodes) for name in names},
        labels={name: share.pooled(has[rows], nodes) for name, has in graph.labels.items()},
        key_digest=None if keys is None else share.pooled(keys[rows], nodes),
        focus_labels=graph.focus_labels,
        focus=share.pooled(graph.answered()[rows], nodes),
    )
