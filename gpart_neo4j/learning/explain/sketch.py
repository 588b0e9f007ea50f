"""Measures the effects of any number of inputs on every node in a fixed number of passes.

It is a count sketch (Charikar et al. 2002). In each round, an input's hash puts it in one of a few
buckets, and each pass occludes one bucket. An input matters to a node if the node's score falls in
just those passes that occlude it. Matching pursuit then finds the strongest inputs one by one.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Floats, Integers, Mask

ROUNDS = 16
_BITS = 3
BUCKETS = 2**_BITS
PASSES = ROUNDS * BUCKETS
_STEPS = 7
_MIN_GROUP = 2
_ODDS = 10
_NEAR_CHANCE = 2


class Effects(NamedTuple):
    """The inputs, and groups of inputs, that were found to matter. Each has a row for each."""

    input: Integers
    """The input or, for a group, its strongest member."""
    size: Integers
    """How many inputs it stands for."""
    effect: Floats
    """How far the node's score falls without them."""
    is_sure: Mask
    """Whether the effect stands out from what chance gives to the best of the node's inputs."""


def bucket_of(hashes: Integers, round_: int | Integers) -> Integers:
    return np.asarray((hashes >> (_BITS * round_)) & (BUCKETS - 1))


def strongest_effects(
    scores: Floats, node: Integers, hashes: Integers, group: Integers, site: Integers
) -> Effects:
    """The few inputs that account for most of the changes in each node's score.

    `scores` is (nodes, ROUNDS, BUCKETS). The other arguments have a row for each input of each
    node. Many small effects are lost in the noise one by one, so the inputs with one `group`
    number, which must belong to one node, also compete as a whole. -1 is no group. Inputs at one
    `site`, such as a neighbour, become likelier once one of them has been found.
    """
    members = _candidates(group)
    first = members.indices[members.indptr[:-1]]
    owner, size = node[first], np.diff(members.indptr)
    rounds = np.arange(ROUNDS)
    cells = (node[:, None] * ROUNDS + rounds) * BUCKETS + bucket_of(hashes[:, None], rounds)
    starts = np.arange(0, cells.size + 1, ROUNDS)
    single = sparse.csr_array(
        (np.ones(cells.size), cells.ravel(), starts), (len(node), scores.size)
    )
    design = members @ single
    norm = np.sqrt((design.power(2).sum(axis=1) - ROUNDS * size**2 / BUCKETS).clip(min=1))
    # The best of many inputs looks strong by chance, so each is judged among those of its sort.
    sort = 3 * owner + (group[first] >= 0) + (size > 1)
    chance = np.sqrt(2 * np.log(_ODDS * np.bincount(sort)[sort]))

    residual, found = scores.mean(axis=2, keepdims=True) - scores, []
    is_open = np.ones(len(owner), np.bool_)
    for step in range(_STEPS):
        alone = single @ residual.ravel()
        fit = members @ alone / norm
        best = _argmax_by(owner, np.where(is_open, np.abs(fit) / chance, -1))
        best = best[is_open[best]]
        is_open[best] = False
        _remove(residual, design[best].sum(axis=0).reshape(scores.shape))
        # Each step has taken one of a round's dimensions, and so a share of every other effect.
        kept = (1 - 1 / (BUCKETS - 1)) ** step
        noise = np.sqrt(np.square(residual).mean(axis=(1, 2)) * BUCKETS / (BUCKETS - 2))
        is_sure = np.abs(fit[best]) > chance[best] * noise[owner[best]]
        chosen = members[best].tocoo()
        strongest = chosen.col[_argmax_by(chosen.row.astype(np.int64), alone[chosen.col])]
        is_near = np.isin(site, site[strongest[is_sure & (size[best] == 1)]]) & (site >= 0)
        chance[: len(node)][is_near] = _NEAR_CHANCE
        found.append((strongest, size[best], (fit * size / norm)[best] / kept, is_sure))
    return Effects(*map(np.concatenate, zip(*found, strict=True)))


def _candidates(group: Integers) -> sparse.csr_array:
    """(candidates, inputs): a row for each input, and then one for each group."""
    count = len(group)
    groups = sparse.csr_array((np.ones(count), (group + 1, np.arange(count))))[1:]
    large = groups[np.diff(groups.indptr) >= _MIN_GROUP]
    return sparse.vstack([sparse.eye_array(count, format="csr"), large], "csr")


def _argmax_by(key: Integers, values: Floats) -> Integers:
    """For each distinct key, the position of its first largest value."""
    top = np.full(key.max(initial=0) + 1, -np.inf)
    np.maximum.at(top, key, values)
    largest = np.flatnonzero(values == top[key])
    return largest[np.unique(key[largest], return_index=True)[1]]


def _remove(residual: Floats, counts: Floats) -> None:
    """Project `counts` out of each round separately, since each round has other stand-ins."""
    counts = counts - counts.mean(axis=2, keepdims=True)
    length = np.square(counts).sum(axis=2, keepdims=True).clip(min=1e-9)
    residual -= counts * (residual * counts).sum(axis=2, keepdims=True) / length
