"""Nodes and relationships as they travel from one shard to another, identified by their keys."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from neo4j.exceptions import BrokenRecordError

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.graph.entities import (
    MARK_LABELS,
    MARK_PROPERTIES,
    REPLICA_LABEL,
    dumps,
)
from gpart_neo4j.stores.neo4j.driver import cypher, temporal, values
from gpart_neo4j.stores.neo4j.driver.connection import Reply
from gpart_neo4j.stores.neo4j.shards.loaded import LoadedShard

type Read = Callable[[str, Mapping[str, Any]], Reply]

_DESCRIBE_PLAINLY, _DESCRIBE_WITH_TEXT = (
    f"RETURN COLLECT {{ MATCH (e) WHERE id(e) IN $nodes RETURN [id(e), labels(e), {pairs}] }},"
    " COLLECT { MATCH (a)-[e]->(b) WHERE id(e) IN $relationships"
    f" RETURN [id(a), type(e), id(b), {pairs}] }}"
    for value in ("e[k]", temporal.as_text("e[k]"))
    for pairs in [f"[k IN keys(e) WHERE $all OR k IN $names | [k, {value}]]"]
)


class Key(NamedTuple):
    """What identifies a node on every shard: a label, which may be blank, and a property."""

    label: str
    name: str
    value: str
    """As JSON."""


@dataclass(frozen=True)
class NodeCopy:
    key: Key
    labels: list[str]
    properties: dict[str, Any]
    """Encoded as JSON values, and without gpart's marks."""
    home: int
    is_whole_at_home: bool
    """If not, the node may be replicated everywhere, with its relationships spread over shards."""


@dataclass
class Copies:
    """Some of one shard's nodes, by their ids there, and relationships between them."""

    shard: int
    nodes: dict[int, NodeCopy] = field(default_factory=dict)
    relationships: dict[tuple[Key, str, Key], list[dict[str, Any]]] = field(default_factory=dict)
    """The properties of all parallel relationships. A shard has either all of them or none."""


class CopyReader:
    """Reads copies from one shard, through `read`."""

    def __init__(self, read: Read, shard: LoadedShard) -> None:
        self.read, self._shard = read, shard

    def describe(
        self, nodes: Sequence[int], relationships: Sequence[int] = (), keys_only: bool = False
    ) -> Copies:
        """Copy entities by their ids. The ends of the relationships must be among the nodes."""
        if not nodes:
            return Copies(self._shard.number)
        names = [*{name for _, name in self._shard.keys}, *MARK_PROPERTIES]
        wanted: dict[str, Any] = {"nodes": nodes, "relationships": relationships, "names": names}
        wanted |= {"all": not keys_only}
        # Having the server spell dates and times is slow, so it waits until one has been met.
        if keys_only not in self._shard.temporal_reads:
            try:
                return self._copies(*self.read(_DESCRIBE_PLAINLY, wanted).records[0])
            except (values.TemporalValueError, BrokenRecordError):
                self._shard.temporal_reads.add(keys_only)
        return self._copies(*self.read(_DESCRIBE_WITH_TEXT, wanted).records[0])

    def _copies(self, nodes: Iterable[Sequence[Any]], links: Iterable[Sequence[Any]]) -> Copies:
        described = {own: self._node(labels, _encoded(pairs)) for own, labels, pairs in nodes}
        found = Copies(self._shard.number, described)
        for source, name, target, pairs in links:
            ends = found.nodes[source].key, name, found.nodes[target].key
            found.relationships.setdefault(ends, []).append(_encoded(pairs))
        return found

    def find(self, nodes: Iterable[NodeCopy]) -> dict[int, NodeCopy]:
        """Those of the nodes that the shard has, by their ids there."""
        found = []
        for match, parameters in matches_by_key(nodes):
            found += self.read(f"{match} RETURN collect(id(m))", parameters).records[0][0]
        return self.describe(found, keys_only=True).nodes

    def _node(self, labels: Sequence[str], properties: dict[str, Any]) -> NodeCopy:
        own = sorted(set(labels) - MARK_LABELS)
        home, _ = (properties.pop(name, self._shard.number) for name in MARK_PROPERTIES)
        label, name = next(
            (label or next(iter(own), ""), name)
            for label, name in self._shard.keys
            if name in properties and (not label or label in own)
        )
        is_whole_at_home = home != self._shard.number and REPLICA_LABEL not in labels
        key = Key(label, name, dumps(properties[name]))
        return NodeCopy(key, own, properties, home, is_whole_at_home)


def matches_by_key(nodes: Iterable[NodeCopy]) -> Iterator[tuple[str, dict[str, Any]]]:
    """`MATCH` clauses that together find the nodes as `m`, each with its parameters."""
    groups = defaultdict(list)
    for node in nodes:
        value = node.properties[node.key.name]
        if value != value or (type(value) is list and dict in map(type, value)):
            raise RefusedError(f"no node can be looked up by the key {node.key.value}.")
        groups[node.key.label, node.key.name].append(value)
    for (label, name), keys in groups.items():
        listed = values.ValueList(keys)
        pattern = f"(m{cypher.any_of(filter(None, [label]))})"
        yield (
            f"MATCH {pattern} WHERE m.{cypher.quote(name)} IN {listed.expression}",
            listed.parameters,
        )


def _encoded(pairs: Iterable[Sequence[Any]]) -> dict[str, Any]:
    return {name: values.encode(value) for name, value in pairs}
