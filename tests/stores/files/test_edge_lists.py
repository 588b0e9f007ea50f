"""Edge lists, and folders of plain tables, as people publish them."""

import bz2
import gzip
import lzma
import shutil
import tempfile
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.cli import main
from gpart_neo4j.stores.files import streams
from tests.graph_files import edges_of, folder, read

PACKERS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("keys", [int, "n{}".format, "{:03}".format], ids=["7", "n7", "007"])
@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("", "{} {}\n"),
        ("", "{},{}\r\n"),
        ("", "  {}   {} \n"),
        ("", "{} \t{}\n\n"),
        ("", "{}\t{}\n# another\tcomment\n"),
        ("# Directed graph, from A to B\n# Nodes: 9\n# FromNodeId\tToNodeId\n", "{}\t{}\n"),
        ("# FromNodeId\tToNodeId\n", "{} {}\n"),
        ("% sym unweighted\n% 80 20 20\n", "{} {} \n"),
        ("src,dst\n", "{},{}\n"),
        ("80\n", "{} {}\n"),
        ("\ufeffFrom;To\r", "{};{}\r"),
        ("node_1|node_2\n", "{}|{}\n"),
        ("#node1\tnode2\n", "{}\t{}\n"),
        ('"Target","Source"\n', '"{1}","{0}"\n'),
    ],
)
def test_a_generated_edge_list_reads_back_the_same(tmp_path, top, row, keys):
    edges = [(keys(a), keys(b)) for a, b in np.random.default_rng(0).integers(20, size=(80, 2))]
    assert edges_of(read(tmp_path / "g.txt", top + "".join(row.format(*e) for e in edges))) == edges


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_compressed_file_is_read_unless_it_is_cut_short(tmp_path, suffix):
    path, edges = tmp_path / f"g.csv{suffix}", [(n, n * n) for n in range(500)]
    packed = PACKERS[suffix]("".join(f"{a},{b}\n" for a, b in edges).encode())
    path.write_bytes(packed)
    assert edges_of(read(path)) == edges
    if suffix:
        path.write_bytes(packed[:-20])
        with pytest.raises(UsageError, match="cannot be read"):
            read(path)


