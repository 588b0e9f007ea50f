"""Rows and cells of a table: none is dropped or changed in silence."""

import csv
import io
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.stores.files import layouts
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import read_sheet


def sheet(folder, text, **keys):
    (folder / "t.csv").write_bytes(text.encode())
    return read_sheet(folder / "t.csv", FileOptions(**keys))


def graph(folder, nodes, edges, suffix="csv"):
    (folder / f"nodes.{suffix}").write_text(nodes)
    (folder / f"edges.{suffix}").write_text(edges)
    return layouts.read(folder, FileOptions())


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["192.168.100.200", "192.168.100.201"], None),
        (["+14155550123", "+442071838750"], None),
        (["3.10", "3.1"], None),
        (["007", "8"], None),
        (["0x1F", "8"], None),
        (["12345678901234567890123", "1"], None),
        (["12E345", "1"], None),
        (["US", "NA", "DE"], None),
        (['"3.10"', '"3.2"'], ["3.10", "3.2"]),
        (['"NA"', "NA", "red"], ["NA", None, "red"]),
        (["1", "NA", " NA", "\\N"], [1, None, None, None]),
        (["2.5", "NA", "1e-3"], [2.5, None, 0.001]),
        (["2.5", "-inf", "1e+20"], [2.5, float("-inf"), 1e20]),
        (["1.5", "-01.5"], None),
        (["+1", "-1"], [1, -1]),
        (["3.10", "3.25"], [3.1, 3.25]),
        (['"0.1,0.2"', '"0.3,nan"', ""], [[0.1, 0.2], [0.3, pytest.approx(float("nan"), nan_ok=True)], None]),
        (["0.1;0.2", "0.3;0.4"], [[0.1, 0.2], [0.3, 0.4]]),
        (["[0.1 0.2]", "[0.3 0.4]"], [[0.1, 0.2], [0.3, 0.4]]),
        (["['a']", "[]"], [["a"], []]),
    ],
)  # fmt: skip
@pytest.mark.parametrize("end", ["", " \n"], ids=["regular", "irregular"])
def test_codes_stay_text_and_the_rest_gets_its_type(tmp_path, cells, values, end):
    text = "id,x\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells)) + end
    assert sheet(tmp_path, text).table["x"].to_pylist() == (values or cells)


def test_keys_settle_a_columns_type(tmp_path):
    text = "day,zip\n01/02/2024,12209\n"
    with pytest.raises(UsageError, match=r"line 2 has '01/02/2024' in 'day'.*`date_order`"):
        sheet(tmp_path, text)
    table = sheet(tmp_path, text, date_order="day-first", text_columns=["zip"]).table
    assert table.to_pylist() == [{"day": date(2024, 2, 1), "zip": "12209"}]


@pytest.mark.parametrize("last", ["plain", '"another', '12"'])
def test_a_stray_quote_is_refused_with_its_line(tmp_path, last):
    text = f'a\tb\tnote\nx\ty\tplain\nx\ty\t"cut off\nx\ty\tplain\nx\ty\t{last}\n'
    with pytest.raises(UsageError, match="line 3: the quote that opens 'cut off'"):
        sheet(tmp_path, text)
    assert len(sheet(tmp_path, text, quotes="none").table) == 4


@pytest.mark.parametrize(
    ("way", "rows"),
    [
        ("skip", [["a", "Reims"]]),
        ("fit", [["a", "Reims"], ["Rua do Paço", "67"]]),
        ("join", [["a", "Reims"], ["Rua do Paço, 67", "Rio"]]),
    ],
)
def test_uneven_rows_are_refused_unless_a_key_says_what_to_do(tmp_path, way, rows):
    text = "street,city\na,Reims\nRua do Paço, 67,Rio\n"
    with pytest.raises(UsageError, match="line 3 has 3 cells"):
        sheet(tmp_path, text)
    found = sheet(tmp_path, text, uneven_rows=way)
    assert [[*row.values()] for row in found.table.to_pylist()] == rows
    assert "line 3" in found.left_out["uneven rows of t.csv"]


def test_a_title_and_a_total_row_are_named(tmp_path):
    tables = graph(tmp_path, "Sales\nid,x\n1,3\n2,4\nTotal,7\n", "source,target\n1,2\n")
    assert tables.nodes.to_pydict() == {"id": [1, 2], "x": [3, 4]}
    assert [*tables.left_out] == ["the top of nodes.csv", f"{tmp_path / 'nodes.csv'}, line 5"]


