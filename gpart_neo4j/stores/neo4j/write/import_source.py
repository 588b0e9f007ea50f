"""What an import is to put into the database."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from gpart_neo4j.graph import LABEL_COLUMN, Indices, Integers, Mask
from gpart_neo4j.stores.files.tables import Tables
from gpart_neo4j.stores.neo4j.write.import_checks import require_storable
from gpart_neo4j.stores.neo4j.write.import_labels import Labelling
from gpart_neo4j.stores.neo4j.write.import_rows import batch_size, maps

_RELATIONSHIPS_PER_WRITE = 50_000


@dataclass(frozen=True)
class Source:
    """A graph that Neo4j can store: each node has a key label, and each relationship a type."""

    labelling: Labelling
    own_labels: frozenset[str]
    """The labels that the files give."""
    default_type: str
    type_names: tuple[str, ...]
    type_code: Indices

    @classmethod
    def of(
        cls, tables: Tables, label: str, default_type: str, is_default_label: bool = False
    ) -> "Source":
        """Give all nodes `label`. A default one is given only where the files' own will not do."""
        labelling = Labelling.of(tables, label, is_default_label)
        code = np.zeros_like(tables.source) if tables.type_code is None else tables.type_code
        given = [name or default_type for name in tables.type_names or [""]]
        names = tuple(dict.fromkeys(given))
        require_storable(labelling.tables, names)
        if len(names) < len(given):
            code = np.array([*map(names.index, given)], np.int32)[code]
        return cls(labelling, frozenset(chain(*tables.label_sets)), default_type, names, code)

    @property
    def tables(self) -> Tables:
        return self.labelling.tables

    @property
    def recorded_labels(self) -> list[str]:
        """The labels that get a `GPartImport` record."""
        return [*dict.fromkeys(filter(None, [self.labelling.shared, *self.labelling.key_labels]))]

    @property
    def extra_labels(self) -> list[str]:
        """The labels that the import adds to a graph with labels of its own."""
        return [n for n in self.recorded_labels if self.own_labels and n not in self.own_labels]

    @cached_property
    def properties(self) -> pa.Table:
        """The nodes' properties, with their keys."""
        nodes = self.tables.nodes
        return nodes.select([name for name in nodes.column_names if name != LABEL_COLUMN])

    @property
    def nodes_per_batch(self) -> int:
        return batch_size(*(own.sheet.table for own in self.tables.node_sheets))

    @property
    def edges_per_batch(self) -> int:
        sheets = (own.sheet.table for own in self.tables.edge_sheets)
        return batch_size(*sheets, max_rows=_RELATIONSHIPS_PER_WRITE)

    def types_of(self, rows: Integers) -> list[str]:
        types: list[str] = np.array(self.type_names, object)[self.type_code[rows]].tolist()
        return types

    def labels_of(self, rows: Integers) -> list[tuple[str, ...]]:
        return [self.tables.label_sets[code] for code in self.tables.label_code[rows].tolist()]

    def cells(self, rows: Integers) -> list[dict[str, Any]]:
        """The values of these nodes other than their keys, without the blank ones and NaN."""
        keys = [self.tables.node_sheets[n].key for n in self.tables.sheet_code[rows].tolist()]
        return [
            {name: value for name, value in row.items() if name != key and value == value}
            for key, row in zip(keys, maps(self.properties, rows), strict=True)
        ]

    def touches(self, edges: Mask) -> Mask:
        """Which nodes are at either end of one of these edges."""
        touched = np.zeros(len(self.tables.nodes), np.bool_)
        for end in (self.tables.source, self.tables.target):
            touched[end[edges]] = True
        return touched
