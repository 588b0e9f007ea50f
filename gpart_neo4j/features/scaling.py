"""Puts numeric columns on a common scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpart_neo4j.graph import Floats, Matrix

_MAX_BINNED_COLUMNS = 32
_BINS = 6


@dataclass(frozen=True)
class Standardization:
    """`(values - center) / scale`, for each column."""

    center: Floats
    scale: Floats

    @staticmethod
    def of(values: Any) -> "Standardization":
        """By the mean and standard deviation of (rows, columns) values, leaving NaN out."""
        values = np.asarray(values, float)  # In float32, squares could overflow.
        mean, deviation = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        # Rounding can give a constant column a tiny deviation.
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        return Standardization(mean, np.where(varies & (deviation > 0), deviation, 1))

    def standardize(self, values: Any) -> Any:
        with np.errstate(over="ignore", invalid="ignore"):
            return (values - self.center.astype(values.dtype)) / self.scale.astype(values.dtype)


@dataclass(frozen=True)
class Scaling(Standardization):
    """Standardises columns, and adds one that marks the rows with a missing value."""

    edges: Floats
    """(bins + 1, columns): the quantiles for a piecewise linear encoding. Wide blocks have none."""
    clip_limit: float = 8
    """The largest magnitude of a scaled value."""

    @classmethod
    def fit(cls, values: Any) -> "Scaling":
        values = np.where(np.isfinite(values), values, np.nan)
        values[0, np.isnan(values).all(axis=0)] = 0
        width = values.shape[1]
        if width > _MAX_BINNED_COLUMNS and np.count_nonzero(values == 0) > values.size / 2:
            # Counts or flags, where zero means absent and should stay zero.
            typical = np.sqrt(np.nanmean(np.square(values[values != 0]))) if values.any() else 1
            return cls(
                np.zeros(width), np.full(width, np.nan_to_num(typical, nan=1)), np.empty((0, width))
            )
        if width > _MAX_BINNED_COLUMNS:
            plain = Standardization.of(values)
            # An embedding's weak dimensions stay weak, unless the columns are plainly unlike.
            alike = plain.scale.max() < 10 * np.median(plain.scale)
            scale = np.full(width, plain.scale.mean()) if alike else plain.scale
            return cls(plain.center, scale, np.empty((0, width)))
        edges = np.nanquantile(values, np.linspace(0.02, 0.98, _BINS + 1), axis=0)
        spread = (edges[-2] - edges[1]) / 2
        spread = np.where(spread > 0, spread, np.nanmax(np.abs(values - edges[_BINS // 2]), axis=0))
        return cls(edges[_BINS // 2], np.where(spread > 0, spread, 1), edges)

    @property
    def bin_columns(self) -> slice:
        """The columns of the output that are soft bins."""
        return slice(len(self.center), len(self.center) * max(1, len(self.edges)))

    def scaled(self, values: Any) -> Matrix:
        """The values alone, in their own order, with 0 for a missing one."""
        standard = self.standardize(values)
        return self._filled(
            np.arcsinh(standard) if len(self.edges) else standard, np.isfinite(values)
        )

    def __call__(self, values: Any) -> Matrix:
        known, blocks = np.isfinite(values), []
        for low, high in zip(self.edges, self.edges[1:], strict=False):
            # Where many values are equal a bin has no width, and stays zero.
            blocks.append(
                (values.clip(low, high) - (low + high) / 2) / np.where(high > low, high - low, 1)
            )
        filled = [self.scaled(values), *(self._filled(block, known) for block in blocks)]
        return np.hstack([*filled, ~known.all(axis=1, keepdims=True)], dtype=np.float32)

    def _filled(self, block: Any, known: Any) -> Matrix:
        limit = self.clip_limit
        return np.asarray(np.where(known, block.clip(-limit, limit), 0), np.float32)
