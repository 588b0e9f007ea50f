"""How far a classifier's answers are above chance, however rare a class is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Floats, Mask

_MIN_FALL = 0.05
"""As a share of the score."""


class Fall(NamedTuple):
    """The mean informedness in validation and now, each with its variance."""

    before: float
    variance_before: float
    now: float
    variance_now: float

    @property
    def is_notable(self) -> bool:
        """Enough where most inputs are gone, even if chance could explain it."""
        return self._exceeds(0)

    @property
    def is_likely(self) -> bool:
        """Enough to confirm a suspicion."""
        return self._exceeds(2 * self.variance_now**0.5)

    @property
    def is_certain(self) -> bool:
        """Enough where nothing else is amiss."""
        return self._exceeds(3 * (self.variance_before + self.variance_now) ** 0.5)

    def _exceeds(self, chance: float) -> bool:
        return self.before - self.now > _MIN_FALL * abs(self.before) + chance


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
