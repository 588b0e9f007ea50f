"""Filtered ranks among all the nodes of the right labels, and MRR and Hits@k of them.

A model ranks its retrieved candidates first, by score, and all other nodes after, by popularity.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from gpart_neo4j.graph import Integers, Mask, Matrix
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph, Triples
from gpart_neo4j.learning.tasks.links.schema import Schema

_BLOCK = 512


class Ranks(NamedTuple):
    """For each link, how many false candidates rank above its target, and how many tie with it."""

    above: Integers
    tied: Integers

    def summary(self) -> dict[str, float]:
        """The means over all ways of breaking the ties."""
        places = self.tied + 1
        reciprocal = (digamma(self.above + places + 1) - digamma(self.above + 1)) / places
        hits = {f"hitsAt{k}": ((k - self.above) / places).clip(0, 1) for k in (1, 3, 10)}
        return {name: float(own.mean()) for name, own in ({"mrr": reciprocal} | hits).items()}


def popularity_ranks(links: Triples, train: Multigraph, whole: Multigraph, schema: Schema) -> Ranks:
    """The ranks by how many sources a node has in `train`. Links of `whole` are no rivals."""
    above, tied = np.zeros((2, links.size), np.int64)
    group = links.relation * schema.num_kinds + schema.kind[links.source]
    for own in segments.distinct(group):
        members = np.flatnonzero(group == own)
        first = links.take(members[:1])
        popularity = train.popularity(first.relation[0])
        fits = schema.joins(first.source, first.relation, np.arange(train.num_nodes))
        popularity[~fits] = -1
        ordered = np.sort(popularity[fits])
        for rows in np.array_split(members, len(members) // _BLOCK + 1):
            source, relation, target = links.take(rows)
            level = popularity[target]
            low, high = (np.searchsorted(ordered, level, side) for side in ("left", "right"))
            known, owner = whole.targets(source, relation)
            known, owner = np.r_[known, source], np.r_[owner, np.arange(len(rows))]
            owner, gap = owner[fits[known]], (popularity[known] - level[owner])[fits[known]]
            above[rows] = len(ordered) - high - np.bincount(owner[gap > 0], minlength=len(rows))
            tied[rows] = high - low - np.bincount(owner[gap == 0], minlength=len(rows))
            # The model never proposes a target of other labels.
            above[rows[level < 0]] = train.num_nodes
    return Ranks(above, tied)


def model_ranks(
    score: Matrix, is_true: Mask, is_false: Mask, popularity_gap: Integers, popular: Ranks
) -> Ranks:
    """The ranks, from (links, candidates) arrays and the ranks by popularity.

    `popularity_gap` is by how much each candidate is more popular than the true target.
    """
    level = np.where(is_true, score, -np.inf).max(1, keepdims=True)
    is_retrieved = is_true.any(1)
    overtaking, level_with = (
        (is_false & own).sum(1) for own in (popularity_gap <= 0, popularity_gap == 0)
    )
    return Ranks(
        np.where(is_retrieved, (is_false & (score > level)).sum(1), popular.above + overtaking),
        np.where(is_retrieved, (is_false & (score == level)).sum(1), popular.tied - level_with),
    )
