"""The scale on which a numeric target is learnt."""

from dataclasses import dataclass, replace

import numpy as np

from gpart_neo4j.graph import Floats

LOGARITHMIC = "logarithmic"

_MAX_SKEW, _MAX_KURTOSIS = 1, 6
"""A target within both has no tail that a transform could tame."""
_BULK = 4
"""The values within so many typical distances of the median are hardly damped."""
_ONE_SIDED = 5
_WILD = 3
_MARGIN = 0.5


@dataclass(frozen=True)
class Transform:
    """`asinh((value - center) / width)`, standardised. With no `width`, only standardised.

    It is linear near the center and logarithmic far from it, and takes zeros and negative values.
    """

    center: float = 0
    width: float | None = None
    limit: float | None = None
    """Values that are farther from the center count as if they were this far."""
    mean: float = 0
    deviation: float = 1
    lowest: float = 0
    highest: float = 0
    """These two are the ends of the training values on the new scale."""
    name: str = "plain"

    @classmethod
    def fit(
        cls,
        values: Floats,
        center: float = 0,
        width: float | None = None,
        limit: float | None = None,
    ) -> "Transform":
        bent = cls(center, width, limit)(values)
        fitted = cls(center, width, limit, float(bent.mean()), float(bent.std()) or 1)
        lowest, highest = fitted(np.array([values.min(), values.max()])).tolist()
        return replace(fitted, lowest=lowest, highest=highest)

    @classmethod
    def candidates(cls, values: Floats) -> "list[Transform]":
        """The plain scale and, for heavy tails, a damped, a logarithmic and a winsorised one.

        If the tail is on one side only, the logarithmic one comes first.
        """
        plain = cls.fit(values)
        standard = plain(values)
        if abs(np.mean(standard**3)) <= _MAX_SKEW and np.mean(standard**4) <= _MAX_KURTOSIS:
            return [plain]
        low, median, high = np.quantile(values, [0.01, 0.5, 0.99], method="nearest").tolist()
        # A logarithm starts at the end that has no tail.
        origin = low if high - median > _ONE_SIDED * (median - low) else median
        origin = high if median - low > _ONE_SIDED * (high - median) else origin

        def distance(center: float, quantile: float) -> float:
            return float(np.quantile(np.abs(values - center)[values != center], quantile))

        limit = _WILD * distance(median, 0.9)
        has_wild_values = np.abs(values - median).max() > _WILD * limit
        damped = replace(cls.fit(values, median, _BULK * distance(median, 0.5)), name="damped")
        log = replace(cls.fit(values, origin, distance(origin, 0.15)), name=LOGARITHMIC)
        capped = replace(cls.fit(values, median, limit=limit), name="capped")
        scales = [plain, damped, log] if origin == median else [log, plain, damped]
        return [*scales, capped] if has_wild_values else scales

    def __call__(self, values: Floats) -> Floats:
        moved = values - self.center
        moved = moved if self.limit is None else moved.clip(-self.limit, self.limit)
        bent = moved if self.width is None else np.arcsinh(moved / self.width)
        return np.asarray((bent - self.mean) / self.deviation)

    def inverse(self, transformed: Floats) -> Floats:
        """On the original scale. Far beyond training's values, an exponential would explode."""
        if self.width is None:
            return np.asarray(self.center + self.mean + self.deviation * transformed)
        kept = transformed.clip(self.lowest - _MARGIN, self.highest + _MARGIN)
        return np.asarray(self.center + self.width * np.sinh(self.mean + self.deviation * kept))
