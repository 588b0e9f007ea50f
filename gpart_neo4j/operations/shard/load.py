"""`shard load`: write the differences between a database and one shard of an export.

Loading, resuming and updating are the same work, since each starts from what the database holds.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Stopwatch
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import LeftOut, Summary


class ShardLoadConfig(Config):
    """Load one shard into an empty database. Running it again finishes an interrupted load."""

    folder: str | Path = Field(kw_only=False)
    """An export."""
    shard: int = Field(ge=0)
    """Which shard, from 0."""
    update: bool = False
    """Bring a shard from an earlier export to this one. Your own nodes in it stay."""
    discard_changes: bool = False
    """Undo what was changed in the shard: edits and deletions of loaded nodes and relationships."""


class ShardLoadResult(Summary):
    nodes_created: int
    """The nodes, replicas and proxies that were added."""
    nodes_updated: int
    """Those whose labels or properties changed, or that moved in or out and left a proxy."""
    nodes_deleted: int
    """Those that were removed."""
    nodes_kept: int
    """Your own nodes, which no load wrote and which stay as they are."""
    relationships_created: int
    """The relationships that were added. An edited one is replaced."""
    relationships_deleted: int
    """Those that were removed."""
    left_out: list[LeftOut]
    """What the source has and this shard does not, each with a name and a reason."""
    write_millis: int
    """The time taken."""


def shard_load(context: Context, config: ShardLoadConfig) -> ShardLoadResult:
    from gpart_neo4j.operations.shard.update import ShardUpdate
    from gpart_neo4j.sharding.archive import Archive
    from gpart_neo4j.stores.neo4j.driver.guard import guarded
    from gpart_neo4j.stores.neo4j.metadata.shard_record import ShardRecord
    from gpart_neo4j.stores.neo4j.write import shard

    watch, connection = Stopwatch(), context.database("a load").connection
    archive = Archive.open(Path(config.folder))
    archive.require_intact(config.shard)
    named = ("source", "partitionProperty", "exportId", "exportedAt")
    identity = {key: archive.manifest[key] for key in named} | {"shard": config.shard}
    with guarded(connection) as guard:
        record = ShardRecord(connection)
        _require_same_shard(record.fields, identity, len(shard.node_ids(connection)), config.update)
        record.stop_earlier_load()
        update = ShardUpdate(connection, guard, record, archive, config.shard)
        update.require_harmless(config.discard_changes)
        update.apply(identity)
    changes = update.changes
    return ShardLoadResult(
        nodes_created=int(changes.new_nodes.sum()),
        nodes_updated=int(changes.updated_nodes.sum()),
        nodes_deleted=int(changes.deleted_nodes.sum()),
        nodes_kept=int(changes.own_nodes.sum()),
        relationships_created=int(changes.new_relationships.sum()),
        relationships_deleted=int(changes.deleted_relationships.sum()),
        left_out=update.left_out,
        write_millis=watch.lap(),
    )


def _require_same_shard(
    loaded: Mapping[str, Any], identity: Mapping[str, Any], node_count: int, update: bool
) -> None:
    if not node_count:
        return
    if any(loaded.get(key) != identity[key] for key in ("source", "partitionProperty", "shard")):
        raise UsageError(
            f"the database holds {node_count:,} nodes that are not shard {identity['shard']} "
            "of this graph. Load into an empty database."
        )
    if loaded["exportId"] != identity["exportId"] and not update:
        raise UsageError("the database holds this shard from another export. Pass `update`.")
    if loaded["exportedAt"] > identity["exportedAt"]:
        raise UsageError(f"the database holds a newer export, from {loaded['exportedAt']}.")


SHARD_LOAD = Operation("load", ShardLoadConfig, shard_load, needs_database=True, argument="folder")