@pytest.mark.parametrize(
    ("suffix", "keys"), [("tsv", ["Leeds,_England", "York", "a;b"]), ("csv", ["1.0", "1.1", "2.0"])]
)
def test_keys_are_read_as_written(tmp_path, suffix, keys):
    edges = f"source\ttarget\n{keys[0]}\t{keys[1]}\n{keys[2]}\t{keys[1]}\n"
    tables = graph(tmp_path, "\n".join(["id", *keys]), edges, suffix)
    assert (tables.keys.tolist(), tables.source.tolist()) == (keys, [0, 2])


def test_a_weight_may_have_quotes_and_a_nodes_bad_one_is_named_with_its_line(tmp_path):
    graph(tmp_path, "id,w\n1,2.5\n2,heavy\n", 'source,target,w\n1,2,"2.5"\n')
    gp = GPart.from_files(tmp_path)
    assert gp.partition(parts=2, relationship_weight_property="w").edge_cut == 2.5
    with pytest.raises(UsageError, match=r"nodes\.csv, line 3: 'w' holds 'heavy'"):
        gp.partition(parts=2, node_weight_property="w")


def test_a_huge_cell_is_read_and_does_not_hide_a_missing_key(tmp_path):
    cell, edges = "x" * 2**21, "source,target\n1,1\n"
    assert graph(tmp_path, f'id,text\n1,"{cell}"\n', edges).nodes["text"][0].as_py() == cell
    with pytest.raises(UsageError, match="no header that names 'id'"):
        graph(tmp_path, f'number,text\n1,"{cell}"\n', edges)


def test_parquets_own_types_become_plain_ones(tmp_path):
    columns = {
        "id": pa.array(["a", "b"]).dictionary_encode(),
        "amount": [Decimal("1.25"), None],
        "code": [Decimal(10**30), Decimal(1)],
        "place": [{"x": 1, "in": {"city": "Rio"}}, None],
        "visits": [[{"day": 1}], []],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    found = read_sheet(tmp_path / "t.parquet", FileOptions())
    assert found.table.to_pydict() == {
        "id": ["a", "b"],
        "amount": [1.25, None],
        "code": [str(10**30), "1"],
        "place.x": [1, None],
        "place.in.city": ["Rio", None],
    }
    assert [*found.left_out] == ["visits"]


CELLS = st.text('ab1,;"# \n\r\\é', max_size=5).map(lambda text: f"<{text}>")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=5), st.sampled_from(",;\t|"))
def test_what_pythons_csv_writes_reads_back_with_each_rows_line(tmp_path_factory, rows, separator):
    text, lines = io.StringIO(newline=""), []
    writer = csv.writer(text, delimiter=separator)
    for row in [("x", "y"), *rows]:
        lines.append(len(text.getvalue().splitlines()) + 1)
        writer.writerow(row)
    found = sheet(tmp_path_factory.getbasetemp(), text.getvalue(), quotes="doubled")
    assert [(row["x"], row["y"]) for row in found.table.to_pylist()] == rows
    assert [int(found.where(row).split()[-1]) for row in range(len(rows))] == lines[1:]


PIECES = [*',,;\t |""\n\n\n\r#%\\[]\0é', "1", "2", "1.0", "07", "1,5", "NA", "a", "Total", "1/2/2024", "9" * 19]  # fmt: skip
HEADERS = [
    "",
    "source,target\n",
    "src,dst,type,w\n1,2,a,",
    "# from\tto\n",
    "1 2 ",
    "1 2 {'w': 1}\n1 2 {",
]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(HEADERS),
    st.lists(st.sampled_from(PIECES), max_size=20).map(lambda own: "".join(own).encode())
    | st.binary(max_size=20),
    st.sampled_from([None, "skip", "fit", "join"]),
)
def test_any_bytes_give_a_graph_or_a_usage_error(tmp_path_factory, header, body, uneven_rows):
    path = tmp_path_factory.getbasetemp() / "fuzzed.txt"
    path.write_bytes(header.encode() + body)
    try:
        tables = layouts.read(path, FileOptions(uneven_rows=uneven_rows))
    except UsageError as refusal:
        message = str(refusal)
    else:
        message = tables.where_edge(len(tables.source) - 1)
    assert "fuzzed.txt" in message
    assert "line ?" not in message
