"""Importing tables. Only what is missing is created, so an import can be repeated or resumed."""

from dataclasses import dataclass, field

import numpy as np

from gpart_neo4j.errors import DatabaseError, UsageError
from gpart_neo4j.graph import LABEL_COLUMN, Integers, Mask
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import Guard, guarded
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.write import creation
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter
from gpart_neo4j.stores.neo4j.write.import_constraints import ConstrainedRows
from gpart_neo4j.stores.neo4j.write.import_matching import EdgeMatch
from gpart_neo4j.stores.neo4j.write.import_ownership import NodeComparison, other_data
from gpart_neo4j.stores.neo4j.write.import_records import ImportRecords, Recorded
from gpart_neo4j.stores.neo4j.write.import_report import Differences
from gpart_neo4j.stores.neo4j.write.import_rows import RowProperties, batch_size, maps
from gpart_neo4j.stores.neo4j.write.import_source import Source
from gpart_neo4j.stores.neo4j.write.imported import Imported


@dataclass(frozen=True)
class Loaded:
    nodes_created: int
    relationships_created: int
    differences: Differences = field(default_factory=Differences, compare=False)


def load(connection: Connection, source: Source, overwrite: bool, append: bool = False) -> Loaded:
    """Put a graph into the database, with uniqueness constraints on its keys."""
    with guarded(connection) as guard:
        return _Import(connection, guard, source, overwrite).run(append)


