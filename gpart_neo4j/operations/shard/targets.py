"""The steps of `shard deploy`: give each database its shard, and then load and verify them all."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from neo4j.exceptions import AuthError

from gpart_neo4j.errors import DatabaseError, GPartError, UsageError
from gpart_neo4j.operations.shard import state
from gpart_neo4j.operations.shard.load import require_same_shard
from gpart_neo4j.operations.shard.update import ShardUpdate
from gpart_neo4j.runtime.threads import side_by_side
from gpart_neo4j.sharding.archive import Archive
from gpart_neo4j.stores.neo4j.driver.address import Address
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import guarded
from gpart_neo4j.stores.neo4j.metadata.shard_record import ShardRecord
from gpart_neo4j.stores.neo4j.write import shard


@dataclass(frozen=True)
class Target:
    """A database that is to hold a shard, as it was found."""

    address: Address
    connection: Connection
    database_id: str
    record: ShardRecord
    node_count: int

    @classmethod
    def open(cls, address: Address, connections: ExitStack) -> "Target":
        with _naming(address):
            connection = connections.enter_context(closing(Connection.open(address)))
            record, count = ShardRecord(connection), len(shard.node_ids(connection))
            return cls(address, connection, connection.database_id(), record, count)


class Targets:
    """The database for each of an export's shards. Closing `connections` disconnects them."""

    def __init__(
        self, archive: Archive, addresses: Sequence[Address], connections: ExitStack
    ) -> None:
        if len(addresses) != archive.num_shards:
            raise UsageError(
                f"the export has {archive.num_shards} shards, but `to` names {len(addresses)} "
                "databases. Name one for each shard."
            )
        self._archive, numbers = archive, range(archive.num_shards)
        side_by_side("Checking the files", archive.require_intact, numbers)
        found = side_by_side("Connecting", lambda a: Target.open(a, connections), addresses)
        self.in_order = _in_shard_order(found, archive)
        self._identities = [state.record_fields(archive, number) for number in numbers]
        for target, identity in zip(self.in_order, self._identities, strict=True):
            with _naming(target.address):
                # A refresh may come from another partition of the same source.
                loaded = {
                    **target.record.fields,
                    "partitionProperty": identity["partitionProperty"],
                }
                require_same_shard(loaded, identity, target.node_count, update=True)

    def load(self, discard_changes: bool) -> list[ShardUpdate]:
        """Bring every shard to the export. If one has a conflict, none is written to."""

        def plan(number: int, target: Target) -> ShardUpdate:
            connection, record = target.connection, target.record
            guard = guards.enter_context(guarded(connection))
            record.stop_earlier_load()
            update = ShardUpdate(connection, guard, record, self._archive, number, discard_changes)
            update.require_harmless()
            return update

        with ExitStack() as guards:
            updates = self._on_each("Comparing", plan)
            self._on_each("Loading", lambda n, _: updates[n].apply(self._identities[n]))
        return updates

    def verify(self) -> list[str]:
        """Read the shards back, seal those that equal the export, and describe the differences."""
        found = self._on_each("Verifying", lambda _, t: state.verify_and_seal(t.connection))
        return [f"shard {number}: {text}" for number, own in enumerate(found) for text in own]

    def _on_each[T](self, description: str, step: Callable[[int, Target], T]) -> list[T]:
        def run(number: int) -> T:
            with _naming(self.in_order[number].address):
                return step(number, self.in_order[number])

        return side_by_side(description, run, range(len(self.in_order)))


def _in_shard_order(targets: Sequence[Target], archive: Archive) -> list[Target]:
    """Let each database keep the shard that it holds, and give the others the rest in order."""
    source, seen = archive.manifest["source"], dict[str, Target]()
    kept, free = dict[int, Target](), []
    for target in targets:
        loaded, address = target.record.fields, target.address
        if (first := seen.setdefault(target.database_id, target)) is not target:
            raise UsageError(
                f"{first.address} and {address} are the same database, or copies of one. "
                "Each shard needs its own."
            )
        if target.database_id == source and target.node_count and not loaded:
            raise UsageError(f"{address} is the export's source. A shard needs an empty database.")
        if not target.node_count or loaded.get("source") != source:
            free.append(target)
        elif (number := loaded["shard"]) >= len(targets):
            raise UsageError(
                f"{address} holds shard {number}, and this export has only shards 0 to "
                f"{len(targets) - 1}. Leave that database out, or empty it."
            )
        elif (first := kept.setdefault(number, target)) is not target:
            raise UsageError(f"{first.address} and {address} both hold shard {number}. Empty one.")
    return [kept.get(number) or free.pop(0) for number in range(len(targets))]


@contextmanager
def _naming(address: Address) -> Iterator[None]:
    """Say in an error which database it is about."""
    try:
        yield
    except GPartError as error:
        if isinstance(error.__cause__, AuthError):
            raise DatabaseError(
                f"{address} refused the username or password. Set NEO4J_SHARD_USERNAME and "
                "NEO4J_SHARD_PASSWORD, or give `to` an env file for it."
            ) from error.__cause__
        if address.uri not in str(error):
            error.args = (f"at {address}, {error}",)
        raise
