"""Encoders for numbers, lists of numbers, and times."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from gpart_neo4j.features import dates, written_vectors
from gpart_neo4j.features.scaling import Scaling
from gpart_neo4j.graph import Column, Floats, Matrix

_DAY = 86_400
CYCLES = (_DAY, 7 * _DAY, 365.2425 * _DAY)
"""The periods, in seconds, whose phases are inputs."""


@dataclass(frozen=True)
class Numbers:
    """Single numbers, also where they are written as text."""

    scaling: Scaling

    @staticmethod
    def values(column: Column) -> Floats:
        import pandas as pd

        if column.dtype == object:
            column = np.array(
                [v if isinstance(v, int | float | str) else None for v in column], object
            )
        return pd.to_numeric(pd.Series(column), errors="coerce").to_numpy(float)[:, None]

    def __call__(self, column: Column) -> Matrix:
        return self.scaling(self.values(column))


@dataclass(frozen=True)
class Vectors:
    """Lists of numbers of one length, and points."""

    scaling: Scaling
    reads_text: bool = True
    """Whether it reads such a list from text too."""

    @staticmethod
    def values(column: Column, length: int) -> Matrix:
        block = np.full((len(column), length), np.nan, np.float32)
        for row, value in enumerate(column):
            if is_vector(value) and len(value) == length:
                block[row] = value
        return block

    def __call__(self, column: Column) -> Matrix:
        return self.scaling(self.values(as_read_by(self, column), len(self.scaling.center)))


@dataclass(frozen=True)
class Series:
    """Lists of numbers of any length, as their length, mean, deviation, range and last value."""

    scaling: Scaling
    reads_text: bool = True
    """Whether it reads such a list from text too."""

    @staticmethod
    def values(column: Column) -> Floats:
        block = np.full((len(column), 6), np.nan)
        for row, value in enumerate(column):
            if is_vector(value):
                v = np.asarray(value, float)
                block[row] = len(v), v.mean(), v.std(), v.min(), v.max(), v[-1]
        return block

    def __call__(self, column: Column) -> Matrix:
        return self.scaling(self.values(as_read_by(self, column)))


@dataclass(frozen=True)
class Times:
    """Dates, times and durations, as seconds and as a phase of the day, the week and the year."""

    scaling: Scaling
    cycles: Sequence[float] = CYCLES
    day_first: bool | None = None
    """How to read a text such as 6/08/2017. With `None`, it counts as missing."""

    @classmethod
    def fit(cls, column: Column, day_first: bool | None = None) -> "Times":
        return cls(Scaling.fit(cls.values(column, day_first)), day_first=day_first)

    @staticmethod
    def values(column: Column, day_first: bool | None = None) -> Floats:
        """(rows, 1) seconds."""
        seconds = np.full(len(column), np.nan)
        moments = {}
        for row, value in enumerate(column):
            if isinstance(value, timedelta):
                seconds[row] = value.total_seconds()
            elif isinstance(value, time):
                seconds[row] = 3600 * value.hour + 60 * value.minute + value.second
            elif isinstance(value, date | str):
                moments[row] = value
        seconds[[*moments]] = dates.seconds([*moments.values()], day_first)
        return seconds[:, None]

    def __call__(self, column: Column) -> Matrix:
        seconds = self.values(column, self.day_first)
        return np.hstack([self.scaling(seconds), _phases(seconds, self.cycles)])


@dataclass(frozen=True)
class Phases:
    """Dates as their phases alone, which say nothing of which date is the later."""

    cycles: Sequence[float]
    day_first: bool | None

    def __call__(self, column: Column) -> Matrix:
        return _phases(Times.values(column, self.day_first), self.cycles)


def _phases(seconds: Floats, cycles: Sequence[float]) -> Matrix:
    phase = 2 * np.pi * seconds / np.array(cycles)
    return np.nan_to_num(np.hstack([np.sin(phase), np.cos(phase)], dtype=np.float32))


def as_read_by(encoder: Vectors | Series, column: Column) -> Column:
    """The column with the lists that the encoder finds in its texts."""
    return written_vectors.parsed(column) if encoder.reads_text else column


def is_vector(value: Any) -> bool:
    """Whether the value is a list of numbers or of booleans, and not empty."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, bool) for item in value)
    return isinstance(value, np.ndarray) and len(value) > 0
