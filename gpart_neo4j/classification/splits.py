"""Which labelled nodes train, which validate, and which are held out."""

from typing import NamedTuple

import numpy as np

from gpart_neo4j import columns
from gpart_neo4j.classification.targets import labelled
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Integers, Mask

_HELD_OUT_SHARE = 0.15
_TRAIN, _VALIDATION, _TEST = range(3)
_SPELLINGS = {
    **dict.fromkeys(["train", "training"], _TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev"], _VALIDATION),
    **dict.fromkeys(["test", "testing"], _TEST),
}


class Split(NamedTuple):
    """Node numbers, ascending."""

    train: Integers
    validation: Integers
    test: Integers

    @property
    def seen(self) -> Integers:
        """The nodes whose labels may be looked at."""
        return np.concatenate([self.train, self.validation])

    def sampled(self, stride: int) -> "Split":
        """The same sets, in the graph of every `stride`-th node."""
        return Split(*(nodes[nodes % stride == 0] // stride for nodes in self))


def split(target: Column, eligible: Mask, given: Column | None, seed: int) -> Split:
    """Follow the `given` split, or else draw a stratified one."""
    nodes = np.flatnonzero(eligible & labelled(target))
    rng = np.random.default_rng(seed)
    if given is None:
        role = _stratified(target[nodes], [_VALIDATION, _TEST], rng)
    else:
        role = _roles(given[nodes])
        if not (role == _VALIDATION).any():
            role[role == _TRAIN] = _stratified(target[nodes[role == _TRAIN]], [_VALIDATION], rng)
    return Split(*(nodes[role == wanted] for wanted in (_TRAIN, _VALIDATION, _TEST)))


def _roles(given: Column) -> Integers:
    role = np.full(len(given), -1)
    for row in np.flatnonzero(labelled(given)):
        if (spelling := str(given[row]).strip().casefold()) not in _SPELLINGS:
            raise UsageError(
                f"`split_property` holds {columns.describe(given[row])}, but its values must be "
                "train, val or test."
            )
        role[row] = _SPELLINGS[spelling]
    return role


def _stratified(target: Column, held_out: list[int], rng: np.random.Generator) -> Integers:
    """Deal out each class evenly. Its first node always trains, so no class is lost."""
    first_labels = [repr(columns.items(value)[:1]) for value in target]
    stratum = np.unique(first_labels, return_inverse=True)[1]
    order = np.lexsort((rng.random(len(target)), stratum))
    dealt = np.diff(stratum[order], prepend=-1) == 0
    role = np.full(len(target), _TRAIN)
    for kind in held_out:
        pool = order[dealt & (role[order] == _TRAIN)]
        count = min(len(pool), max(1, round(_HELD_OUT_SHARE * len(target))))
        role[pool[((np.arange(count) + 0.5) * len(pool) / max(1, count)).astype(int)]] = kind
    return role