class _Import:
    def __init__(
        self, connection: Connection, guard: Guard, source: Source, overwrite: bool
    ) -> None:
        self._overwrite = overwrite
        self._connection, self._guard, self._source = connection, guard, source
        self._tables, self._labelling = source.tables, source.labelling
        self._records = ImportRecords(
            connection, source.recorded_labels, source.tables, source.default_type
        )
        self._schema = Schema.read(connection)
        clustered = self._schema.clustered
        self._writer = BatchWriter(connection, guard, clustered, self._records.require_claim)

    def run(self, append: bool) -> Loaded:
        recorded, used = self._records.read(), self._labels_in_use()
        is_same, overwrite = recorded.version is not None, self._overwrite
        has_nodes = any(label in used for label, _ in self._labelling.constraints)
        before = self._read() if has_nodes else Imported.nothing(self._source)
        nodes = NodeComparison.read(self._connection, before)
        self._require_same_key(recorded, before)
        if not overwrite:
            self._require_own_labels(recorded, used, nodes)
            if has_nodes:
                nodes.require_own(is_same)
        appended = recorded.appending if is_same else before.partial_types
        appended = frozenset(self._source.type_names) if append else appended
        edges = EdgeMatch.read(self._connection, before, appended, is_same)
        self._require_constraints_hold(before, edges, used)

        self._add_constraints()
        self._records.claim(self._source.extra_labels, appended)
        self._relabel(before)
        if overwrite:
            self._update_nodes(before)
        missing = ~before.has_node
        nodes_created = sum(
            self._create_nodes(number, missing, may_exist=has_nodes)
            for number in range(len(self._tables.node_sheets))
        )
        after = self._read()
        # If fewer were created than were missing, someone else has made the rest meanwhile.
        if not overwrite and nodes_created < int(missing.sum()):
            NodeComparison.read(self._connection, after).require_own(is_same)
        # An earlier import could still write until the claim.
        if after.stored_edges != before.stored_edges:
            edges = EdgeMatch.read(self._connection, after, appended, is_same)
        self._update_relationships(after, edges)
        created = self._create_relationships(after, np.flatnonzero(~edges.is_stored))
        if appended:
            self._records.finish_appending()
        differences = Differences.of(before, nodes.differs, edges, self._updated(edges), overwrite)
        return Loaded(nodes_created, created, differences)

    def _labels_in_use(self) -> list[str]:
        """The source's labels that some stored node has, with those of its records first."""
        labels = dict.fromkeys([*self._source.recorded_labels, *self._tables.labels])
        return [
            label
            for label in labels
            if label in self._schema.labels
            and self._connection.value(f"RETURN EXISTS {{ (:{cypher.quote(label)}) }}")
        ]

    def _read(self) -> Imported:
        return Imported.read(self._connection, self._guard, self._source)

    def _require_own_labels(
        self, recorded: Recorded, used: list[str], nodes: NodeComparison
    ) -> None:
        """Refuse a label that is in use, unless an import gave it to its nodes."""
        for label in used:
            if label in recorded.labels or (recorded.version or 1) > 1:
                continue
            if recorded.labels and label not in self._source.recorded_labels:
                both = f"(n:{cypher.quote(label)}) WHERE n{cypher.any_of(recorded.labels)}"
                if self._connection.value(f"RETURN EXISTS {{ MATCH {both} }}"):
                    continue
            differs = nodes.differs & self._tables.labels.get(label, False)
            evidence = nodes.evidence(int(differs.argmax())) if differs.any() else None
            raise other_data(self._connection, self._source, label, evidence)

    def _require_same_key(self, recorded: Recorded, before: Imported) -> None:
        """Refuse a table of which no node was found, if its label was imported by another key."""
        for number, label in enumerate(self._labelling.key_labels):
            nodes, is_own = self._tables.node_sheets[number], self._tables.sheet_code == number
            if recorded.version or label not in recorded.labels or before.has_node[is_own].any():
                continue
            for old in (n for on, n in self._schema.unique_keys if on == label and n != nodes.key):
                if self._connection.value(
                    f"RETURN EXISTS {{ MATCH (n:{cypher.quote(label)}) WHERE"
                    f" n.{cypher.quote(old)} IS NOT NULL AND n.{cypher.quote(nodes.key)} IS NULL }}"
                ):
                    raise UsageError(
                        f"the key in {nodes.sheet.name} is {nodes.key!r}, but the stored {label!r} "
                        f"nodes have the key {old!r}, so they would be imported twice. "
                        "Rename the column or the stored property, or choose another label."
                    )

    def _require_constraints_hold(
        self, before: Imported, edges: EdgeMatch, used: list[str]
    ) -> None:
        tables, types = self._tables, self._source.type_names
        for constraint in self._schema.constraints:
            entity, label, names = constraint
            if entity == "NODE" and label in tables.labels:
                is_written = tables.labels[label] & (~before.has_node | self._overwrite)
                own = ConstrainedRows(
                    constraint, tables.nodes, is_written, before.nodes.ids, tables.where_node
                )
                is_key, is_used = (label, *names) in self._labelling.constraints, label in used
            elif entity == "RELATIONSHIP" and label in types:
                is_written = ~edges.is_stored | self._updated(edges)
                is_written &= self._source.type_code == types.index(label)
                own = ConstrainedRows(
                    constraint, tables.edges, is_written, edges.ids, tables.where_edge
                )
                is_key, is_used = False, label in self._schema.types
            else:
                continue
            if not is_key:
                own.require_distinct()
            if is_used:
                own.require_unused(self._connection)

    def _updated(self, edges: EdgeMatch) -> Mask:
        return edges.differs & (edges.ids >= 0) & self._overwrite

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

    def _update_relationships(self, imported: Imported, edges: EdgeMatch) -> None:
        tables, changed = self._tables, np.flatnonzero(self._updated(edges))
        self._writer.write(
            "Updating relationships",
            "MATCH (a)-[r]->(b) WHERE id(r) = $ids[i] AND type(r) = $types[i] SET r += $cells[i]",
            len(changed),
            dict(zip("ab", imported.ends(changed), strict=True)),
            lambda batch: {
                "ids": edges.ids[changed[batch]].tolist(),
                "types": self._source.types_of(changed[batch]),
                "cells": [
                    {name: value for name, value in row.items() if value == value}
                    for row in maps(tables.edges, changed[batch])
                ],
            },
            batch_size=self._source.edges_per_batch,
        )

    def _create_relationships(self, imported: Imported, missing: Integers) -> int:
        created = creation.create_relationships(
            self._writer,
            "Importing relationships",
            imported.ends(missing),
            self._source.types_of(missing),
            RowProperties("r", self._tables.edges, missing),
            self._source.edges_per_batch,
        )
        if created < len(missing) or not imported.has_node.all():
            raise DatabaseError("nodes were deleted during the import. Run it again.")
        return created
