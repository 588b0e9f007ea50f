"""Summaries of the inputs in training, by which to notice that one has changed its meaning.

They are of single values and relationships, not of a node's totals, so growth does not move them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.aggregates import of_types
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoders.numbers import Numbers, Series, Vectors, as_read_by
from gpart_neo4j.features.encoders.words import Tags
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.type_detection import Encoder
from gpart_neo4j.graph import Column, Floats, columns
from gpart_neo4j.learning.requirements import checks
from gpart_neo4j.learning.requirements.checks import Input
from gpart_neo4j.learning.requirements.drift import MAX_FACTOR

_MAX_VALUES, _MAX_NUMBERS = 10_000, 2_000_000
_MIN_VALUES = 20
_MAX_INDEPENDENT_NEIGHBOURS = 9
"""Neighbours are alike, so any number of their values count as no more than this many."""
_SIGNIFICANCE = 1e-4
_MIN_LEAN = 0.5


@dataclass(frozen=True)
class Profile:
    """The values of a property that one encoder can read, as that encoder scales them."""

    input: Input
    types: Sequence[str]
    """For a relationship property, those of its aggregates."""
    encoder: int
    """Its position among the property's encoders."""
    count: int
    unread: int
    """How many more values there were, such as unknown categories."""
    mean: Floats
    """Of each column. For a category, it is its share."""
    deviation: float
    """The root mean square distance from `mean`."""

    def measured(self, graph: LocalGraph, encoding: FeatureEncoding) -> Self:
        """Collective. The profile of the same property in `graph`."""
        encoder, values = self._encoder(encoding), self._values(graph)
        length = [len(encoder.scaling.center)] if isinstance(encoder, Vectors) else []
        limit = min(_MAX_VALUES, _MAX_NUMBERS // max(length, default=1))
        values = values[:: graph.comm.sum(len(values)) // limit + 1]
        block: Features
        if isinstance(encoder, Tags):
            block = encoder(values if len(values) else np.array([None]))
            readable = int(np.count_nonzero(block.sum(axis=1)))
        else:
            assert isinstance(encoder, Numbers | Series | Vectors)
            values = values if isinstance(encoder, Numbers) else as_read_by(encoder, values)
            numbers = encoder.values(values, *length)
            block = encoder.scaling.scaled(numbers[np.isfinite(numbers).any(axis=1)])
            readable = len(block)
        exact = block.astype(float)
        sums = np.r_[readable, len(values), (exact * exact).sum(), exact.sum(axis=0)]
        totals = graph.comm.sum(sums)
        count, given, squares = totals[:3]
        mean = totals[3:] / max(count, 1)
        deviation = float(max(squares / max(count, 1) - mean @ mean, 0) ** 0.5)
        return replace(
            self, count=int(count), unread=int(given - count), mean=mean, deviation=deviation
        )

    def has_changed(self, graph: LocalGraph, encoding: FeatureEncoding, is_local: bool) -> bool:
        """Collective. Whether `graph` has the values on another scale, or has lost a category.

        If it `is_local`, it is only a few neighbourhoods, and a suspicion is enough.
        """
        now, are_tags = self.measured(graph, encoding), isinstance(self._encoder(encoding), Tags)
        given = now.count + now.unread
        if given < (1 if is_local else _MIN_VALUES):
            return False
        if is_local:
            readable = self.count / (self.count + self.unread + 1)
            if special.bdtr(now.count, given, readable) < checks.SIGNIFICANCE:
                return True
        elif are_tags and self._lacks_category(now):
            return True
        count = min(now.count, _MAX_INDEPENDENT_NEIGHBOURS) if is_local else now.count
        if not count or not self.deviation:
            return False
        if np.linalg.norm(now.mean - self.mean) > self.deviation * (1 + 4 / count**0.5):
            return True
        if are_tags or count < 2:
            return False
        ratio = now.deviation / self.deviation
        is_flat = special.chdtr(count - 1, count * (MAX_FACTOR * ratio) ** 2) < _SIGNIFICANCE
        return bool(is_flat or ratio > MAX_FACTOR * (1 + 2 / count**0.5))

    def _lacks_category(self, now: "Profile") -> bool:
        given, share = now.count + now.unread, self.mean * self.count / (self.count + self.unread)
        found = np.rint(now.mean * now.count)
        is_sure = special.bdtr(found, given, share.clip(max=1)) < _SIGNIFICANCE / len(share)
        return bool((is_sure & (found <= checks.MAX_SHARE_LEFT * share * given)).any())

    def _encoder(self, encoding: FeatureEncoding) -> Encoder:
        return _encoders(encoding)[self.input.kind, self.input.name, (*self.types,)][self.encoder]

    def _values(self, graph: LocalGraph) -> Column:
        if self.input.kind == checks.PROPERTY:
            column, rows = graph.properties.get(self.input.name), graph.having(self.input.label)
        else:
            around = graph.neighbourhood()
            column = around.relationship_properties.get(self.input.name)
            rows = of_types(around, self.types) & (around.source < graph.num_nodes)
        if column is None:
            return np.empty(0)
        values: Column = column[rows]
        return values[columns.present(values)]


def profiles_of(
    graph: LocalGraph, encoding: FeatureEncoding, time_property: str | None
) -> list[Profile]:
    """Collective. Those of all numbers and categories. Times have none, since they advance."""
    found = []
    for (kind, name, types), encoders in _encoders(encoding).items():
        whole = Input(kind, name)
        scoped = [*checks.where_common(whole, graph)] if kind == checks.PROPERTY else []
        found += [
            Profile(one, [*types], position, 0, 0, np.empty(0), 0).measured(graph, encoding)
            for one in scoped or [whole]
            for position, encoder in enumerate(encoders)
            if isinstance(encoder, Numbers | Series | Vectors | Tags) and name != time_property
        ]
    return [profile for profile in found if profile.count >= _MIN_VALUES]


@dataclass(frozen=True)
class Direction:
    """A node label that a relationship type mostly starts at, or mostly ends at."""

    type: str
    label: str
    outgoing: bool


def directions_of(graph: LocalGraph) -> list[Direction]:
    """Collective."""

    def of_label(label: str) -> Iterator[Direction]:
        has = graph.neighbourhood_values(graph.having(label))
        lean = has[around.source[own]].astype(np.int8) - has[around.target[own]]
        leans = graph.comm.sum(np.bincount(code, lean, len(count))) / count.clip(min=1)
        for name, value in zip(graph.type_names, leans[1:].tolist(), strict=True):
            if abs(value) > _MIN_LEAN:
                yield Direction(name, label, value > 0)

    around = graph.neighbourhood()
    if around.type_code is None:
        return []
    own = around.source < graph.num_nodes
    code = around.type_code[own] + 1
    count = graph.comm.sum(np.bincount(code, minlength=len(graph.type_names) + 1))
    return [found for label in sorted(graph.labels) for found in of_label(label)]


def reversed_types(graph: LocalGraph, trained: Sequence[Direction]) -> list[Input]:
    """Collective. The types that end at a label at which they started, or the other way round."""
    now = directions_of(graph) if trained else []
    names = {one.type for one in trained if replace(one, outgoing=not one.outgoing) in now}
    return [Input(checks.TYPE, name) for name in sorted(names)]


def _encoders(
    encoding: FeatureEncoding,
) -> Mapping[tuple[str, str, tuple[str, ...]], Sequence[Encoder]]:
    """By a property's kind, its name, and the types of the relationships that have it."""
    own = [(checks.PROPERTY, name, (), found) for name, found in encoding.properties.items()]
    around = [
        (checks.RELATIONSHIP_PROPERTY, a.name, a.types, a.encoders) for a in encoding.aggregates
    ]
    return {(kind, name, tuple(types)): found for kind, name, types, found in [*own, *around]}
