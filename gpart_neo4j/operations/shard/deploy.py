"""`shard deploy`: load or update all of an export's shards, and check them."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from gpart_neo4j.graph.workload import abbreviate
from gpart_neo4j.operations.config.base import PythonOnly
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Stopwatch
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import Printed, Summary, TextForm
from gpart_neo4j.operations.shard.load import LoadKeys, ShardLoadResult, counts


class ShardDeployConfig(LoadKeys):
    """Load or update all shards of an export, each in its own database, and verify them.

    The usual connection is to the source. It is needed only to compare the rows of a workload.
    """

    to: Annotated[
        Sequence[str | Path], BeforeValidator(lambda to: [to] if isinstance(to, str) else to)
    ]
    """Lists one database for each shard, in any order: a URI, which may end in /DATABASE, or an env
    file. The login is the file's, or else NEO4J_SHARD_USERNAME and NEO4J_SHARD_PASSWORD, or else
    NEO4J_USERNAME and NEO4J_PASSWORD."""
    auth: PythonOnly[Any] = Field(default=None, repr=False)
    """Logs in to the shards with this, as the driver takes it, instead of the environment's."""


class DeployedShard(Summary):
    shard: int
    """The shard's number."""
    uri: str
    """The database that holds it."""
    nodes_changed: int
    """The number of nodes created, updated or deleted."""
    relationships_changed: int
    """The number of relationships created or deleted."""


class ComparedQuery(Summary):
    query: str
    """The query, as the workload has it."""
    calls: int
    """The number of sample calls that were tried."""
    differing: int
    """The number of calls for which the shards' rows are not the source's."""
    inconclusive: int
    """The number of calls whose rows differ for a reason that is no fault: ties under a LIMIT,
    another order that Neo4j leaves open, or a source that has changed since the export."""
    refused: int
    """The number of calls that the shards refused, or that failed."""
    on_one_shard: int
    """The number of calls that one shard answered alone."""
    differing_parameters: dict[str, Any] | None = None
    """The parameters of one call whose rows differ."""


class ShardDeployResult(ShardLoadResult):
    shards: Annotated[list[DeployedShard], Printed.NEVER]
    """Where each shard is, and how much was written to it."""
    queries: Annotated[list[ComparedQuery], Printed.NEVER]
    """For each query of the workload, how its sample calls compare with the source's."""

    @property
    def is_success(self) -> bool:
        return not self.differences and not any(query.differing for query in self.queries)

    def text_form(self) -> TextForm:
        form = super().text_form()
        shards = [[s.shard, s.uri, s.nodes_changed, s.relationships_changed] for s in self.shards]
        form.tables.append([["shard", "uri", "nodes changed", "relationships changed"], *shards])
        queries = [
            [q.calls, q.differing, q.inconclusive, q.refused, q.on_one_shard, abbreviate(q.query)]
            for q in self.queries
        ]
        if queries:
            header = ["calls", "differing", "inconclusive", "refused", "one shard", "query"]
            form.tables.append([header, *queries])
        form.lines += [
            f"The rows differ for {q.differing_parameters} in {abbreviate(q.query)}"
            for q in self.queries
            if q.differing
        ]
        return form


def shard_deploy(context: Context, config: ShardDeployConfig) -> ShardDeployResult:
    from gpart_neo4j.operations.shard import scope
    from gpart_neo4j.operations.shard.comparison import compare_workload
    from gpart_neo4j.operations.shard.targets import Targets
    from gpart_neo4j.sharding.archive import Archive
    from gpart_neo4j.stores.neo4j.driver.address import Address

    watch, archive = Stopwatch(), Archive.open(Path(config.folder))
    addresses = [Address.of_shard(target, config.auth) for target in config.to]
    with ExitStack() as connections:
        targets = Targets(archive, addresses, connections)
        updates = targets.load(config.discard_changes)
        differences = targets.verify()
        shards = [target.connection for target in targets.in_order]
        queries, not_compared = compare_workload(context, archive, shards)
    written = [counts(update.changes) for update in updates]
    return ShardDeployResult(
        **{key: sum(each[key] for each in written) for key in written[0]},
        differences=differences,
        shards=[
            DeployedShard(
                shard=number,
                uri=str(target.address),
                nodes_changed=sum(own[f"nodes_{how}"] for how in ("created", "updated", "deleted")),
                relationships_changed=own["relationships_created"] + own["relationships_deleted"],
            )
            for number, (target, own) in enumerate(zip(targets.in_order, written, strict=True))
        ],
        queries=queries,
        left_out=scope.without_repeats(*(update.left_out for update in updates), not_compared),
        write_millis=watch.lap(),
    )


SHARD_DEPLOY = Operation(
    "deploy",
    ShardDeployConfig,
    shard_deploy,
    needs_database=True,
    connects_on_demand=True,
    argument="folder",
)
