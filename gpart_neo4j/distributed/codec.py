"""Messages between ranks, in Arrow's IPC format. torch's own helpers would use pickle.

Arrow infers one type for a whole array, so it would turn `[1, 2.5]` into floats and refuse
`[1, "a"]`. Values therefore travel in a dense union, with one child array for each Python type.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime, time, timedelta
from functools import cache
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def encode(message: object) -> bytes:
    """Serialise a message of scalars, times, lists, dicts and arrays, keeping their types.

    A tuple becomes a list. Any other value, which only a property can hold, becomes its text.
    """
    batch, sink = pa.record_batch([_pack([message])], ["message"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def decode(content: bytes) -> Any:
    return _unpack(pa.ipc.open_stream(content).read_next_batch()["message"])[0]


def _array_parts(array: NDArray[Any]) -> list[Any]:
    content = [*array.flat] if array.dtype == object else array.tobytes()
    return [array.dtype.str, content, *array.shape]


def _array(dtype: str, content: Any, *shape: int) -> NDArray[Any]:
    is_raw = isinstance(content, bytes)
    flat = np.frombuffer(content, dtype).copy() if is_raw else np.fromiter(content, object)
    return flat.reshape(shape)


_SCALARS = {
    "NoneType": pa.null(),
    "bool": pa.bool_(),
    "int": pa.int64(),
    "float": pa.float64(),
    "str": pa.large_string(),
    "bytes": pa.large_binary(),
    "bytearray": pa.large_binary(),
    "date": pa.date32(),
}
# How any other value becomes a list of simpler ones, and comes back. Arrow's own times keep no
# UTC offset for each value, and its durations end at 300,000 years.
_COMPOSITES: dict[str, tuple[Callable[[Any], Sequence[Any]], Callable[[list[Any]], Any]]] = {
    "list": (list, list),
    "tuple": (list, list),
    "dict": (lambda v: [*v.items()], dict),
    "ndarray": (_array_parts, lambda parts: _array(*parts)),
    "generic": (lambda v: [v.item()], lambda parts: parts[0]),
    "long": (lambda v: [str(v)], lambda parts: int(*parts)),
    "time": (lambda v: [v.isoformat()], lambda parts: time.fromisoformat(*parts)),
    "datetime": (lambda v: [v.isoformat()], lambda parts: datetime.fromisoformat(*parts)),
    "timedelta": (lambda v: [v.days, v.seconds, v.microseconds], lambda parts: timedelta(*parts)),
    "object": (lambda v: [str(v)], lambda parts: parts[0]),
}


@cache
def _type_name(kind: type) -> str:
    return next(base.__name__ for base in kind.__mro__ if base.__name__ in _SCALARS | _COMPOSITES)


def _pack(values: Sequence[Any]) -> pa.UnionArray:
    """The values as a dense union, with children named as in `_SCALARS` and `_COMPOSITES`."""
    rows_of = defaultdict(list)
    for row, value in enumerate(values):
        kind: type = type(value)
        is_long = isinstance(value, int) and value.bit_length() > 63
        rows_of["long" if is_long else _type_name(kind)].append(row)
    codes, offsets = np.empty(len(values), np.int8), np.empty(len(values), np.int32)
    children = []
    for code, (name, rows) in enumerate(rows_of.items()):
        codes[rows], offsets[rows] = code, np.arange(len(rows))
        if name in _SCALARS:
            children.append(pa.array([values[row] for row in rows], _SCALARS[name]))
        else:
            parts = [_COMPOSITES[name][0](values[row]) for row in rows]
            bounds = [0, *accumulate(map(len, parts))]
            children.append(pa.LargeListArray.from_arrays(bounds, _pack([*chain(*parts)])))
    return pa.UnionArray.from_dense(pa.array(codes), pa.array(offsets), children, [*rows_of])


def _unpack(union: pa.UnionArray) -> list[Any]:
    if not len(union):
        return []  # It has no buffer of type codes, and pyarrow 27 crashes when asked for them.
    children = []
    for code, field in enumerate(union.type):
        child = union.field(code)
        if field.name in _SCALARS:
            children.append(iter(child.to_pylist()))
        else:
            parts, bounds = _unpack(child.values), pairwise(child.offsets.to_pylist())
            children.append(map(_COMPOSITES[field.name][1], [parts[a:b] for a, b in bounds]))
    return [next(children[code]) for code in union.type_codes.to_pylist()]
