"""`shard export`: write each part of a partition as the files for one database."""

import uuid
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Graph, Indices, Integers, columns
from gpart_neo4j.graph.entities import GENERATED_KEY, MARK_LABELS, MARK_PROPERTIES
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.config.common import Name, NamesOrAll
from gpart_neo4j.operations.config.partition import PartitionConfig
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Stopwatch
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import LeftOut, Printed
from gpart_neo4j.operations.cuts.weights import cut_request
from gpart_neo4j.operations.shard.copying import (
    CopyingResult,
    describe_copies,
    lay_out,
    refused_queries,
)
from gpart_neo4j.runtime.atomic import draft_folder
from gpart_neo4j.sharding.layout import MAX_SHARDS, Layout
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.results import LINK_COLUMN, StoredResult

if TYPE_CHECKING:
    from gpart_neo4j.graph.batches import Nodes
    from gpart_neo4j.stores.neo4j.read.entities import EntityReader
    from gpart_neo4j.stores.neo4j.write.definitions import Definition


class ShardExportConfig(Config):
    """Export each part of a partition as a shard, which one database can load.

    A shard holds its part's nodes and all of their relationships. Where one leads to or from
    another shard, a copy called a proxy stands in for the node at its other end.
    """

    folder: str | Path = Field(kw_only=False)
    """The folder to write the export to. A failed export leaves nothing half-written there."""
    partition_property: Name
    """Reads each node's part from this property, which must hold integers from 0."""
    node_labels: NamesOrAll = None
    """Exports the nodes with these labels. By default, it exports the nodes that gpart partitioned,
    or all nodes if gpart did not write the property."""
    key_property: Name | None = None
    """Identifies each node by this property. By default, gpart uses the property that has a
    uniqueness constraint on the node's label, and gives any other node a new gpartKey."""
    format: Literal["parquet", "csv"] = "parquet"
    """Chooses the file format: parquet for gpart shard load, or csv for neo4j-admin import."""
    max_overhead: float = Field(default=0.25, ge=0)
    """Limits what is copied for the partition's workload. All proxies and replicas together may
    number this fraction of the nodes, leaving aside the nodes of replicated labels."""
    overwrite: bool = False
    """Replaces an earlier export in the same folder. Other files in the folder are kept."""


class ShardExportResult(CopyingResult):
    node_count: int
    """The number of nodes exported."""
    relationship_count: int
    """The number of relationships exported."""
    nodes_placed: int
    """The number of nodes that had no part. They got one in the export, but not in the database."""
    keys_added: int
    """The number of nodes that had no key. They now have a gpartKey, in the database too."""
    shards: Annotated[list[dict[str, int]], Printed.AS_LINES]
    """For each shard, how many nodes, replicas, proxies and relationships it stores, and the bytes
    of its files."""
    left_out: list[LeftOut]
    """What the source has and the export does not, each with a name and a reason."""
    predicted_types: Annotated[list[str], Printed.IF_ANY] = Field(default=[])
    """The exported relationship types that gpart predicted. On a shard, nothing marks them so."""
    write_millis: int
    """The time taken, in milliseconds."""


