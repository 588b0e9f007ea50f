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
        alike = links.take(rows := np.flatnonzero(group == own))
        fits = schema.joins(alike.source[:1], alike.relation[:1], np.arange(train.num_nodes))
        above[rows], tied[rows] = _ranks_by(train.popularity(alike.relation[0]), fits, alike, whole)
    return Ranks(above, tied)


def _ranks_by(popularity: Integers, fits: Mask, links: Triples, whole: Multigraph) -> Ranks:
    """The ranks of links of one relation, among the nodes that `fits` marks."""
    sources, number = np.unique(links.source, return_inverse=True)
    known, owner = whole.targets(sources, links.relation[:1])
    known, owner = np.r_[known, sources], np.r_[owner, np.arange(len(sources))]
    ordered, span = np.sort(popularity[fits]), whole.num_nodes + 1
    filtered = np.sort((owner * span + popularity[known])[fits[known]])

    def rivals_from(least: Integers) -> Integers:
        start, stop = np.searchsorted(filtered, [number * span + least, (number + 1) * span])
        return np.asarray(len(ordered) - np.searchsorted(ordered, least) - (stop - start))

    level = popularity[links.target]
    above = rivals_from(level + 1)
    # A target of other labels is never proposed.
    return Ranks(np.where(fits[links.target], above, whole.num_nodes), rivals_from(level) - above)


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
