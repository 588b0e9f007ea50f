"""The `GPartImport` nodes, which say what data a label was imported from, and who may write."""

import hashlib
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import SupersededError, UsageError
from gpart_neo4j.stores.files.stacking import by_type
from gpart_neo4j.stores.files.tables import KEY, STRUCTURE, Tables
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.cypher import IMPORT_LABEL

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Recorded:
    """What earlier imports recorded under an import's labels."""

    labels: frozenset[str]
    """The labels that have a record, of any data."""
    version: int | None
    """The format of the records, if each label has one that was made from the same data."""
    appending: frozenset[str]
    """The types whose rows an unfinished import was adding beside the stored relationships."""


class ImportRecords:
    """The records of one import's labels. It may write while they all hold its token."""

    def __init__(
        self, connection: Connection, labels: Sequence[str], tables: Tables, default_type: str
    ) -> None:
        self._connection, self._labels = connection, sorted({*labels})
        self._tables, self._default_type = tables, default_type
        self._token, self._fingerprint = uuid.uuid4().hex, fingerprint(tables, default_type)

    def read(self) -> Recorded:
        found = self._connection.read(
            f"MATCH (r:{IMPORT_LABEL}) WHERE r.label IN $labels"
            " RETURN r.label, r.fingerprint, r.formatVersion, coalesce(r.appending, [])",
            labels=self._labels,
        )
        versions, known = {version for _, _, version, _ in found}, {self._fingerprint}
        if not versions <= {1, FORMAT_VERSION}:
            raise UsageError(f"a newer gpart imported {self._labels[0]!r}. Upgrade gpart.")
        if 1 in versions:
            known.add(fingerprint(self._tables, self._default_type, ends_as_text=True))
        same = {label for label, own, _, _ in found if own in known}
        return Recorded(
            frozenset(label for label, *_ in found),
            min(versions) if same == {*self._labels} else None,
            frozenset(name for *_, names in found for name in names),
        )

    def claim(self, extra_labels: Collection[str], appending: Collection[str]) -> None:
        """Stop any earlier import into the labels."""
        self._connection.write(
            f"UNWIND $labels AS label MERGE (r:{IMPORT_LABEL} {{label: label}})"
            " SET r.fingerprint = $fingerprint, r.token = $token, r.formatVersion = $version,"
            " r.isExtra = label IN $extra, r.appending = $appending",
            labels=self._labels,
            fingerprint=self._fingerprint,
            token=self._token,
            version=FORMAT_VERSION,
            extra=[*extra_labels],
            appending=sorted(appending) or None,
        )

    def finish_appending(self) -> None:
        self._connection.write(
            f"MATCH (r:{IMPORT_LABEL} {{token: $token}}) REMOVE r.appending", token=self._token
        )

    def require_claim(self, tx: Transaction) -> None:
        ((labels, tokens),) = rows(
            tx,
            f"UNWIND $labels AS label MATCH (r:{IMPORT_LABEL} {{label: label}})"
            " SET r.writtenAt = timestamp() RETURN count(DISTINCT label), collect(r.token)",
            labels=self._labels,
        )
        if labels < len(self._labels) or set(tokens) != {self._token}:
            raise SupersededError("a newer import took over this label, so this one stopped.")


def fingerprint(tables: Tables, default_type: str, ends_as_text: bool = False) -> str:
    """A hash of the sheets. Version 1 hashed the ends in a CSV file as text."""
    digest = hashlib.sha256((default_type + _names(tables)).encode())
    sheets = [(own.sheet, dict[str | None, str]()) for own in tables.node_sheets]
    for own in tables.edge_sheets:
        structure = zip((own.source, own.target, own.type_column), STRUCTURE, strict=True)
        sheets.append((own.sheet, dict(structure)))
    for sheet, roles in sheets:
        for name, values in zip(sheet.table.column_names, sheet.table.columns, strict=True):
            digest.update(roles.get(name, name).encode())
            is_cast = ends_as_text and name in roles and pa.types.is_integer(values.type)
            for column in by_type(values.cast(pa.string()) if is_cast else values):
                arrays = [column]
                if hasattr(column.type, "value_field"):
                    arrays = [pc.list_value_length(column), pc.list_flatten(column)]
                for array in arrays:
                    digest.update(pd.util.hash_array(np.asarray(array.to_numpy())).data)
    return digest.hexdigest()


def _names(tables: Tables) -> str:
    """The sheets' keys, labels and types, or nothing for the two plain tables of version 1."""
    nodes = [(own.key, own.space, *own.labels) for own in tables.node_sheets]
    edges = [(own.type, own.source_space, own.target_space) for own in tables.edge_sheets]
    is_plain = nodes == [(KEY, None)] and edges == [(None, None, None)]
    return "" if is_plain else repr((nodes, edges))
