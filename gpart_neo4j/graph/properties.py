"""The properties of many nodes or relationships, as one Arrow column of maps for each value type.

The schema is the same whatever names occur, and a property can have another type in each row.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.graph import Integers, Mask, hashing
from gpart_neo4j.graph.entities import dumps

_SCALARS = {int: "integers", float: "floats", str: "strings", bool: "booleans"}
_LISTS = {int: "integerLists", float: "floatLists", str: "stringLists"}
_OTHERS = "others"
"""The column for every remaining type. Each value is JSON, such as `{"date":"2024-01-31"}`."""
_VALUE_TYPES = {
    "integers": pa.int64(),
    "floats": pa.float64(),
    "strings": pa.string(),
    "booleans": pa.bool_(),
    "integerLists": pa.list_(pa.int64()),
    "floatLists": pa.list_(pa.float64()),
    "stringLists": pa.list_(pa.string()),
    _OTHERS: pa.string(),
}
SCHEMA = pa.schema({kind: pa.map_(pa.string(), values) for kind, values in _VALUE_TYPES.items()})


class Entries(NamedTuple):
    """Property values of one type, each with its row and its name."""

    kind: str
    """Their column in `SCHEMA`."""
    rows: Integers
    names: pa.Array
    values: pa.Array

    @classmethod
    def of(cls, kind: str, name: str, rows: Integers, values: pa.Array) -> "Entries":
        """The values of one property."""
        return cls(kind, rows, pa.repeat(pa.scalar(name), len(rows)), values)

    def where(self, keep: Mask) -> "Entries":
        return Entries(
            self.kind, self.rows[keep], self.names.filter(keep), self.values.filter(keep)
        )

    def is_named(self, names: Collection[str]) -> Mask:
        return np.asarray(pc.is_in(self.names, pa.array(names, pa.string())))

    def hashes(self, by_number: bool = False) -> Integers:
        """A hash of each name with its value. `by_number` is that of `hashing.of_values`."""
        values = hashing.of_values(self.values, by_number)
        names = hashing.of_values(self.names) + (self.kind == _OTHERS)
        return hashing.mix(values + 3 * names)


@dataclass(frozen=True)
class Properties:
    """A table with `SCHEMA`, which has a row for each node or relationship."""

    table: pa.RecordBatch

    @classmethod
    def from_entries(cls, size: int, entries: Iterable[Entries] = ()) -> "Properties":
        by_kind = defaultdict(list)
        for each in entries:
            by_kind[each.kind].append(each)
        maps = [_map_column(kind, size, by_kind[kind]) for kind in SCHEMA.names]
        return cls(pa.record_batch(maps, schema=SCHEMA))

    @classmethod
    def from_maps(cls, maps: Sequence[Mapping[str, Any]]) -> "Properties":
        """The inverse of `maps`."""
        builder = PropertiesBuilder()
        for row, properties in enumerate(maps):
            for name, value in properties.items():
                builder.add(name, [row], [value])
        return builder.build(np.arange(len(maps)))

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: Integers) -> "Properties":
        return Properties(self.table.take(rows))

    def entries(self) -> Iterator[Entries]:
        """The values of each type that occurs, in the order of their rows."""
        for kind, column in zip(SCHEMA.names, self.table.columns, strict=True):
            offsets = column.offsets.to_numpy()
            if offsets[0] < offsets[-1]:
                held = slice(offsets[0], offsets[-1])
                rows = np.repeat(np.arange(len(self)), np.diff(offsets))
                yield Entries(kind, rows, column.keys[held], column.items[held])

    def named(self, names: Collection[str]) -> list[Entries]:
        """The `entries` that have one of these names."""
        masks = ((each, each.is_named(names)) for each in self.entries())
        return [each.where(keep) for each, keep in masks if keep.any()]

    def adding(self, *entries: Entries) -> "Properties":
        """These properties and further ones, whose names their rows do not have yet."""
        if not any(len(each.rows) for each in entries):
            return self
        return Properties.from_entries(len(self), [*self.entries(), *entries])

    def without(self, names: Collection[str]) -> "Properties":
        if not self.named(names):
            return self
        kept = (each.where(~each.is_named(names)) for each in self.entries())
        return Properties.from_entries(len(self), kept)

    def hashes(self) -> Integers:
        """A hash of each row's names, values and types, in any order."""
        total = np.zeros(len(self), np.int64)
        for each in self.entries():
            total += hashing.sums(each.hashes(), np.bincount(each.rows, minlength=len(self)))
        return total

    def maps(self) -> list[dict[str, Any]]:
        """Each row as a dict of JSON values, in which a type that JSON lacks is `{type: text}`."""
        found: list[dict[str, Any]] = [{} for _ in range(len(self))]
        for kind, rows, names, values in self.entries():
            listed = _as_list(values)
            if kind == _OTHERS:
                listed = json.loads(f"[{','.join(listed)}]")
            for row, name, value in zip(rows.tolist(), _as_list(names), listed, strict=True):
                found[row][name] = value
        return found


