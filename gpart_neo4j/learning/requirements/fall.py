"""Whether a model's score on the labelled nodes has fallen by more than chance."""

from typing import NamedTuple

_MIN_FALL = 0.05
"""As a share of the score."""


class Fall(NamedTuple):
    """A score in validation and now, each with its variance. 0 is chance, and 1 is perfect."""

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