def shard_export(context: Context, config: ShardExportConfig) -> ShardExportResult:
    from gpart_neo4j.operations.shard import scope
    from gpart_neo4j.sharding import admin_csv, archive, folder
    from gpart_neo4j.stores.neo4j.driver import temporal
    from gpart_neo4j.stores.neo4j.driver.guard import guarded
    from gpart_neo4j.stores.neo4j.driver.schema import Schema
    from gpart_neo4j.stores.neo4j.read import entities
    from gpart_neo4j.stores.neo4j.write import definitions, tokens
    from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter
    from gpart_neo4j.stores.neo4j.write.generated_keys import GeneratedKeys

    watch, path, store = Stopwatch(), Path(config.folder), context.database("an export")
    folder.require_replaceable(path, config.overwrite)
    connection, is_csv = store.connection, config.format == "csv"
    schema, records = Schema.read(connection), _partition_records(context, config)
    keys = _partition_keys(records, config)
    _require_unreserved(MARK_LABELS & set(schema.own_labels))
    request = cut_request(keys, config.partition_property, with_types=True)
    request = replace(request, with_labels=schema.labels, with_predicted=True)
    request = request.inheriting(config.node_labels or ())
    request = context.with_memory_budget(request, footprints.scoring)
    with guarded(connection) as guard, store.open(request) as snapshot, draft_folder(path) as draft:
        graph = materialize(snapshot.reader)
        part, placed, no_parts = _parts(graph, config.partition_property, records)
        layout = lay_out(keys, graph, part, config.max_overhead)
        rules = schema.key_rules(key_property=config.key_property or keys.key_property)
        writer = BatchWriter(connection, guard, schema.clustered, require_claim=lambda tx: None)
        new_keys = GeneratedKeys(connection, writer)
        datetime_format = temporal.AS_LOCAL_TIME if is_csv else temporal.AS_INSTANT
        reader = entities.EntityReader(
            connection, snapshot.reader.ids, rules, new_keys.make, datetime_format
        )
        with ExitStack() as files:
            kind = admin_csv.CsvWriter if is_csv else archive.ArchiveWriter
            lookups = _copy(reader, layout, kind(draft, layout.num_shards, files))
        snapshot.reader.require_stable_ids()
        source_schema, undeclared = definitions.read(connection)
        key_indexes = definitions.key_indexes(lookups, source_schema)
        _write_statements(draft, layout.num_shards, [*source_schema, *key_indexes], lookups)
        other_labels, other_types = reader.count_others(schema)
        refused = refused_queries(connection, graph.workload, other_labels, other_types)
        copying, not_copied = describe_copies(keys, graph, layout, config.max_overhead, refused)
        left_out = scope.not_exported(other_labels, other_types) + scope.as_left_out(undeclared)
        storage = [
            held.counts | {"bytes": folder.shard_bytes(draft, number)}
            for number, held in enumerate(layout.shards)
        ]
        labels = sorted(name for name, has in graph.labels.items() if has.any())
        manifest = {
            "format": config.format,
            "exportId": uuid.uuid4().hex,
            "exportedAt": datetime.now(UTC).isoformat(),
            "source": connection.database_id(),
            "partitionProperty": config.partition_property,
            "nodeLabels": keys.node_labels,
            "nodeQuery": keys.node_query,
            "keys": rules.pairs,
            "schema": [definition.statement for definition in source_schema],
            "keyIndexes": [definition.statement for definition in key_indexes],
            "shards": storage,
            "labels": labels,
            "tokens": tokens.read(connection, labels),
            "wholeLabels": layout.whole_labels(),
            "workload": keys.workload,
            "leftOutLabels": sorted(other_labels),
            "leftOutTypes": sorted(other_types),
            "leftOut": left_out,
        }
        archive.write_manifest(draft, manifest)
        folder.prepare(draft, path, config.overwrite)
        with new_keys.stored():
            folder.commit(draft, path)
        folder.move_into_place(path)
    predicted = {r.property for r in context.store.results() if r.column == LINK_COLUMN}
    return ShardExportResult(
        node_count=graph.num_nodes,
        relationship_count=reader.type_counts.total(),
        nodes_placed=placed,
        keys_added=len(new_keys),
        shards=storage,
        left_out=[*left_out, *no_parts, *not_copied],
        predicted_types=sorted(name for name in predicted if reader.type_counts[name]),
        **copying,
        write_millis=watch.lap(),
    )


def _partition_records(context: Context, config: ShardExportConfig) -> list[StoredResult]:
    """The partitions that wrote the property on the nodes to export, oldest first."""
    name, labels = config.partition_property, set(config.node_labels or ())
    stored = context.store.results(name, check=True)
    found = [r for r in stored if r.operation == "partition" and r.state != "stale"]
    if len(found) > 1 and not labels:
        raise UsageError(f"several results share {name!r}. Name the `node_labels`.")
    if not labels:
        return found
    # A result on just these labels has replaced what wider ones wrote there before it.
    covering = [i for i, r in enumerate(found) if labels <= set(r.nodes.labels or labels)]
    whole = max((i for i in covering if not found[i].nodes.query), default=0)
    return [r for r in found[whole:] if labels & set(r.nodes.labels or labels)]


def _partition_keys(records: Sequence[StoredResult], config: ShardExportConfig) -> PartitionConfig:
    """Rebuild the selection, replication keys and workload of the runs that wrote the property."""
    runs = [record.configuration for record in records]
    keys = {key: runs[-1].get(key) for key in ("nodeLabels", "nodeQuery")} if runs else {}
    if config.node_labels:
        keys = {"nodeLabels": config.node_labels}
    if len(key_properties := {run.get("keyProperty") for run in runs}) == 1:
        keys["keyProperty"] = key_properties.pop()
    keys["replicateLabels"] = sorted({n for run in runs for n in run.get("replicateLabels") or ()})
    keys["replicateHubs"] = sum(run.get("replicateHubs") or 0 for run in runs)
    keys["workload"] = [query for run in runs for query in run.get("workload") or ()]
    return PartitionConfig.parse({k: v for k, v in keys.items() if v} | {"parts": 1})