class PropertiesBuilder:
    """Collects columns of JSON values into `Properties`. A value of `None` is left out."""

    def __init__(self) -> None:
        self._ids: dict[str, list[int]] = defaultdict(list)
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._runs: dict[str, list[tuple[str, int]]] = defaultdict(list)

    def add(self, name: str, ids: Sequence[int], values: Sequence[Any]) -> None:
        """Give the entities `ids` their values of one property."""
        types = set(map(type, values))
        if len(types) == 1 and (kind := _SCALARS.get(types.pop())):
            self._extend(kind, name, ids, values)
            return
        groups = defaultdict(list)
        for position, value in enumerate(values):
            if value is not None:
                groups[_kind(value)].append(position)
        for kind, group in groups.items():
            self._extend(kind, name, [ids[i] for i in group], [values[i] for i in group])

    def build(self, ids: Integers) -> Properties:
        """The properties of ascending `ids`, which include every id that was added."""
        entries = []
        for kind, values in self._values.items():
            names, sizes = zip(*self._runs[kind], strict=True)
            entries.append(
                Entries(
                    kind,
                    np.searchsorted(ids, np.fromiter(self._ids[kind], np.int64)),
                    pa.array(names).take(np.repeat(np.arange(len(names)), sizes)),
                    pa.array(map(dumps, values) if kind == _OTHERS else values, _VALUE_TYPES[kind]),
                )
            )
        return Properties.from_entries(len(ids), entries)

    def _extend(self, kind: str, name: str, ids: Sequence[int], values: Sequence[Any]) -> None:
        self._ids[kind] += ids
        self._values[kind] += values
        self._runs[kind].append((name, len(ids)))


def _kind(value: Any) -> str:
    # A stored list has items of one type.
    if type(value) is list and value:
        return _LISTS.get(type(value[0]), _OTHERS)
    return _SCALARS.get(type(value), _OTHERS)


def _map_column(kind: str, size: int, pieces: Sequence[Entries]) -> pa.Array:
    offsets = np.zeros(size + 1, np.int32)
    if not pieces:
        return pa.MapArray.from_arrays(offsets, *_no_entries(kind), SCHEMA.field(kind).type)
    rows = np.concatenate([each.rows for each in pieces])
    order = np.argsort(rows, kind="stable")
    offsets[1:] = np.cumsum(np.bincount(rows, minlength=size))
    names = pa.concat_arrays([each.names for each in pieces]).take(order)
    values = pa.concat_arrays([each.values for each in pieces]).take(order)
    return pa.MapArray.from_arrays(offsets, names, values, SCHEMA.field(kind).type)


def _no_entries(kind: str) -> tuple[pa.Array, pa.Array]:
    return pa.array([], pa.string()), pa.array([], _VALUE_TYPES[kind])


def _as_list(values: pa.Array) -> list[Any]:
    """`to_pylist` by way of numpy, which makes no Arrow scalar for each value."""
    if not pa.types.is_list(values.type):
        return list(values.to_numpy(zero_copy_only=False).tolist())
    items, ends = _as_list(values.flatten()), np.cumsum(values.value_lengths()).tolist()
    return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]
