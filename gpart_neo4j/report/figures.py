"""The kinds of figure. Each has a macro of its name in `templates/figures.html`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Figure:
    title: str
    note: str


class Bar(NamedTuple):
    label: Any
    value: float
    text: str


@dataclass(frozen=True)
class Bars(Figure):
    bars: Sequence[Bar]
    full: float
    """The value of a bar that fills the row."""


@dataclass(frozen=True)
class Table(Figure):
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Explained(NamedTuple):
    node: str
    answer: str
    reasons: Sequence[Mapping[str, Any]]
    """Each has a `text` and a `strength`."""


@dataclass(frozen=True)
class Reasons(Figure):
    nodes: Sequence[Explained]


@dataclass(frozen=True)
class Heatmap(Figure):
    labels: Sequence[Any]
    """The labels of the rows, which are also those of the columns."""
    values: Sequence[Sequence[float]]
    shades: Sequence[Sequence[float]]
    """Each cell's colour intensity, from 0 to 1."""


class Axis(NamedTuple):
    label: str
    top: float

    @property
    def ticks(self) -> list[float]:
        """Tick positions in round steps, from 0 to the top or just past it."""
        unit = 10 ** math.floor(math.log10((self.top or 1) / 5))
        step = next(unit * f for f in (1, 2, 5, 10) if 5 * unit * f >= self.top)
        return [round(step * i, 12) for i in range(max(1, math.ceil(self.top / step)) + 1)]


class Line(NamedTuple):
    points: Sequence[tuple[float, float]]
    dashed: Sequence[tuple[float, float]] = ()
    """The points of a second, dashed line in the same colour."""


@dataclass(frozen=True)
class Lines(Figure):
    x: Axis
    y: Axis
    lines: Mapping[str, Line]


class Disc(NamedTuple):
    label: Any
    size: float
    x: float
    y: float


@dataclass(frozen=True)
class Network(Figure):
    """A node-link diagram. Positions run from -1 to 1, and sizes and strengths from 0 to 1."""

    discs: Sequence[Disc]
    links: Sequence[tuple[int, int, float]]
