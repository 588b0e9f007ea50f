"""`shard load`: write the differences between a database and one shard of an export.

Loading, resuming and updating are the same work, since each starts from what the database holds.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from gpart_neo4j import columns, progress
from gpart_neo4j.entities import KeyRules, Node, Relationship, digests
from gpart_neo4j.errors import UsageError
from gpart_neo4j.operations.base import Context, Operation, Stopwatch
from gpart_neo4j.operations.keys import Config
from gpart_neo4j.operations.summary import Summary
from gpart_neo4j.sharding.comparison import hashes, picked


class ShardLoadConfig(Config):
    """Load one shard into an empty database. Running it again finishes an interrupted load."""

    folder: str | Path
    """An export."""
    shard: int = Field(ge=0)
    """Which shard, from 0."""
    update: bool = False
    """Bring a shard from an earlier export to this one. Changes made in the shard are undone."""


class ShardLoadResult(Summary):
    nodes_created: int
    """The nodes, replicas and proxies that were added."""
    nodes_updated: int
    """Those whose labels or properties changed, or that moved in or out and left a proxy."""
    nodes_deleted: int
    """Those that were removed."""
    relationships_created: int
    """The relationships that were added. An edited one is replaced."""
    relationships_deleted: int
    """Those that were removed."""
    write_millis: int
    """The time taken."""


def shard_load(context: Context, config: ShardLoadConfig) -> ShardLoadResult:
    import pandas as pd

    from gpart_neo4j.sharding.archive import Archive
    from gpart_neo4j.stores.neo4j import shard
    from gpart_neo4j.stores.neo4j.guard import guarded
    from gpart_neo4j.stores.neo4j.whole import EntityReader

    watch, connection = Stopwatch(), context.database("a load").connection
    archive = Archive.open(Path(config.folder))
    archive.require_intact(config.shard)
    manifest, rules = archive.manifest, KeyRules(archive.manifest["keys"])
    identity = {
        key: manifest[key] for key in ("source", "partitionProperty", "exportId", "exportedAt")
    }
    identity["shard"] = config.shard

    with guarded(connection) as guard:
        held = EntityReader(connection, shard.node_ids(connection), rules)
        _require_same_shard(shard.record(connection), identity, len(held.ids), config.update)
        held_nodes = hashes(held.nodes())
        found = [(hashes([batch]), ids) for batch, ids, _, _ in held.relationships()]
        held_links, link_ids = np.hstack([np.empty((2, 0), np.int64), *found])

        listed = [
            (digests(node.key for node in batch), hashes([batch]))
            for batch in archive.batches(config.shard, Node)
        ]
        keys, wanted = np.hstack([np.empty((2, 0), np.int64), *listed])
        changed = columns.surplus(wanted, held_nodes)
        links = hashes(archive.batches(config.shard, Relationship))
        gone = columns.surplus(held.keys, keys)
        ids = np.append(held.ids[~gone], -1)[pd.Index(held.keys[~gone]).get_indexer(pd.Index(keys))]
        old_links, new_links = (
            columns.surplus(held_links, links),
            columns.surplus(links, held_links),
        )
        counts = {
            "nodes_created": int((ids < 0).sum()),
            "nodes_updated": int((changed & (ids >= 0)).sum()),
            "nodes_deleted": int(gone.sum()),
            "relationships_created": int(new_links.sum()),
            "relationships_deleted": int(old_links.sum()),
        }
        _require_consent(counts, config.update)

        writer = shard.ShardWriter(connection, guard, identity)
        writer.delete_relationships(link_ids[old_links])
        writer.delete_nodes(held.ids[gone])
        writer.strip_nodes(ids[changed & (ids >= 0)], [name for _, name in rules.rules])
        position = pd.Index(keys).get_indexer
        with progress.stage("Loading", int(changed.sum() + new_links.sum())) as advance:
            for nodes in picked(archive.batches(config.shard, Node), changed):
                rows = position(pd.Index(digests(node.key for node in nodes)))
                ids[rows] = writer.put_nodes(nodes, ids[rows].tolist())
                advance(len(nodes))
            for batch in picked(archive.batches(config.shard, Relationship), new_links):
                sources, _, targets, _ = zip(*batch, strict=True)
                ends = (ids[position(pd.Index(end))].tolist() for end in (sources, targets))
                writer.create_relationships(batch, *ends)
                advance(len(batch))
        writer.finish(manifest["schema"])
    return ShardLoadResult(**counts, write_millis=watch.lap())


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


def _require_consent(counts: Mapping[str, int], update: bool) -> None:
    """Resuming only ever adds. Anything else would undo what someone did in the shard."""
    lost = sum(count for name, count in counts.items() if not name.endswith("created"))
    if lost and not update:
        raise UsageError(
            f"{lost:,} nodes or relationships in the database differ from the export. "
            "Pass `update` to undo that."
        )


SHARD_LOAD = Operation("load", ShardLoadConfig, shard_load)
