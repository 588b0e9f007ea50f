"""A database that holds one shard, and the changes that bring it to an export's state."""

import json
import re
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpart_neo4j.entities import GENERATED_KEY, PROXY_LABEL, REPLICA_LABEL, Node, Relationship
from gpart_neo4j.errors import GPartError, SupersededError, UnreachableError
from gpart_neo4j.graph import Integers
from gpart_neo4j.stores.base import NodeSelection
from gpart_neo4j.stores.neo4j import cypher, nodes, values
from gpart_neo4j.stores.neo4j.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.connection import Connection, rows
from gpart_neo4j.stores.neo4j.guard import Guard
from gpart_neo4j.stores.neo4j.schema import Schema

FORMAT_VERSION = 1
_RECORD = f"(s:{cypher.SHARD_LABEL})"
_ROWS_PER_WRITE = 20_000
_SCHEMA_STATEMENT = re.compile(r"CREATE (\w+ )*?(CONSTRAINT|INDEX) `")


def node_ids(connection: Connection) -> Integers:
    """All but gpart's own records. Proxies and replicas are part of a shard."""
    schema = Schema.read(connection)
    own = tuple(set(schema.own_labels) - {PROXY_LABEL, REPLICA_LABEL})
    return nodes.select(connection, replace(schema, own_labels=own), NodeSelection())


def record(connection: Connection) -> Mapping[str, Any]:
    found = connection.read(f"MATCH {_RECORD} RETURN properties(s)")
    if found and found[0][0]["formatVersion"] != FORMAT_VERSION:
        raise GPartError("this shard was loaded by a newer gpart. Upgrade gpart.")
    return found[0][0] if found else {}


class ShardWriter:
    def __init__(self, connection: Connection, guard: Guard, identity: Mapping[str, Any]) -> None:
        """Mark the shard as unfinished, and stop any earlier load."""
        self._connection, self._guard, self._token = connection, guard, uuid.uuid4().hex
        fields = {**identity, "formatVersion": FORMAT_VERSION, "token": self._token}
        connection.write(f"MERGE {_RECORD} SET s += $fields, s.state = 'unfinished'", fields=fields)

    def delete_relationships(self, ids: Integers) -> None:
        self._each("MATCH ()-[r]->() WHERE id(r) = row DELETE r", ids.tolist())

    def delete_nodes(self, ids: Integers) -> None:
        self._each("MATCH (n) WHERE id(n) = row DETACH DELETE n", ids.tolist())

    def strip_nodes(self, ids: Integers, keep: Sequence[str]) -> None:
        """Leave only the keys, so that two nodes can swap the values of a unique property."""
        kept = ", ".join(f".{cypher.quote(name)}" for name in dict.fromkeys([*keep, GENERATED_KEY]))
        self._each(f"MATCH (n) WHERE id(n) = row SET n = n {{{kept}}}", ids.tolist())

    def put_nodes(self, batch: Sequence[Node], ids: Sequence[int]) -> list[int]:
        """Replace the node of each id, or create one where that is -1. Return all their ids."""
        groups: dict[tuple[str, bool], list[int]] = defaultdict(list)
        for row, (node, known) in enumerate(zip(batch, ids, strict=True)):
            groups[node.labels, known < 0].append(row)
        result = list(ids)
        for (listed, is_new), members in groups.items():
            labels = "".join(f":{cypher.quote(name)}" for name in json.loads(listed))
            find = (
                "CREATE (n)" if is_new else "MATCH (n) WHERE id(n) = row[0] REMOVE n:$(labels(n))"
            )
            query = f"{find} SET n = row[1] {f'SET n{labels}' if labels else ''}"
            data = [
                [ids[row], values.decode_properties(batch[row].properties), row] for row in members
            ]
            for row, node_id in self._each(query, data, "[row[2], id(n)]"):
                result[row] = node_id
        return result

    def create_relationships(
        self, batch: Sequence[Relationship], sources: Sequence[int], targets: Sequence[int]
    ) -> None:
        by_type = defaultdict(list)
        for own, source, target in zip(batch, sources, targets, strict=True):
            properties = {} if own.properties == "{}" else values.decode_properties(own.properties)
            by_type[own.type].append([source, target, properties])
        for name, data in by_type.items():
            self._each(
                "MATCH (a) WHERE id(a) = row[0] MATCH (b) WHERE id(b) = row[1]"
                f" CREATE (a)-[r:{cypher.quote(name)}]->(b) SET r = row[2]",
                data,
            )

    def finish(self, schema: Sequence[str]) -> None:
        for statement in schema:
            # The manifest is only a file, and must not be a way to run any Cypher.
            if not _SCHEMA_STATEMENT.match(statement):
                raise GPartError(f"the manifest's schema holds something else: {statement[:60]!r}")
            self._connection.write(statement)
        self._each(f"MATCH {_RECORD} SET s.state = 'finished'", [0])

    def _each(self, query: str, data: Sequence[Any], returned: str = "null") -> list[Any]:
        def write(tx: Transaction, span: Span) -> Any:
            ((found,),) = rows(
                tx, f"UNWIND $rows AS row {query} RETURN collect({returned})", rows=data[span.rows]
            )
            if not self._guard.holds():
                raise UnreachableError("the server ended the load's transaction. Run it again.")
            lock = f"MATCH {_RECORD} SET s.writtenAt = datetime() RETURN collect(s.token)"
            if rows(tx, lock)[0][0] != [self._token]:
                raise SupersededError("a newer load took over this shard, so this one stopped.")
            return found

        spans = Span.covering(0, len(data), _ROWS_PER_WRITE)
        return [
            row
            for piece in self._connection.in_chunks("Writing", write, spans, write=True)
            for row in piece
        ]


def composite_statements(num_shards: int, example: Node | None) -> str:
    """What joins loaded shards into one composite database, and a query that crosses them."""
    lines = ["// On Neo4j Enterprise, in the system database. Then load shard N into shardN."]
    lines += [f"CREATE DATABASE shard{n} IF NOT EXISTS;" for n in range(num_shards)]
    lines += ["CREATE COMPOSITE DATABASE sharded IF NOT EXISTS;"]
    lines += [
        f"CREATE ALIAS sharded.shard{n} IF NOT EXISTS FOR DATABASE shard{n};"
        for n in range(num_shards)
    ]
    label, name, _ = json.loads(example.key) if example else ("", GENERATED_KEY, None)
    kind, key = cypher.any_of(filter(None, [label])), cypher.quote(name)
    return (
        "\n".join(lines)
        + f"""

// In the database sharded: the neighbours of one node. A proxy names the shard that has the rest.
UNWIND graph.names() AS shard
CALL (shard) {{
  USE graph.byName(shard)
  MATCH (a{kind} {{{key}: $key}})-->(b{kind})
  RETURN DISTINCT b.{key} AS key, coalesce('sharded.shard' + b.gpartShard, shard) AS home
}}
CALL (key, home) {{
  USE graph.byName(home)
  MATCH (b{kind} {{{key}: key}})
  RETURN properties(b) AS neighbour
}}
RETURN DISTINCT neighbour;
"""
    )
