"""`shard export`: a partition as one database's worth of files per part."""

import uuid
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpart_neo4j import columns
from gpart_neo4j.atomic import replacing_folder
from gpart_neo4j.entities import Node
from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph import Graph, Indices
from gpart_neo4j.operations import footprints
from gpart_neo4j.operations.base import Context, Operation, Stopwatch
from gpart_neo4j.operations.keys import Config, Name, Names
from gpart_neo4j.operations.partition import PartitionConfig
from gpart_neo4j.operations.summary import Summary

if TYPE_CHECKING:
    from gpart_neo4j.sharding.layout import Layout
    from gpart_neo4j.stores.neo4j.whole import EntityReader

MOST_SHARDS = 400


class ShardExportConfig(Config):
    """Write each part as a shard: its nodes, their relationships, and proxies for the far ends."""

    folder: str | Path
    """Where to write. It appears whole or not at all."""
    partition_property: Name
    """The property that holds each node's part, as integers from 0."""
    node_labels: Names = None
    """The nodes to export. Default: those that gpart partitioned, or else all."""
    key_property: Name | None = None
    """A node's key. Default: its label's uniqueness constraint's, or else a new gpartKey."""
    format: Literal["parquet", "csv"] = "parquet"
    """parquet is for gpart shard load, and csv for neo4j-admin database import."""
    overwrite: bool = False
    """Replace an earlier export in the same folder."""


class ShardExportResult(Summary):
    node_count: int
    """The exported nodes."""
    relationship_count: int
    """The exported relationships."""
    nodes_placed: int
    """The nodes that had no part yet. They got one in the export, but not in the database."""
    keys_added: int
    """The nodes that had no key, and now have a gpartKey in the database too."""
    shards: list[dict[str, int]]
    """For each shard, how many nodes, replicas, proxies and relationships it has."""
    write_millis: int
    """The time taken."""


def shard_export(context: Context, config: ShardExportConfig) -> ShardExportResult:
    from gpart_neo4j.sharding import admin_csv, archive
    from gpart_neo4j.sharding.layout import Layout
    from gpart_neo4j.stores.neo4j import shard, whole
    from gpart_neo4j.stores.neo4j.schema import Schema

    watch, folder, store = Stopwatch(), Path(config.folder), context.database("an export")
    is_taken = folder.exists() and any(folder.iterdir())
    if is_taken and not (config.overwrite and _is_only_an_export(folder)):
        raise UsageError(f"{folder} is not empty. `overwrite` replaces it if it is an export.")
    keys = _partition_keys(context, config)
    request = context.limited(keys.cut_request(config.partition_property), footprints.scoring)
    with store.open(request) as snapshot:
        graph = snapshot.graph
        part, placed = _parts(graph, config.partition_property)
        layout = Layout(part, keys.replicas(graph), int(part.max()) + 1)
        rules = whole.key_rules(
            Schema.read(store.connection), config.key_property or keys.key_property
        )
        reader = whole.EntityReader(store.connection, snapshot.ids, rules)
        keys_added = reader.give_keys()
        with replacing_folder(folder) as draft:
            with ExitStack() as files:
                kind = admin_csv.CsvWriter if config.format == "csv" else archive.ArchiveWriter
                counts, relationships, example = _copy(
                    reader, graph, layout, kind(draft, layout.num_shards, files)
                )
            snapshot.require_stable_ids()
            schema = whole.schema_statements(store.connection)
            for number in range(layout.num_shards):
                text = "".join(f"{statement};\n" for statement in schema)
                (archive.shard_folder(draft, number) / "schema.cypher").write_text(text, "utf-8")
            (draft / "composite.cypher").write_text(
                shard.composite_statements(layout.num_shards, example), "utf-8"
            )
            manifest = {
                "format": config.format,
                "exportId": uuid.uuid4().hex,
                "exportedAt": datetime.now(UTC).isoformat(),
                "source": store.connection.value("CALL db.info() YIELD id RETURN id"),
                "partitionProperty": config.partition_property,
                "nodeLabels": keys.node_labels,
                "nodeQuery": keys.node_query,
                "keys": rules.rules,
                "schema": schema,
                "shards": counts,
            }
            archive.seal(draft, manifest)
    return ShardExportResult(
        node_count=graph.num_nodes,
        relationship_count=relationships,
        nodes_placed=placed,
        keys_added=keys_added,
        shards=counts,
        write_millis=watch.lap(),
    )


def _is_only_an_export(folder: Path) -> bool:
    others = {path.name for path in folder.iterdir() if not path.name.startswith("shard-")}
    return others == {"manifest.json", "composite.cypher"}


def _partition_keys(context: Context, config: ShardExportConfig) -> PartitionConfig:
    """The nodes and replicas of the run that wrote the property. Every relationship is exported."""
    kept = ("nodeLabels", "nodeQuery", "keyProperty", "replicateLabels", "replicateHubs")
    records = [r for r in context.store.results() if r.property == config.partition_property]
    if len(records) > 1 and not config.node_labels:
        raise UsageError(
            f"several results share {config.partition_property!r}. Name the `node_labels`."
        )
    keys = {key: records[-1].configuration.get(key) for key in kept} if records else {}
    if config.node_labels:
        keys |= {"nodeLabels": config.node_labels, "nodeQuery": None}
    return PartitionConfig.parse({k: v for k, v in keys.items() if v} | {"parts": 1})


def _parts(graph: Graph, name: str) -> tuple[Indices, int]:
    """Each node's shard, and how many had none."""
    from gpart_neo4j.partitioning.placement import place
    from gpart_neo4j.partitioning.problem import Problem

    values, code = columns.categories(graph.properties[name], name)
    if not all(type(value) is int and 0 <= value < MOST_SHARDS for value in values):
        raise UsageError(f"{name!r} must hold integers from 0 to {MOST_SHARDS - 1}.")
    part = np.array([*values, -1], np.int32)[code]
    missing = int((part < 0).sum())
    return (place(Problem.from_graph(graph, max(values) + 1), part) if missing else part), missing


def _copy(
    reader: "EntityReader", graph: Graph, layout: "Layout", writer: Any
) -> tuple[list[dict[str, int]], int, Node | None]:
    from gpart_neo4j.sharding.layout import role

    counts = [
        dict.fromkeys(("nodes", "replicas", "proxies", "relationships"), 0)
        for _ in range(layout.num_shards)
    ]
    proxies, wanted_by = layout.proxies(graph.source, graph.target), defaultdict(list)
    for number, shard in proxies:
        wanted_by[number].append(shard)
    node = None
    for number, node in enumerate(node for batch in reader.nodes() for node in batch):
        for shard, placed in layout.placements(number, node, wanted_by.get(number, ())):
            writer.add(shard, placed)
            counts[shard][role(placed)] += 1
    if repeats := len(reader.keys) - len(np.unique(reader.keys)):
        raise UsageError(
            f"{repeats:,} nodes share their key with another. A copied node needs a new one."
        )
    total = 0
    for batch, _, source, target in reader.relationships():
        if not layout.proxies(source, target) <= proxies:
            raise GPartError("relationships were created during the export. Run it again.")
        total += len(batch)
        for shard, held in layout.relationship_shards(source, target):
            for row in np.flatnonzero(held).tolist():
                writer.add(shard, batch[row])
            counts[shard]["relationships"] += int(held.sum())
    return counts, total, node


SHARD_EXPORT = Operation("export", ShardExportConfig, shard_export)
