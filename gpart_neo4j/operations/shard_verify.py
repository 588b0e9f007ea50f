"""`shard verify`: prove that an export equals its source, or a loaded shard its export."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import Field

from gpart_neo4j import columns
from gpart_neo4j.entities import KeyRules, Node, Relationship, digests
from gpart_neo4j.operations.base import Context, Operation
from gpart_neo4j.operations.keys import Config
from gpart_neo4j.operations.summary import Summary
from gpart_neo4j.sharding.comparison import hashes, picked
from gpart_neo4j.stores.base import NodeSelection

_SHOWN = 5

Batches = Callable[[], Iterable[Sequence[Any]]]


class ShardVerifyConfig(Config):
    """Check that the shards reassemble to the database: every entity, label, property and type."""

    folder: str | Path
    """An export."""
    shard: int | None = Field(default=None, ge=0)
    """Check that the database holds this shard, and not the whole source."""


class ShardVerifyResult(Summary):
    identical: bool
    """Whether there is no difference."""
    node_count: int
    """The nodes in the database."""
    relationship_count: int
    """The relationships in the database."""
    difference_count: int
    """The entities that only one side has. An edited one counts on both."""
    differences: list[str]
    """The first few."""


def shard_verify(context: Context, config: ShardVerifyConfig) -> ShardVerifyResult:
    from gpart_neo4j.sharding.archive import Archive
    from gpart_neo4j.sharding.reassembly import Reassembly
    from gpart_neo4j.stores.neo4j import nodes, shard
    from gpart_neo4j.stores.neo4j.guard import guarded
    from gpart_neo4j.stores.neo4j.schema import Schema
    from gpart_neo4j.stores.neo4j.whole import EntityReader

    connection, archive = context.database("a check").connection, Archive.open(Path(config.folder))
    manifest, number = archive.manifest, config.shard
    for each in range(archive.num_shards) if number is None else [number]:
        archive.require_intact(each)
    with guarded(connection):
        expected: list[Batches]
        if number is None:
            selection = NodeSelection(tuple(manifest["nodeLabels"] or ()), manifest["nodeQuery"])
            ids = nodes.select(connection, Schema.read(connection), selection)
            whole = Reassembly(archive)
            expected, faults = [whole.nodes, whole.relationships], whole.faults()
        else:
            ids, faults = shard.node_ids(connection), []
            expected = [
                lambda: archive.batches(number, Node),
                lambda: archive.batches(number, Relationship),
            ]
        reader = EntityReader(connection, ids, KeyRules(manifest["keys"]))
        held: list[Batches] = [
            reader.nodes,
            lambda: (found[0] for found in reader.relationships()),
        ]

        count, sizes, shown = len(faults), [], list[tuple[str, Any]]()
        for database, export in zip(held, expected, strict=True):
            ours, theirs = hashes(database()), hashes(export())
            sizes.append(len(ours))
            for side, batches, extra in [
                ("database", database, columns.surplus(ours, theirs)),
                ("export", export, columns.surplus(theirs, ours)),
            ]:
                count += int(extra.sum())
                shown += [
                    (side, e) for e in islice(chain.from_iterable(picked(batches(), extra)), _SHOWN)
                ]
        names = _key_names([entity for _, entity in shown], chain(held[0](), expected[0]()))
    return ShardVerifyResult(
        identical=not count,
        node_count=sizes[0],
        relationship_count=sizes[1],
        difference_count=count,
        differences=[*faults, *(f"only in the {side}: {_describe(e, names)}" for side, e in shown)],
    )


def _key_names(shown: list[Any], nodes: Iterable[Sequence[Node]]) -> dict[int, str]:
    """The keys behind the digests that the shown relationships have as their ends."""
    wanted = {end for e in shown if isinstance(e, Relationship) for end in (e.source, e.target)}
    names = {}
    for batch in nodes if wanted else ():
        for digest, node in zip(digests(n.key for n in batch).tolist(), batch, strict=True):
            if digest in wanted and node.key:
                names[digest] = "{1}: {2!r}".format(*json.loads(node.key))
    return names


def _describe(entity: Node | Relationship, names: dict[int, str]) -> str:
    if isinstance(entity, Node):
        return f"({entity.labels} {entity.properties[:300]})"
    source, target = (names.get(end, "no key") for end in (entity.source, entity.target))
    return f"({source})-[{entity.type} {entity.properties[:300]}]->({target})"


SHARD_VERIFY = Operation("verify", ShardVerifyConfig, shard_verify)
