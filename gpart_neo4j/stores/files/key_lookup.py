"""From the keys at relationships' ends to the rows of their nodes."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.graph import Column, Indices, Integers

_MAX_SLOTS_PER_KEY = 4
"""Integers that are spread wider than this share the slots of a lookup array."""
_ROWS_PER_STEP = 2**16
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
"""The multiplier of Fibonacci hashing."""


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
        are_integers = pa.types.is_integer(keys.type) and len(keys)
        return _by_slot(wanted, keys.to_numpy()) if are_integers else _hashed(wanted, keys)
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
    if pa.types.is_integer(ends.type) and len(ends):
        ordered = np.concatenate([chunk.to_numpy() for chunk in ends.chunks])
        ordered.sort()
        keys = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
        return pa.array(keys), _by_slot(ends, keys)
    encoded = ends.dictionary_encode().combine_chunks()
    return encoded.dictionary, np.array(encoded.indices, np.int32)


def _hashed(wanted: pa.ChunkedArray, keys: pa.ChunkedArray) -> Indices:
    found = pc.index_in(wanted, value_set=keys.combine_chunks())
    return np.array(found.fill_null(-1).to_numpy(), np.int32)


def _by_slot(wanted: pa.ChunkedArray, keys: Integers) -> Indices:
    """`rows_of` for scattered integers. Most have a slot of a lookup array to themselves.

    That is several times as fast as Arrow's hash table, which gets only those that share a slot.
    """
    bits = (_MAX_SLOTS_PER_KEY * len(keys)).bit_length()

    def slots(values: Integers) -> Integers:
        spread = values.astype(np.uint64) * _GOLDEN_RATIO
        return (spread >> np.uint64(64 - bits)).view(np.int64)

    row, positions = np.zeros(2**bits, np.int32), np.arange(len(keys), dtype=np.int32)
    row[slots(keys)] = positions
    found, is_missed, start = np.empty(len(wanted), np.int32), np.empty(len(wanted), np.bool_), 0
    for step in (step for chunk in wanted.chunks for step in _steps(chunk.to_numpy())):
        here = slice(start, start := start + len(step))
        found[here] = row.take(slots(step))
        is_missed[here] = keys.take(found[here]) != step
    others = positions[row[slots(keys)] != positions]
    among_others = _hashed(wanted.filter(is_missed), pa.chunked_array([keys[others]]))
    found[is_missed] = np.append(others, np.int32(-1))[among_others]
    return found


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


def _steps[A: Column](positions: A) -> Iterator[A]:
    """NumPy widens an index to 64 bits first, which is quick only while it fits in the cache."""
    for start in range(0, len(positions), _ROWS_PER_STEP):
        yield cast("A", positions[start : start + _ROWS_PER_STEP])
