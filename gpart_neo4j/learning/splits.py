"""Which labelled nodes train, which validate, and which are held out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Floats, Integers, Mask, columns

_HELD_OUT_SHARE = 0.15
TRAIN, VALIDATION, TEST = range(3)
_SPELLINGS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
}


class Split(NamedTuple):
    """The training, validation and test nodes, each in ascending order."""

    train: Integers
    validation: Integers
    test: Integers

    @property
    def seen(self) -> Integers:
        """The training and validation nodes, whose targets may be looked at."""
        return np.concatenate([self.train, self.validation])

    def sampled(self, stride: int) -> "Split":
        """The same sets, in the graph of every `stride`-th node."""
        return Split(*(nodes[nodes % stride == 0] // stride for nodes in self))


def labelled(column: Column) -> Mask:
    """Which nodes have a value to learn from. Blank text, as a CSV import leaves it, is none."""
    has = columns.present(column)
    if column.dtype == object:
        has[has] = [not isinstance(own, str) or bool(own.strip()) for own in column[has].tolist()]
    return has


def split(
    target: Column,
    eligible: Mask,
    given: Column | None,
    hashes: Integers,
    classes_of: Callable[[Column], Column] = np.asarray,
) -> Split:
    """Follow the `given` split, or else draw a stratified one by the nodes' random `hashes`."""
    nodes = np.flatnonzero(eligible & labelled(target))
    nodes = nodes[np.argsort(hashes[nodes], kind="stable")]
    return _divide(
        nodes, given, lambda own, held_out: _stratified(classes_of(target[own]), held_out)
    )


def is_split(values: Column) -> bool:
    """Whether all the values name a set, as those of a split property do."""
    return len(values) > 0 and all(str(value).strip().casefold() in _SPELLINGS for value in values)


def split_by_time(target: Column, eligible: Mask, given: Column | None, times: Floats) -> Split:
    """Follow the `given` split, or else hold out the latest nodes. Equal times stay together."""
    nodes = np.flatnonzero(eligible & labelled(target))
    return _divide(nodes, given, lambda own, held_out: _by_time(times[own], held_out))


def marked_test(given: Column) -> Mask:
    """Which nodes the user's split holds out."""
    return np.asarray(roles(given) == TEST)


def _divide(
    nodes: Integers, given: Column | None, draw: Callable[[Integers, list[int]], Integers]
) -> Split:
    """Divide `nodes` as `given`. `draw` holds out whichever sets that leaves to be chosen."""
    if given is None:
        role = draw(nodes, [VALIDATION, TEST])
    else:
        role = roles(given[nodes])
        if not (role == VALIDATION).any():
            role[role == TRAIN] = draw(nodes[role == TRAIN], [VALIDATION])
    return Split(*(np.sort(nodes[role == wanted]) for wanted in (TRAIN, VALIDATION, TEST)))


def roles(given: Column) -> Integers:
    """The set that each value of a split property names, or -1."""
    role = np.full(len(given), -1)
    rows = np.flatnonzero(labelled(given))
    role[rows] = [_SPELLINGS.get(str(own).strip().casefold(), -1) for own in given[rows].tolist()]
    if len(unknown := rows[role[rows] < 0]):
        raise UsageError(
            f"`split_property` holds {columns.describe(given[unknown[0]])}, but its values must be "
            "train, val or test."
        )
    return role


def _by_time(times: Floats, held_out: list[int]) -> Integers:
    """Each node's set. Each period begins at the time that brings it nearest to its share."""
    distinct, counts = np.unique(times, return_counts=True)
    starts = np.flatnonzero(np.isfinite(distinct))[1:]
    share_before = (np.cumsum(counts) - counts) / max(1, len(times))
    role = np.full(len(times), TRAIN)
    # Where the times run short, validation is served first.
    for number, kind in enumerate(held_out[: len(starts)]):
        remaining = len(held_out) - number
        possible = starts[: max(1, len(starts) - remaining + 1)]
        miss = np.abs(share_before[possible] - (1 - _HELD_OUT_SHARE * remaining))
        start = possible[miss.argmin()]
        role[times >= distinct[start]], starts = kind, starts[starts > start]
    return role


def _stratified(target: Column, held_out: list[int]) -> Integers:
    """Each node's set. The first nodes of each class are held out, and its last always trains.

    The nodes come in random order, so adding or removing one changes the set of only a few.
    """
    classes = [[*map(repr, columns.items(value))] for value in target]
    _, stratum, size = np.unique(
        [repr(items[:1]) for items in classes], return_inverse=True, return_counts=True
    )
    rank = np.empty(len(target))
    rank[np.argsort(stratum, kind="stable")] = np.arange(len(target))
    quantile = (rank - (np.cumsum(size) - size)[stratum] + 0.5) / size[stratum]
    last = {item: node for node, items in enumerate(classes) for item in items}
    pool = np.argsort(quantile, kind="stable")
    pool = pool[~np.isin(pool, list(last.values()))]
    role, count = np.full(len(target), TRAIN), max(1, round(_HELD_OUT_SHARE * len(target)))
    # Where the pool runs short, validation is served first.
    pool = pool[: count * len(held_out)][::-1]
    for number, kind in enumerate(held_out):
        role[pool[number * count : (number + 1) * count]] = kind
    return role
