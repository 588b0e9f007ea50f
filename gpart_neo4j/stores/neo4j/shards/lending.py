"""What a shard has of the nodes and relationships that another one lacks for a call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.graph.entities import HOME_SHARD
from gpart_neo4j.stores.neo4j.reach import probe, text
from gpart_neo4j.stores.neo4j.reach.steps import Expand, Hop, RelationshipScan, Scan
from gpart_neo4j.stores.neo4j.shards.copies import Copies, CopyReader, NodeCopy, matches_by_key
from gpart_neo4j.stores.neo4j.shards.gaps import IS_FOREIGN

_IS_OWN = f"n.{HOME_SHARD} IS NULL AND NOT ({IS_FOREIGN})"


def past_the_limit(limit: int) -> RefusedError:
    return RefusedError(
        f"the query would borrow over {limit:,} nodes and relationships from other shards. "
        "Narrow it, run it on the source, or raise `max_borrowed`."
    )


@dataclass(frozen=True)
class Lender:
    """One shard, asked on behalf of one call."""

    reader: CopyReader
    parameters: Mapping[str, Any]
    """The call's parameters, and the export's labels as `_gpart_labels`."""
    limit: int

    def count(self, step: Scan) -> int:
        """How many of the shard's own nodes the scan finds, up to one more than the limit."""
        return int(self._ask(f"{_own_matches(step)} RETURN count(n)")[0])

    def nodes(self, step: Scan, values: Sequence[Any] | None = None) -> Copies:
        """The shard's own nodes that the scan finds. `values` replace those of its lookup."""
        query = _own_matches(step, None if values is None else "$_gpart_values")
        return self._describe(*self._ask(f"{query} RETURN collect(id(n))", _gpart_values=values))

    def scanned(self, step: RelationshipScan) -> Copies:
        matched = f"MATCH (m){probe.arrow(step.hop, name='r')}(n)"
        return self._relationships(
            "", matched, [*step.conditions, f"NOT ({IS_FOREIGN})"], step.hop, {}
        )

    def expanded(
        self, step: Expand, nodes: Sequence[NodeCopy], into: Sequence[NodeCopy] = ()
    ) -> Iterator[Copies]:
        """The step's relationships of the nodes. With `into`, at least those that lead there."""
        matched = f"WITH m MATCH (m){probe.arrow(step.hop, name='r')}{probe.node(step.labels)}"
        conditions, far = [*step.conditions], [node.properties[node.key.name] for node in into]
        narrowed = {}
        if far and all(type(value) in (int, str) for value in far):
            conditions.append("any(k IN $_gpart_farNames WHERE n[k] IN $_gpart_far)")
            narrowed = {
                "_gpart_far": far,
                "_gpart_farNames": sorted({node.key.name for node in into}),
            }
        for start, keys in matches_by_key(nodes):
            yield self._relationships(start, matched, conditions, step.hop, keys | narrowed)

    def _relationships(
        self, start: str, matched: str, conditions: Sequence[str], hop: Hop, more: Mapping[str, Any]
    ) -> Copies:
        # Matched twice, to take the parallel relationships that do not meet the conditions too.
        query = (
            f"{matched}{probe.where(conditions)} WITH DISTINCT m, n"
            f" MATCH (m){probe.arrow(hop, name='r')}(n) WITH DISTINCT r LIMIT $_gpart_limit"
            " UNWIND [startNode(r), endNode(r)] AS n"
            " RETURN collect(DISTINCT id(n)), collect(DISTINCT id(r))"
        )
        return self._describe(*self._ask(query, start, **more))

    def _ask(self, masked: str, start: str = "", **more: Any) -> Sequence[Any]:
        parameters = {**self.parameters, **more, "_gpart_limit": self.limit + 1}
        return self.reader.read(f"{start} {text.unmask(masked)}", parameters).records[0]

    def _describe(self, nodes: Sequence[int], relationships: Sequence[int] = ()) -> Copies:
        if len(relationships or nodes) > self.limit:
            raise past_the_limit(self.limit)
        return self.reader.describe(nodes, relationships)


def _own_matches(step: Scan, values: str | None = None) -> str:
    return f"{probe.scan(step, values)} WITH n WHERE {_IS_OWN} WITH n LIMIT $_gpart_limit"
