import random

import numpy as np
import pyarrow as pa
import pytest

from gpart_neo4j.graph import vector_text

VECTORS = np.random.default_rng(0).normal(size=(5, 40)) * [[1], [1], [1e-7], [1e6], [0]]
SPELLINGS = {
    "commas": lambda v: ",".join(map(str, v)),
    "semicolons": lambda v: "; ".join(map(str, v)),
    "bars": lambda v: "|".join(map(str, v)),
    "spaces": lambda v: " ".join(map(str, v)),
    "json": lambda v: str(v.tolist()),
    "tuple": lambda v: str(tuple(v.tolist())),
    "postgres": lambda v: "{" + ",".join(map(str, v)) + "}",
    "numpy": str,
    "numpy row": lambda v: str(v[None]),
    "numpy repr": lambda v: repr(v.astype(np.float32)),
    "numpy scalars": lambda v: str(list(v)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_vector_reads_back_from_each_spelling(spelling):
    texts = pa.chunked_array([[*map(SPELLINGS[spelling], VECTORS)], [None]], pa.string())
    assert vector_text.are_vectors(texts)
    *found, missing = vector_text.parse(texts).to_pylist()
    np.testing.assert_allclose(found, VECTORS, rtol=1e-4, atol=1e-8)
    assert missing is None


def test_gaps_keep_their_place_and_other_text_is_null():
    texts = pa.array(["[nan, 1, None]", "NaN;2.5;NA", "[]", "unknown", "[1.5, -inf]"])
    found = vector_text.parse(texts).to_pylist()
    assert str(found) == "[[nan, 1.0, nan], [nan, 2.5, nan], [], None, [1.5, -inf]]"
    assert not vector_text.are_vectors(texts)
    assert vector_text.are_vectors(texts, share=0.8)


@pytest.mark.parametrize("text", ["[0, 1, 0]", "0,1,0", "0 1 0", "0|1|0"])
def test_whole_numbers_stay_whole(text):
    assert vector_text.are_vectors(pa.array([text]))
    assert str(vector_text.parse(pa.array([text])).to_pylist()) == "[[0, 1, 0]]"


@pytest.mark.parametrize(
    "texts",
    [
        ["1,5", "-20,25"],
        ["1,234", "12,345,678.90"],
        ["1.234,56", "12.345,6"],
        ["1 234,5", "12 345 678"],
        ["12,34,567", "1,23,456"],
        ["(1,234.50)", "(2,000.25)"],
        ["1,5;2,5", "0,1;0,2"],
        ["3.10.1", "3.9"],
        ["192.168.100.200", "10.0.0.1"],
        ["2024,1,15", "2023,12,31"],
        ["15 11 2024", "1 2 2023"],
        ["2024-01-15", "15/01/2024"],
        ["+1 415 555 2671", "+44 20 7946 1958"],
        ["415 555 2671", "6 12 34 56 78"],
        ["4155552671;4155552672"],
        ["007|008", "010|011"],
        ["3|17", "4|8|9"],
        ["0.5", "1.5"],
        ["[0.0, 2.5)", "[2.5, 5.0)"],
        ["NA NA", "None|None"],
        ["['a', 'b']"],
        ["[[1, 2], [3, 4]]"],
        [None],
    ],
)
def test_what_only_looks_like_a_vector_is_none(texts):
    assert not vector_text.are_vectors(pa.array(texts, pa.string()))


@pytest.mark.parametrize("spell", [str, repr])
def test_a_vector_that_numpy_shortened_is_found_and_not_read(spell):
    texts = pa.array(["wait ... what", None, spell(np.linspace(-1, 1, 2000))])
    assert vector_text.first_elided(texts) == 2
    assert vector_text.first_elided(texts[:2]) is None
    assert vector_text.parse(texts).null_count == 3


def test_any_text_gives_a_list_or_null():
    rng = random.Random(0)
    pieces = [
        *"[](){},;| \n\t\v-.e",
        "1",
        "0",
        "2.5",
        "9" * 19,
        "nan",
        "NA",
        "inf",
        "c(",
        "é",
        "\u017f",
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 6))) for _ in range(100_000)]
    found = vector_text.parse(pa.array(texts))
    assert 0 < found.null_count < len(found) == len(texts)
