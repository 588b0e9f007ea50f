"""Held-out links as queries: examples for the ranker, and ranks for the metrics."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Integers, Mask, Matrix
from gpart_neo4j.learning.tasks.links import metrics
from gpart_neo4j.learning.tasks.links.evidence import Evidence, Retrieved
from gpart_neo4j.learning.tasks.links.metrics import Ranks
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph, Triples


class Judged(NamedTuple):
    """A batch of held-out links, with the candidates of each one's query."""

    links: Triples
    target: Integers
    features: Matrix
    is_true: Mask
    is_false: Mask
    """Other relationships of the whole graph, and padding, are neither."""
    popularity_gap: Integers
    popular: Ranks

    def ranks(self, score: Matrix) -> Ranks:
        arrays = self.is_true, self.is_false, self.popularity_gap
        return metrics.model_ranks(score, *arrays, self.popular)


class HeldOut:
    """Some held-out links, each asked for from both ends."""

    def __init__(self, links: Triples, evidence: Evidence, whole: Multigraph) -> None:
        both = links.both_ways(whole.inverse)
        self.links = both.take(np.argsort(whole.code(*both)))
        self.popular = metrics.popularity_ranks(self.links, evidence.graph, whole, evidence.schema)
        self._evidence, self._whole = evidence, whole

    def map[R](self, title: str, use: Callable[[Judged], R]) -> list[R]:
        train = self._evidence.graph

        def judged(batch: Retrieved) -> R:
            links = self.links.take(batch.rows)
            source, relation, target = (column[:, None] for column in links)
            is_false = (batch.target >= 0) & ~self._whole.has(source, relation, batch.target)
            inverse = train.inverse[relation]
            gap = train.count(batch.target, inverse) - train.count(target, inverse)
            popular = Ranks(*(own[batch.rows] for own in self.popular))
            is_true = batch.target == target
            return use(Judged(links, batch.target, batch.features, is_true, is_false, gap, popular))

        return self._evidence.map(title, self.links.source, self.links.relation, judged)


def summary(ranks: list[Ranks], rows: Mask | slice = slice(None)) -> dict[str, float]:
    return Ranks(*(np.concatenate(own)[rows] for own in zip(*ranks, strict=True))).summary()
