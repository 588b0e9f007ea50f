"""Tables as they come from files, before they are joined into one graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa


@dataclass(frozen=True)
class Sheet:
    """A table that knows where its rows came from, so that an error can point there."""

    table: pa.Table
    name: str
    """What a message calls it, such as its file's path."""
    where: Callable[[int], str]
    """A row's place, such as "edges.csv, line 7". It may be slow, and is only for messages."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """What its file holds and it does not, by name, with the reason."""

    def noting(self, name: str, reason: str) -> "Sheet":
        """The sheet with one more entry in `left_out`."""
        return replace(self, left_out={**self.left_out, name: reason})

    def with_column(self, name: str, values: pa.Array | pa.ChunkedArray) -> "Sheet":
        """The sheet with a column replaced, or added at the end."""
        columns = dict(zip(self.table.column_names, self.table.columns, strict=True))
        return replace(self, table=pa.table(columns | {name: values}))


@dataclass(frozen=True)
class NodeSheet:
    """A row for each node. Its columns are properties, and may include `:LABEL`."""

    sheet: Sheet
    key: str
    """The column that identifies a node. It stays a property."""
    space: str | None = None
    """Its id space. Keys must be unique only among the sheets of one space."""
    labels: Sequence[str] = ()
    """Labels that all of its nodes have. The first is the one that the key belongs to."""
    is_listed: bool = True
    """False if no file lists these nodes, which are only the ends of edges."""


@dataclass(frozen=True)
class EdgeSheet:
    """A row for each relationship. The columns that are not named here are properties."""

    sheet: Sheet
    source: str
    target: str
    """The columns that hold the keys of each relationship's ends."""
    type_column: str | None = None
    type: str | None = None
    """The type of all its relationships, if it has no `type_column`."""
    source_space: str | None = None
    target_space: str | None = None
