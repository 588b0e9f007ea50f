"""Models in the database, where every client sees them.

The bytes go first, into `GPartModelChunk` nodes. One last transaction then points the `GPartModel`
node at them, so a model appears, or is replaced, whole or not at all.
"""

from pydantic_core import to_json

from gpart_neo4j.errors import GPartError
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.stores.models import model_exists, no_such_model
from gpart_neo4j.stores.neo4j.driver import privileges
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.cypher import MODEL_CHUNK_LABEL, MODEL_LABEL
from gpart_neo4j.stores.neo4j.metadata.blobs import Blob

_MODEL = f"(m:{MODEL_LABEL} {{name: $name}})"


class ModelNodes:
    """A `ModelCatalog` that keeps its models as nodes in the database."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def names(self) -> list[str]:
        query = f"MATCH (m:{MODEL_LABEL}) RETURN DISTINCT m.name AS name ORDER BY name"
        return [name for (name,) in self._connection.read(query) if ":" not in name]

    def require_writable(self) -> None:
        privileges.require_write(self._connection, MODEL_LABEL)

    def is_taken(self, name: str) -> bool:
        return self._connection.transact(lambda tx: self._is_taken(tx, name))

    def _is_taken(self, tx: Transaction, name: str) -> bool:
        """Whether the name is in use. A retried job may replace what its last attempt saved."""
        query = f"MATCH {_MODEL} WHERE NOT coalesce(m.job = $job, false) RETURN 1"
        return bool(rows(tx, query, name=name, job=self._connection.job))

    def version(self, name: str) -> tuple[tuple[str, str], ...]:
        query = f"MATCH {_MODEL} RETURN m.token, m.sha256 ORDER BY m.savedAt DESC LIMIT 1"
        return tuple(map(tuple, self._connection.read(query, name=name)))

    def load(self, name: str) -> bytes:
        tried = None
        # A model that is replaced between the two reads is read again.
        while (found := self.version(name)) != tried:
            if not found:
                raise no_such_model(name, self)
            if content := Blob(MODEL_CHUNK_LABEL, *found[0]).load(self._connection):
                return content
            tried = found
        raise GPartError(f"the model {name!r} is damaged. Train or import it again.")

    def save(self, name: str, content: bytes, replace: bool) -> None:
        model = SavedModel.from_bytes(content, name)
        blob = Blob.save(self._connection, MODEL_CHUNK_LABEL, name, content)
        token = blob.token

        def publish(tx: Transaction) -> None:
            holders = [held for (held,) in rows(tx, f"MATCH {_MODEL} RETURN m.token", name=name)]
            if token in holders:  # The commit went through, and only its answer was lost.
                return
            if not replace and self._is_taken(tx, name):
                raise model_exists(name)
            delete(tx, name, keep=token)
            if blob.length(tx) != len(content):
                raise GPartError(f"another run saved or dropped {name!r} meanwhile. Run again.")
            rows(
                tx,
                f"CREATE {_MODEL} SET m += $fields, m.token = $token, m.savedAt = datetime()",
                name=name,
                token=token,
                fields={
                    "formatVersion": model.format_version,
                    "sha256": blob.sha256,
                    "job": self._connection.job,
                    # For Cypher, which cannot read the bytes.
                    "kind": model.kind,
                    "sizeBytes": len(content),
                    "description": to_json(model.description).decode(),
                },
            )

        self._connection.transact(publish, write=True)

    def drop(self, name: str) -> None:
        if name not in self.names():
            raise no_such_model(name, self)
        self._connection.transact(lambda tx: delete(tx, name), write=True)


def delete(tx: Transaction, name: str, keep: str = "") -> None:
    """Remove the model, and any chunks that an interrupted save of it left behind."""
    rows(
        tx,
        f"MATCH (m:{MODEL_LABEL}|{MODEL_CHUNK_LABEL} {{name: $name}}) WHERE m.token <> $keep"
        " DETACH DELETE m",
        name=name,
        keep=keep,
    )
