"""Notices when a graph's relationships are no longer like those that a model was trained on."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph

UNTYPED = ""
"""Stands for the type of relationships that have none."""

_MIN_RELATIONSHIPS = 20
MAX_FACTOR = 3


@dataclass(frozen=True)
class WeightStatistics:
    """The relationships of one type. Without weights, each weighs 1."""

    count: int
    mean: float
    deviation: float

    def differs_from(self, trained: "WeightStatistics") -> bool:
        """Whether the weights have lost their spread, or are on another scale."""
        is_flat = MAX_FACTOR * self.deviation < trained.deviation
        low, high = sorted([self.mean, trained.mean])
        return is_flat or high > MAX_FACTOR * low


Statistics = Mapping[str, WeightStatistics]
"""For each relationship type that a graph has."""


def statistics_of(graph: LocalGraph) -> Statistics:
    """Collective."""
    around, names = graph.neighbourhood(), [UNTYPED, *graph.type_names]
    own = around.source < graph.num_nodes
    code = np.zeros(own.sum(), int) if around.type_code is None else around.type_code[own] + 1
    count = graph.comm.sum(np.bincount(code, minlength=len(names)))
    mean, deviation = np.ones(len(names)), np.zeros(len(names))
    if around.weight is not None:
        weight, divisor = around.weight[own], count.clip(min=1)
        mean = graph.comm.sum(np.bincount(code, weight, len(names))) / divisor
        squares = graph.comm.sum(np.bincount(code, (weight - mean[code]) ** 2, len(names)))
        # Rounding can give equal weights a tiny deviation.
        deviation = np.sqrt(squares / divisor)
        deviation[deviation < 1e-9 * mean] = 0
    rows = zip(names, count.tolist(), mean.tolist(), deviation.tolist(), strict=True)
    return {name: WeightStatistics(n, mean, deviation) for name, n, mean, deviation in rows if n}


def new_types(now: Collection[str], trained: Statistics) -> list[str]:
    """The types that training did not meet. None are new in a graph that names them all anew."""
    is_same_schema = not trained.keys().isdisjoint(now)
    return sorted({*now} - trained.keys() - {UNTYPED}) if is_same_schema else []


def changed_weights(now: Statistics, trained: Statistics, even_if_few: bool = False) -> list[str]:
    """The types whose weights are no longer like those in training."""
    judged = {name for name, own in now.items() if even_if_few or own.count >= _MIN_RELATIONSHIPS}
    return [name for name in trained if name in judged and now[name].differs_from(trained[name])]
