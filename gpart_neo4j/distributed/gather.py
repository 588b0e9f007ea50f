"""What every rank must know of the whole graph, so that all build the same classifier."""

from collections.abc import Iterable

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Integers

_SAMPLE_VALUES = 1_000_000
_SAMPLE_NODES = (1_000, 20_000)


def of(graph: LocalGraph, names: Iterable[str | None]) -> LocalGraph:
    """All ranks' nodes with the named properties, and no relationships."""
    if graph.ownership.owner is None:
        return graph
    present = [name for name in names if name and name in graph.properties]
    return _pooled(graph, np.arange(len(graph.ownership.owner)), present)


def sample(graph: LocalGraph) -> tuple[LocalGraph, int]:
    """Every n-th of all ranks' nodes with all its properties, and that n."""
    if graph.ownership.owner is None:
        return graph, 1
    first_rows = [column[:100] for column in graph.properties.values()]
    width = max(graph.comm.all_gather(sum(np.mean([*map(np.size, c)]) for c in first_rows)))
    total = len(graph.ownership.owner)
    stride = int(np.ceil(total / np.clip(_SAMPLE_VALUES / max(1, width), *_SAMPLE_NODES)))
    return _pooled(graph, np.arange(0, total, stride), graph.properties), stride


def with_halo(graph: LocalGraph, values: Column) -> Column:
    """From a value for each of this rank's nodes, one for each node of `graph.with_halo()`."""
    if graph.halo is None:
        return values
    theirs = graph.comm.all_to_all([values[nodes] for nodes in graph.halo.sent])
    return np.concatenate([values, *theirs])


def _pooled(graph: LocalGraph, nodes: Integers, names: Iterable[str]) -> LocalGraph:
    ownership, rows, none = (
        graph.ownership,
        graph.ownership.local_index(nodes),
        np.empty(0, np.int32),
    )
    keys = graph.key_digest
    return LocalGraph(
        len(nodes),
        none,
        none,
        properties={
            name: ownership.all_gather(graph.properties[name][rows], nodes) for name in names
        },
        labels={name: ownership.all_gather(has[rows], nodes) for name, has in graph.labels.items()},
        key_digest=None if keys is None else ownership.all_gather(keys[rows], nodes),
        target_labels=graph.target_labels,
        targets=ownership.all_gather(graph.target_mask[rows], nodes),
    )
