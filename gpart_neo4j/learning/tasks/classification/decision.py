"""From probabilities to classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpart_neo4j.graph import Floats, Mask, Matrix
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Labels


@dataclass(frozen=True)
class Decision:
    """The class that most exceeds its threshold, by ratio. For lists, all that reach theirs."""

    thresholds: Sequence[float]
    multi_label: bool

    @classmethod
    def plain(cls, num_classes: int, multi_label: bool) -> "Decision":
        return cls([0.5] * num_classes, multi_label)

    @classmethod
    def fit(
        cls, probability: Matrix, y: Labels, prior: Floats, metric: str, positive: int | None
    ) -> "Decision":
        """The thresholds that score best on these nodes. The plainest wins a tie."""
        num_classes, multi_label = probability.shape[1], y.ndim == 2
        candidates = [cls.plain(num_classes, multi_label)]
        if multi_label:
            candidates += [cls([t] * num_classes, True) for t in np.linspace(0.1, 0.7, 13).tolist()]
        elif metrics.is_ranking(metric) and positive is not None:
            threshold = _best_f1_threshold(probability[:, positive], y == positive, prior[positive])
            return cls([threshold if i == positive else 1 - threshold for i in range(2)], False)
        elif metric in ("F1_MACRO", "F1_WEIGHTED"):
            candidates += [cls((prior**power).tolist(), False) for power in (0.25, 0.5, 0.75, 1)]
        return max(
            candidates,
            key=lambda c: metrics.score(metric, y, c(probability), probability, positive),
        )

    def threshold_of(self, number: int) -> float | None:
        """The probability above which a node gets this class, unless other classes have a say."""
        if self.multi_label:
            return self.thresholds[number]
        return self.thresholds[number] / sum(self.thresholds) if len(self.thresholds) == 2 else None

    def is_close(self, probability: Matrix, factor: float) -> Mask:
        """Whether a second class comes within `factor` of the chosen one. Lists have none."""
        ratio = np.sort(probability / np.array(self.thresholds).clip(min=1e-9), axis=1)
        return np.asarray((ratio[:, -1] < factor * ratio[:, -2]) & (not self.multi_label))

    def __call__(self, probability: Matrix) -> Labels:
        ratio = probability / np.array(self.thresholds, np.float32).clip(min=1e-9)
        decided: Labels = ratio >= 1 if self.multi_label else ratio.argmax(axis=1)
        return decided


def _best_f1_threshold(probability: Matrix, is_positive: Labels, prior: float) -> float:
    """Flag at least half as many nodes as are positive, so that a few lucky ones cannot decide."""
    order = np.argsort(-probability, kind="stable")
    flagged = np.arange(1, len(order) + 1)
    f1 = 2 * np.cumsum(is_positive[order]) / (flagged + is_positive.sum())
    last = int((f1 * (2 * flagged >= is_positive.sum())).argmax())
    if not f1[last]:
        last = int(prior * len(order))
    return float(probability[order[last : last + 2]].mean(dtype=float) * (1 - 1e-6))
