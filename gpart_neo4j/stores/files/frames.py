"""A graph in two data frames, read as the same tables in Parquet files would be."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files import column_roles, key_lookup
from gpart_neo4j.stores.files.frame_sheets import frame_sheet
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.plain_assembly import assemble_plain
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.store import TableStore
from gpart_neo4j.stores.files.tables import KEY, Tables

_OPTIONS = {"columns", "source_column", "target_column", "type_column", "id_column", "bipartite"}


class FrameStore(TableStore):
    """A read-only `Store` for a copy of a frame of edges, and perhaps one of nodes."""

    def __init__(self, nodes: Any, edges: Any, options: FileOptions) -> None:
        super().__init__()
        if others := sorted(options.model_fields_set - _OPTIONS):
            raise UsageError(f"`{others[0]}` says how to read files, so frames do not take it.")
        edge_sheet = _edges(edges, options, has_nodes=nodes is not None)
        node_sheets = [] if nodes is None else [_nodes(nodes, options, edge_sheet)]
        self._copy = assemble_plain(node_sheets, [edge_sheet], options)

    def _tables(self, wanted: Callable[[str], bool]) -> Tables:
        return self._copy


def _edges(frame: Any, options: FileOptions, has_nodes: bool) -> EdgeSheet:
    sheet = frame_sheet(frame, "the frame of edges")
    names = [*(options.columns or sheet.table.column_names)]
    if not len(names) == len({*names}) == sheet.table.num_columns:
        raise UsageError(
            f"`columns` must give each column of {sheet.name} a name of its own. "
            f"It has {column_roles.listed(sheet.table.column_names)}."
        )
    sheet = replace(sheet, table=sheet.table.rename_columns(names))
    source, target, kind = column_roles.edge_roles(
        names, options, sheet.name, has_nodes, lambda name: sheet.table[name][:50].to_pylist()
    )
    return EdgeSheet(_unmixed(sheet, source, target, kind), source, target, kind)


def _nodes(frame: Any, options: FileOptions, edges: EdgeSheet) -> NodeSheet:
    sheet = frame_sheet(frame, "the frame of nodes")
    key = column_roles.named(
        sheet.table.column_names, options.id_column, column_roles.KEYS, sheet.name
    )
    if key and key.lower() == KEY and KEY not in sheet.table.column_names:
        sheet, key = replace(sheet, table=sheet.table.rename_columns({key: KEY})), KEY
    is_open = key != KEY and not options.id_column
    if is_open and isinstance(frame, pd.DataFrame) and frame.index.nlevels == 1:
        sheet, key = _index_or_column(frame.index, sheet, key, edges)
    if not key:
        raise UsageError(
            f"{sheet.name} has no column {KEY!r}. Name that of the nodes' keys with `id_column`: "
            f"it has {column_roles.listed(sheet.table.column_names)}."
        )
    return NodeSheet(_unmixed(sheet, key), key)


def _index_or_column(
    index: "pd.Index[Any]", sheet: Sheet, usual: str | None, edges: EdgeSheet
) -> tuple[Sheet, str | None]:
    """Choose between the index and the column with a `usual` name, by which has the edges' ends."""
    rivals, keyed, name = [usual] if usual else [], sheet, str(index.name)
    if index.name is None:
        if usual and index.equals(pd.RangeIndex(len(index))):
            return sheet, usual
        # Every frame has an index, so it may fit by chance while another column has the keys.
        rivals, name = rivals or sheet.table.column_names, KEY
        keyed = sheet.with_column(KEY, frame_sheet(index.to_frame(False), sheet.name).table[0])
    keyed = _unmixed(keyed, name)
    own = keyed.table[name]
    fitting = [rival for rival in rivals if _has_ends(sheet.table[rival], edges)]
    if not _has_ends(own, edges):
        return (sheet, usual) if usual or fitting else (keyed, name)
    for rival in fitting:
        one, other = key_lookup.comparable([own, sheet.table[rival]])
        if not one.equals(other):
            raise UsageError(
                f"the nodes' keys may be the index of {sheet.name}, or its column {rival!r}. "
                f"Set `id_column` to that column, or name the index with rename_axis({KEY!r})."
            )
    return (sheet, usual) if usual in fitting else (keyed, name)


def _has_ends(keys: pa.ChunkedArray, edges: EdgeSheet) -> bool:
    """Whether a column could be the keys that the edges refer to."""
    ends = [edges.sheet.table[name] for name in (edges.source, edges.target)]
    if keys.null_count or any(pa.types.is_nested(own.type) for own in (keys, *ends)):
        return False
    try:
        is_unique = len(keys.unique()) == len(keys)
        return is_unique and all(
            key_lookup.rows_of(own.drop_null(), keys).min(initial=0) >= 0 for own in ends
        )
    except pa.ArrowException:
        return False


def _unmixed(sheet: Sheet, *names: str | None) -> Sheet:
    """The sheet with text in those of these columns that mix types, as a text file has them."""
    for name in filter(None, names):
        if pa.types.is_union(sheet.table[name].type):
            texts = [None if own is None else str(own) for own in sheet.table[name].to_pylist()]
            sheet = sheet.with_column(name, pa.array(texts))
    return sheet
