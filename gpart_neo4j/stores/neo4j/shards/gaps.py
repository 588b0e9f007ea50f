"""The probe for what a shard lacks for a call, and for what it has that the call must not see."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from gpart_neo4j.graph.entities import HOME_SHARD, MISSING
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.reach import probe, text
from gpart_neo4j.stores.neo4j.reach.steps import Expand, Hop, Reach, RelationshipScan, Scan, Start
from gpart_neo4j.stores.neo4j.shards.copies import Read
from gpart_neo4j.stores.neo4j.shards.loaded import own_values

EVERYTHING = "*"
"""What a borrowed node lacks, in place of a list of directions and types."""

_MARKED = f"n.{HOME_SHARD} IS NOT NULL OR n.{MISSING} IS NOT NULL"
IS_FOREIGN = (
    f"n.{HOME_SHARD} IS NULL AND labels(n) <> [] AND none(l IN labels(n) WHERE l IN $_gpart_labels)"
)
_SIGNS = {"out": ">", "in": "<", "both": "<>"}


@dataclass(frozen=True)
class Gaps:
    """What one probe found. Nodes are ids on the shard, and each mapping is by step."""

    lacking: Mapping[int, list[int]]
    """The nodes that a step expands, and that lack some of the relationships which it follows."""
    lacking_far: Mapping[int, list[int]]
    """The same for the nodes that a step expands into."""
    values: Mapping[int, list[Any]]
    """The values that a scan looks up, where they come from other nodes."""
    marked: list[int]
    """The reached nodes that have gpart's marks, if the query could see those."""
    foreign: list[int]
    """The reached nodes that are no part of the export, such as gpart's records."""
    has_met: bool
    """Whether every search for shortest paths has gone far enough."""


class GapProbe:
    """The probe for one reach, on shards whose nodes have `labels`."""

    def __init__(self, reach: Reach, labels: Collection[str]) -> None:
        self._reach, self._constants = reach, {"_gpart_labels": sorted(labels)}
        self._columns: dict[tuple[str, int], str] = {}
        self._queries: dict[int, str] = {}
        for i, step in enumerate(reach.steps):
            into = step.into if isinstance(step, Expand) else None
            if isinstance(step, Expand):
                self._columns["lacking", i] = _ids(step.source, self._lacks(step.hop))
                if into is not None:
                    self._columns["far", i] = _ids(into, self._lacks(step.hop.reversed()))
            elif isinstance(step, Scan | RelationshipScan):
                if isinstance(step, Scan) and step.lookup and step.depends_on_nodes:
                    self._columns["values", i] = step.lookup.values
                if isinstance(step, RelationshipScan) or set(step.labels).isdisjoint(labels):
                    self._columns["foreign", i] = _ids(i, IS_FOREIGN)
            if reach.lists_names and into is None:
                self._columns["marked", i] = _ids(i, _MARKED)

    def run(self, read: Read, parameters: Mapping[str, Any], radius: int) -> Gaps:
        found: dict[str, dict[int, list[Any]]] = {
            kind: {} for kind in ("lacking", "far", "values", "marked", "foreign")
        }
        ((has_met, *columns),) = read(
            self._query(radius), {**parameters, **self._constants}
        ).records
        for (kind, step), listed in zip(self._columns, columns, strict=True):
            if listed:
                found[kind][step] = listed
        lacking = {
            step: nodes
            for step, nodes in found["lacking"].items()
            if step in found["far"] or ("far", step) not in self._columns
        }
        marked, foreign = (
            sorted({node for nodes in found[kind].values() for node in nodes})
            for kind in ("marked", "foreign")
        )
        return Gaps(lacking, found["far"], found["values"], marked, foreign, has_met)

    @property
    def is_needed(self) -> bool:
        """False if no shard can lack anything for the reach, once its scans have been served."""
        return bool(self._columns)

    def survey(self, read: Read, start: Start, page: range) -> list[Any]:
        """Probe a call for each of some own nodes, and return the values of those with no gap."""
        no_gaps = [
            f"({column} = [] OR {far} = [])"
            if (far := self._columns.get(("far", step))) and kind == "lacking"
            else f"{column} = []"
            for (kind, step), column in self._columns.items()
            if kind != "far"
        ]
        columns = [" AND ".join(no_gaps), f"${text.mask_name(start.parameter)}"]
        probed = probe.query(self._reach, probe.FIRST_RADIUS, columns, [start.parameter])
        values, parameters = own_values(start.label, start.property, page)
        query = (
            f"CALL () {{ {values} WITH {{{cypher.quote(start.parameter)}: value}} AS _call"
            f" {probed} }} WITH * WHERE column0 RETURN collect(column1)"
        )
        return list(read(query, parameters | self._constants).records[0][0])

    def _query(self, radius: int) -> str:
        if radius not in self._queries:
            columns = [probe.has_met(self._reach, radius), *self._columns.values()]
            self._queries[radius] = probe.query(self._reach, radius, columns)
        return self._queries[radius]

    def _lacks(self, hop: Hop) -> str:
        signs, name = _SIGNS[hop.direction], f"_gpart_kinds{len(self._constants)}"
        kinds = [sign + kind for sign in signs for kind in hop.types or [""]]
        self._constants[name] = [EVERYTHING, *kinds]
        return (
            f"any(kind IN n.{MISSING} WHERE {'kind' if hop.types else 'left(kind, 1)'} IN ${name})"
        )


def _ids(step: int, condition: str) -> str:
    return f"[n IN _s{step} WHERE {condition} | id(n)]"
