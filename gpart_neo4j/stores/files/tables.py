"""A property graph as a table of nodes and a table of edges, as read from files or data sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.graph import LABEL_COLUMN, Column, Indices, Integers, Mask, columns
from gpart_neo4j.stores.files.node_rows import NodeRows
from gpart_neo4j.stores.files.shares import RowShare
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.stacking import blank_table

KEY = "id"
"""The key of nodes whose files name no other."""
STRUCTURE = ("source", "target", "type")
"""The columns of a plain table of edges that are not properties."""


@dataclass(frozen=True)
class Tables:
    """A graph whose keys and ends have been checked. `assembly.assemble` makes one."""

    nodes: pa.Table
    """The rows of all node sheets. A property whose type differs among them is a union."""
    edges: pa.Table
    """Likewise the relationships' properties, without their ends and types."""
    source: Indices
    target: Indices
    """The rows of `nodes` that each edge joins."""
    type_names: tuple[str, ...]
    """Sorted. If only some edges have a type, the others have ""."""
    type_code: Indices | None
    """Each edge's position in `type_names`, unless no edge has a type."""
    label_sets: Sequence[tuple[str, ...]]
    label_code: Indices
    """Each node's position in `label_sets`, the combinations of labels."""
    node_sheets: Sequence[NodeSheet]
    edge_sheets: Sequence[EdgeSheet]
    left_out: Mapping[str, str] = field(default_factory=dict)
    """What the files hold that is not in the graph, by name, with the reason."""
    node_rows: NodeRows | None = None
    """On several ranks, which have a share of the edges each: this rank's rows of `nodes`, in which
    only the keys and labels are then filled in."""

    def node_values(self, name: str, rows: Integers | None = None) -> pa.ChunkedArray:
        """Collective. A property of all nodes, or of those in `rows`, which ascend."""
        if self.node_rows and name not in (*self.key_names, LABEL_COLUMN):
            return self.node_rows.fetch(name, rows)
        values = self.nodes[name]
        return values if rows is None or len(rows) == len(values) else values.take(rows)

    def share(self, comm: Communicator) -> "Tables":
        """The graph with only a rank's share of the edges, and no reference to the others."""
        if comm.size == 1:
            return self
        own = RowShare(comm.rank, comm.size).of(len(self.source))
        rows, whole = np.arange(own.start, own.stop), self.without_ends()
        edges = self.edges.take(rows) if self.edges.num_columns else blank_table(len(rows))
        sheets = [each.sheet for each in whole.edge_sheets]
        sheet = Sheet(blank_table(len(rows)), "edges", lambda row: where(sheets, own.start + row))
        return replace(
            self,
            edges=edges,
            source=self.source[rows],
            target=self.target[rows],
            type_code=None if self.type_code is None else self.type_code[rows],
            edge_sheets=[replace(each, sheet=sheet) for each in self.edge_sheets[:1]],
        )

    def without_ends(self) -> "Tables":
        """The graph with sheets of edges that only tell a row's place, which frees their keys."""
        sheets = [
            replace(own, sheet=replace(own.sheet, table=blank_table(len(own.sheet.table))))
            for own in self.edge_sheets
        ]
        return replace(self, edge_sheets=sheets)

    @cached_property
    def labels(self) -> dict[str, Mask]:
        """Which nodes have each label, in sorted order."""
        return {
            name: np.array([name in own for own in self.label_sets])[self.label_code]
            for name in sorted({*chain(*self.label_sets)})
        }

    @cached_property
    def key_names(self) -> list[str]:
        """The properties that are the key of some node."""
        return [*dict.fromkeys(own.key for own in self.node_sheets)]

    @cached_property
    def sheet_code(self) -> Indices:
        """Each node's position in `node_sheets`."""
        sizes = [len(own.sheet.table) for own in self.node_sheets]
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @cached_property
    def keys(self) -> Column:
        """Each node's key. Nodes of different id spaces may share one."""
        return columns.concatenate([to_column(n.sheet.table[n.key]) for n in self.node_sheets])

    @property
    def has_node_order(self) -> bool:
        """Whether a node's position tells which it is: by one table's rows, or by its number."""
        if len(self.node_sheets) != 1:
            return False
        if self.node_sheets[0].is_listed:
            return True
        return any(np.array_equal(self.keys, np.arange(len(self.keys)) + first) for first in (0, 1))

    def is_keyed_by(self, name: str) -> Mask:
        """Which nodes have the property `name` as their key."""
        return np.array([own.key == name for own in self.node_sheets])[self.sheet_code]

    def where_node(self, row: int) -> str:
        return where([own.sheet for own in self.node_sheets], row)

    def where_edge(self, row: int) -> str:
        return where([own.sheet for own in self.edge_sheets], row)


def where(sheets: Sequence[Sheet], row: int) -> str:
    """The place of a row, counted through all of the sheets."""
    for sheet in sheets:
        if row < len(sheet.table):
            return sheet.where(int(row))
        row -= len(sheet.table)
    raise IndexError(row)


def to_column(values: pa.ChunkedArray) -> Column:
    kind = values.type
    if not values.null_count:
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return np.asarray(values.to_numpy(), np.int64 if pa.types.is_integer(kind) else float)
        if pa.types.is_list(kind) and pa.types.is_floating(kind.value_type):
            flat = np.asarray(pc.list_flatten(values).to_numpy(), np.float32)
            bounds = [0, *np.cumsum(pc.list_value_length(values).to_numpy()).tolist()]
            return np.fromiter((flat[a:b] for a, b in pairwise(bounds)), object, len(values))
    return columns.from_values(values.to_pylist())
