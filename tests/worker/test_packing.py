import struct
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j.graph import columns
from gpart_neo4j.worker import packing

CODES = {"i1": "b", "i2": "h", "i4": "i", "i8": "q", "f4": "f", "f8": "d"}
FLOATS = st.floats(allow_nan=False)
CELLS = [
    st.integers(-(2**63), 2**63 - 1),
    st.sampled_from([-129, -128, 0, 127, 128, 32_767, 32_768, 2**31]),
    FLOATS,
    st.booleans(),
    st.sampled_from([None, "a", "", 1, True, 1.0, [1], ["a"], {"a": 1}]),
    st.lists(FLOATS, min_size=2, max_size=2),
    st.lists(FLOATS, max_size=2),
]


def unpacked(chunk, name):
    about, count = chunk.layout["columns"][name], chunk.layout["rowCount"]
    width = about.get("width", 1)
    numbers = struct.unpack_from(
        f"<{count * width}{CODES[about['type']]}", chunk.content, about["start"]
    )
    if "width" in about:
        return [list(numbers[row * width : (row + 1) * width]) for row in range(count)]
    return [about["values"][code] for code in numbers] if "values" in about else list(numbers)


@given(st.tuples(*(st.lists(cells, min_size=5, max_size=5) for cells in CELLS)))
def test_packed_columns_keep_every_value_and_its_type(lists):
    table = {str(i): columns.from_values(own, keep_lists=True) for i, own in enumerate(lists)}
    with patch.object(packing, "_ROWS_PER_CHUNK", 3):
        chunks = list(packing.chunks(table))
    assert [chunk.offset for chunk in chunks] == [0, 3]
    assert repr([unpacked(chunks[0], n) + unpacked(chunks[1], n) for n in table]) == repr([*lists])