def test_a_compression_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "FREE_BYTES", 1000)
    (tmp_path / "g.bz2").write_bytes(bz2.compress(b"1 2\n" * 100_000))
    with pytest.raises(UsageError, match="over 500 times its size"):
        read(tmp_path / "g.bz2")


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("Ann Lee\tknows\tBo\nBo\tlikes\tCy\n", [("Ann Lee", "Bo", "knows"), ("Bo", "Cy", "likes")]),
        ("001\t_part\t002\n003\t_part\t002\n", [("001", "002", "_part"), ("003", "002", "_part")]),
        ("head,relation,tail\n1,2,3\n", [(1, 3, "2")]),
        ("subject object predicate\na b c\n", [("a", "b", "c")]),
        ("1 2 0.5\n2 3 1\n", [(1, 2, 0.5), (2, 3, 1)]),
        ("a,b,3\nc,d,4\n", [("a", "b", 3), ("c", "d", 4)]),
        ("sep=;\n1;2;0,5;\n2;3;n/a;\n", [(1, 2, 0.5), (2, 3, None)]),
        ("a,b\nb,c\nhead,tail\n", [("a", "b"), ("b", "c"), ("head", "tail")]),
        ("a b {'w': np.float64(0.5)}\na b {}\n", [("a", "b", 0.5), ("a", "b", None)]),
        ("1 2 {}\n", [(1, 2)]),
        ("user,item\n1,2\n", [(1, 2)]),
        ("Person.id|Person.id\n1|2\n", [(1, 2)]),
        ("#ai,#ml\n#ml,go\n", [("#ai", "#ml"), ("#ml", "go")]),
        ("New York,Los Angeles\nLos Angeles,Reno\n", [("New York", "Los Angeles"), ("Los Angeles", "Reno")]),
        ("0 1\n5 6\n", [(0, 1), (5, 6)]),
        ("0,1\n2,3\n", [(0, 1), (2, 3)]),
        (",0,1\n0,10,20\n", [(10, 20)]),
        ('"","V1","V2"\n"1","a","b"\n', [("a", "b")]),
        ('"from" "to"\n"1" 10 20\n"2" 20 30\n', [(10, 20), (20, 30)]),
        ("id,from,to,w\n7,1,2,3\n", [(1, 2, 7, 3)]),
        ("src,dst,start,end\na,b,1,2\n", [("a", "b", 1, 2)]),
        ("from,to\n2001,2005\n", [(2001, 2005)]),
        ("from,to\n1e+05,1\n2,100000\n", [(100000, 1), (2, 100000)]),
        ("0.000000000000000000e+00 1.200000000000000000e+01\n", [(0, 12)]),
        ("src,dst\n1,3\n3.0,1.0\n", [(1, 3), (3, 1)]),
        ("src,dst\n1,1.0\n1.0,1.1\n", [("1", "1.0"), ("1.0", "1.1")]),
        ("src,dst\n1.0E7,2.0\n", [(10**7, 2)]),
        ("src,dst\n1e5,12E3\n100000,12000\n", [("1e5", "12E3"), ("100000", "12000")]),
        ("src,dst\n1e+05,a\n", [("1e+05", "a")]),
        ("src,dst\n1.23457e+06,1e+05\n", [("1.23457e+06", "1e+05")]),
        ("src,dst\n1.5e+00,1e+20\n", [("1.5e+00", "1e+20")]),
        ("src,dst,w\nA,B,1\nTotal,,1\n", [("A", "B", 1)]),
        ("% asym posweighted\n1 2 3 99\n", [(1, 2, 3, 99)]),
        ("1::2\n2::3\n", [(1, 2), (2, 3)]),
        ("0 1\n1 -0\n", [("0", "1"), ("1", "-0")]),
        ("src,dst\n1.0,2\n2.0,3\n", [(1, 2), (2, 3)]),
        ("src,dst\n" + "1,2\n" * 60 + "1,02\n", [("1", "2")] * 60 + [("1", "02")]),
        ("src,dst\n" + "1,2\n" * 60 + "1,0x2\n", [("1", "2")] * 60 + [("1", "0x2")]),
    ],
)  # fmt: skip
def test_columns_that_have_one_reading_need_no_key(tmp_path, text, edges):
    assert edges_of(read(tmp_path / "g.txt", text)) == edges


@pytest.mark.parametrize(
    ("text", "keys", "edges"),
    [
        ("1 2 3\n", {"columns": ["source", "type", "target"]}, [(1, 3, "2")]),
        ("1,2,3,4\n", {"columns": ["source", "target", "a", "b"]}, [(1, 2, 3, 4)]),
        ("a,b,r\nb,c,r\n", {"columns": ["source", "target", "type"]}, [("a", "b", "r"), ("b", "c", "r")]),
        ("gene,drug\na,b\n", {"header": True}, [("a", "b")]),
        ("a,b\nc,d\n", {"columns": ["source", "target"]}, [("a", "b"), ("c", "d")]),
        ("w,a,b\n5,1,2\n", {"source_column": "b", "target_column": "a"}, [(2, 1, 5)]),
        ("1;2;0,5\n", {"separator": ";"}, [(1, 2, 0.5)]),
        ('a::"b::c"\n', {"separator": "::"}, [("a", "b::c")]),
        ("a:b::c\n", {"separator": "::"}, [("a:b", "c")]),
        ("1::2::5::9\n", {"columns": ["source", "target", "a", "b"]}, [(1, 2, 5, 9)]),
        ("2\n0 1 7\n1 2 7\n", {"columns": ["source", "target", "type"]}, [(0, 1, "7"), (1, 2, "7")]),
        ("from to\nx 1 2\ny 2 3\n", {"columns": ["row", "source", "target"]}, [(1, 2, "x"), (2, 3, "y")]),
        ("a,b,from,to\nx,y,1,2\n", {"source_column": "a", "target_column": "b"}, [("x", "y", 1, 2)]),
        ("start,end,a,b\n2001,2005,x,y\n", {"source_column": "a", "target_column": "b"}, [("x", "y", 2001, 2005)]),
        ("0,1\n0,bo\n", {"header": True}, [("0", "bo")]),
        ("0,1\n10,20\n", {"header": True}, [(10, 20)]),
        ("0,1\n10,20\n", {"header": False}, [(0, 1), (10, 20)]),
        ("employee,manager\nclerk,manager\n", {"header": True}, [("clerk", "manager")]),
        ("Ann Knows Bo\n", {"columns": ["source", "type", "target"]}, [("Ann", "Bo", "Knows")]),
        ("1:2\n", {"separator": ":"}, [(1, 2)]),
        ("src;dst;w\n1;2;1.234\n", {"decimal": "comma"}, [(1, 2, 1234)]),
        ('src\tdst\n"a\tb\nb\tc\n', {"quotes": "none"}, [('"a', "b"), ("b", "c")]),
        ('src,dst\n"a \\"b\\"",c\n', {"quotes": "backslash"}, [('a "b"', "c")]),
        ("src,dst\n1,2\n3\n", {"uneven_rows": "skip"}, [(1, 2)]),
    ],
)  # fmt: skip
def test_a_refusal_shows_the_keys_that_settle_it(tmp_path, text, keys, edges):
    with pytest.raises(UsageError) as refusal:
        read(tmp_path / "g.txt", text)
    assert all(f"`{key}`" in str(refusal.value) for key in keys)
    assert edges_of(read(tmp_path / "g.txt", **keys)) == edges


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("src,dst\n1,2\nsrc,dst\n2,3\n", "line 3 repeats the header"),
        (",friend,weight\nann,bo,3\n", "has the columns '', 'friend'"),
        ("id,age\n1,30\n", "has the columns 'id', 'age'"),
        ("# comment\n1  2\n \n#\n2  NA\n", "line 5: this relationship has no 'target'"),
        ("1 2 {}\n2 3 {'w': }\n", "line 2 is not two keys and a dict"),
    ],
)
def test_what_is_no_edge_list_is_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path / "g.txt", text)


