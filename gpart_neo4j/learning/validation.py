"""The nodes and the metric by which every choice is made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from gpart_neo4j.distributed.ownership import NodeOwnership
from gpart_neo4j.graph import Floats, Integers, Matrix
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Labels, indicators
from gpart_neo4j.learning.tasks.classification.decision import Decision

_MIN_POSITIVES = 50


@dataclass(frozen=True)
class Validation:
    nodes: Integers
    """Numbered in the whole graph."""
    y: Labels
    metric: str
    positive: int | None
    """With two classes, the one that matters."""
    ownership: NodeOwnership

    @cached_property
    def own(self) -> Integers:
        """Those on this rank, by its numbers."""
        return self.ownership.local_index(self.nodes)

    def pooled(self, own_rows: Matrix) -> Matrix:
        return self.ownership.all_gather(own_rows, self.nodes)

    @property
    def multi_label(self) -> bool:
        return self.y.ndim == 2

    @cached_property
    def can_choose_an_epoch(self) -> bool:
        """A ranking of a few positives is mostly luck, and the end of the schedule does better."""
        positives = np.count_nonzero(self.y == self.positive)
        return not (metrics.is_ranking(self.metric) and positives < _MIN_POSITIVES)

    def judge(self, logits: Matrix) -> tuple[float, float]:
        """The loss and the score of a network's output for these nodes."""
        logits = np.nan_to_num(logits)
        probability = probabilities(logits, self.multi_label)
        decided = Decision.plain(logits.shape[1], self.multi_label)(probability)
        score = metrics.score(self.metric, self.y, decided, probability, self.positive)
        return self.loss(logits) / (self.y.size if self.multi_label else len(self.y)), score

    def loss(self, logits: Matrix) -> float:
        """The total negative log-likelihood."""
        return float(self.losses(logits).sum())

    def losses(self, logits: Matrix) -> Floats:
        """Each node's negative log-likelihood."""
        y = indicators(self.y, logits.shape[1])
        if self.multi_label:
            terms = special.log_expit(np.where(y, logits, -logits))
        else:
            terms = np.where(y, special.log_softmax(logits, axis=1), 0)
        return np.asarray(-terms.sum(axis=1, dtype=float))


def merit(loss: float, score: float) -> float:
    """The score, steadied by the loss: on a few hundred nodes the score alone is mostly luck."""
    return score - 0.05 * loss


def probabilities(logits: Matrix, multi_label: bool) -> Matrix:
    result: Matrix = special.expit(logits) if multi_label else special.softmax(logits, axis=1)
    return result
