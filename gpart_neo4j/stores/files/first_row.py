"""Deciding whether a table's first row is its header."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files import column_roles, headerless, parquet
from gpart_neo4j.stores.files.delimited.head import Head, HeaderTest
from gpart_neo4j.stores.files.listing import visible_files
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import first_head, first_rows
from gpart_neo4j.stores.files.sheets import EdgeSheet, Sheet


@dataclass(frozen=True)
class FirstRow:
    """The start of a table, with what the key `header`, known names or the values say of it."""

    path: Path
    options: FileOptions
    is_header: HeaderTest
    """Whether a row has names that a header would have."""
    rows: headerless.Rows
    """The first row, and some below it."""
    has_header: bool
    is_inferred: bool
    """Whether `has_header` comes from the values alone."""

    @classmethod
    def read(cls, path: Path, options: FileOptions, has_names: HeaderTest) -> Self:
        def is_header(cells: Sequence[str]) -> bool:
            return options.header is not False and has_names(cells)

        if not (rows := first_rows(path, options, is_header)):
            raise UsageError(f"{path} is empty.")
        is_named = is_header(rows[0]) or any(map(parquet.is_parquet, visible_files(path)))
        is_inferred = not is_named and options.header is None
        has_header = headerless.has_header(rows) if is_inferred else is_named or options.header
        return cls(path, options, is_header, rows, bool(has_header), is_inferred)

    @property
    def head(self) -> Head:
        return first_head(self.path, self.options, self.is_header)

    def sample(self, names: Sequence[str]) -> column_roles.Sample:
        """The first values of each column, by its name among `names`."""
        rows = self.rows[self.has_header :]
        return lambda name: [row[at] for row in rows if (at := names.index(name)) < len(row)]

    def confirmed_edges(self, edges: EdgeSheet) -> EdgeSheet:
        """Refuse edges whose first may be a header, and note a header that may be an edge."""
        if not self.is_inferred:
            return edges
        is_named = bool(self.options.columns)
        if not self.has_header:
            headerless.require_no_header(edges, self.head, self.rows, is_named)
        elif is_named or len(self.rows[0]) == 2:
            return replace(edges, sheet=self._noted(edges.sheet))
        return edges

    def confirmed_nodes(self, sheet: Sheet) -> Sheet:
        """Likewise for nodes, where no key occurs again to show that the first row is one."""
        if not self.is_inferred:
            return sheet
        if self.has_header:
            return self._noted(sheet)
        if headerless.may_be_header(self.rows):
            raise UsageError(
                f"{sheet.where(0)} has {column_roles.listed(self.rows[0])}, which may be a header "
                "or a node. Set `header` to true or false for this file."
            )
        return sheet

    def _noted(self, sheet: Sheet) -> Sheet:
        cells = column_roles.listed(self.rows[0])
        reason = f"{cells} stands above numbers, so it is taken for a header"
        return sheet.noting(f"the first row of {self.path.name}", reason)
