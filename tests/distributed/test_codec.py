from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gpart_neo4j.distributed import codec

ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=5, minutes=30))])
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(st.characters(codec="utf-8")),
    st.binary(),
    st.dates(),
    st.times(timezones=ZONES),
    st.datetimes(timezones=ZONES),
    st.timedeltas(),
)
ARRAYS = arrays(
    st.sampled_from(["bool", "uint8", "int32", "int64", "uint64", "float32", "float64"]),
    array_shapes(min_dims=0, min_side=0, max_side=3),
)


def column(values):
    return np.fromiter(values, object, len(values))


MESSAGES = st.recursive(
    SCALARS | ARRAYS,
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(column) | st.dictionaries(st.text("ab"), inner)
    ),
    max_leaves=12,
)


def spelt_out(value):
    """Equal only for the same values of the same types, where `==` takes 1 for 1.0 and True."""
    match value:
        case np.ndarray():
            return value.dtype, value.shape, [spelt_out(item) for item in value.flat]
        case list():
            return [spelt_out(item) for item in value]
        case dict():
            return {key: spelt_out(item) for key, item in value.items()}
        case time() | datetime():
            return type(value), value.isoformat()
    return type(value), repr(value)


@settings(max_examples=100)
@given(MESSAGES)
@example(column([1, 1.0, True, 2**63 - 1, 2**63, float("inf"), "\0é\n", None, ["a"], b"\xff"]))
@example(column([date(2024, 2, 29), time(1, 2), datetime(2024, 1, 1, tzinfo=UTC)]))
@example(column([timedelta(-1, 2, 3), timedelta.max, np.ones(2, np.float32), np.arange(3), []]))
@example([np.arange(6, dtype=np.float32).reshape(2, 3).T, np.empty((0, 4), np.bool_)])
@example(np.array(["a", "bc"]))
def test_a_message_arrives_with_the_same_values_and_types(message):
    assert spelt_out(codec.decode(codec.encode(message))) == spelt_out(message)


def test_tuples_become_lists_and_unknown_values_text():
    class Pair(NamedTuple):
        count: np.int32
        price: Decimal

    message = (Pair(np.int32(1), Decimal("1.50")), bytearray(b"a"))
    assert spelt_out(codec.decode(codec.encode(message))) == spelt_out([[1, "1.50"], b"a"])


def test_an_array_that_arrives_can_be_written_to():
    assert codec.decode(codec.encode(np.zeros(3))).flags.writeable


def test_a_message_is_a_valid_arrow_stream():
    table = pa.ipc.open_stream(codec.encode([1, "a", [None, 2.5]])).read_all()
    table.validate(full=True)
    assert table.to_pylist() == [{"message": [1, "a", [None, 2.5]]}]
