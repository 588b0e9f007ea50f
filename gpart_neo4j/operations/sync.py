"""`sync`: bring written results up to date with the graph."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpart_neo4j.errors import GPartError, UnreachableError, UsageError, unknown_name
from gpart_neo4j.operations.config.sync import SyncConfig
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.refresh import Refresh, ResultSkippedError, SyncResult
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.runtime import progress
from gpart_neo4j.stores.results import DryRun, OutdatedResultError, StoredResult


class PartlySyncedError(UsageError):
    """Some results could not be brought up to date. The others were."""


def sync(context: Context, config: SyncConfig) -> SyncResult:
    from gpart_neo4j.operations import OPERATIONS  # That table has this operation too.

    refreshes = {each.name: each.refresh for each in OPERATIONS if each.refresh}
    context = replace(context, identify=None)
    chosen, dry_run = _chosen(context, config, refreshes), DryRun()
    outcomes: dict[str, tuple[StoredResult, SyncResult | GPartError]] = {}
    # Newest first: where results share a property, a node belongs to the newer one.
    pending = dict(reversed(chosen.items()))

    def refresh(origin: str, waiting: frozenset[str] = frozenset()) -> None:
        """Sync a result, after those that write what it reads. `waiting` is what readers write."""
        names = pending.pop(origin)
        # One that was synced a moment ago may have taken all of this one's nodes.
        stored = (record for name in names for record in _stored(context, dry_run, name))
        if not (records := _latest([record for record in stored if record.origin == origin])):
            return
        answer, waiting = records[0], waiting | names
        try:
            plan = _refresh_of(answer, refreshes).plan(context, config, answer)
            for other, writes in [*pending.items()]:
                if other in pending and waiting.isdisjoint(writes) and any(map(plan.reads, writes)):
                    refresh(other, waiting)
            with progress.share(1 / len(chosen)):
                outcomes[origin] = answer, plan.run(context, config, records, dry_run)
        except UnreachableError:
            raise
        except GPartError as error:
            outcomes[origin] = answer, error

    with progress.share():
        while pending:
            refresh(next(iter(pending)))
    oldest_first = [outcomes[origin] for origin in chosen if origin in outcomes]
    done = [(answer, own) for answer, own in oldest_first if isinstance(own, SyncResult)]
    failed = [(answer, own) for answer, own in oldest_first if isinstance(own, GPartError)]
    stored_now = _stored(context, dry_run)
    faults = [(_title(answer, stored_now), error) for answer, error in failed]
    _require_success(faults, len(done), config.dry_run)
    summed = {
        name: sum((getattr(result, name) for _, result in done), field.annotation())
        for name, field in SyncResult.model_fields.items()
        if field.annotation and name not in ("device", "configuration", "left_out")
    }
    summed["left_out"] = [*_left_out(done), *_superseded(stored_now, config.write_property)]
    summed["left_out"] += [LeftOut(name=name, reason=str(e).rstrip(".")) for name, e in faults]
    device = done[-1][1].device if done else "cpu"
    return SyncResult(**summed, device=device, configuration=config.model_dump(mode="json"))


def _stored(context: Context, dry_run: DryRun, name: str | None = None) -> list[StoredResult]:
    """The records as they are, or as they would be if the dry run had been a real one."""
    gone = {(record.token, record.property) for record in dry_run.replaced}
    answerless = {record.token for record in dry_run.replaced if record.column not in _extras()}
    return [
        replace(record, state="superseded") if record.token in answerless else record
        for record in context.store.results(name)
        if (record.token, record.property) not in gone
    ]


def _title(record: StoredResult, stored: Sequence[StoredResult]) -> str:
    """A result's property and, if others are in that too, its nodes."""
    is_shared = any(r.property == record.property and r.origin != record.origin for r in stored)
    return f"{record.property}{record.scope()}" if is_shared else record.property


