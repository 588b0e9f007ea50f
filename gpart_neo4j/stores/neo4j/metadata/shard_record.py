"""The `GPartShard` node: which shard a database holds, and what its loads wrote."""

import hashlib
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gpart_neo4j.errors import GPartError, SupersededError
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.commits import Commit
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.metadata.blobs import Blob
from gpart_neo4j.stores.neo4j.write.definitions import Definition

FORMAT_VERSION = 2
_RECORD = f"(s:{cypher.SHARD_LABEL})"


class ShardRecord:
    """One load's handle on the `GPartShard` node. Only the load whose token it holds may write."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._token = connection, uuid.uuid4().hex
        self.fields: Mapping[str, Any] = self._first(
            connection.read(f"MATCH {_RECORD} RETURN properties(s)")
        )
        """The node's properties, which are empty if no load has begun."""

    @property
    def is_finished(self) -> bool:
        return self.fields.get("state") == "finished"

    @property
    def was_finished(self) -> bool:
        """Whether some load has finished, even if a later one has not."""
        return self.is_finished or bool(self.fields.get("wasFinished"))

    @property
    def definitions(self) -> list[Definition] | None:
        """The constraints and indexes that loads created. Version 1 does not say."""
        statements = self.fields.get("schema")
        return None if statements is None else list(map(Definition.parse, statements))

    def contents(self) -> list[bytes]:
        """The hashes of what each load wrote, oldest first. Empty for version 1, or if damaged."""
        tokens, sums = (self.fields.get(key, ()) for key in ("contents", "contentsSha256"))
        found = [
            Blob(cypher.SHARD_CHUNK_LABEL, *own).load(self._connection)
            for own in zip(tokens, sums, strict=True)
        ]
        return [] if None in found else list(filter(None, found))

    def stop_earlier_load(self) -> None:
        """Stop an unfinished load from writing. Call this before reading the shard."""
        if self.fields and not self.is_finished:
            query = f"MATCH {_RECORD} SET s.token = $token RETURN properties(s)"
            self.fields = self._first(self._connection.write(query, token=self._token))

    def claim(
        self,
        identity: Mapping[str, Any],
        contents: Sequence[bytes],
        definitions: Iterable[Definition],
        state: str = "unfinished",
    ) -> None:
        """Mark the shard as unfinished, and record both what it holds and what it will hold."""
        blobs = [
            Blob.save(self._connection, cypher.SHARD_CHUNK_LABEL, "shard", each)
            for each in contents
        ]
        fields = _fields(identity, contents, definitions, state)
        if not self._connection.write(
            f"MERGE {_RECORD} SET s.writtenAt = datetime()"
            " WITH s WHERE s.token IS NULL OR s.token IN [$seen, $token]"
            " SET s += $fields, s.token = $token, s.contents = $contents, s.seal = '' RETURN 1",
            fields=fields,
            contents=[blob.token for blob in blobs],
            seen=self.fields.get("token"),
            token=self._token,
        ):
            raise _superseded()

    def rewrite(
        self, identity: Mapping[str, Any], content: bytes, definitions: Sequence[Definition]
    ) -> None:
        """Record a load that has nothing to write. The shard is at no time marked unfinished."""
        fields = _fields(identity, [content], definitions, "finished")
        if any(self.fields.get(key) != fields[key] for key in fields) or not self.contents():
            self.claim(identity, [content], definitions, "finished")
            self.finish(definitions)

    def require_claim(self, tx: Transaction) -> None:
        """Fail the transaction if another load has taken over. The lock lasts until the commit."""
        lock = f"MATCH {_RECORD} SET s.writtenAt = datetime() RETURN collect(DISTINCT s.token)"
        if rows(tx, lock)[0][0] != [self._token]:
            raise _superseded()

    def change_schema(self, statements: Iterable[str]) -> None:
        for statement in statements:
            # One transaction cannot both write the record and change the schema.
            self._connection.transact(self.require_claim, write=True)
            self._connection.write(statement)

    def finish(self, definitions: Iterable[Definition]) -> None:
        """Mark the shard as finished, and keep only the last of the claimed contents."""

        def mark(tx: Transaction) -> None:
            self.require_claim(tx)
            rows(
                tx,
                f"MATCH {_RECORD} SET s.state = 'finished', s.schema = $schema,"
                " s.contents = s.contents[-1..], s.contentsSha256 = s.contentsSha256[-1..]",
                schema=[definition.statement for definition in definitions],
            )
            chunks = f"MATCH {_RECORD}, (c:{cypher.SHARD_CHUNK_LABEL})"
            rows(tx, f"{chunks} WHERE NOT c.token IN s.contents DELETE c")

        self._connection.transact(mark, write=True)

    def seal(self, verified: Commit) -> None:
        """Record that the shard was as loaded when `verified` was its last commit.

        The seal is the number that its own commit gets if no other comes first. So it matches the
        database's last commit only while nothing else has been written since `verified`.
        """
        self._connection.write(f"MATCH {_RECORD} SET s.seal = $seal", seal=str(verified.next()))

    def is_sealed_at(self, commit: Commit | None) -> bool:
        """Whether the shard is known to be as loaded, given the database's last commit."""
        return commit is not None and self.fields.get("seal") == str(commit)

    @staticmethod
    def _first(found: Sequence[Sequence[Any]]) -> Mapping[str, Any]:
        fields: Mapping[str, Any] = found[0][0] if found else {}
        if fields and fields["formatVersion"] not in (1, FORMAT_VERSION):
            raise GPartError("this shard was loaded by a newer gpart. Upgrade gpart.")
        return fields


def _fields(
    identity: Mapping[str, Any],
    contents: Sequence[bytes],
    definitions: Iterable[Definition],
    state: str,
) -> dict[str, Any]:
    return {
        **identity,
        "formatVersion": FORMAT_VERSION,
        "state": state,
        "contentsSha256": [hashlib.sha256(each).hexdigest() for each in contents],
        "schema": [definition.statement for definition in definitions],
    }


def _superseded() -> SupersededError:
    return SupersededError("another load took over this shard, so this one stopped.")
