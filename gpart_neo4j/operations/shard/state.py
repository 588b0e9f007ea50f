"""What a database says about the shard that it holds, and whether someone has written to it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.operations.shard import scope
from gpart_neo4j.operations.shard.update import foreign_nodes, read_hashes
from gpart_neo4j.sharding import examples
from gpart_neo4j.sharding.archive import Archive
from gpart_neo4j.sharding.diff import ShardDiff, ShardHashes
from gpart_neo4j.stores.neo4j.driver.commits import last_commit
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import guarded
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.metadata.shard_record import ShardRecord
from gpart_neo4j.stores.neo4j.read.entities import EntityReader
from gpart_neo4j.stores.neo4j.write.shard import node_ids


@dataclass(frozen=True)
class ShardState:
    """The shard that a database holds, as its last load recorded it."""

    shard: int
    num_shards: int
    """The number of shards in the export, or 0 if gpart 0.1 loaded this one."""
    export_id: str
    source: str
    """The id of the database that was exported."""
    token: str
    """A value that changes with every load that writes."""
    is_finished: bool
    is_routable: bool
    """False for format 1, whose shards do not say what they lack."""
    rules: KeyRules
    labels: frozenset[str]
    """The labels that nodes have anywhere in the export."""
    whole_labels: frozenset[str]
    """The labels all of whose exported nodes this shard holds."""
    left_out_labels: frozenset[str]
    """The labels of the source's nodes outside the export. A blank one stands for no label."""
    left_out_types: frozenset[str]

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "ShardState":
        """Parse the properties of a `GPartShard` node."""
        return cls(
            shard=fields["shard"],
            num_shards=fields.get("numShards", 0),
            export_id=fields["exportId"],
            source=fields["source"],
            token=fields.get("token", ""),
            is_finished=fields.get("state") == "finished",
            is_routable=fields.get("exportVersion", 1) > 1,
            rules=KeyRules.from_pairs(json.loads(fields.get("keys", "[]"))),
            labels=frozenset(fields.get("labels", ())),
            whole_labels=frozenset(fields.get("wholeLabels", ())),
            left_out_labels=frozenset(fields.get("leftOutLabels", ())),
            left_out_types=frozenset(fields.get("leftOutTypes", ())),
        )


def record_fields(archive: Archive, shard: int) -> dict[str, Any]:
    """The properties of a `GPartShard` node that come from the manifest."""
    manifest = archive.manifest
    named = ("source", "partitionProperty", "exportId", "exportedAt")
    return {
        **{key: manifest[key] for key in named},
        **{key: manifest.get(key, []) for key in ("leftOutLabels", "leftOutTypes")},
        "shard": shard,
        "numShards": archive.num_shards,
        "exportVersion": manifest["formatVersion"],
        "keys": json.dumps(archive.rules.pairs),
        "labels": scope.exported_labels(archive, shard),
        "wholeLabels": manifest["wholeLabels"][shard] if "wholeLabels" in manifest else [],
    }


def read_state(connection: Connection) -> ShardState | None:
    """The state of the database's shard, or `None` if no load has begun there."""
    fields = ShardRecord(connection).fields
    return ShardState.from_fields(fields) if fields else None


def changes_since_load(connection: Connection) -> list[str]:
    """Describe the writes made in a shard that a routed query could see. It only reads.

    This takes two small queries if the shard is sealed, and reads the whole shard if not. A load
    that runs meanwhile shows as changes, so compare the state's `token` before and after.
    """
    record = ShardRecord(connection)
    return [] if record.is_sealed_at(last_commit(connection)) else _changes(connection, record)


def verify_and_seal(connection: Connection) -> list[str]:
    """Return `changes_since_load`. If there are none, seal the shard as unchanged."""
    record, commit = ShardRecord(connection), last_commit(connection)
    if record.is_sealed_at(commit):
        return []
    changes = _changes(connection, record)
    if commit and not changes:
        record.seal(commit)
    return changes


def _changes(connection: Connection, record: ShardRecord) -> list[str]:
    """Compare the database with the hashes of what was loaded."""
    if not record.is_finished:
        return ["no load has finished"]
    if not (contents := record.contents()):
        return ["the record of what was loaded is missing or damaged"]
    loaded = ShardHashes.from_bytes(contents[-1])
    with guarded(connection) as guard:
        schema = Schema.read(connection)
        reader = EntityReader(connection, node_ids(connection), loaded.rules)
        held, relationship_ids = read_hashes(reader, loaded.rules)
        diff = ShardDiff([loaded], held, loaded, was_finished=True)
        labels = ShardState.from_fields(record.fields).labels
        is_foreign = foreign_nodes(connection, schema, reader.ids, diff.own_nodes, labels)
        nodes, relationships = diff.visible_additions(held, is_foreign)
        written = [
            *examples.of_nodes(reader.nodes(), nodes | diff.edited_nodes),
            *examples.of_relationships(
                reader.relationships_alone(),
                relationships | diff.edited_relationships,
                reader.nodes(),
            ),
        ]
        guard.require_holding()
    counts = {
        "loaded nodes were deleted": int(diff.new_nodes.sum()),
        "loaded relationships were deleted or edited": int(diff.new_relationships.sum()),
        "relationships lead to or from gpart's own records": (
            schema.relationship_count - len(relationship_ids)
        ),
    }
    return [
        *(f"created or edited {text}" for text in written),
        *(f"{count:,} {what}" for what, count in counts.items() if count > 0),
    ]
