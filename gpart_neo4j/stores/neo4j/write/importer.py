"""Importing tables. Only what is missing is created, so an import can be repeated or resumed."""

from dataclasses import dataclass

import numpy as np

from gpart_neo4j.errors import DatabaseError, UsageError
from gpart_neo4j.graph import LABEL_COLUMN, Integers, Mask
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import Guard, guarded
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.write import creation
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter
from gpart_neo4j.stores.neo4j.write.import_records import ImportRecords
from gpart_neo4j.stores.neo4j.write.import_rows import RowProperties, batch_size, maps
from gpart_neo4j.stores.neo4j.write.import_source import Source
from gpart_neo4j.stores.neo4j.write.imported import Imported

_RELATIONSHIPS_PER_WRITE = 50_000


@dataclass(frozen=True)
class Loaded:
    nodes_created: int
    relationships_created: int


def load(connection: Connection, source: Source, overwrite: bool) -> Loaded:
    """Put a graph into the database, with uniqueness constraints on its keys."""
    with guarded(connection) as guard:
        return _Import(connection, guard, source).run(overwrite)


class _Import:
    def __init__(self, connection: Connection, guard: Guard, source: Source) -> None:
        self._connection, self._guard, self._source = connection, guard, source
        self._tables, self._labelling = source.tables, source.labelling
        self._records = ImportRecords(
            connection, source.recorded_labels, source.tables, source.default_type
        )
        self._schema = Schema.read(connection)
        clustered = self._schema.clustered
        self._writer = BatchWriter(connection, guard, clustered, self._records.require_claim)

    def run(self, overwrite: bool) -> Loaded:
        version, used = self._records.version(), self._labels_in_use()
        own = self._source.recorded_labels if version == 1 else used if version else []
        if not overwrite and (foreign := [label for label in used if label not in own]):
            raise self._other_data(foreign[0])
        has_nodes = any(label in used for label, _ in self._labelling.constraints)
        before = self._read(require_own=not overwrite) if has_nodes else None
        self._add_constraints()
        self._records.claim(self._source.extra_labels)
        if before:
            self._relabel(before)
        if before and overwrite:
            self._update_nodes(before)
        missing = ~before.has_node if before else np.ones(len(self._tables.nodes), np.bool_)
        nodes_created = sum(
            self._create_nodes(number, missing, may_exist=before is not None)
            for number in range(len(self._tables.node_sheets))
        )
        # If fewer were created than were missing, someone else has made the rest meanwhile.
        after = self._read(require_own=not overwrite and nodes_created < int(missing.sum()))
        return Loaded(nodes_created, self._create_relationships(after))

    def _labels_in_use(self) -> list[str]:
        """The source's labels that some stored node has, with those of its records first."""
        labels = dict.fromkeys([*self._source.recorded_labels, *self._tables.labels])
        return [
            label
            for label in labels
            if label in self._schema.labels
            and self._connection.value(f"RETURN EXISTS {{ (:{cypher.quote(label)}) }}")
        ]

    def _read(self, require_own: bool) -> Imported:
        imported = Imported.read(self._connection, self._guard, self._source)
        if require_own and (label := imported.foreign_label(self._connection)):
            raise self._other_data(label)
        return imported

    def _other_data(self, label: str) -> UsageError:
        is_added = label not in self._source.own_labels
        way_out = "Choose another `label`" if is_added else "Import into another database"
        keys = " or ".join(map(repr, self._tables.key_names))
        return UsageError(
            f"nodes with other data already have the label {label!r}. "
            f"{way_out}, or pass `overwrite` to update them by {keys}."
        )

    def _add_constraints(self) -> None:
        for label, key in self._labelling.constraints:
            if (label, key) not in self._schema.unique_keys:
                self._connection.write(
                    f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{cypher.quote(label)})"
                    f" REQUIRE n.{cypher.quote(key)} IS UNIQUE"
                )

    def _relabel(self, imported: Imported) -> None:
        """Turn `:LABEL` into labels where version 1 stored it as a property, unless edited."""
        nodes = self._tables.nodes
        if LABEL_COLUMN not in {*nodes.column_names} & {*self._schema.property_keys}:
            return
        present, stored = np.flatnonzero(imported.has_node), f"n.{cypher.quote(LABEL_COLUMN)}"
        self._writer.write(
            "Labelling nodes",
            f"WITH n, i WHERE {stored} = $cells[i][$name] {creation.SET_LABELS} REMOVE {stored}",
            len(present),
            {"n": imported.nodes[present]},
            lambda batch: {
                "name": LABEL_COLUMN,
                "cells": maps(nodes.select([LABEL_COLUMN]), present[batch]),
                "labels": self._source.labels_of(present[batch]),
            },
        )

    def _update_nodes(self, imported: Imported) -> None:
        present = np.flatnonzero(imported.has_node)
        self._writer.write(
            "Updating nodes",
            f"SET n += $cells[i] {creation.SET_LABELS}",
            len(present),
            {"n": imported.nodes[present]},
            lambda batch: {
                "cells": self._source.cells(present[batch]),
                "labels": self._source.labels_of(present[batch]),
            },
            threads=2,
            batch_size=self._source.nodes_per_batch,
        )

    def _create_nodes(self, number: int, is_missing: Mask, may_exist: bool) -> int:
        """Create the missing nodes of one sheet."""
        sheet, label = self._tables.node_sheets[number], self._labelling.key_labels[number]
        missing: Integers = np.flatnonzero(is_missing & (self._tables.sheet_code == number))
        properties, key = RowProperties("n", self._source.properties, missing), sheet.key
        stored = f"(:{cypher.quote(label)} {{{cypher.quote(key)}: $rows[i].{cypher.quote(key)}}})"
        is_new = f"WITH i WHERE NOT EXISTS {{ {stored} }}" if may_exist else ""
        counts = self._writer.write(
            "Importing nodes",
            f"{is_new} CREATE (n) {properties.clause} {creation.SET_LABELS}",
            len(missing),
            {},
            lambda batch: {
                "labels": self._source.labels_of(missing[batch]),
                **properties.parameters(batch),
            },
            threads=2,
            batch_size=batch_size(sheet.sheet.table),
        )
        return sum(count for (count,) in counts)

    def _create_relationships(self, imported: Imported) -> int:
        tables, missing = self._tables, np.flatnonzero(~imported.has_edge)
        sheets = [own.sheet.table for own in tables.edge_sheets]
        created = creation.create_relationships(
            self._writer,
            "Importing relationships",
            (imported.nodes[tables.source[missing]], imported.nodes[tables.target[missing]]),
            np.array(self._source.type_names, object)[self._source.type_code[missing]].tolist(),
            RowProperties("r", tables.edges, missing),
            batch_size(*sheets, max_rows=_RELATIONSHIPS_PER_WRITE),
        )
        if created < len(missing) or not imported.has_node.all():
            raise DatabaseError("nodes were deleted during the import. Run it again.")
        return created
