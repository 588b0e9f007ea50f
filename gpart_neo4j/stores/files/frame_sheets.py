"""A data frame as a sheet: a copy of its values, in the types that a Parquet file would give."""

from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.parquet import plain_columns
from gpart_neo4j.stores.files.sheets import Sheet

_UNCONVERTIBLE = (pa.ArrowException, TypeError, ValueError)


def frame_sheet(frame: Any, name: str) -> Sheet:
    """Copy a pandas DataFrame with its named index, or any table that has Arrow's interface."""
    sheet = Sheet(pa.table({}), name, lambda row: f"{name}, at position {row}")
    if isinstance(frame, pd.DataFrame):
        sheet = _from_pandas(frame, sheet)
    elif hasattr(frame, "__arrow_c_stream__") and not isinstance(frame, pd.Series):
        sheet = replace(sheet, table=pa.table(frame))
    else:
        raise UsageError(f"{name} must be a DataFrame, not {type(frame).__name__}.")
    sheet = plain_columns(sheet)
    # Arrow shares NumPy's memory, through which an edit of the frame would reach some columns.
    copies = [
        pa.chunked_array([pa.concat_arrays([chunk]) for chunk in own.chunks], own.type)
        for own in sheet.table.columns
    ]
    return replace(sheet, table=pa.table(copies, sheet.table.column_names))


def _from_pandas(frame: pd.DataFrame, sheet: Sheet) -> Sheet:
    levels = [
        (name, frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    names, arrays = [], []
    for name, series in [*levels, *frame.items()]:
        try:
            arrays.append(_to_arrow(series))
            names.append(str(name))
        except _UNCONVERTIBLE as error:
            reason = f"no property can hold its values in {sheet.name}: {str(error)[:200]}"
            sheet = sheet.noting(str(name), reason)
    return replace(sheet, table=pa.table(arrays, names))


def _to_arrow(series: "pd.Series[Any]") -> pa.Array | pa.ChunkedArray:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        return _to_arrow(series.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if isinstance(series.dtype, pd.SparseDtype):
        return _to_arrow(pd.Series(np.asarray(series)))
    if isinstance(series.dtype, pd.IntervalDtype | pd.PeriodDtype):
        return _to_arrow(series.astype(object).map(str, na_action="ignore"))
    if series.dtype != object:
        return pa.array(series, from_pandas=True)
    return _from_objects(np.where(series.isna(), np.array(None), series.to_numpy()).tolist())


def _from_objects(cells: list[Any]) -> pa.Array:
    """A column of several types becomes a union, since Arrow would turn True into 1.0."""
    kind_of = {own: Number if _is_number(own) else own for own in dict.fromkeys(map(type, cells))}
    kinds = [*dict.fromkeys(kind for kind in kind_of.values() if kind is not type(None))]
    if len(kinds) < 2:
        return _of_one_kind(cells)
    code = np.array([0 if own is None else kinds.index(kind_of[type(own)]) for own in cells])
    rows = [np.flatnonzero(code == number) for number in range(len(kinds))]
    offsets = np.empty(len(cells), np.int32)
    for own in rows:
        offsets[own] = np.arange(len(own))
    children = [_of_one_kind([cells[row] for row in own.tolist()]) for own in rows]
    return pa.UnionArray.from_dense(pa.array(code, pa.int8()), pa.array(offsets), children)


def _is_number(kind: type) -> bool:
    return issubclass(kind, int | float | np.integer | np.floating) and kind is not bool


def _of_one_kind(cells: list[Any]) -> pa.Array:
    # Such as torch's tensors.
    cells = [np.asarray(own) if getattr(own, "ndim", 0) else own for own in cells]
    try:
        return pa.array(cells)
    except OverflowError:  # Whole numbers past 64 bits are codes, as in Parquet.
        return pa.array([None if own is None else str(own) for own in cells])
