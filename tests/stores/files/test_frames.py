"""`GPart.from_frames`."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.graph import columns
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import Request
from tests.graphs import communities, noisy_features

EDGES = pd.DataFrame({"source": [0, 1], "target": [1, 2]})
NAMED = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})


def read(gp):
    """Each relationship by its ends' keys, the nodes' properties, and what was left out."""
    with gp._store.open(Request(all_properties_except=())) as snapshot:
        graph, (keys, *_) = materialize(snapshot.reader), snapshot.reader.identifiers().values()
    pairs = [*zip(keys[graph.source].tolist(), keys[graph.target].tolist(), strict=True)]
    values = {name: columns.as_list(own) for name, own in graph.properties.items()}
    return pairs, values, snapshot.left_out


def test_frames_give_the_answers_of_the_same_tables_in_files(tmp_path):
    y, pairs = communities(120)
    nodes = pd.DataFrame(
        {
            "y": pd.array([*y[:90], *[None] * 30], "Int64"),
            "x": [*noisy_features(y, 2)],
            "shade": pd.Categorical(np.array(["dark", "light", None])[np.arange(120) // 40]),
            ":LABEL": ["Paper"] * 110 + ["Author;Person"] * 10,
        },
        pd.Index([f"n{row}" for row in range(120)], name="id"),
    )
    edges = pd.DataFrame(nodes.index.to_numpy()[pairs], columns=["src", "dst"])
    edges = edges.astype("category").assign(type=np.where(pairs[:, 0] % 2, "A", "B"), w=pairs[:, 1])
    nodes.to_parquet(tmp_path / "nodes.parquet")
    edges.to_parquet(tmp_path / "edges.parquet")

    def answers(gp):
        cut = gp.partition(parts=3, relationship_weight_property="w", concurrency=1)
        learnt = gp.classify(target_property="y", method="sage", epochs=3, device="cpu")
        return cut.nodes.to_dict(), learnt.nodes.to_dict(), learnt.left_out

    expected = answers(GPart.from_files(tmp_path))
    assert len(expected[1]["id"]) == 110
    assert answers(GPart.from_frames(nodes, edges)) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (pd.array([1, None, 3], "Int64"), [1, None, 3]),
        (pd.array([True, None, False], "boolean"), [True, None, False]),
        (pd.array(["a", None, "b"], "string[pyarrow]"), ["a", None, "b"]),
        (pd.Categorical([7, None, 7]), [7, None, 7]),
        (pd.Categorical([7, None, "a"]), [7, None, "a"]),
        (pd.cut([1, 1, 3], [0, 2, 4]), ["(0, 2]", "(0, 2]", "(2, 4]"]),
        (pd.arrays.SparseArray([0, 0, 2]), [0, 0, 2]),
        (np.array([1, 2, 2**64 - 1], np.uint64), ["1", "2", str(2**64 - 1)]),
        ([1, None, 2**70], ["1", None, str(2**70)]),
        ([0, np.nan, "0"], [0, None, "0"]),
        ([1.5, True, date(2024, 1, 31)], [1.5, True, date(2024, 1, 31)]),
        ([Decimal("1.5"), pd.NA, Decimal(2)], [1.5, None, 2.0]),
        ([np.array([np.nan, 1]), np.nan, [None, 2.0]], [[np.nan, 1.0], None, [np.nan, 2.0]]),
        ([np.ones(1, np.float32), np.ones(1), np.ones(1, int)], [[1.0]] * 3),
        ([torch.ones(1), torch.ones(1), None], [[1.0], [1.0], None]),
    ],
)
def test_each_value_keeps_its_meaning(given, expected):
    _, values, _ = read(GPart.from_frames(pd.DataFrame({"id": range(3), "v": given}), EDGES))
    assert str(values["v"]) == str(expected)


@pytest.mark.parametrize("cell", [object(), 1j, np.ones((2, 2))])
def test_a_column_that_no_property_can_hold_is_named(cell):
    _, values, left_out = read(GPart.from_frames(pd.DataFrame({"v": [cell] * 3}), EDGES))
    assert (values, [*left_out]) == ({}, ["v"])


@pytest.mark.parametrize(
    ("nodes", "keys"),
    [
        (None, {}),
        (pd.DataFrame({"name": [*"xyz"]}, [*"cba"]), {}),
        (pd.DataFrame(index=[*"cba"]), {}),
        (pd.DataFrame({"name": [*"cba"]}, [5, 3, 9]), {}),
        (pd.DataFrame({"user": [*"cba"], "v": 1}).set_index("user"), {}),
        (pd.DataFrame({"ID": [*"cba"]}).set_index("ID", drop=False), {}),
        (pd.DataFrame({"user": [*"cba"], "id": 1}), {"id_column": "user"}),
        (pa.table({"id": pa.array([*"cba"], pa.string_view())}), {}),
    ],
)
def test_the_keys_are_found_in_the_index_or_a_column(nodes, keys):
    assert read(GPart.from_frames(nodes, NAMED, **keys))[0] == [("a", "b"), ("b", "c")]


@pytest.mark.parametrize(
    ("edges", "keys"),
    [
        (EDGES.set_index(["source", "target"]), {}),
        (pd.DataFrame(EDGES.to_numpy()), {}),
        (pd.DataFrame([[9, 0, 1], [9, 1, 2]]), {"columns": ["weight", "source", "target"]}),
        (pd.DataFrame({"b": [1, 2], "a": [0, 1]}), {"source_column": "a", "target_column": "b"}),
        (pa.table(EDGES).to_reader(), {}),
    ],
)
def test_the_ends_are_found_as_in_files(edges, keys):
    nodes = pd.DataFrame({"v": [0.5, 1.5, 2.5]})
    assert read(GPart.from_frames(nodes, edges, **keys))[0] == [(0, 1), (1, 2)]


def test_keys_of_mixed_types_are_text():
    gp = GPart.from_frames(pd.DataFrame(index=[1, "b"]), pd.DataFrame({"u": [1], "v": ["b"]}))
    assert read(gp)[0] == [("1", "b")]


@pytest.mark.parametrize(
    ("nodes", "keys", "message"),
    [
        (pd.DataFrame({"user": [2, 0, 1]}), {}, "the index of the frame of nodes, or its column"),
        (pd.DataFrame({"id": [0, 1]}), {}, "edges, at position 1: the 'target' 2 is no node's"),
        (pd.DataFrame({"id": [0, 1, 2, 1]}), {}, "id 1 occurs twice"),
        (pd.DataFrame([[0, 0]], columns=["id", "id"]), {}, "two columns named 'id'"),
        (pd.DataFrame(), {}, "is empty"),
        (pa.table({"user": [0, 1, 2]}), {}, "`id_column`"),
        ([0, 1, 2], {}, "must be a DataFrame, not list"),
        (None, {"encoding": "utf-16"}, "frames do not take it"),
        (None, {"columns": ["a"]}, "each column"),
    ],
)
def test_frames_that_are_no_graph_are_refused(nodes, keys, message):
    with pytest.raises(UsageError, match=message):
        GPart.from_frames(nodes, EDGES, **keys)


@pytest.mark.parametrize("frame", [lambda own: pd.DataFrame(own, copy=False), pa.table])
def test_later_changes_to_the_frames_reach_nothing(frame):
    key, size, vector = np.arange(3), np.ones(3), np.ones(2)
    gp = GPart.from_frames(frame({"id": key, "size": size, "x": [vector] * 3}), EDGES)
    before = read(gp)
    key[:], size[:], vector[:] = 7, 7, 7
    assert read(gp) == before