def test_a_comment_that_might_be_a_row_is_named(tmp_path):
    tables = read(tmp_path / "words.tsv", "a\tb\n%\tpercent\nb\tc\n")
    assert edges_of(tables) == [("a", "b"), ("b", "c")]
    assert "line 2" in tables.left_out["comments among the rows of words.tsv"]


def test_the_two_sides_of_konects_bipartite_graph_are_kept_apart(tmp_path):
    tables = read(tmp_path / "out.g", "% bip unweighted\n1 1\n2 1\n")
    assert (tables.source.tolist(), tables.target.tolist()) == ([0, 1], [2, 2])


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_an_archive_is_read_as_its_folder_and_leaves_nothing_behind(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    folder(tmp_path, {"in/g/nodes.csv": "id\n1\n2\n3\n", "in/g/edges.csv": "src,dst\n\n2,1\n"})
    path = tmp_path / shutil.make_archive(str(tmp_path / "g"), kind, tmp_path / "in")
    tables = read(path)
    assert (len(tables.nodes), edges_of(tables)) == (3, [(2, 1)])
    assert tables.where_edge(0) == f"{path}/g/edges.csv, line 3"
    del tables
    assert not [*scratch.iterdir()]
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UsageError, match="cannot be"):
        read(path)


def test_no_encoding_is_guessed(tmp_path):
    path = tmp_path / "g.csv"
    path.write_bytes(("src,dst\n" + "a,b\n" * 9000 + "b,Zürich\n").encode("cp1252"))
    with pytest.raises(UsageError, match=r"line 9002, with the byte 0xfc.*`encoding`"):
        read(path)
    assert edges_of(read(path, encoding="cp1252"))[-1] == ("b", "Zürich")


def test_each_interface_takes_the_keys_and_checks_them(tmp_path):
    path = tmp_path / "g.csv"
    path.write_text("1 2 5\n2 3 1\n3 4 5\n")
    gp = GPart.from_files(path, columns=["source", "target", "w"])
    assert gp.partition.estimate(parts=2).relationship_count == 3
    with pytest.raises(UsageError, match="Did you mean 'encoding'"):
        GPart.from_files(path, encodng="utf-8")
    command = ["partition", "--parts", "2", "--estimate", "--graph", str(path)]
    assert "graph's own g" in CliRunner().invoke(main, [*command, "--output", str(path)]).output
    assert "Set --columns" in CliRunner().invoke(main, command).output
    assert CliRunner().invoke(main, [*command, "--columns", "source,target,w"]).exit_code == 0


