"""How an operation tells `sync` to bring one of its written results up to date."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import columns
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.operations.config.sync import SyncConfig
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.execute import Compute, Existing, Outcome, execute
from gpart_neo4j.operations.core.results import LeftOut, LinkChanges, Printed, Result
from gpart_neo4j.stores.request import Request
from gpart_neo4j.stores.results import LINK_COLUMN, Destination, DryRun, StoredResult

if TYPE_CHECKING:
    from gpart_neo4j.distributed.local_graph import LocalGraph


class SyncResult(LinkChanges, Result):
    """What `sync` changed. The counts are summed over the results that it updated."""

    nodes_added: int
    """The number of nodes that had no value yet, summed over the results."""
    nodes_moved: int
    """The number of nodes whose part, class or value changes, summed over the results."""
    results: Annotated[list[dict[str, Any]], Printed.AS_LINES]
    """An entry for each updated result, with its property and its counts. For a partition, the
    entry also has the edge cut and the moves between parts."""


class ResultSkippedError(UsageError):
    """`sync` cannot refresh a result, and that is no fault. The message goes into `left_out`."""


@dataclass(frozen=True)
class RefreshPlan:
    """What to read and compute to refresh one result."""

    keys: Config
    """The keys to record with the result."""
    request: Request
    compute: Compute
    """Its outcome's fields are added to the result's entry in `SyncResult.results`."""

    def reads(self, name: str) -> bool:
        """Whether it may read the node property or the relationship type of this name."""
        request = self.request
        named = {*request.properties, *request.optional_properties, *request.relationship_types}
        return name in named or any(name in query for query in request.queries)

    def run(
        self, context: Context, config: SyncConfig, records: Sequence[StoredResult], dry_run: DryRun
    ) -> SyncResult:
        """Refresh the result, which has a record for each property, and write what changes."""
        answer = records[0]
        names = {record.column: record.property for record in records}
        link_type = names.pop(LINK_COLUMN, None)
        destination = Destination(
            answer.operation,
            names,
            config.overwrite,
            writes="nothing" if config.dry_run else "changes",
            updates=answer.origin,
            relationship_type=link_type,
            dry_run=dry_run,
        )

        def compute(graph: "LocalGraph", existing: Existing) -> Outcome:
            outcome = self.compute(graph, existing)
            untried = _untried(sorted(dry_run.changed.intersection(graph.properties)))
            outcome = replace(outcome, left_out=[*outcome.left_out, *untried])
            if link_type:
                fields = {"nodes_added": 0, "nodes_moved": 0, "results": [outcome.fields]}
                return replace(outcome, fields=fields)
            return _with_changes(outcome, records, existing)

        request = replace(self.request, threads=config.concurrency).inheriting()
        result = execute(context, self.keys, SyncResult, compute, request, destination)
        if link_type:
            return _with_link_entry(result, link_type, config.dry_run)
        counts = result.model_dump(include={"nodes_added", "nodes_moved"}, by_alias=True)
        entry = {"property": answer.property, **counts, "nodesEdited": result.nodes_edited}
        return result.model_copy(update={"results": [entry | result.results[0]]})


@dataclass(frozen=True)
class Refresh:
    """How `sync` refreshes the results of one operation."""

    plan: Callable[[Context, SyncConfig, StoredResult], RefreshPlan]
    """Plans the refresh from the record of the answer, or raises `ResultSkippedError`."""
    own_keys: tuple[str, ...] = ()
    """The keys of `sync` that only make sense for a single result of this operation."""


def _untried(names: Sequence[str]) -> list[LeftOut]:
    """Name the inputs that a real run would have changed before it read them."""
    reason = "a dry run does not store them, so it reads the present ones"
    return [LeftOut(name=f"the new values of {name!r}", reason=reason) for name in names]


def _with_link_entry(result: SyncResult, name: str, is_dry_run: bool) -> SyncResult:
    """Put the counts of relationships into the result's entry. A dry run has them only there."""
    counts = result.model_dump(include={*LinkChanges.model_fields}, by_alias=True)
    entry = {"relationshipType": name, **result.results[0], **counts}
    unwritten = {"relationships_written": 0, "relationships_removed": 0} if is_dry_run else {}
    return result.model_copy(update={"results": [entry], **unwritten})


def _with_changes(outcome: Outcome, records: Sequence[StoredResult], existing: Existing) -> Outcome:
    """Give the outcome the fields of a `SyncResult`, by comparing the new values with the old."""
    column = records[0].column
    old, new = existing[column], outcome.outputs.node_properties[column]
    is_writable = ~(old.is_edited | old.is_skipped)
    had_value = is_writable & columns.present(old.values)
    fields = {
        "nodes_added": int((is_writable & ~had_value).sum()),
        "nodes_moved": int(columns.differ(old.values[had_value], new[had_value]).sum()),
        "results": [outcome.fields],
    }
    left_out = [*outcome.left_out, *_skipped(records, existing)]
    return replace(outcome, fields=fields, left_out=left_out)


def _skipped(records: Sequence[StoredResult], existing: Existing) -> Iterator[LeftOut]:
    """Name the nodes on which a property is not written."""
    answer = existing[records[0].column]
    if count := int(answer.is_taken.sum()):
        reason = f"their {records[0].property!r} belongs to another result, so this one leaves it"
        yield LeftOut(name=f"{count:,} nodes", reason=reason)
    for record in records:
        own = existing[record.column]
        is_users = own.is_skipped & ~own.is_taken
        if own is not answer:
            is_users &= ~(answer.is_skipped | answer.is_edited)
        if count := int(is_users.sum()):
            reason = (
                f"gpart takes the values of {record.property!r} on their label for yours. Remove "
                "those to have the label synced"
            )
            yield LeftOut(name=f"{count:,} nodes", reason=reason)
