"""A complete set of shards from one export, checked to be just as they were loaded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from textwrap import shorten

from gpart_neo4j.errors import RefusedError
from gpart_neo4j.graph.keys import export_pairs
from gpart_neo4j.operations.shard.state import ShardState, changes_since_load, read_state
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.reach.steps import (
    Expand,
    Reach,
    RelationshipScan,
    Scan,
    label_choices,
)
from gpart_neo4j.stores.neo4j.shards.loaded import LoadedShard, ShardChangedError, bookmark


@dataclass(frozen=True)
class Deployment:
    shards: Sequence[LoadedShard]
    """In the order of their numbers."""
    export: ShardState
    """The state of any one shard, for what all have in common."""

    def require_exported(self, reach: Reach) -> None:
        require_exported(reach, self.export.left_out_labels, self.export.left_out_types)


def require_exported(reach: Reach, labels: frozenset[str], types: frozenset[str]) -> None:
    """Refuse a query that could reach the source's labels or types that an export left out."""
    for step in reach.steps:
        if not isinstance(step, Scan | Expand | RelationshipScan):
            continue
        required = [] if isinstance(step, RelationshipScan) else label_choices(step)
        is_inside = any(labels.isdisjoint(choice) for choice in required)
        if isinstance(step, Scan):
            if labels and not is_inside:
                raise _not_exported("nodes", labels.intersection(chain(*required)) or labels)
            continue
        is_inside |= isinstance(step, Expand) and step.into is not None
        if not is_inside and (cut_off := types.intersection(step.hop.types or types)):
            raise _not_exported("relationships", cut_off)


class Inspector:
    """Checks what a set of databases holds. It is not safe to share between threads."""

    def __init__(self, connections: Sequence[Connection]) -> None:
        self._connections = connections
        self._changes: dict[int, tuple[frozenset[str], list[str]]] = {}

    def deployment(self) -> Deployment:
        """Check the shards, or refuse them. `ShardChangedError` means to try again."""
        bookmarks = list(map(bookmark, self._connections))
        states = [_usable(read_state(c), i) for i, c in enumerate(self._connections)]
        _require_one_export(states)
        shards = []
        for i, (connection, state) in enumerate(zip(self._connections, states, strict=True)):
            # Looking for changes may read the whole shard, so do it once for each of its states.
            known, changes = self._changes.get(i, (None, []))
            changes = changes if known == bookmarks[i] else changes_since_load(connection)
            if bookmark(connection) != bookmarks[i]:
                raise ShardChangedError
            self._changes[i] = bookmarks[i], changes
            if changes:
                raise RefusedError(
                    f"shard {state.shard} was written to after its load: {'; '.join(changes[:3])}. "
                    "Make such writes in the source, and deploy with `discard_changes`."
                )
            keys = export_pairs(state.rules)
            shards.append(
                LoadedShard(
                    connection, state.shard, state.token, bookmarks[i], state.whole_labels, keys
                )
            )
        return Deployment(sorted(shards, key=lambda shard: shard.number), states[0])


def _usable(state: ShardState | None, position: int) -> ShardState:
    if state is None:
        raise RefusedError(f"database {position + 1} of those given holds no shard. Deploy to it.")
    if not state.is_finished:
        raise RefusedError(
            f"shard {state.shard} is half loaded. Wait for its load, or deploy again to finish it."
        )
    if not state.is_routable:
        raise RefusedError(
            f"shard {state.shard} comes from an export by gpart 0.1, which does not say what each "
            "shard lacks. Export again, and deploy."
        )
    return state


def _require_one_export(states: Sequence[ShardState]) -> None:
    first, numbers = states[0], [state.shard for state in states]
    if other := next((state for state in states if state.export_id != first.export_id), None):
        raise RefusedError(
            f"shards {first.shard} and {other.shard} come from different exports. Wait for the "
            "deploy to finish, or deploy again."
        )
    if missing := sorted(set(range(first.num_shards)) - set(numbers)):
        raise RefusedError(
            f"the set is incomplete: the export has {first.num_shards} shards, and none of the "
            f"databases given holds shard {missing[0]}."
        )
    if len(numbers) > first.num_shards:
        raise RefusedError(f"shard {max(numbers, key=numbers.count)} is given twice.")


def _not_exported(kind: str, names: Collection[str]) -> RefusedError:
    listed = shorten(", ".join(name or "(no label)" for name in sorted(names)), 200)
    return RefusedError(
        f"the query could reach {kind} that were not exported: {listed}. Export them too, or name "
        "only labels and types that were, on each node and relationship of the pattern."
    )
