"""Fits the rankers on the validation links, and says what each source of evidence adds."""

from collections.abc import Sequence

import numpy as np
import torch

from gpart_neo4j.graph import Integers, Matrix, hashing
from gpart_neo4j.learning.ensemble import Candidate
from gpart_neo4j.learning.tasks.links.evidence import COLUMNS, FEATURES
from gpart_neo4j.learning.tasks.links.held_out import HeldOut, Judged, summary
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph, Triples
from gpart_neo4j.learning.tasks.links.ranker import Examples, Ranker, mean_score
from gpart_neo4j.learning.trainer import EpochLog
from gpart_neo4j.runtime import progress

_FOLDS = 3
_SAMPLE_BATCHES = 8


def cross_fitted(
    batches: Sequence[Judged], validation: Multigraph, seed: int, device: torch.device
) -> tuple[list[Ranker], list[Matrix]]:
    """A ranker for each fold, and the batches' scores from the one that did not see each link."""
    width = max(batch.target.shape[1] for batch in batches)
    pieces, folds = [], [_fold(batch.links) for batch in batches]
    for batch in batches:
        source, relation, _ = batch.links
        # Test links count as false here, since knowing them would be training on them.
        is_known = validation.has(source[:, None], relation[:, None], batch.target)
        arrays = batch.features, batch.is_true, (batch.target >= 0) & ~is_known
        padding = [(0, 0), (0, width - batch.target.shape[1]), (0, 0)]
        pieces.append((relation, *(np.pad(own, padding[: own.ndim]) for own in arrays)))
    examples = Examples(*map(np.concatenate, zip(*pieces, strict=True)))
    del pieces
    fold, is_useful = np.concatenate(folds), examples.is_true.any(1)
    rankers = [
        Ranker.fit(
            examples,
            np.flatnonzero(is_useful & (fold != own)),
            validation.num_relations,
            seed + own,
            device,
        )
        for own in progress.weighted(range(_FOLDS))
    ]
    scores = [
        np.choose(
            own[:, None], [ranker(batch.features, batch.links.relation) for ranker in rankers]
        )
        for batch, own in zip(batches, folds, strict=True)
    ]
    return rankers, scores


def candidates(
    batches: Sequence[Judged], rankers: Sequence[Ranker], held_out: HeldOut, history: list[EpochLog]
) -> list[Candidate]:
    """Each source's MRR alone. Its weight is its share in the spread of the rankers' scores."""
    sample = batches[:: len(batches) // _SAMPLE_BATCHES + 1]
    found = {}
    for name, columns in COLUMNS.items():
        is_own, first = np.isin(FEATURES, columns), FEATURES.index(columns[0])
        if name == "query" or not any(batch.features[..., is_own].any() for batch in batches):
            continue
        spread = 1e-9
        for batch in sample:
            without = np.where(is_own, rankers[0].center, batch.features)
            full, rest = (
                mean_score(rankers, x, batch.links.relation) for x in (batch.features, without)
            )
            spread += np.ma.array(full - rest, mask=batch.target < 0).std(1).filled(0).sum()
        alone = [batch.ranks(batch.features[..., first]) for batch in batches]
        found[name] = summary([held_out.popular] if name == "popularity" else alone)["mrr"], spread
    total = sum(spread for _, spread in found.values())
    return [
        Candidate(name, mrr, float(spread / total), history if name == "factorization" else [])
        for name, (mrr, spread) in found.items()
    ]


def _fold(links: Triples) -> Integers:
    """The same for both directions of a link."""
    return (hashing.mix(links.source) ^ hashing.mix(links.target)) % _FOLDS