def _parts(
    graph: Graph, name: str, records: Sequence[StoredResult]
) -> tuple[Indices, int, list[LeftOut]]:
    """Return each node's shard, how many nodes had no part, and notes on invalid values."""
    num_parts = max((record.configuration["parts"] for record in records), default=MAX_SHARDS)
    if num_parts > MAX_SHARDS:
        raise UsageError(f"{name!r} has {num_parts:,} parts, and an export up to {MAX_SHARDS}.")
    values, code = columns.categories(graph.properties[name], name)
    numbers = [int(v) if type(v) in (int, float) and v in range(num_parts) else -1 for v in values]
    part, left_out = np.array([*numbers, -1], np.int32)[code], []
    if -1 in numbers:
        example = columns.describe(values[numbers.index(-1)])
        if not records or max(numbers) < 0:
            raise UsageError(
                f"{name!r} must hold integers from 0 to {num_parts - 1}, but holds {example}."
            )
        count = int(((part < 0) & (code >= 0)).sum())
        reason = f"{count:,} values such as {example} are no part, so the export placed their nodes"
        left_out.append(LeftOut(name=name, reason=reason))
    if missing := int((part < 0).sum()):
        from gpart_neo4j.partitioning.incremental.placement import place
        from gpart_neo4j.partitioning.problem import Problem

        part = place(Problem.from_graph(graph, max(numbers) + 1), part)
    return part, missing, left_out


def _copy(reader: "EntityReader", layout: "Layout", writer: Any) -> set[tuple[str, str]]:
    """Stream the database into the shards' files, and return the nodes' `key_lookups`."""
    from gpart_neo4j.sharding.splitting import Splitter

    splitter, lookups, keys = Splitter(layout), set(), []
    for nodes in reader.nodes():
        reserved = nodes.properties.named(MARK_PROPERTIES)
        _require_unreserved([entries.names[0].as_py() for entries in reserved])
        keys.append(_comparable_keys(nodes))
        lookups |= nodes.key_lookups()
        for shard, held in splitter.nodes(nodes):
            writer.add(shard, held)
    _require_distinct_keys(reader, np.concatenate(keys))
    for relationships, _, source, target in reader.relationships():
        for shard, stored in splitter.relationships(relationships, source, target):
            writer.add(shard, stored)
    splitter.require_same_graph()
    return lookups


def _write_statements(
    draft: Path, num_shards: int, schema: Sequence["Definition"], keys: set[tuple[str, str]]
) -> None:
    from gpart_neo4j.sharding.folder import COMPOSITE, shard_folder
    from gpart_neo4j.stores.neo4j.write.composite import composite_statements

    text = "".join(f"{definition.create};\n" for definition in schema)
    for number in range(num_shards):
        (shard_folder(draft, number) / "schema.cypher").write_text(text, "utf-8")
    (draft / COMPOSITE).write_text(composite_statements(num_shards, keys), "utf-8")


def _require_unreserved(names: Collection[str]) -> None:
    if names:
        raise UsageError(
            f"the source has nodes with {min(names)!r}, which gpart reserves for shards. If this "
            "database is a shard, export its source instead. Otherwise, rename it."
        )


def _comparable_keys(nodes: "Nodes") -> Integers:
    """The nodes' `keys_by_number`. Refuses a NaN, since no query could find a node by it."""
    named = nodes.properties.named([*nodes.rules.names, GENERATED_KEY])
    floats = [entries.rows for entries in named if "float" in entries.kind]
    for rows in floats:
        for name, value in nodes.take(rows).key_values():
            if any(item != item for item in columns.items(value)):  # Any type.
                raise UsageError(f"a node's key {name!r} is NaN, which equals nothing. Change it.")
    return nodes.keys_by_number() if floats else nodes.keys


def _require_distinct_keys(reader: "EntityReader", keys: Integers) -> None:
    import pandas as pd

    from gpart_neo4j.sharding.hashes import filter_batches

    if (repeats := pd.Index(keys).duplicated()).any():
        name, value = next(filter_batches(reader.nodes(), repeats)).key_values()[0]
        raise UsageError(
            f"{repeats.sum():,} nodes share their key with another, such as {name!r} = "
            f"{columns.describe(value)}. Give a copied node a key of its own, or remove its "
            f"{GENERATED_KEY!r}."
        )


SHARD_EXPORT = Operation(
    "export", ShardExportConfig, shard_export, needs_database=True, argument="folder"
)
