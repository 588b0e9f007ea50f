"""Refusing what Neo4j cannot store before an import writes anything, and not halfway through."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.graph.columns import describe
from gpart_neo4j.stores.files.sheets import Sheet
from gpart_neo4j.stores.files.stacking import by_type
from gpart_neo4j.stores.files.tables import Tables
from gpart_neo4j.stores.neo4j.driver import cypher

_MAX_NAME_LENGTH = 16_383
_MAX_KEY_BYTES = 8_000
"""An index takes values of up to about 8 kB."""
_SCALARS = (
    *(pa.types.is_null, pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating),
    *(pa.types.is_string, pa.types.is_large_string),
    *(pa.types.is_date, pa.types.is_time, pa.types.is_timestamp, pa.types.is_duration),
)
_BYTES = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)


def require_storable(tables: Tables, type_names: Iterable[str]) -> None:
    for label in filter(cypher.is_own_label, tables.labels):
        raise UsageError(f"the label {label!r} is reserved for gpart's own nodes.")
    _require_names("label", tables.labels)
    _require_names("relationship type", type_names)
    _require_names("property", [*tables.nodes.column_names, *tables.edges.column_names])
    for nodes in tables.node_sheets:
        _require_values(nodes.sheet, [LABEL_COLUMN])
        keys = nodes.sheet.table[nodes.key]
        if keys.type in (pa.string(), pa.large_string()):
            is_long = pc.greater(pc.binary_length(keys), _MAX_KEY_BYTES)
            _refuse_any(nodes.sheet, nodes.key, is_long, f"a key of over {_MAX_KEY_BYTES:,} bytes")
    for edges in tables.edge_sheets:
        _require_values(edges.sheet, [edges.source, edges.target, edges.type_column])


def _require_names(kind: str, names: Iterable[str]) -> None:
    for name in names:
        if not 0 < len(name) <= _MAX_NAME_LENGTH or "\0" in name:
            raise UsageError(f"Neo4j cannot store a {kind} with the name {describe(name)}.")


def _require_values(sheet: Sheet, structure: list[str | None]) -> None:
    names = [name for name in sheet.table.column_names if name not in structure]
    for name, values in ((n, own) for n in names for own in by_type(sheet.table[n])):
        rows = None
        if is_list := hasattr(values.type, "value_field"):
            values, rows = pc.list_flatten(values), values
        kind = values.type
        if not any(test(kind) for test in (_SCALARS if is_list else _SCALARS + _BYTES)):
            raise UsageError(
                f"{name!r} in {sheet.name} holds {sheet.table[name].type}, "
                "which Neo4j cannot store."
            )
        if is_list and values.null_count:
            _refuse_any(sheet, name, values.is_null(), "a list with gaps", rows)
        if kind == pa.uint64():
            is_large = pc.greater_equal(values, pa.scalar(2**63, kind))
            _refuse_any(sheet, name, is_large, "an integer past 64 bits", rows)
        elif kind == pa.time64("ns"):
            is_fine = pc.not_equal(pc.nanosecond(values), 0)
            _refuse_any(sheet, name, is_fine, "a time finer than microseconds", rows)
        elif pa.types.is_date(kind) or pa.types.is_timestamp(kind):
            year = pc.year(values)
            is_far = pc.or_(pc.less(year, 1), pc.greater(year, 9999))
            _refuse_any(sheet, name, is_far, "a date outside the years 1 to 9999", rows)


def _refuse_any(
    sheet: Sheet,
    name: str,
    is_wrong: pa.ChunkedArray,
    what: str,
    lists: pa.ChunkedArray | None = None,
) -> None:
    """Name the first wrong value. With `lists`, `is_wrong` has a value for each of their items."""
    if (row := pc.index(is_wrong, True).as_py()) >= 0:
        row = row if lists is None else pc.list_parent_indices(lists)[row].as_py()
        raise UsageError(f"{sheet.where(row)}: {name!r} holds {what}, which cannot be imported.")
