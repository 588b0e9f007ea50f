"""The way from a transformed output back to the expected value on the original scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from gpart_neo4j.graph import Floats
from gpart_neo4j.learning.tasks.regression.transform import Transform

_NODES_PER_KNOT, _MAX_KNOTS = 100, 12
_FENCE = 4
"""A residual counts as at most so many times the one that 90% of them stay within."""


@dataclass(frozen=True)
class Retransformation:
    """A shift of the output before the inverse, which alone would give about the median.

    As in Duan's smearing estimate, the shift comes from held-out residuals. It varies with the
    output, since those of a target with many zeros do.
    """

    knots: Sequence[float] = (0.0,)
    shifts: Sequence[float] = (0.0,)

    @classmethod
    def fit(cls, transform: Transform, outputs: Floats, truth: Floats) -> "Retransformation":
        """Make the mean answer equal the mean `truth`, in each of some ranges of the `outputs`."""
        if transform.width is None:
            return cls()
        residuals = transform(truth) - outputs
        # One wild value must not raise the answers of all the nodes that are like it.
        fence = _FENCE * max(float(np.quantile(np.abs(residuals), 0.9)), float(residuals.std()) / 2)
        tamed = transform.inverse(outputs + residuals.clip(-fence, fence))

        def shift(rows: Sequence[int]) -> float:
            def excess(by: float) -> float:
                return float((transform.inverse(outputs[rows] + by) - tamed[rows]).mean())

            return float(optimize.brentq(excess, -2 * fence, 2 * fence)) if fence else 0

        count = min(_MAX_KNOTS, max(1, len(outputs) // _NODES_PER_KNOT))
        ranges = [own.tolist() for own in np.array_split(np.argsort(outputs, kind="stable"), count)]
        return cls([float(outputs[rows].mean()) for rows in ranges], [*map(shift, ranges)])

    def __call__(self, transform: Transform, outputs: Floats) -> Floats:
        return transform.inverse(outputs + np.interp(outputs, self.knots, self.shifts))
