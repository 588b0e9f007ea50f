"""How far a classifier's answers are above chance, however rare a class is."""

from dataclasses import dataclass

import numpy as np

from gpart_neo4j.graph import Floats, Mask
from gpart_neo4j.learning.requirements.fall import Fall


@dataclass(frozen=True)
class Informedness:
    """Each class's recall minus its false positive rate (Youden's J). It is 0 for any guess.

    The classes' shares do not affect it.
    """

    counts: Floats
    """(4, classes): true positives, false positives, positives and negatives."""

    @classmethod
    def of(cls, y: Mask, decided: Mask) -> "Informedness":
        """Both are (nodes, classes)."""
        return cls(np.array([own.sum(axis=0) for own in (decided & y, decided & ~y, y, ~y)], float))

    def fall_from(self, before: "Informedness") -> Fall | None:
        """Over the classes that both can score, if there are any."""
        shared = (self.counts[2:] * before.counts[2:]).all(axis=0)
        return Fall(*before._mean(shared), *self._mean(shared)) if shared.any() else None

    def _mean(self, classes: Mask) -> tuple[float, float]:
        flagged, nodes = np.split(self.counts[:, classes], 2)
        recall, false_positive_rate = flagged / nodes
        smoothed = (flagged + 1) / (nodes + 2)
        variance = (smoothed * (1 - smoothed) / nodes).sum(axis=0).mean()
        # Of two classes, each has the same score as the other, so their mean is no surer.
        independent = max(1, len(recall) - 1)
        return float((recall - false_positive_rate).mean()), float(variance / independent)
