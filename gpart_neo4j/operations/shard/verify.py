"""`shard verify`: check that an export equals its source, or a loaded shard its export."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from gpart_neo4j.errors import UnreachableError
from gpart_neo4j.graph import Integers, columns
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import LeftOut, Printed, Summary
from gpart_neo4j.stores.request import NodeSelection

if TYPE_CHECKING:
    from gpart_neo4j.graph.batches import Nodes, Relationships
    from gpart_neo4j.stores.neo4j.write.definitions import Definition


class ShardVerifyConfig(Config):
    """Check that an export's shards together equal the database, in every label and property."""

    folder: str | Path = Field(kw_only=False)
    """The folder that holds the export."""
    shard: int | None = Field(default=None, ge=0)
    """Compares the database with only this shard, to check a load. By default, the database is
    taken to be the source, and is compared with all shards together."""


class ShardVerifyResult(Summary):
    identical: bool
    """Whether there is no difference, apart from what was left out."""
    node_count: int
    """The number of nodes compared in the database."""
    relationship_count: int
    """The number of relationships compared in the database."""
    difference_count: int
    """The number of nodes, relationships, constraints and indexes that only one side has. One that
    differs between the sides counts twice."""
    differences: Annotated[list[str], Printed.AS_LINES]
    """The first few differences, as text."""
    left_out: list[LeftOut]
    """What the source has and the export does not, each with a name and a reason."""

    @property
    def is_success(self) -> bool:
        return self.identical


@dataclass
class _Side:
    """One side of the comparison. Its nodes and relationships can be iterated more than once."""

    name: str
    nodes: Callable[[], Iterable["Nodes"]]
    relationships: Callable[[], Iterable["Relationships"]]
    schema: Sequence["Definition"]
    node_hashes: Integers
    relationship_hashes: Integers

    @classmethod
    def read(
        cls,
        name: str,
        nodes: Callable[[], Iterable["Nodes"]],
        relationships: Callable[[], Iterable["Relationships"]],
        schema: Sequence["Definition"],
    ) -> "_Side":
        from gpart_neo4j.sharding.hashes import concatenate, node_hashes, relationship_hashes

        of_nodes = concatenate(map(node_hashes, nodes()))
        of_relationships = concatenate(map(relationship_hashes, relationships()))
        return cls(name, nodes, relationships, schema, of_nodes, of_relationships)

    def surplus(self, other: "_Side") -> tuple[int, list[str]]:
        """Count what only this side has, and describe the first few of those."""
        from gpart_neo4j.sharding import examples

        nodes = columns.surplus(self.node_hashes, other.node_hashes)
        links = columns.surplus(self.relationship_hashes, other.relationship_hashes)
        schema = [each.statement for each in self.schema if not each.is_among(other.schema)]
        shown = [
            *examples.of_nodes(self.nodes(), nodes),
            *examples.of_relationships(
                self.relationships(), links, chain(self.nodes(), other.nodes())
            ),
            *schema[: examples.MAX_SHOWN],
        ]
        count = int(nodes.sum() + links.sum()) + len(schema)
        return count, [f"only in the {self.name}: {text}" for text in shown]


def shard_verify(context: Context, config: ShardVerifyConfig) -> ShardVerifyResult:
    from gpart_neo4j.operations.shard import scope
    from gpart_neo4j.sharding.archive import Archive
    from gpart_neo4j.sharding.reassembly import Reassembly
    from gpart_neo4j.stores.neo4j.driver.guard import guarded
    from gpart_neo4j.stores.neo4j.driver.schema import Schema
    from gpart_neo4j.stores.neo4j.read import nodes
    from gpart_neo4j.stores.neo4j.read.entities import EntityReader
    from gpart_neo4j.stores.neo4j.write import definitions, shard

    connection, archive = context.database("a check").connection, Archive.open(Path(config.folder))
    manifest, number = archive.manifest, config.shard
    for each in range(archive.num_shards) if number is None else [number]:
        archive.require_intact(each)
    with guarded(connection) as guard:
        schema = Schema.read(connection)
        if number is None:
            selection = NodeSelection(tuple(manifest["nodeLabels"] or ()), manifest["nodeQuery"])
            ids = nodes.select(connection, schema, selection)
        else:
            ids = shard.node_ids(connection)
        reader = EntityReader(connection, ids, archive.rules)
        held_schema, undeclared = definitions.read(connection)
        database = _Side.read("database", reader.nodes, reader.relationships_alone, held_schema)

        if number is None:
            whole, source_schema = Reassembly(archive), scope.source_schema(archive)
            hashes, faults = (whole.node_hashes, whole.relationship_hashes), whole.faults
            export = _Side("export", whole.nodes, whole.relationships, source_schema, *hashes)
            left_out = scope.without_repeats(
                scope.not_exported(*reader.count_others(schema)),
                scope.as_left_out(undeclared),
                *(scope.shard_schema(archive, n)[1] for n in range(archive.num_shards)),
            )
        else:
            shard_schema, weakened = scope.shard_schema(archive, number)
            entities = partial(archive.nodes, number), partial(archive.relationships, number)
            export, faults = _Side.read("export", *entities, shard_schema), []
            left_out = [*scope.as_recorded(archive), *weakened]

        extra, extra_shown = database.surplus(export)
        lacking, lacking_shown = export.surplus(database)
        if not guard.holds():
            raise UnreachableError("the server ended the check's transaction. Run it again.")
    count = len(faults) + extra + lacking
    return ShardVerifyResult(
        identical=not count,
        node_count=len(database.node_hashes),
        relationship_count=len(database.relationship_hashes),
        difference_count=count,
        differences=[*faults, *extra_shown, *lacking_shown],
        left_out=left_out,
    )


SHARD_VERIFY = Operation(
    "verify", ShardVerifyConfig, shard_verify, needs_database=True, argument="folder"
)
