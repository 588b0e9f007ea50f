"""Building a reach's steps for hops, walks of several hops, and shortest paths."""

from collections.abc import Iterable

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.stores.neo4j.reach.scope import UNKNOWN, Scope
from gpart_neo4j.stores.neo4j.reach.steps import Closure, Expand, Filter, Hop, Search, Step, Union

# Up to this length, both halves of every path are taken at once, with no search for the shortest.
_MAX_UNSEARCHED_HOPS = 4


class Traversal:
    """The steps of a reach, as they are added. Each method returns the position of its set."""

    def __init__(self, finds_cycles: bool) -> None:
        self._finds_cycles = finds_cycles
        self.steps: dict[Step, int] = {}
        self.searches: list[Search] = []

    def add(self, step: Step) -> int:
        return self.steps.setdefault(step, len(self.steps))

    def union(self, sets: Iterable[int]) -> int:
        members = sorted(set(sets))
        if UNKNOWN in members:
            raise RefusedError(
                "gpart cannot tell which nodes one of the query's patterns starts at."
            )
        return members[0] if len(members) == 1 else self.add(Union(tuple(members)))

    def nodes(self, scope: Scope, name: str) -> int:
        """The nodes that a variable may be."""
        return self.union(scope[name].holds if name in scope else [UNKNOWN])

    def filter(self, source: int, conditions: Iterable[str]) -> int:
        return self.add(Filter(source, kept)) if (kept := tuple(conditions)) else source

    def walk(self, source: int, hop: Hop, max_hops: int | None) -> int:
        """The nodes within `max_hops` of `source`, or within any number."""
        if max_hops == 0:
            return source
        inner = source
        if max_hops != 1:
            inner = self.add(Closure(source, hop, max_hops and max_hops - 1))
        return self._grown(inner, hop)

    def between(
        self, source: int, target: int, hop: Hop, max_hops: int | None, is_shortest: bool
    ) -> int:
        """The nodes on the paths from `source` to `target`, or only on the shortest."""
        sides = (source, hop), (target, hop.reversed())
        if is_shortest and (max_hops is None or max_hops > _MAX_UNSEARCHED_HOPS):
            inner = [(self.add(Closure(end, own, "radius")), own) for end, own in sides]
            balls = tuple((nodes, self._grown(nodes, own)) for nodes, own in inner)
            self.searches.append(Search(source, target, hop, max_hops, self._finds_cycles, balls))
            return self.union(outer for _, outer in balls)
        if max_hops is None:
            return self.walk(source, hop, None)
        halves = max_hops - max_hops // 2, max_hops // 2
        return self.union(self.walk(*side, half) for side, half in zip(sides, halves, strict=True))

    def _grown(self, inner: int, hop: Hop) -> int:
        return self.union([inner, self.add(Expand(inner, hop))])
