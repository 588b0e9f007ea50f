"""Paths that restate a relationship, and so must be held out with it.

If each rating also has its `(user)-[:WROTE]->(:Review)-[:ABOUT]->(film)`, that path finds every
held-out rating, and none that is really missing.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Integers, Mask, hashing
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph, Triples

_SAMPLED_LINKS, _MIN_PER_RELATION, _MAX_PER_RELATION = 20_000, 32, 256
_MIN_SUPPORT = 10
"""A kind of path must lie beside so many of the sampled links."""
_SAMPLED_PATHS, _MIN_PATHS = 500, 30
_MIN_CONFIDENCE = 0.99
_NO_STEP = -1


class _Paths(NamedTuple):
    """Paths of one or two steps between the ends of links."""

    link: Integers
    first: Integers
    middle: Integers
    second: Integers
    """A path of one step has `_NO_STEP` here, and its end as its middle."""

    def take(self, rows: Mask | Integers) -> "_Paths":
        return _Paths(*(column[rows] for column in self))


class Restatements:
    """The kinds of path, over other types, that practically never occur without a relation."""

    def __init__(self, graph: Multigraph, links: Triples) -> None:
        """`links` are some of the relationships to predict, in a random order."""
        self._graph, self._shape = graph, (graph.num_relations + 1,) * 3
        self._rules = np.empty(0, np.int64)
        if graph.num_relations > 2:
            self._rules = self._certain(self._common(links))

    @property
    def heads(self) -> Integers:
        """The relations that are restated."""
        return self._decoded(self._rules)[0]

    def steps(self, links: Triples) -> Triples:
        """The relationships, in both directions, without which no such path joins these `links`.

        Of two steps, it is the one that fewer other paths need.
        """
        graph = self._graph
        links = links.take(np.isin(links.relation, self.heads))
        paths = self._beside(links)
        paths = paths.take(segments.is_in(self._rules, self._rule_of(links, paths)))
        starts, ends = links.source[paths.link], links.target[paths.link]
        is_direct = paths.second == _NO_STEP
        onward = graph.count(paths.middle, paths.second)
        back = graph.count(paths.middle, graph.inverse[paths.first])
        first = Triples(starts, paths.first, paths.middle).take(is_direct | (onward <= back))
        second = Triples(paths.middle, paths.second, ends).take(~is_direct & (back <= onward))
        return first.joined(second).both_ways(graph.inverse)

    def spelled_out(self, types: Sequence[str]) -> list[str]:
        """Each as `-[WROTE]->()-[ABOUT]-> for RATED`."""

        def arrow(relation: int) -> str:
            name = types[relation // 2]
            return f"<-[{name}]-" if relation % 2 else f"-[{name}]->"

        return [
            "()".join(arrow(own) for own in (first, second) if own != _NO_STEP)
            + f" for {types[head // 2]}"
            for head, first, second in np.transpose(self._decoded(self._rules)).tolist()
        ]

    def _common(self, links: Triples) -> Integers:
        """The rules whose paths lie beside enough of a sample of each relation's links."""
        links = links.take(np.argsort(links.relation, kind="stable"))
        quota = _SAMPLED_LINKS // len(segments.distinct(links.relation))
        quota = min(max(quota, _MIN_PER_RELATION), _MAX_PER_RELATION)
        links = links.take(segments.rank_in_run(links.relation) < quota)
        paths = self._beside(links)
        once = segments.distinct(self._rule_of(links, paths) * links.size + paths.link)
        rules, support = np.unique(once // links.size, return_counts=True)
        return rules[support >= _MIN_SUPPORT]

    def _certain(self, rules: Integers) -> Integers:
        """Those that hold on a sample of their paths."""
        graph, (source, relation, target) = self._graph, self._graph.triples
        rule = np.arange(len(rules)).repeat(_SAMPLED_PATHS)
        head, first, second = self._decoded(rules[rule])
        luck = hashing.mix(np.arange(len(rule)))
        size = np.bincount(relation, minlength=graph.num_relations)
        rows = np.argsort(relation, kind="stable")[
            (size.cumsum() - size)[first] + luck % size[first]
        ]
        start, middle, is_direct = source[rows], target[rows], second == _NO_STEP
        count = graph.count(middle, second)
        onward = graph.group_starts[graph.group(middle, second)] + hashing.mix(luck) % count.clip(1)
        end = np.where(is_direct, middle, target.take(onward, mode="clip"))
        # A path may also lead to nodes of a kind that the relation never has.
        counts = (is_direct | (count > 0)) & (end != start)
        counts &= graph.count(end, graph.inverse[head]) > 0
        tried, held = (
            np.bincount(rule[own], minlength=len(rules))
            for own in (counts, counts & graph.has(start, head, end))
        )
        return np.asarray(rules[(tried >= _MIN_PATHS) & (held >= _MIN_CONFIDENCE * tried)])

    def _rule_of(self, links: Triples, paths: _Paths) -> Integers:
        """One number for each path's relations and its link's."""
        relations = links.relation[paths.link], paths.first, paths.second + 1
        return np.asarray(np.ravel_multi_index(relations, self._shape), np.int64)

    def _decoded(self, rules: Integers) -> tuple[Integers, Integers, Integers]:
        """The inverse of `_rule_of`: the link's relation, and those of the two steps."""
        head, first, second = np.unravel_index(rules, self._shape)
        return head, first, second - 1

    def _beside(self, links: Triples) -> _Paths:
        """All paths between the ends of each link that do not use its own type."""
        graph = self._graph
        is_turned = graph.degree[links.source] > graph.degree[links.target]
        near = np.where(is_turned, links.target, links.source)
        far = np.where(is_turned, links.source, links.target)
        rows, link = segments.ranges(
            (graph.degree.cumsum() - graph.degree)[near], graph.degree[near]
        )
        _, out, middle = graph.triples.take(rows)
        onward, step = self._between(middle, far[link])
        link, out, middle = link[step], out[step], middle[step]
        first = np.where(is_turned[link], graph.inverse[onward], out)
        second = np.where(is_turned[link], graph.inverse[out], onward)
        direct, own = self._between(links.source, links.target)
        one_step = own, direct, links.target[own], np.full(len(own), _NO_STEP)
        paths = _Paths(
            *map(np.concatenate, zip(one_step, (link, first, middle, second), strict=True))
        )
        kind = links.relation[paths.link] // 2
        return paths.take((paths.first // 2 != kind) & (paths.second // 2 != kind))

    def _between(self, source: Integers, target: Integers) -> tuple[Integers, Integers]:
        """The relations from each source to its target, and the row that each belongs to."""
        pairs, relations = self._by_pair
        wanted = source * self._graph.num_nodes + target
        start, stop = np.searchsorted(pairs, [wanted, wanted + 1])
        rows, owner = segments.ranges(start, stop - start)
        return relations[rows], owner

    @cached_property
    def _by_pair(self) -> tuple[Integers, Integers]:
        source, relation, target = self._graph.triples
        order = np.argsort(pairs := source * self._graph.num_nodes + target, kind="stable")
        return pairs[order], relation[order]
