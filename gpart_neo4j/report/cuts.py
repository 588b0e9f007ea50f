"""The figures of a partition."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpart_neo4j.graph import Floats, Graph, Indices
from gpart_neo4j.partitioning import metrics
from gpart_neo4j.report.figures import Bar, Bars, Disc, Figure, Heatmap, Network, Table

_MAX_GROUPS = 32
_MAX_TYPES = 20
_LINKS_PER_GROUP = 3


def part_sizes(sizes: Sequence[int], names: Sequence[Any]) -> Figure:
    """A bar for each part's nodes. `names` has one entry for each part."""
    group, labels = _groups(names)
    largest = np.maximum.reduceat(sizes, np.searchsorted(group, np.arange(len(labels)))).tolist()
    note = "Nodes in each part." if len(labels) == len(sizes) else "Nodes in each range's largest."
    bars = [Bar(label, size, f"{size:,}") for label, size in zip(labels, largest, strict=True)]
    return Bars("Part sizes", note, bars, max(sizes))


def from_graph(graph: Graph, part: Indices, names: Sequence[Any]) -> Iterator[Figure]:
    """The figures of the traffic between parts. `names` has one entry for each part."""
    group, labels = _groups(names)
    count, crossing = len(labels), part[graph.source] != part[graph.target]
    weight = np.ones(graph.num_relationships) if graph.weight is None else graph.weight
    cell = group[part[graph.source[crossing]]] * count + group[part[graph.target[crossing]]]
    traffic = np.bincount(cell, weight[crossing], count**2).reshape(count, count)
    yield _map(labels, np.bincount(group[part], minlength=count), traffic + traffic.T)
    yield Heatmap(
        "Traffic between parts",
        "The weight of the cut relationships, from the row's part to the column's.",
        labels,
        traffic.tolist(),
        np.sqrt(traffic / (traffic.max() or 1)).tolist(),
    )
    yield _against_hashing(graph, part, len(names), float(weight.sum()))
    if graph.type_code is not None:
        yield _by_type(graph.type_names, graph.type_code, weight, crossing)


def _groups(names: Sequence[Any]) -> tuple[Any, list[str]]:
    """Group the parts into ranges if there are too many to draw. Return their groups and labels."""
    size = -(-len(names) // _MAX_GROUPS)
    ranges = [names[start : start + size] for start in range(0, len(names), size)]
    labels = [f"{own[0]} to {own[-1]}" if len(own) > 1 else str(own[0]) for own in ranges]
    return np.arange(len(names)) // size, labels


def _against_hashing(graph: Graph, part: Indices, num_parts: int, total: float) -> Figure:
    hashed = np.random.default_rng(0).integers(num_parts, size=graph.num_nodes, dtype=np.int32)
    ours, theirs = metrics.edge_cut(graph, part), metrics.edge_cut(graph, hashed)
    note = "The share of all weight that is cut."
    if 0 < ours < theirs:
        note += f" Placing the nodes by a hash cuts {theirs / ours:,.1f} times as much."
    shares = {"these parts": ours / (total or 1), "a hash": theirs / (total or 1)}
    return Bars("Gain over hashing", note, [Bar(k, v, f"{v:.1%}") for k, v in shares.items()], 1)


def _by_type(names: Sequence[str], code: Indices, weight: Floats, crossing: Any) -> Figure:
    # A type that was first used during the read has the code -1.
    total, cut = (np.bincount(code + 1, w, len(names) + 1)[1:] for w in (weight, weight * crossing))
    ranked = [i for i in np.lexsort((-total, -cut)).tolist() if total[i]]
    more = f" The first {_MAX_TYPES} of {len(ranked):,}." if len(ranked) > _MAX_TYPES else ""
    return Table(
        "Cut by relationship type",
        f"By weight, the most cut first.{more}",
        ["type", "in all", "cut", "share"],
        [[names[i], total[i], cut[i], f"{cut[i] / total[i]:.1%}"] for i in ranked[:_MAX_TYPES]],
    )


def _map(labels: Sequence[str], sizes: Any, between: Any) -> Figure:
    import networkx as nx

    strength = between * (1 - np.eye(len(labels)))
    strength /= strength.max() or 1
    # Lengths within a narrow range keep the discs apart, and the loose ones on the page.
    lengths = nx.from_numpy_array((3 - 2 * np.sqrt(strength)) * (1 - np.eye(len(labels))))
    position = nx.kamada_kawai_layout(lengths)
    strongest = np.argsort(-strength, axis=1)[:, :_LINKS_PER_GROUP].tolist()
    pairs = {(min(a, b), max(a, b)) for a, row in enumerate(strongest) for b in row}
    return Network(
        "Map of the parts",
        "A disc's area is its nodes. Parts that share more lie closer, and lines join each to "
        f"the {_LINKS_PER_GROUP} that it shares most with.",
        [Disc(name, sizes[i] / sizes.max(), *position[i]) for i, name in enumerate(labels)],
        [(a, b, strength[a, b]) for a, b in sorted(pairs) if strength[a, b]],
    )
