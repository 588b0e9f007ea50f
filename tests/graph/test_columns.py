import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j.graph import columns

SCALARS = [st.booleans(), st.integers(-(2**62), 2**62), st.floats(1e-3, 1e6, width=64), st.text()]
ITEMS = [st.booleans(), st.integers(0, 9), st.floats(0, 1, width=32), st.text(max_size=2)]
VALUES = st.one_of(*SCALARS, *(st.lists(item, max_size=3) for item in ITEMS))


def digest(value):
    return columns.digests(columns.from_values([value]))[0]


@given(st.lists(VALUES, max_size=12))
def test_a_digest_is_the_same_in_any_column_as_written_or_as_read(values):
    expected = [*map(digest, values)]
    assert columns.digests(columns.from_values(values)).tolist() == expected
    assert columns.digests(np.fromiter(values, object, len(values))).tolist() == expected


def test_values_that_cypher_tells_apart_have_other_digests():
    values = [1, 1.5, True, "1", "True", [1], [True], ["1"], [], "", "a\0b", "a\0c"]
    assert len({*map(digest, values)}) == len(values)


def test_digests_never_change_since_records_store_them():
    assert [*map(digest, [7, 0.5, "a", True, [1, 2], [0.5], ["a"]])] == [
        7,
        4602678819172646912,
        -4496393130729816112,
        2816857584650826830,
        8194860909473234250,
        6240398639854402054,
        -5318767733709746024,
    ]
