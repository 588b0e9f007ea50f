"""`shard export`: write each part of a partition as the files for one database."""

import json
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.graph import Graph, Indices, columns
from gpart_neo4j.graph.entities import (
    GENERATED_KEY,
    HOME_SHARD,
    MISSING,
    PROXY_LABEL,
    REPLICA_LABEL,
    Node,
)
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.config.common import Name, NamesOrAll
from gpart_neo4j.operations.config.partition import PartitionConfig
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Stopwatch
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import LeftOut, Printed
from gpart_neo4j.operations.cuts.weights import cut_request
from gpart_neo4j.operations.shard.copying import CopyingResult, lay_out
from gpart_neo4j.runtime.atomic import draft_folder
from gpart_neo4j.sharding.layout import MAX_SHARDS, Layout
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.results import StoredResult

if TYPE_CHECKING:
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
    write_millis: int
    """The time taken, in milliseconds."""


def shard_export(context: Context, config: ShardExportConfig) -> ShardExportResult:
    from gpart_neo4j.operations.shard import scope
    from gpart_neo4j.sharding import admin_csv, archive, folder
    from gpart_neo4j.stores.neo4j.driver import temporal
    from gpart_neo4j.stores.neo4j.driver.guard import guarded
    from gpart_neo4j.stores.neo4j.driver.schema import Schema
    from gpart_neo4j.stores.neo4j.read import entities
    from gpart_neo4j.stores.neo4j.write import definitions
    from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter
    from gpart_neo4j.stores.neo4j.write.generated_keys import GeneratedKeys

    watch, path, store = Stopwatch(), Path(config.folder), context.database("an export")
    folder.require_replaceable(path, config.overwrite)
    connection, is_csv = store.connection, config.format == "csv"
    schema, records = Schema.read(connection), _partition_records(context, config)
    keys = _partition_keys(records, config)
    _require_unreserved({PROXY_LABEL, REPLICA_LABEL} & set(schema.own_labels))
    request = cut_request(keys, config.partition_property, with_types=True)
    request = replace(request, with_labels=schema.labels).inheriting(config.node_labels or ())
    request = context.with_memory_budget(request, footprints.scoring)
    with guarded(connection) as guard, store.open(request) as snapshot, draft_folder(path) as draft:
        graph = materialize(snapshot.reader)
        part, placed, no_parts = _parts(graph, config.partition_property, records)
        layout, copying, not_copied = lay_out(keys, graph, part, config.max_overhead)
        rules = schema.key_rules(key_property=config.key_property or keys.key_property)
        writer = BatchWriter(connection, guard, schema.clustered, require_claim=lambda tx: None)
        new_keys = GeneratedKeys(connection, writer)
        datetime_format = temporal.AS_LOCAL_TIME if is_csv else temporal.AS_INSTANT
        reader = entities.EntityReader(
            connection, snapshot.reader.ids, rules, new_keys.make, datetime_format
        )
        with ExitStack() as files:
            kind = admin_csv.CsvWriter if is_csv else archive.ArchiveWriter
            copied = _copy(reader, layout, kind(draft, layout.num_shards, files))
        snapshot.reader.require_stable_ids()
        source_schema, undeclared = definitions.read(connection)
        key_indexes = definitions.key_indexes(copied.keys, source_schema)
        _write_statements(draft, layout.num_shards, [*source_schema, *key_indexes], copied.example)
        other_labels, other_types = reader.count_others(schema)
        left_out = scope.not_exported(other_labels, other_types) + scope.as_left_out(undeclared)
        storage = [
            held.counts | {"bytes": folder.shard_bytes(draft, number)}
            for number, held in enumerate(layout.shards)
        ]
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
            "labels": sorted(name for name, has in graph.labels.items() if has.any()),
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
    return ShardExportResult(
        node_count=graph.num_nodes,
        relationship_count=reader.type_counts.total(),
        nodes_placed=placed,
        keys_added=len(new_keys),
        shards=storage,
        left_out=[*left_out, *no_parts, *not_copied],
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
    from gpart_neo4j.partitioning.incremental.placement import place
    from gpart_neo4j.partitioning.problem import Problem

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
        part = place(Problem.from_graph(graph, max(numbers) + 1), part)
    return part, missing, left_out


@dataclass(frozen=True)
class _Copied:
    """What `_copy` learnt of the nodes."""

    keys: set[tuple[str, str]]
    """The pairs of label and key property by which they are looked up."""
    example: Node | None


def _copy(reader: "EntityReader", layout: "Layout", writer: Any) -> _Copied:
    """Stream the nodes and relationships from the database into their shards' files."""
    from gpart_neo4j.sharding.stand_ins import marked

    graph, places, missing = layout.graph, defaultdict(list), defaultdict(list)
    for shard, held in enumerate(layout.shards):
        for label, numbers in [(REPLICA_LABEL, held.replicas), (PROXY_LABEL, held.proxies)]:
            for number in numbers.tolist():
                places[number].append((shard, label))
        for number, code, is_incoming in layout.missing(shard).tolist():
            missing[shard, number].append("><"[is_incoming] + graph.type_names[code])
    node, keys = None, set()
    for number, node in enumerate(node for batch in reader.nodes() for node in batch):
        home, (key_label, name, _) = int(layout.part[number]), json.loads(node.key)
        _require_unreserved({HOME_SHARD, MISSING} & json.loads(node.properties).keys())
        keys |= {(each, name) for each in ([key_label] if key_label else json.loads(node.labels))}
        for shard, mark in [(home, None), *places.get(number, ())]:
            writer.add(shard, marked(node, mark, home, missing.get((shard, number), ())))
    _require_distinct_keys(reader)
    codes = {name: code for code, name in enumerate(graph.type_names)}
    for batch, _, source, target in reader.relationships():
        type_code = np.array([codes.get(each.type, -1) for each in batch], np.int32)
        for shard, rows in enumerate(layout.relationships_by_shard(source, target, type_code)):
            for row in rows.tolist():
                writer.add(shard, batch[row])
    if reader.type_counts.total() != graph.num_relationships:
        raise GPartError("relationships changed during the export. Run it again.")
    return _Copied(keys, node)


def _write_statements(
    draft: Path, num_shards: int, schema: Sequence["Definition"], example: Node | None
) -> None:
    from gpart_neo4j.sharding.folder import COMPOSITE, shard_folder
    from gpart_neo4j.stores.neo4j.write import shard

    text = "".join(f"{definition.create};\n" for definition in schema)
    for number in range(num_shards):
        (shard_folder(draft, number) / "schema.cypher").write_text(text, "utf-8")
    (draft / COMPOSITE).write_text(shard.composite_statements(num_shards, example), "utf-8")


def _require_unreserved(names: Collection[str]) -> None:
    if names:
        raise UsageError(
            f"the source has nodes with {min(names)!r}, which gpart reserves for shards. If this "
            "database is a shard, export its source instead. Otherwise, rename it."
        )


def _require_distinct_keys(reader: "EntityReader") -> None:
    _, first = np.unique(reader.keys, return_index=True)
    if len(repeats := np.delete(np.arange(len(reader.keys)), first)):
        copy = next(islice(chain.from_iterable(reader.nodes()), int(repeats[0]), None))
        _, name, value = json.loads(copy.key)
        raise UsageError(
            f"{len(repeats):,} nodes share their key with another, such as {name!r} = "
            f"{columns.describe(value)}. Give a copied node a key of its own, or remove its "
            f"{GENERATED_KEY!r}."
        )


SHARD_EXPORT = Operation(
    "export", ShardExportConfig, shard_export, needs_database=True, argument="folder"
)
