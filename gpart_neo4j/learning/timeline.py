"""When each node and relationship came to be, and which labels are early enough for a node."""

from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features import dates
from gpart_neo4j.features.encoders.numbers import Numbers, Times
from gpart_neo4j.graph import Column, Floats, Graph, columns
from gpart_neo4j.learning.data import KnownLabels, TimeOrder
from gpart_neo4j.learning.splits import Split, labelled

_TRAINING_BUCKETS, _VALIDATION_BUCKETS = 16, 4
_EVEN_BUCKETS = 64
"""Beyond about this many buckets from the cutoffs they widen, so that their number stays small."""


@dataclass(frozen=True)
class Clock:
    """Reads a time property as numbers. What has no time is at minus infinity: always there."""

    name: str
    holds_dates: bool
    """Otherwise it holds numbers, such as years."""
    day_first: bool | None

    @classmethod
    def of(cls, graph: Graph, name: str) -> "Clock":
        """The one way to read the values on nodes and relationships, or else an error."""
        holders = (graph.properties, graph.relationship_properties)
        values = [v for own in holders if name in own for v in set(_possible_dates(own[name]))]
        order = dates.DayOrder.of(_texts(values))
        if order.doubt:
            raise UsageError(
                f"the dates in {name!r} cannot be read in one way: {order.doubt}. Store them as "
                "dates, or as text such as 2017-08-06."
            )
        return cls(name, _has_dates(values), order.is_day_first)

    def nodes(self, graph: Graph) -> Floats:
        return self._read(graph.properties.get(self.name), graph.num_nodes)

    def relationships(self, graph: Graph) -> Floats:
        return self._read(graph.relationship_properties.get(self.name), graph.num_relationships)

    def _read(self, column: Column | None, count: int) -> Floats:
        times = np.full(count, -np.inf)
        if column is None:
            return times
        rows = np.flatnonzero(labelled(column))
        values = column[rows]
        if self.holds_dates:
            moments = [v if isinstance(v, date | str) else "" for v in values.tolist()]
            times[rows] = dates.seconds(moments, self.day_first)
        else:
            is_flag = [isinstance(value, bool) for value in values.tolist()]
            times[rows] = np.where(is_flag, np.nan, Numbers.values(values)[:, 0])
        if (unread := ~np.isfinite(times[rows])).any():
            expected = "a date, written as the others are" if self.holds_dates else "a number"
            raise UsageError(
                f"{self.name!r} holds {columns.describe(values[unread.argmax()])}, which is not "
                f"{expected}. A `time_property` must hold only numbers or only dates, which as "
                "text need a year of four digits."
            )
        return times


@dataclass(frozen=True)
class Timeline:
    """Divides time into buckets. A node sees the labels of the buckets before its own.

    The buckets are saved with the model, so that no later label can move them.
    """

    clock: Clock
    cutoffs: Floats
    """The last moment of each bucket of the training and validation periods, ascending."""
    step: float
    """The width of the buckets before and after those."""

    @classmethod
    def of(cls, clock: Clock, times: Floats, sets: Split) -> "Timeline":
        """Buckets that hold about equally many labels."""
        cutoffs = np.union1d(
            _quantiles(times[sets.train], _TRAINING_BUCKETS),
            _quantiles(times[sets.validation], _VALIDATION_BUCKETS)[1:],
        )
        widths = np.diff(cutoffs)
        return cls(clock, cutoffs, float(np.median(widths)) / 2 if len(widths) else 1.0)

    def buckets(self, times: Floats) -> Floats:
        """A whole number for each time, which never falls as the time grows."""
        beyond = (times - times.clip(self.cutoffs[0], self.cutoffs[-1])) / self.step
        further = np.ceil(_EVEN_BUCKETS * np.arcsinh(beyond / _EVEN_BUCKETS))
        inside = np.searchsorted(self.cutoffs, times).clip(max=len(self.cutoffs) - 1)
        return np.asarray(inside + further)

    def ordered(self, known: KnownLabels, graph: LocalGraph) -> KnownLabels:
        """Collective. The same labels, of which each node sees only earlier ones."""
        bucket = self.buckets(self.clock.nodes(graph))
        filled = graph.unique(bucket[known.nodes])
        return replace(known, order=TimeOrder(np.searchsorted(filled, bucket), len(filled) + 1))

    def undated(self, graph: LocalGraph) -> dict[str, str]:
        """Collective. An entry for `left_out`, if some target nodes have no time."""
        if not (count := graph.count(graph.target_mask & np.isinf(self.clock.nodes(graph)))):
            return {}
        reason = f"{count:,} target nodes have none, so no known label counts as earlier for them"
        return {f"labels around nodes without {self.clock.name!r}": reason}


def require_time_order(graph: Graph, name: str, sets: Split, is_given: bool) -> None:
    """Refuse a split whose sets do not follow each other in time. Two may share a moment."""
    times = Clock.of(graph, name).nodes(graph)
    filled = {kind: nodes for kind, nodes in sets._asdict().items() if len(nodes)}
    if np.isinf(times[sets.train]).all():
        raise UsageError(
            f"no training node has a {name!r}. The `time_property` must date the labelled nodes."
        )
    for (before, earlier), (after, later) in pairwise(filled.items()):
        last, first = earlier[times[earlier].argmax()], later[times[later].argmin()]
        if times[first] < times[last]:
            value, other = map(columns.describe, graph.properties[name][[first, last]])
            has = f"has the {name!r} {value}" if np.isfinite(times[first]) else f"has no {name!r}"
            raise UsageError(
                f"`split_property` is not in time order: a {after} node {has}, and a {before} "
                f"node has {other}. Leave `split_property` out, to split by time."
            )
    own = times[np.concatenate(sets)]
    count, needed = len(np.unique(own[np.isfinite(own)])), 2 if is_given else 3
    if count < needed:
        raise UsageError(
            f"a split by time needs {needed} different values of {name!r} on the labelled nodes, "
            f"but they have {count}. Choose another `time_property`, or leave it out."
        )


def earliest_dates(column: Column) -> Floats:
    """Each value in seconds, by the earlier reading of 6/08/2017. NaN for what is no date."""
    if not _has_dates(_possible_dates(column)):
        return np.full(len(column), np.nan)
    return np.fmin(Times.values(column, True), Times.values(column, False))[:, 0]


def _has_dates(values: list[date | str]) -> bool:
    if any(isinstance(value, date) for value in values):
        return True
    return bool(values) and dates.are_dates(_texts(values), share=0)


def _texts(values: list[date | str]) -> list[str]:
    return sorted({value for value in values if isinstance(value, str)})


def _quantiles(times: Floats, parts: int) -> Floats:
    """The first time, and the last of each part."""
    dated = times[np.isfinite(times)]
    shares = np.linspace(0, 1, parts + 1)
    return np.quantile(dated, shares, method="inverted_cdf") if len(dated) else dated


def _possible_dates(column: Column) -> list[date | str]:
    values = column.tolist() if column.dtype == object else []
    return [v for v in values if isinstance(v, date) or (isinstance(v, str) and v.strip())]
