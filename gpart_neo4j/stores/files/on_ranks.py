"""Reading a graph in files on several ranks, each of which takes a share of every table's rows.

A table's rows are not always independent: a quoted cell may span lines, and the last row can decide
a column's type. So the ranks compare what they found. Unless all agree, each reads the whole graph
as one process would, with the same errors, and keeps its share.
"""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.stores.files import layouts, plain_keys
from gpart_neo4j.stores.files.node_rows import NodeRows, all_gather
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.plain_assembly import PlainSheets, assemble_plain, has_directions
from gpart_neo4j.stores.files.shares import RowShare
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet
from gpart_neo4j.stores.files.tables import Tables


def read(
    path: Path, options: FileOptions, wanted: Callable[[str], bool], comm: Communicator
) -> Tables:
    """Collective. All nodes' keys and labels, with this rank's share of everything else."""

    def read_share(rank: int) -> PlainSheets:
        return layouts.read_sheets(path, options, wanted, RowShare(rank, comm.size))

    sheets, reading = None, None
    with suppress(UsageError):
        sheets = read_share(comm.rank)
        reading = _reading(sheets)
    if {*comm.all_gather(reading)} != {reading} or not (sheets and reading):
        del sheets
        return layouts.read(path, options, wanted).share(comm)
    pa.default_memory_pool().release_unused()  # Decoding took as much again as the rows do.
    if not sheets.nodes:
        return assemble_plain(*sheets, comm=comm)
    (own,) = sheets.nodes
    rows = NodeRows.of(own.sheet.table, comm)

    def where(row: int) -> str:
        rank = int(np.searchsorted(rows.starts, row, "right")) - 1
        return read_share(rank).nodes[0].sheet.where(row - int(rows.starts[rank]))

    columns = {
        name: all_gather(own.sheet.table[name], comm)
        if name in (own.key, LABEL_COLUMN)
        else pa.nulls(rows.starts[-1])
        for name in own.sheet.table.column_names
    }
    nodes = replace(own, sheet=replace(own.sheet, table=pa.table(columns), where=where))
    return replace(assemble_plain(*sheets._replace(nodes=[nodes]), comm=comm), node_rows=rows)


def _reading(sheets: PlainSheets) -> str | None:
    """All that was decided from a share's values, or `None` if it may not hold for the whole."""

    def form(own: Sequence[NodeSheet | EdgeSheet]) -> list[Hashable]:
        return [(*each.sheet.table.schema, *each.sheet.left_out.items()) for each in own]

    given: list[NodeSheet | EdgeSheet] = [*sheets.nodes, *sheets.edges]
    nodes, edges = plain_keys.as_meant(sheets.nodes, sheets.edges)
    if form([*nodes, *edges]) != form(given) or not all(len(own.sheet.table) for own in given):
        return None
    return repr([form(given), *map(has_directions, sheets.edges)])