def _left_out(done: Sequence[tuple[StoredResult, SyncResult]]) -> list[LeftOut]:
    """What the results leave out, each entry once, with the results that it is true of."""
    titles = defaultdict(list)
    for answer, result in done:
        for each in result.left_out:
            titles[each["name"], each["reason"]].append(f"{answer.property!r}{answer.scope()}")
    return [
        LeftOut(name=name, reason=f"for {' and '.join(dict.fromkeys(own))}, {reason}")
        for (name, reason), own in titles.items()
    ]


def _superseded(stored: Sequence[StoredResult], answer: str | None) -> list[LeftOut]:
    """Name the properties, of all results or of one `answer`, that none keeps current any more."""
    related = [
        r for r in stored if answer in (None, r.property, r.configuration.get("writeProperty"))
    ]
    names = {r.property: 0 for r in related if r.state == "superseded"}
    reason = (
        "the result that wrote it was replaced by a newer one, so its values are not kept current. "
        "Write it again, or remove it"
    )
    return [LeftOut(name=name, reason=reason) for name in names]


def _refresh_of(record: StoredResult, refreshes: Mapping[str, Refresh]) -> Refresh:
    if record.operation not in refreshes:
        raise ResultSkippedError(f"{record.operation} stored it, and sync cannot compute it again")
    return refreshes[record.operation]


def _chosen(
    context: Context, config: SyncConfig, refreshes: Mapping[str, Refresh]
) -> dict[str, set[str]]:
    """Map the `origin` of each result to update to the names that it wrote, oldest first."""
    stored = [record for record in context.store.results() if record.state != "superseded"]
    name = config.write_property or config.write_relationship_type
    named = [record for record in stored if name in (None, record.property)]
    if not named and name:
        known = [record.property for record in stored]
        raise unknown_name("gpart has written no result named", name, known)
    if not named:
        raise UsageError("gpart has written nothing here yet, so there is nothing to sync.")
    for operation, refresh in refreshes.items():
        origins = {record.origin for record in named if record.operation == operation}
        if (given := config.changed(*refresh.own_keys)) and len(origins) != 1:
            raise UsageError(f"`{given[0]}` needs one {operation}. Name its `write_property`.")
    names = defaultdict(set)
    for record in stored:
        names[record.origin].add(record.property)
    return {r.origin: names[r.origin] for r in sorted(named, key=lambda r: (r.created, r.origin))}


def _latest(records: Sequence[StoredResult]) -> list[StoredResult]:
    """One result's newest record for each property, with the answer before its extras."""
    by_column = {record.column: record for record in records if record.state != "superseded"}
    return sorted(
        by_column.values(), key=lambda record: (record.column in _extras(), record.column)
    )


def _extras() -> set[str]:
    """The columns that only go with an answer, such as its probability or its interval."""
    from gpart_neo4j.operations import OPERATIONS  # That table has this operation too.

    columns = (column for each in OPERATIONS for column in each.columns)
    return {column.name for column in columns if column.key != "write_property"}


def _require_success(
    failed: Sequence[tuple[str, GPartError]], synced: int, is_dry_run: bool
) -> None:
    """Raise for the results that failed.

    A skipped result is no failure. Nor is one with nothing left to keep current, if another was
    synced.
    """
    harmless = (ResultSkippedError, OutdatedResultError) if synced else ResultSkippedError
    faults = [(name, error) for name, error in failed if not isinstance(error, harmless)]
    if len(faults) == 1 and not synced and not isinstance(faults[0][1], UsageError):
        raise faults[0][1]
    if faults:
        failure, success = ("cannot be", "can") if is_dry_run else ("was not", "were")
        reasons = " ".join(f"{name!r} {failure} synced: {error}" for name, error in faults)
        raise PartlySyncedError(reasons + (f" The other results {success}." if synced else ""))


SYNC = Operation("sync", SyncConfig, sync, needs_database=True, can_watch=True)