def test_a_folder_may_use_other_usual_names_and_its_other_files_are_named(tmp_path):
    files = {"got-nodes.csv": "name,node_id\nAnn,1\nBo,2\n", "got-links.txt": "from to\n2 1\n"}
    tables = read(folder(tmp_path, files | {"README.md": "", "scores.csv": ""}))
    assert (edges_of(tables), [*tables.left_out]) == ([(2, 1)], ["scores.csv"])


def test_triples_in_splits_are_one_graph_that_knows_each_split(tmp_path):
    files = {"train.txt": "a\tr\tb\nb\tr\tc\n", "valid.txt": "c\ts\td\ne\tr\tf\n", "test.txt": ""}
    assert edges_of(read(folder(tmp_path, files))) == [
        ("a", "b", "r", "train"),
        ("b", "c", "r", "train"),
        ("c", "d", "s", "val"),
        ("e", "f", "r", "val"),
    ]


def test_sparks_parts_are_one_table_and_a_message_names_the_part(tmp_path):
    files = {
        "nodes.csv/_SUCCESS": "",
        "nodes.csv/.part-0.csv.crc": "crc",
        "nodes.csv/part-0.csv": 'id,note\n1,"say \\"hi\\""\n',
        "nodes.csv/part-1.csv": "",
        "nodes.csv/part-2.csv": "id,note\n",
        "nodes.csv/part-3.csv": "id,note\nb,7\n",
        "edges/type=KNOWS/part-0.csv": "src,dst\n1,b\n",
        "edges/type=LIKES/part-0.csv": "src,dst\n1,1\n",
    }
    tables = read(folder(tmp_path, files))
    assert tables.nodes.to_pydict() == {"id": ["1", "b"], "note": ['say "hi"', "7"]}
    assert edges_of(tables) == [("1", "b", "KNOWS"), ("1", "1", "LIKES")]
    with pytest.raises(UsageError, match=r"part-4\.csv, line 3"):
        read(folder(tmp_path, {"nodes.csv/part-4.csv": "id,note\nc,\nb,\n"}))


def test_the_parts_of_a_table_share_one_way_of_quoting(tmp_path):
    folder(tmp_path, {"part-0.csv": 'src,dst\na,"C:\\\\x"\n'})
    with pytest.raises(UsageError, match=r"part-0\.csv, line 2.*`quotes`"):
        read(tmp_path)
    tables = read(folder(tmp_path, {"part-1.csv": 'src,dst\na,"\\"b\\""\n'}))
    assert edges_of(tables) == [("a", "C:\\x"), ("a", '"b"')]


def test_a_last_node_named_total_stays_only_if_it_has_a_relationship(tmp_path):
    folder(tmp_path, {"nodes.csv": "id,x\nA,1\nB,2\nTotal,3\n", "edges.csv": "src,dst\nA,B\n"})
    tables = read(tmp_path)
    assert (len(tables.nodes), [*tables.left_out]) == (2, [f"{tmp_path / 'nodes.csv'}, line 4"])
    assert len(read(folder(tmp_path, {"edges.csv": "src,dst\nA,Total\n"})).nodes) == 3


def test_skipping_every_row_is_refused(tmp_path):
    with pytest.raises(UsageError, match="line 2 has 3 cells"):
        read(tmp_path / "g.csv", "src,dst\n1,2,3\n", uneven_rows="skip")


def test_a_frames_dates_are_not_taken_for_its_ends():
    edges = pa.table({"start": [date.min], "end": [date.max], "caller": ["a"], "callee": ["b"]})
    with pytest.raises(UsageError, match="`source_column`"):
        GPart.from_frames(None, edges)


def test_a_folder_of_parquet_parts_is_an_edge_list(tmp_path):
    table = pa.table({"src": [1, 2, 3], "dst": [2, 3, 1]})
    for number, part in enumerate([table[:0], table[:2], table[2:]]):
        pq.write_table(part, tmp_path / f"part-{number}.snappy.parquet")
    assert edges_of(read(tmp_path)) == [(1, 2), (2, 3), (3, 1)]
