"""From the keys at relationships' ends to the rows of their nodes."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.graph import Indices

_MAX_SLOTS_PER_KEY = 4
"""Integers that are spread wider than this are hashed, since a lookup array would be too large."""
_ROWS_PER_STEP = 2**16


def comparable(given: Sequence[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Columns of keys in one type, which is text unless all have the same or are whole numbers."""
    kinds = {own.type for own in given if len(own)}
    if len(kinds) <= 1:
        kind = next(iter(kinds), pa.int64())
    elif all(pa.types.is_integer(own) or pa.types.is_floating(own) for own in kinds):
        kind = pa.int64()
    else:
        kind = pa.large_string()
    try:
        return [own.cast(kind) if len(own) else pa.chunked_array([], kind) for own in given]
    except pa.ArrowInvalid:
        return [own.cast(pa.large_string()) for own in given]


def joined(given: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Columns of keys as one."""
    alike = comparable(given)
    return pa.chunked_array([chunk for own in alike for chunk in own.chunks], alike[0].type)


def rows_of(wanted: pa.ChunkedArray, keys: pa.ChunkedArray) -> Indices:
    """Each wanted key's position in `keys`, or -1. If a key is repeated, any one of its places."""
    keys, wanted = comparable([keys, wanted])
    if not (span := _dense_span(keys, wanted)):
        found = pc.index_in(wanted, value_set=keys.combine_chunks())
        return np.array(found.fill_null(-1).to_numpy(), np.int32)
    own, positions = keys.to_numpy().astype(np.int64) - span.start, np.arange(len(keys))
    if len(span) == len(keys) and np.array_equal(own, positions):
        return _offsets(wanted, span)
    row = np.full(len(span), -1, np.int32)
    row[own] = positions
    return _looked_up(_offsets(wanted, span), row)


def distinct(ends: pa.ChunkedArray) -> tuple[pa.Array, Indices]:
    """The distinct keys, with integers ascending, and each end's position among them."""
    if span := _dense_span(ends):
        offsets, occurs = _offsets(ends, span), np.zeros(len(span), np.bool_)
        for step in _steps(offsets):
            occurs[step.astype(np.intp)] = True
        if not occurs.all():
            offsets = _looked_up(offsets, np.cumsum(occurs, dtype=np.int32) - np.int32(1))
        return pa.array(np.flatnonzero(occurs) + span.start), offsets
    encoded = ends.dictionary_encode().combine_chunks()
    keys, rows = encoded.dictionary, np.array(encoded.indices, np.int32)
    if not pa.types.is_integer(keys.type):
        return keys, rows
    order = np.argsort(keys.to_numpy())
    return keys.take(order), _looked_up(rows, np.argsort(order).astype(np.int32))


def _dense_span(*given: pa.ChunkedArray) -> range | None:
    """The range of the keys, if they are integers that lie close enough together."""
    if not all(pa.types.is_integer(own.type) and len(own) for own in given):
        return None
    bounds = [bound for own in given for bound in pc.min_max(own).as_py().values()]
    slots = min(_MAX_SLOTS_PER_KEY * sum(map(len, given)), 2**31 - 1)
    is_dense = max(bounds) - min(bounds) < slots and max(bounds) < 2**63
    return range(min(bounds), max(bounds) + 1) if is_dense else None


def _offsets(keys: pa.ChunkedArray, span: range) -> Indices:
    offsets, start = np.empty(len(keys), np.int32), 0
    for chunk in keys.chunks:
        out = offsets[start : (start := start + len(chunk))]
        np.subtract(chunk.to_numpy(), span.start, out=out, dtype=np.int64, casting="unsafe")
    return offsets


def _looked_up(positions: Indices, table: Indices) -> Indices:
    """`table[positions]`, written over `positions`."""
    for step in _steps(positions):
        step[:] = table.take(step)
    return positions


def _steps(positions: Indices) -> Iterator[Indices]:
    """NumPy widens an index to 64 bits first, which is quick only while it fits in the cache."""
    for start in range(0, len(positions), _ROWS_PER_STEP):
        yield positions[start : start + _ROWS_PER_STEP]
