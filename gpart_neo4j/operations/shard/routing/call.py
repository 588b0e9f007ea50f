"""One call of a query: choose its shard, borrow until that lacks nothing, and run it there."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from neo4j.time import DateTime, Time

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.operations.shard.routing.deployment import Deployment
from gpart_neo4j.operations.shard.routing.directory import Directory
from gpart_neo4j.operations.shard.routing.survey import Survey
from gpart_neo4j.stores.neo4j.driver.connection import Reply
from gpart_neo4j.stores.neo4j.reach import probe
from gpart_neo4j.stores.neo4j.reach.steps import Expand, Reach, RelationshipScan, Scan, start_of
from gpart_neo4j.stores.neo4j.shards.borrowing import Borrower
from gpart_neo4j.stores.neo4j.shards.copies import Copies, CopyReader, NodeCopy
from gpart_neo4j.stores.neo4j.shards.gaps import GapProbe, Gaps
from gpart_neo4j.stores.neo4j.shards.lending import Lender

MAX_ROUNDS = 500
"""A round borrows what the last one led to, so this bounds how far a path may leave its shard."""


@dataclass(frozen=True)
class Route:
    """What is worked out once for a query, and serves all its calls."""

    reach: Reach
    probe: GapProbe
    survey: Survey


class Call:
    def __init__(
        self,
        deployment: Deployment,
        directory: Directory,
        route: Route,
        parameters: Mapping[str, Any],
        limit: int,
    ) -> None:
        """`parameters` include the query's literals."""
        self._deployment, self._directory, self._limit = deployment, directory, limit
        self._reach, self._probe, self._survey = route.reach, route.probe, route.survey
        self._parameters = parameters
        self._homes: dict[int, Sequence[int]] = {}
        self._expanded: dict[tuple[int, frozenset[int]], set[int]] = defaultdict(set)
        self._looked_up: dict[int, set[str]] = defaultdict(set)
        self.shard = deployment.shards[self._choose_shard()]
        self.shards = {self.shard.number}
        """The shard that runs the query, and those that have lent it something."""

    def run(self, query: str, parameters: Mapping[str, Any]) -> Reply:
        with ExitStack() as stack:
            borrower = Borrower(self.shard, self._limit, stack)
            self.shards |= borrower.add(self._scanned())
            is_alone = len(self.shards) == 1
            if self._probe.is_needed and not (
                is_alone and self._survey.lacks_nothing(self.shard.number, self._parameters)
            ):
                began = time.perf_counter()
                self._fill_gaps(borrower)
                if len(self.shards) == 1:
                    self._survey.note_probe(time.perf_counter() - began)
            return borrower.read(query, parameters)

    def _fill_gaps(self, borrower: Borrower) -> None:
        """Probe and borrow in turn, until the shard shows the query just what the source would."""
        radius = probe.FIRST_RADIUS
        for _ in range(MAX_ROUNDS):
            gaps = self._probe.run(borrower.read, self._parameters, radius)
            if lenders := borrower.add(self._filling(gaps, borrower)):
                self.shards |= lenders
            elif gaps.foreign:  # Without them, other nodes may come first in a sort order.
                borrower.delete(gaps.foreign)
            elif not gaps.has_met:
                radius = probe.wider(radius)
            else:
                borrower.unmark(gaps.marked)
                return
        raise RefusedError(
            f"the query follows a path for over {MAX_ROUNDS} hops outside its shard. Bound the "
            "path's length, or run it on the source."
        )

    def _choose_shard(self) -> int:
        """The home of the start node or, where a scan finds several, of most of them."""
        if not self._reach.scans:
            return 0
        first = self._reach.scans[0]
        step = self._reach.steps[first]
        if not isinstance(step, Scan) or step.depends_on_nodes:
            return 0
        homes = self._listed_homes(step)
        if homes is None or len(homes) > 1:
            counts = {n: self._lender(n).count(step) for n in homes or self._numbers()}
            homes = sorted(filter(counts.get, counts), key=lambda n: -counts[n])
        self._homes[first] = homes
        return homes[0] if homes else 0

    def _scanned(self) -> Iterator[Copies]:
        """What the other shards have for the scans that depend on parameters alone."""
        for position in self._reach.scans:
            step = self._reach.steps[position]
            if isinstance(step, RelationshipScan):
                yield from (self._lender(n).scanned(step) for n in self._others())
            elif isinstance(step, Scan) and not step.depends_on_nodes and self._may_lack(step):
                homes = (
                    self._homes[position] if position in self._homes else self._listed_homes(step)
                )
                yield from (self._lender(n).nodes(step) for n in self._others(homes))

    def _filling(self, gaps: Gaps, borrower: Borrower) -> Iterator[Copies]:
        """What the other shards have for the gaps that have not been asked about yet."""
        for position, values in gaps.values.items():
            step, asked = self._reach.steps[position], self._looked_up[position]
            if isinstance(step, Scan) and self._may_lack(step):
                new = {text: v for v in values if v is not None and (text := repr(v)) not in asked}
                asked.update(new)
                _require_exact(list(new.values()))
                for number in self._others() if new else ():
                    yield self._lender(number).nodes(step, list(new.values()))
        for position, lacking in gaps.lacking.items():
            step, far = self._reach.steps[position], gaps.lacking_far.get(position, [])
            asked_ids = self._expanded[position, frozenset(far)]
            if isinstance(step, Expand) and (ids := sorted(set(lacking) - asked_ids)):
                asked_ids.update(ids)
                yield from self._expansions(step, borrower.identify(ids), borrower.identify(far))

    def _expansions(
        self, step: Expand, nodes: list[NodeCopy], far: list[NodeCopy]
    ) -> Iterator[Copies]:
        asked: dict[int, list[NodeCopy]] = defaultdict(list)
        for node in nodes:
            asked[node.home].append(node)
        for node in (node for node in nodes if not node.is_whole_at_home):
            for number in set(self._numbers()) - {node.home}:
                asked[number].append(node)
        for number in self._others(list(asked)):
            yield from self._lender(number).expanded(step, asked[number], far)

    def _may_lack(self, step: Scan) -> bool:
        is_exported = self._deployment.export.labels.issuperset(step.labels)
        return is_exported and self.shard.whole_labels.isdisjoint(step.labels)

    def _listed_homes(self, step: Scan) -> Sequence[int] | None:
        if not (start := start_of(step)):
            return None
        return self._directory.homes(start.label, start.property, self._parameters[start.parameter])

    def _numbers(self) -> range:
        return range(len(self._deployment.shards))

    def _others(self, among: Sequence[int] | None = None) -> list[int]:
        return [n for n in (self._numbers() if among is None else among) if n != self.shard.number]

    def _lender(self, number: int) -> Lender:
        shard = self._deployment.shards[number]
        parameters = {**self._parameters, "_gpart_labels": sorted(self._deployment.export.labels)}
        return Lender(CopyReader(shard.read, shard), parameters, self._limit)


def _require_exact(values: Sequence[Any]) -> None:
    """Refuse to look nodes up by a time with a zone, which the driver may not carry exactly."""
    for value in values:
        if isinstance(value, list):
            _require_exact(value)
        elif isinstance(value, DateTime | Time) and value.tzinfo:
            raise RefusedError("the query joins nodes on a time with a zone. Join them on a key.")
