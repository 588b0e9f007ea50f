"""What the paths from some queries' sources, and the rules that they match, say of their ends."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.graph import Floats, Integers
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.rules import Rules
from gpart_neo4j.learning.tasks.links.schema import Schema
from gpart_neo4j.learning.tasks.links.walks import Walker

Features = dict[str, NDArray[Any]]
"""Values by name, each of which broadcasts to (queries, candidates)."""

_TINY = 1e-6


class PathEvidence:
    """A row for each query and each of its source's paths, in runs that have the same end."""

    def __init__(
        self, walker: Walker, rules: Rules, source: Integers, relation: Integers, num_nodes: int
    ) -> None:
        self._walker, self._source, self._relation = walker, source, relation
        sources, origin = np.unique(source, return_inverse=True)
        self._paths = paths = walker(sources)
        bounds = np.searchsorted(paths.origin, np.arange(len(sources) + 1))
        self._rows, query = segments.ranges(bounds[origin], np.diff(bounds)[origin])
        self._confidence = rules.confidence_of(relation[query], rules.find(paths.body)[self._rows])
        pair = query * num_nodes + paths.end[self._rows]
        self._starts = segments.run_starts(pair)
        self._pairs, self._size = pair[self._starts], num_nodes
        self._is_known = paths.body[self._rows] == relation[query] + 1

    def best_ends(self, count: int, schema: Schema) -> Integers:
        """(queries, 2 * count): the ends with the surest rules, and those with most weight."""
        query, end = np.divmod(self._pairs, self._size)
        is_free = ~np.logical_or.reduceat(self._is_known, self._starts)
        if schema.num_kinds > 1:
            is_free &= schema.joins(self._source[query], self._relation[query], end)
        query, column = query[is_free], segments.rank_in_run(query[is_free])
        ends = np.full((len(self._source), column.max(initial=0) + 2), -1)
        ends[query, column] = end[is_free]
        weighted = (self._confidence + _TINY) * self._paths.weight[self._rows]
        surest = self._confidence**2 * np.sqrt(self._paths.number[self._rows]) + _TINY * weighted
        chosen = []
        for values in (surest, weighted):
            score = np.full(ends.shape, -np.inf, np.float32)
            score[query, column] = np.add.reduceat(values, self._starts)[is_free]
            chosen.append(segments.best_columns(score, count))
        return np.take_along_axis(ends, np.hstack(chosen), 1)

    def features(self, target: Integers) -> tuple[Features, Integers, Integers]:
        """The features of (queries, candidates) targets, and their best paths' body and via."""
        pair = np.arange(len(target))[:, None] * self._size + target
        run = np.where(target >= 0, segments.find(self._pairs, pair), -1).ravel()
        reached = np.flatnonzero(run >= 0)
        sizes = np.diff(self._starts, append=len(self._rows))[run[reached]]
        rows, owner = segments.ranges(self._starts[run[reached]], sizes)
        paths, confidence = self._paths.take(self._rows[rows]), self._confidence[rows]
        starts, length = np.cumsum(sizes) - sizes, self._walker.length(paths.body)

        def placed(values: NDArray[Any]) -> NDArray[Any]:
            full = np.zeros(target.size, values.dtype)
            full[reached] = values
            return full.reshape(target.shape)

        def total(values: NDArray[Any]) -> Floats:
            return placed(np.add.reduceat(values, starts, dtype=np.float64))

        best = placed(np.maximum.reduceat(confidence, starts))
        found: Features = {
            "anyRule": _log(total(-np.log1p(-confidence)), 1e-3),
            "bestRule": _log(best, 1e-2),
            "bestRuleGap": best - best.max(1, keepdims=True),
            "directRule": _log(total(confidence * (length == 1)), 1e-2),
            "directPaths": np.log1p(total(length == 1)),
        }
        for name, steps, unit in [("twoStep", 2, 1e-2), ("threeStep", 3, 1e-3)]:
            weight = paths.weight * (length == steps)
            support = total(weight * confidence)
            found[f"{name}Paths"] = np.log1p(total(paths.number * (length == steps)))
            found[f"{name}Weight"] = _log(total(weight), unit)
            found[f"{name}Rules"] = _log(support, unit / 100)
            found[f"{name}Share"] = support / (support.max(1, keepdims=True) + 1e-12)
        # A path explains best if its rule is sure, and it passes no hub.
        merit = (confidence + _TINY) * (paths.weight / paths.number) ** 0.25
        winners = np.flatnonzero(merit == np.maximum.reduceat(merit, starts)[owner])
        winners = winners[segments.run_starts(owner[winners])]
        return found, placed(paths.body[winners]), placed(paths.via[winners])


def _log(values: NDArray[Any], unit: float) -> NDArray[Any]:
    return np.asarray(np.log1p(values / unit))
