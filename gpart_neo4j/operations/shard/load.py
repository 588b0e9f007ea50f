"""`shard load`: write the differences between a database and one shard of an export.

Loading, resuming and updating are the same work, since each starts from what the database holds.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Stopwatch
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import LeftOut, Printed, Summary, TextForm

if TYPE_CHECKING:
    from gpart_neo4j.sharding.diff import ShardDiff


class LoadKeys(Config):
    """The keys that `load` and `deploy` share."""

    folder: str | Path = Field(kw_only=False)
    """The folder that holds the export."""
    discard_changes: bool = False
    """Undoes what was written in a shard, so that it equals the export again. Only nodes whose
    labels the export does not use are kept. Without it, no such write is overwritten."""


class ShardLoadConfig(LoadKeys):
    """Load one shard into an empty database. Running it again finishes an interrupted load."""

    shard: int = Field(ge=0)
    """Loads the shard with this number, counted from 0."""
    update: bool = False
    """Updates a database that holds this shard from an earlier export. Nodes that you created in it
    are kept."""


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
    differences: Annotated[list[str], Printed.AS_LINES]
    """The first few ways in which what a query can see still differs from the export. While there
    are any, routed queries are refused."""
    left_out: list[LeftOut]
    """What the source has and was not loaded, each with a name and a reason."""
    write_millis: int
    """The time taken, in milliseconds."""

    def text_form(self) -> TextForm:
        form = super().text_form()
        if self.differences:
            form.lines.append(
                "Routed queries are refused while these writes remain. Make them in the source "
                "instead, and undo them here with --discard-changes."
            )
        return form


def shard_load(context: Context, config: ShardLoadConfig) -> ShardLoadResult:
    from gpart_neo4j.operations.shard import state
    from gpart_neo4j.operations.shard.update import ShardUpdate
    from gpart_neo4j.sharding.archive import Archive
    from gpart_neo4j.stores.neo4j.driver.guard import guarded
    from gpart_neo4j.stores.neo4j.metadata.shard_record import ShardRecord
    from gpart_neo4j.stores.neo4j.write import shard

    watch, connection = Stopwatch(), context.database("a load").connection
    archive = Archive.open(Path(config.folder))
    archive.require_intact(config.shard)
    identity = state.record_fields(archive, config.shard)
    with guarded(connection) as guard:
        record = ShardRecord(connection)
        require_same_shard(record.fields, identity, len(shard.node_ids(connection)), config.update)
        record.stop_earlier_load()
        update = ShardUpdate(
            connection, guard, record, archive, config.shard, config.discard_changes
        )
        update.require_harmless()
        update.apply(identity)
    return ShardLoadResult(
        **counts(update.changes),
        differences=state.verify_and_seal(connection),
        left_out=update.left_out,
        write_millis=watch.lap(),
    )


def counts(changes: "ShardDiff") -> dict[str, Any]:
    """The counts in a `ShardLoadResult`."""
    masks = {
        "nodes_created": changes.new_nodes,
        "nodes_updated": changes.updated_nodes,
        "nodes_deleted": changes.deleted_nodes,
        "nodes_kept": changes.own_nodes,
        "relationships_created": changes.new_relationships,
        "relationships_deleted": changes.deleted_relationships,
    }
    return {name: int(mask.sum()) for name, mask in masks.items()}


def require_same_shard(
    loaded: Mapping[str, Any], identity: Mapping[str, Any], node_count: int, update: bool
) -> None:
    """Refuse a database that holds anything but this shard. `loaded` is its record's fields."""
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
