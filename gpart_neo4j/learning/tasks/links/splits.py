"""Which relationships are the input, which validate, and which are held out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Integers, Mask, hashing
from gpart_neo4j.learning.screening.reasons import Reasons
from gpart_neo4j.learning.splits import TEST, TRAIN, VALIDATION, roles
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.multigraph import KeyedGraph, Multigraph, Triples
from gpart_neo4j.learning.tasks.links.restatements import Restatements

_MIN_PAIRS = 8
_MIN_SHARE, _MAX_SHARE, _ENOUGH = 0.05, 0.15, 1000
"""Each drawn set has the share of the pairs that gives it enough, within these bounds."""
_MIN_TWIN_OVERLAP = 0.8
_MIN_MIRRORED = 0.95
_ONE_RESTATED_IN = 4


class LinkSplit(NamedTuple):
    train: Triples
    """The input, of all types."""
    validation: Triples
    test: Triples
    """Distinct relationships that are to be predicted, in a random order."""
    is_restated: Mask
    """Which validation links are still restated in the input. They teach, and are not scored."""
    left_out: Reasons


def split(
    keyed: KeyedGraph, whole: Multigraph, is_target: Mask, given: Column | None, seed: int
) -> LinkSplit:
    """Follow the `given` split, and draw by the keys of the ends what it leaves open.

    A drawn relationship is held out with its copies, its reverse, and those of a type that mirrors
    its own. A given split may put a reverse into training, as benchmarks of knowledge graphs do,
    unless the relationships to predict are simply stored in both directions.
    """
    triples = source, relation, target = keyed.triples
    low, high = np.minimum(source, target), np.maximum(source, target)
    family = _families(low * whole.num_nodes + high, relation, whole.num_relations)[relation]
    pair = whole.code(low, family, high)
    salted = hashing.mix(keyed.keys ^ hashing.mix(np.array([seed % 2**63])))
    hashes = hashing.mix(hashing.mix(salted[low] + family) + salted[high])
    is_undirected = whole.inverse[relation] == relation
    identity = np.where(is_undirected, whole.code(low, relation, high), whole.code(*triples))
    role = np.full(triples.size, TRAIN) if given is None else roles(given[keyed.rows])
    left_out: Reasons = []
    if count := np.count_nonzero((role < 0) & is_target):
        reason = f"{count:,} have no value in it, so they are evidence, and are not scored"
        left_out.append(("relationships without the split property", reason))
    if given is not None:
        is_mutual = whole.has(target, relation, source)[is_target & ~is_undirected]
        is_mirrored = is_mutual.sum() > _MIN_MIRRORED * len(is_mutual)
        role = _highest(role.clip(TRAIN), pair if is_mirrored else identity)
    if not (is_target & (role == VALIDATION)).any():
        is_free = is_target & (_highest(role, pair) == TRAIN)
        drawn = _drawn(hashes, is_free, [VALIDATION, TEST] if given is None else [VALIDATION])
        role = np.maximum(role, drawn)
    if not (is_target & (role == TRAIN)).any():
        raise UsageError("`split_property` marks none of the relationships to predict as 'train'.")

    def scored(wanted: int) -> Triples:
        rows = np.flatnonzero(is_target & (role == wanted))
        rows = rows[np.unique(identity[rows], return_index=True)[1]]
        return triples.take(rows[np.argsort(hashing.mix(hashes[rows]), kind="stable")])

    train, validation, test = triples.take(role == TRAIN), scored(VALIDATION), scored(TEST)
    inputs = np.sort(whole.code(*train))
    reverses = (whole.code(*own[::-1]) for own in (validation, test))
    if easy := sum(segments.is_in(inputs, own).sum() for own in reverses):
        reason = (
            f"the reverses of {easy:,} held-out relationships are marked 'train', so they are "
            "evidence, which makes those easy to find"
        )
        left_out.append(("holding out reverses", reason))
    sets = LinkSplit(train, validation, test, np.zeros(validation.size, np.bool_), left_out)
    if given is not None:
        return sets
    return _without_restatements(sets, whole, scored(TRAIN), keyed.types)


def _without_restatements(
    sets: LinkSplit, whole: Multigraph, links: Triples, types: Sequence[str]
) -> LinkSplit:
    """Take the paths that give the held-out links away out of the input.

    Some validation links keep theirs, or a new path of that kind would not count as evidence.
    """
    restatements = Restatements(whole, links)
    if not (found := restatements.spelled_out(types)):
        return sets
    keeps = (np.arange(sets.validation.size) % _ONE_RESTATED_IN == 1) & np.isin(
        sets.validation.relation, restatements.heads
    )
    steps = restatements.steps(sets.validation.take(~keeps).joined(sets.test))
    train = sets.train.take(~np.isin(whole.code(*sets.train), whole.code(*steps)))
    reason = (
        f"{len(found):,} kinds of path, such as {found[0]}, hardly ever occur without the "
        "relationship itself, so they were held out with it"
    )
    left_out = [*sets.left_out, ("paths that restate a relationship", reason)]
    return sets._replace(train=train, is_restated=keeps, left_out=left_out)


def _drawn(hashes: Integers, is_free: Mask, held_out: list[int]) -> Integers:
    """Each relationship's set. The free pairs with the lowest hashes are held out."""
    pairs = segments.distinct(hashes[is_free])
    if len(pairs) < _MIN_PAIRS:
        raise UsageError(
            f"the relationships to learn from join {len(pairs)} pairs of nodes, and predicting "
            f"links needs at least {_MIN_PAIRS}."
        )
    count = round(len(pairs) * np.clip(_ENOUGH / len(pairs), _MIN_SHARE, _MAX_SHARE))
    rank = segments.find(pairs[: count * len(held_out)], hashes)
    return np.asarray(np.array([*held_out, TRAIN])[rank // count])


def _highest(role: Integers, group: Integers) -> Integers:
    """The most strictly held-out set that any relationship of the same group is in."""
    for kind in (VALIDATION, TEST):
        is_held = segments.is_in(np.sort(group[role == kind]), group)
        role = np.where(is_held, role.clip(kind), role)
    return role


def _families(pair: Integers, relation: Integers, size: int) -> Integers:
    """A number for each relation, shared by those that join much the same pairs.

    Such as PARENT_OF and CHILD_OF.
    """
    row, relation = np.divmod(segments.distinct(pair * size + relation), size)
    row = np.cumsum(np.diff(row, prepend=-1) > 0)
    joins = sparse.csr_array((np.ones(len(row)), (row, relation)), (len(row) + 1, size))
    shared = (joins.T @ joins).toarray()
    larger = np.maximum.outer(shared.diagonal(), shared.diagonal()).clip(1)
    return connected_components(shared >= _MIN_TWIN_OVERLAP * larger)[1].astype(np.int64)
