"""`shard load`: write the differences between a database and one shard of an export.

Loading, resuming and updating are the same work, since each starts from what the database holds.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Stopwatch
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import LeftOut, Summary

if TYPE_CHECKING:
    from gpart_neo4j.sharding.archive import Archive


class ShardLoadConfig(Config):
    """Load one shard into an empty database. Running it again finishes an interrupted load."""

    folder: str | Path = Field(kw_only=False)
    """The folder that holds the export."""
    shard: int = Field(ge=0)
    """Loads the shard with this number, counted from 0."""
    update: bool = False
    """Updates a database that holds this shard from an earlier export. Nodes that you created in it
    are kept."""
    discard_changes: bool = False
    """Undoes any edits and deletions of loaded nodes and relationships that were made in the shard.
    Without it, the load refuses to overwrite them."""


class ShardLoadResult(Summary):
    nodes_created: int
    """The number of nodes added, including replicas and proxies."""
    nodes_updated: int
    """The number of nodes whose labels or properties changed, or that became or replaced a
    proxy."""
    nodes_deleted: int
    """The number of nodes deleted."""
    nodes_kept: int
    """The number of nodes that you created in the shard. They are left as they are."""
    relationships_created: int
    """The number of relationships added. A changed relationship is deleted and added again."""
    relationships_deleted: int
    """The number of relationships deleted."""
    left_out: list[LeftOut]
    """What the source has and this shard does not, each with a name and a reason."""
    write_millis: int
    """The time taken, in milliseconds."""


def shard_load(context: Context, config: ShardLoadConfig) -> ShardLoadResult:
    from gpart_neo4j.operations.shard.state import verify_and_seal
    from gpart_neo4j.operations.shard.update import ShardUpdate
    from gpart_neo4j.sharding.archive import Archive
    from gpart_neo4j.stores.neo4j.driver.guard import guarded
    from gpart_neo4j.stores.neo4j.metadata.shard_record import ShardRecord
    from gpart_neo4j.stores.neo4j.write import shard

    watch, connection = Stopwatch(), context.database("a load").connection
    archive = Archive.open(Path(config.folder))
    archive.require_intact(config.shard)
    identity = _identity(archive, config.shard)
    with guarded(connection) as guard:
        record = ShardRecord(connection)
        _require_same_shard(record.fields, identity, len(shard.node_ids(connection)), config.update)
        record.stop_earlier_load()
        update = ShardUpdate(connection, guard, record, archive, config.shard)
        update.require_harmless(config.discard_changes)
        update.apply(identity)
    verify_and_seal(connection)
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


def _identity(archive: "Archive", shard: int) -> dict[str, Any]:
    """The fields of a shard's record that come from the manifest."""
    manifest = archive.manifest
    named = ("source", "partitionProperty", "exportId", "exportedAt")
    listed = ("labels", "leftOutLabels", "leftOutTypes")
    return {
        **{key: manifest[key] for key in named},
        **{key: manifest.get(key, []) for key in listed},
        "shard": shard,
        "numShards": archive.num_shards,
        "exportVersion": manifest["formatVersion"],
        "keys": json.dumps(archive.rules.pairs),
        "wholeLabels": manifest["wholeLabels"][shard] if "wholeLabels" in manifest else [],
    }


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
