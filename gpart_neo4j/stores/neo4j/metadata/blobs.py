"""Bytes of any length in the database, as nodes that each hold a chunk.

The chunks go first. The node that refers to them then checks, in its own transaction, that all are
there, so that it appears whole or not at all.
"""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows

_CHUNK_BYTES = 2**21


@dataclass(frozen=True)
class Blob:
    """A reference to stored bytes: the label and token of their chunks, and their checksum."""

    label: str
    token: str
    sha256: str

    @classmethod
    def save(cls, connection: Connection, label: str, name: str, content: bytes) -> "Blob":
        """Store `content`. The chunks carry `name`, so that a killed run's can be cleared."""
        blob = cls(label, uuid.uuid4().hex, hashlib.sha256(content).hexdigest())

        def put_chunk(tx: Transaction, chunk: Span) -> None:
            rows(
                tx,
                f"MERGE (c:{label} {{token: $token, offset: $offset}})"
                " SET c.name = $name, c.bytes = $content, c.length = $length,"
                " c.savedAt = timestamp()",
                token=blob.token,
                offset=chunk.start,
                name=name,
                content=content[chunk.rows],
                length=chunk.stop - chunk.start,
            )

        chunks = Span.covering(0, len(content), _CHUNK_BYTES)
        connection.in_chunks("Saving", put_chunk, chunks, write=True)
        return blob

    def length(self, tx: Transaction) -> int:
        """How many of its bytes are in the database."""
        query = f"MATCH (c:{self.label} {{token: $token}}) RETURN sum(c.length)"
        return int(rows(tx, query, token=self.token)[0][0])

    def load(self, connection: Connection) -> bytes | None:
        """Read the bytes, or return `None` if chunks are missing or damaged."""
        return self.load_all(connection, [self])[0]

    @staticmethod
    def load_all(connection: Connection, blobs: Sequence["Blob"]) -> list[bytes | None]:
        """`load` for several blobs of one label, in one query."""
        chunks = defaultdict(list)
        for token, chunk in connection.read(
            f"MATCH (c:{blobs[0].label}) WHERE c.token IN $tokens"
            " WITH c ORDER BY c.offset RETURN c.token, c.bytes",
            tokens=[blob.token for blob in blobs],
        ):
            chunks[token].append(chunk or b"")
        contents = ((blob, b"".join(chunks[blob.token])) for blob in blobs)
        return [own if hashlib.sha256(own).hexdigest() == b.sha256 else None for b, own in contents]

    def delete(self, tx: Transaction) -> None:
        rows(tx, f"MATCH (c:{self.label} {{token: $token}}) DETACH DELETE c", token=self.token)
