"""Sheets are joined by their keys, and a key or an end that is wrong is named with its place."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.stores.files import layouts
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet

KEYS = {
    "positions": lambda rng: np.arange(500),
    "from one": lambda rng: np.arange(1, 501, dtype=np.int16),
    "close": lambda rng: rng.permutation(900)[:500] - 400,
    "close and large": lambda rng: rng.permutation(500) + (2**63 - 500),
    "scattered": lambda rng: rng.integers(-(2**63), 2**63, 500),
    "unsigned": lambda rng: rng.integers(2**64, size=500, dtype=np.uint64),
    "text": lambda rng: rng.permutation(500).astype(str),
}


def sheet(**columns):
    return Sheet(pa.table(columns), "file", lambda row: f"line {row + 2}")


@pytest.mark.parametrize("lists_nodes", [True, False])
@pytest.mark.parametrize("kind", KEYS)
def test_each_end_leads_to_the_node_with_its_key(kind, lists_nodes):
    rng = np.random.default_rng(0)
    keys = KEYS[kind](rng)
    ends = rng.choice(keys, (2, 600))
    a, b = (pa.chunked_array(np.array_split(own, 3)) for own in ends)
    nodes = [NodeSheet(sheet(id=own), "id") for own in np.array_split(keys, 2)]
    tables = assemble(nodes * lists_nodes, [EdgeSheet(sheet(a=a, b=b), "a", "b")])
    found = np.array(tables.nodes["id"].to_pylist(), object)
    assert found[[tables.source, tables.target]].tolist() == ends.tolist()
    assert sorted(found) == sorted({*(keys if lists_nodes else ends.ravel()).tolist()})


@pytest.mark.parametrize(
    ("keys", "targets", "message"),
    [
        ([1, 2, 3, 2], [1, 1], "the id 2 occurs twice: at line 3 and at line 5"),
        (["a", "a", "b", "b", "a"], ["a", "a"], "'a' occurs 3 times.*repeated: 1"),
        ([1, None], [1, 1], "line 3: this node has no 'id'"),
        ([1, 2], [1, None], "line 3: this relationship has no 'b'"),
        ([1, 3], [1, 2], "line 3: the 'b' 2 is no node's 'id' in file"),
        ([1, 10**12], [5, 10**13], "line 2: the 'b' 5 is no.*2 rows"),
        ([1, 7], ["1", "007"], "line 3: the 'b' '007' is no"),
        ([1, 2], [1.0, 1.5], "line 3: the 'b' 1.5 is no"),
    ],
)
def test_a_wrong_key_or_end_is_named_with_its_line(keys, targets, message):
    edges = EdgeSheet(sheet(a=keys[:1] * 2, b=targets), "a", "b")
    with pytest.raises(UsageError, match=message):
        assemble([NodeSheet(sheet(id=keys), "id")], [edges])


def test_a_decimal_becomes_the_nearest_float_and_lost_digits_are_named(tmp_path):
    cents = [Decimal(number) / 100 for number in range(200)]
    fine = pa.array([*cents[:-1], Decimal("1.000000000000000001")], pa.decimal128(38, 18))
    wide = pa.array(cents, fine.type)
    columns = {"source": range(200), "target": range(200), "cents": cents, "wide": wide}
    pq.write_table(pa.table(columns | {"fine": fine}), tmp_path / "edges.parquet")
    tables = layouts.read(tmp_path, FileOptions())
    for name in ("cents", "wide"):
        assert tables.edges[name].to_pylist() == [*map(float, cents)]
    assert [*tables.left_out] == ["the last digits of fine"]
    assert "row 200" in tables.left_out["the last digits of fine"]


@pytest.mark.parametrize(("cell", "shown"), [("heavy", "'heavy'"), ("-1", "-1.0")])
def test_the_cell_that_is_no_weight_is_named_with_its_line(tmp_path, cell, shown):
    (tmp_path / "edges.csv").write_text(
        f"source,target,type,w\n1,2,A,1\n1,2,B,2.5\n2,3,B,NA\n3,4,B,{cell}\n"
    )
    with pytest.raises(UsageError, match=f"edges.csv, line 5: 'w' holds {shown},"):
        GPart.from_files(tmp_path).partition(
            parts=2, relationship_weight_property="w", relationship_types=["B"]
        )
