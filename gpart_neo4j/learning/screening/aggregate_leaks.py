"""Properties that were computed from the targets of a node's labelled neighbours.

Such a property, like a director's mean revenue, holds a share of each labelled node's own target.
This is the only test that reads the test nodes' targets: without them, no aggregate would match.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import Column, Floats, Indices, Integers, Mask, columns
from gpart_neo4j.graph.numbers import as_numbers
from gpart_neo4j.learning.splits import labelled

_MAX_NODES, _MAX_NEIGHBOURS, _MAX_CLASSES = 200, 500, 20
_MIN_NODES = 5
_MIN_MATCHES = 0.6
"""The others may be stale."""
_MAX_TIES = 0.3
_SIGNIFICANCE = 1e-5
_UNITS = 10.0 ** np.arange(9, -7, -1)
_PRECISION = 1e-6


def aggregate_leaks(
    graph: LocalGraph, all_nodes: LocalGraph, target: Column, is_numeric: bool, names: Sequence[str]
) -> dict[str, list[list[str]]]:
    """Collective. Those of the properties `names` that aggregate `target`, with where they do.

    `target` has a value for each of `all_nodes`. A place is the labels that its nodes share.
    """
    found = dict[str, list[list[str]]]()
    names = graph.comm.union(name for name in names if _has_numbers(graph.properties[name]))
    if not names:
        return found
    for holders, near in _samples(graph, all_nodes, labelled(target) & all_nodes.target_mask):
        nodes, group = np.unique(holders, return_inverse=True)
        aggregates = [*_aggregates(target[near], group, is_numeric)]
        for name in names if aggregates else ():
            own = as_numbers(graph.properties[name][graph.local_index(nodes)])
            values = graph.gather(own, nodes)
            if _is_one_of(values, aggregates):
                labels = _shared(all_nodes.labels, nodes[np.isfinite(values)])
                found.setdefault(name, []).append(labels)
    return found


def _has_numbers(column: Column) -> bool:
    return bool(np.isfinite(as_numbers(column[columns.present(column)][:_MAX_NODES])).any())


def _shared(labels: Mapping[str, Mask], nodes: Integers) -> list[str]:
    return [name for name, has in labels.items() if has[nodes].all()]


def _samples(
    graph: LocalGraph, all_nodes: LocalGraph, is_labelled: Mask
) -> Iterator[tuple[Integers, Integers]]:
    """Collective. For each type and direction, pairs of a node and a labelled neighbour of it.

    They are all the pairs of a few nodes, numbered in the whole graph.
    """
    around, hashes = graph.neighbourhood(), node_hashes(all_nodes)
    number = graph.neighbourhood_values(graph.local_rows(np.arange(all_nodes.num_nodes)))
    is_known, num_types = is_labelled[number], len(graph.type_names) + 1

    def by_type(holder: Indices, near: Indices) -> list[Integers]:
        rows = np.flatnonzero(is_known[near] & (holder < graph.num_nodes))
        code = np.zeros(len(rows), int) if around.type_code is None else around.type_code[rows] + 1
        order = rows[np.argsort(code, kind="stable")]
        bounds = np.bincount(code, minlength=num_types).cumsum()[:-1]
        return np.split(np.stack([holder[order], near[order]]), bounds, axis=1)

    def lowest(nodes: Integers) -> Integers:
        return nodes[np.argsort(hashes[nodes], kind="stable")[:_MAX_NODES]]

    sides = by_type(around.source, around.target), by_type(around.target, around.source)
    for outgoing, incoming in zip(*sides, strict=True):
        both = graph.comm.any(outgoing.size) and graph.comm.any(incoming.size)
        for pairs in [outgoing, incoming, *([np.hstack([outgoing, incoming])] if both else [])]:
            degree = np.bincount(pairs[0])
            fitting = number[np.flatnonzero((degree > 1) & (degree <= _MAX_NEIGHBOURS))]
            chosen = lowest(graph.unique(lowest(fitting)))
            if len(chosen) >= _MIN_NODES:
                own = number[pairs[:, np.isin(number[pairs[0]], chosen)]]
                holders, near = np.hstack(graph.comm.all_gather(own))
                yield holders, near


def _aggregates(
    target: Column, group: Integers, is_numeric: bool
) -> Iterator[tuple[Floats, Floats]]:
    """Each aggregate of each group's targets, with about how far chance would move it."""
    order, count = np.argsort(group, kind="stable"), np.bincount(group)
    starts = count.cumsum() - count
    for y in [target[order]] if is_numeric else _indicators(target[order]):
        low, high, total = (f.reduceat(y, starts) for f in (np.minimum, np.maximum, np.add))
        if np.count_nonzero(high > low) < _MIN_NODES:
            continue
        error = (high - low) / np.sqrt(count)
        yield from [(total / count, error), (total, error * count)]
        if not is_numeric:
            yield 100 * total / count, 100 * error
            continue
        for extreme in (low, high):
            # A list price is often the highest price, but then many sales have that price.
            ties = np.count_nonzero(y == np.repeat(extreme, count)) - len(count)
            if ties <= _MAX_TIES * (len(y) - len(count)):
                yield extreme, error


def _indicators(target: Column) -> Floats:
    """(commonest classes, nodes): 1 where the node has the class."""
    held = [(repr(item), row) for row, own in enumerate(target) for item in columns.items(own)]
    classes, rows = zip(*held, strict=True)
    code = np.unique(classes, return_inverse=True)[1]
    has = sparse.csr_array((np.ones(len(rows)), (code, rows)), (code.max() + 1, len(target)))
    commonest = np.argsort(-np.bincount(code), kind="stable")[:_MAX_CLASSES]
    return np.asarray(has[commonest].toarray().clip(max=1))


def _is_one_of(values: Floats, aggregates: Sequence[tuple[Floats, Floats]]) -> bool:
    """Whether most `values` equal one of the aggregates, perhaps rounded, and not by chance."""
    given = np.isfinite(values)
    values = values[given]
    if len(values) < _MIN_NODES:
        return False
    steps = values / _UNITS[:, None]
    unit = _UNITS[np.isclose(steps, steps.round(), _PRECISION / 10, 0).all(axis=1)].max(initial=0)
    for exact, error in aggregates:
        aggregate, spread = exact[given], error[given]
        # Where the neighbours agree, or the rounding is coarse, an honest input would match too.
        if _matches(values, aggregate, spread > 0):
            return True
        for rounded in (np.floor(aggregate / unit + half) for half in (0, 0.5)) if unit else ():
            if _matches(values, unit * rounded, spread > 4 * unit):
                return True
    return False


def _matches(values: Floats, aggregate: Floats, is_telling: Mask) -> bool:
    is_equal = np.abs(values - aggregate) <= _PRECISION * np.abs(aggregate)
    telling = np.count_nonzero(is_telling)
    if telling < _MIN_NODES or min(is_equal.mean(), is_equal[is_telling].mean()) < _MIN_MATCHES:
        return False
    from scipy.stats import binom

    chance = np.isclose(values[:, None], aggregate, _PRECISION, 0).mean()
    is_sure = binom.sf(is_equal.sum() - 1, len(values), chance) < _SIGNIFICANCE
    return bool(is_sure and is_equal.mean() - chance >= _MIN_MATCHES * (1 - chance))
