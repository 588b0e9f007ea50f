"""The typed paths of up to three steps from a source, within a budget for each source."""

from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Floats, Integers, Mask, hashing
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.effort import Effort
from gpart_neo4j.learning.tasks.links.links import MAX_STEPS
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph, Triples

_MAX_FAN_OUT = 256
_MIN_SYMMETRIC_RECIPROCITY = 0.8


class Paths(NamedTuple):
    """A row for each origin, end and sequence of relations, in that order."""

    origin: Integers
    """A position among the sources that were asked for."""
    end: Integers
    body: Integers
    """The relations, each plus 1, as the digits of a number in the base `num_relations + 1`."""
    number: Floats
    """How many such paths were found."""
    weight: Floats
    """Their sum if each inner node divides by its degree. For two steps, resource allocation."""
    via: Integers
    """The inner nodes of one of them, as the digits of a number in the base `num_nodes`."""

    def take(self, rows: Mask | Integers) -> "Paths":
        return Paths(*(column[rows] for column in self))  # type: ignore[arg-type]


class _Steps:
    """Each node's triples, in an order in which the first few are a sample of all its relations."""

    def __init__(self, triples: Triples, keys: Integers, base: int) -> None:
        group = triples.source * base + triples.relation
        # Of both ends, so that hubs keep different neighbours, and by key, so that they keep the
        # same ones when other nodes come and go.
        noise = hashing.mix(hashing.mix(keys)[triples.source] ^ keys[triples.target]) & 0xFFFF
        order = np.argsort(group << 16 | noise, kind="stable")
        turn = triples.source << 32 | segments.rank_in_run(group)
        order = order[np.argsort(turn, kind="stable")]
        self.target, self.digit = triples.target[order], triples.relation[order] + 1
        self.degree = np.bincount(triples.source, minlength=len(keys))
        self.start = np.cumsum(self.degree) - self.degree

    def first(self, sources: Integers, limit: int) -> Paths:
        rows, origin = segments.ranges(self.start[sources], self.degree[sources].clip(0, limit))
        ones = np.ones(len(rows))
        return Paths(origin, self.target[rows], self.digit[rows], ones, ones, np.zeros_like(rows))


class Walker:
    """Finds paths that visit no node twice, so none uses a relationship between its own ends."""

    def __init__(self, graph: Multigraph, keys: Integers, effort: Effort) -> None:
        self._effort, self._size, self._base = effort, graph.num_nodes, graph.num_relations + 1
        self._all = self._onward = _Steps(graph.triples, keys, self._base)
        # Following both copies of what is stored in both directions would waste the budget.
        relation = graph.triples.relation
        is_symmetric = graph.reciprocity[relation] >= _MIN_SYMMETRIC_RECIPROCITY
        if (is_copy := graph.is_mutual & is_symmetric & (relation % 2 == 1)).any():
            self._onward = _Steps(graph.triples.take(~is_copy), keys, self._base)

    def __call__(self, sources: Integers) -> Paths:
        limit = self._effort.two_step_paths
        two = self._merged(self._extended(self._onward.first(sources, limit), sources, limit))
        three = self._extended(two, sources, self._effort.three_step_paths)
        every = zip(self._all.first(sources, limit), two, three, strict=True)
        return self._merged(Paths(*map(np.concatenate, every)))

    def length(self, body: Integers) -> Integers:
        return 1 + (body >= self._base).astype(np.int64) + (body >= self._base**2)

    def spelled_out(
        self, body: Integers, via: Integers, end: Integers
    ) -> tuple[Integers, Integers]:
        """(paths, MAX_STEPS) twice: each step's relation and node, or -1. A body of 0 has none."""
        left = np.where(body > 0, self.length(body), 0)[:, None] - 1 - np.arange(MAX_STEPS)
        relation = body[:, None] // self._base ** left.clip(0) % self._base - 1
        inner = via[:, None] // self._size ** (left - 1).clip(0) % self._size
        node = np.where(left == 0, end[:, None], inner)
        return np.where(left >= 0, relation, -1), np.where(left >= 0, node, -1)

    def _extended(self, paths: Paths, sources: Integers, budget: int) -> Paths:
        """One step more. The paths whose extensions weigh most go first, until the budget ends."""
        steps = self._onward
        degree = steps.degree[paths.end].clip(1)
        weight = paths.weight / degree
        # The bits of positive floats have their order. The row breaks ties, and survives the sort.
        lightness = (1 / weight).astype(np.float32).view(np.int32).astype(np.int64) >> 8
        order = np.sort(paths.origin << 48 | lightness << 25 | np.arange(len(weight))) & 2**25 - 1
        size = steps.degree[paths.end[order]].clip(0, _MAX_FAN_OUT)
        before = np.cumsum(size) - size
        is_paid = (
            before - before[np.arange(len(size)) - segments.rank_in_run(paths.origin)] < budget
        )
        order, size = order[is_paid], size[is_paid]
        rows, parent = segments.ranges(steps.start[paths.end[order]], size)
        parent, end = order[parent], steps.target[rows]
        back = np.where(paths.body < self._base, -1, paths.via)
        is_new = (end != sources[paths.origin][parent]) & (end != back[parent])
        parent, rows = parent[is_new], rows[is_new]
        return Paths(
            paths.origin[parent],
            end[is_new],
            paths.body[parent] * self._base + steps.digit[rows],
            paths.number[parent],
            weight[parent],
            (paths.via * self._size + paths.end)[parent],
        )

    def _merged(self, paths: Paths) -> Paths:
        pair, bodies = paths.origin * self._size + paths.end, self._base**MAX_STEPS
        fits = (int(pair.max(initial=0)) + 1) * bodies < 2**63
        order = np.argsort(pair * bodies + paths.body) if fits else np.lexsort((paths.body, pair))
        starts = segments.run_starts(pair[order], paths.body[order])
        first = order[starts]
        return Paths(
            *(paths.origin[first], paths.end[first], paths.body[first]),
            np.add.reduceat(paths.number[order], starts),
            np.add.reduceat(paths.weight[order], starts),
            np.minimum.reduceat(paths.via[order], starts),
        )
