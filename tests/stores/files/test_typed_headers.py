"""The files of neo4j-admin, Neptune and APOC."""

import csv
import io
import json
from datetime import UTC, date, datetime

import numpy as np
import pytest

from gpart_neo4j import UsageError
from tests.graph_files import edges_of, folder, nodes_of, read


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def cells(values, join):
    return [join(value) if isinstance(value, list) else value for value in values]


def bulk_rows(nodes, edges):
    def join(items):
        return ";".join(map(str, items))

    return (
        [cells([key, labels, *own.values()], join) for key, labels, own in nodes],
        [cells(edge, join) for edge in edges],
    )


def neo4j_admin(nodes, edges):
    nodes, edges = bulk_rows(nodes, edges)
    return {
        "people-header.csv": "id:ID(P),:LABEL,name,age:int,scores:double[]\n",
        "people-part1.csv": table(*nodes[:9]),
        "people-part2.csv": table(*nodes[9:]),
        "citations.csv": table([":START_ID(P)", ":END_ID(P)", ":TYPE", "age:double"], *edges),
    }


def gremlin(nodes, edges):
    nodes, edges = bulk_rows(nodes, edges)
    return {
        "vertices": table(
            ["~id", "~label", "name:String(single)", "age:Int", "scores:Double[]"], *nodes
        ),
        "edges": table(
            ["~id", "~from", "~to", "~label", "age:Double"],
            *([f"e{i}", *e] for i, e in enumerate(edges)),
        ),
    }


def apoc_csv(nodes, edges):
    header = ["_id", "_labels", "name", "age", "scores", "_start", "_end", "_type", "age"]
    rows = [
        [key, ":" + ":".join(labels), *cells(own.values(), json.dumps), *[""] * 4]
        for key, labels, own in nodes
    ]
    return {"all.csv": table(header, *rows, *([""] * 5 + [*edge] for edge in edges))}


def apoc_json(nodes, edges):
    lines = [
        {"type": "node", "id": str(key), "labels": labels, "properties": own}
        for key, labels, own in nodes
    ]
    lines += [
        {
            "id": "0",
            "type": "relationship",
            "label": kind,
            "properties": {"age": age},
            "start": {"id": str(u)},
            "end": {"id": str(v)},
        }
        for u, v, kind, age in edges
    ]
    return {"all.json": "\n".join(map(json.dumps, lines))}


@pytest.mark.parametrize("write", [neo4j_admin, gremlin, apoc_csv, apoc_json])
def test_a_property_graph_reads_back(tmp_path, write):
    rng, names = np.random.default_rng(0), ["Zoë", 'a "b", c', "two\nlines", "NA", "007"]
    nodes = [
        (
            key,
            ["A", "B"][: 1 + key % 2],
            {"name": names[key % 5], "age": key - 3, "scores": rng.random(2).tolist()},
        )
        for key in rng.permutation(20).tolist()
    ]
    edges = [(u, v, "RS"[u % 2], rng.random()) for u, v in rng.integers(20, size=(50, 2)).tolist()]
    tables = read(folder(tmp_path, write(nodes, edges)))
    assert nodes_of(tables) == [(tuple(labels), {"id": key, **own}) for key, labels, own in nodes]
    assert edges_of(tables) == edges


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("string", " 1.0 ", " 1.0 "),
        ("char", "é", "é"),
        ("Boolean", "TRUE", True),
        ("long", " +9007199254740993", 9007199254740993),
        ("float", "-Infinity", -np.inf),
        ("string[]", "a b;NULL", ["a b", "NULL"]),
        ("vector{coordinateType:byte,dimensions:2}", "1;-2", [1, -2]),
        ("date[]", "2024-01-31", [date(2024, 1, 31)]),
        ("Date", "2024-01-31T10:00:00Z", datetime(2024, 1, 31, 10, tzinfo=UTC)),
        ("datetime", "2024-01-31T10:00+01:00[Europe/Berlin]", datetime(2024, 1, 31, 9, tzinfo=UTC)),
        ("datetime{timezone:Asia/Tokyo}", "2024-01-31T10:00", datetime(2024, 1, 31, 1, tzinfo=UTC)),
        ("datetime{timezone:+02:00}", "2024-01-31T10:00", datetime(2024, 1, 31, 8, tzinfo=UTC)),
        ("localdatetime", "2024-01-31T10:00", datetime(2024, 1, 31, 10)),
        ("localdatetime", "2024-01-31T10:00:00.000000001", "2024-01-31T10:00:00.000000001"),
        ("date", "+999999999-12-31", "+999999999-12-31"),
        ("time", "12:00-00:30", "12:00-00:30"),
        ("duration", "P1Y2M-3DT-0.5S", "P1Y2M-3DT-0.5S"),
        ("point{crs:WGS-84}", "{latitude:1, longitude:2}", "{latitude:1, longitude:2}"),
    ],
)
def test_a_value_gets_its_declared_type(tmp_path, kind, text, value):
    tables = read(tmp_path / "n.csv", table([":ID", f"v:{kind}"], [1, text], [2, ""]))
    assert tables.nodes["v"].to_pylist() == [value, None]


@pytest.mark.parametrize(
    ("kind", "fitting", "text"),
    [
        ("int", "1", "1.5"),
        ("int", "1", "0x10"),
        ("byte", "1", "128"),
        ("double", "1", "1,5"),
        ("boolean", "true", "1"),
        ("char", "a", "ab"),
        ("int[]", "1;2", "1|2"),
        ("date", "2024-02-29", "2023-02-29"),
        ("date", "2024-02-29", "01/02/2024"),
        ("date", "2024-02-29", "45322"),
        ("datetime", "2024-02-29T10:00Z", "noon"),
    ],
)
def test_a_value_that_does_not_fit_its_type_is_named(tmp_path, kind, fitting, text):
    rows = [[key, text if key == 5 else fitting] for key in range(9)]
    with pytest.raises(UsageError) as raised:
        read(tmp_path / "n.csv", table([":ID", f"v:{kind}"], *rows))
    assert f"n.csv, line 7 has {text!r}, which is not of the type {kind} that 'v'" in str(
        raised.value
    )


SPACES = {
    "h.csv": '"code:ID(M){id-type:string, label:Film}"|tags:string[]|x:IGNORE\n',
    "m10.csv": "2||\n",
    "m9.csv": "1|a,b|x\n",
    "p.csv": ":ID(P)|:LABEL\n1|Actor,Star\n",
    "r.csv": ":START_ID(P)|:END_ID(M)\n1|2\n",
}


def test_the_command_line_gives_labels_types_and_groups(tmp_path):
    command = """neo4j-admin database import full --delimiter '|' --array-delimiter=U+002C \\
        --nodes=Movie:Work=h.csv,'m\\d+.csv' --nodes Person=p.csv --relationships=ACTED_IN=r.csv \\
        --skip-duplicate-nodes --strict=true neo4j"""
    tables = read(folder(tmp_path, SPACES | {"import.args": command, "old.csv": "x"}))
    assert nodes_of(tables) == [
        (("Movie", "Work"), {"code": "1", "tags": ["a", "b"]}),
        (("Movie", "Work"), {"code": "2"}),
        (("Actor", "Person", "Star"), {"id": 1}),
    ]
    assert edges_of(tables) == [(1, "2", "ACTED_IN")]
    assert {*tables.left_out} == {"old.csv", "--skip-duplicate-nodes", "x in m9.csv"}


def test_without_the_command_line_gpart_says_what_it_lacks(tmp_path):
    with pytest.raises(
        UsageError, match=r"m10\.csv has no header.*--nodes=HEADER,m10\.csv.*import\.args"
    ):
        read(folder(tmp_path / "a", SPACES))
    tables = read(
        folder(tmp_path / "b", {"n.csv": ":ID\n1\n", "r.csv": ":START_ID,:END_ID\n1,1\n"})
    )
    assert "--relationships=TYPE=r.csv" in tables.left_out["the type of r.csv"]
    assert "--nodes=LABEL=n.csv" in tables.left_out["the labels of n.csv"]


def test_a_folder_in_another_encoding_asks_for_it(tmp_path):
    (tmp_path / "people.csv").write_text(":ID,name\n1,Zoë\n", "cp1252")
    with pytest.raises(UsageError, match=r"people\.csv, line 2.*`encoding`"):
        read(tmp_path)
    assert read(tmp_path, encoding="cp1252").nodes["name"].to_pylist() == ["Zoë"]


def test_neptune_has_escapes_and_ids_of_relationships(tmp_path):
    tables = read(tmp_path / "v.csv", "~id, a\\:b:String[]\nv1, x\\;y;z\n")
    assert nodes_of(tables) == [((), {"id": "v1", "a:b": ["x;y", "z"]})]
    tables = read(tmp_path / "e.csv", ":ID,:START_ID,:END_ID,:TYPE\ne1,a,b,R\n")
    assert (edges_of(tables), [*tables.left_out]) == ([("a", "b", "R")], [":ID in e.csv"])


def test_apoc_keeps_a_property_named_id_and_values_of_several_types(tmp_path):
    nodes = [(key, [], {"id": value}) for key, value in enumerate([1, "1", [], [0.5]])]
    tables = read(folder(tmp_path, apoc_json(nodes, [])))
    assert nodes_of(tables) == [((), {"_id": key, **own}) for key, _, own in nodes]
    text = "_id:id,_labels:label,id,n:long,_start:id,_end:id,_type:label\n0,:A,1,2,,,\n"
    assert read(tmp_path / "all.csv", text).nodes.select(["_id", "id", "n"]).to_pylist() == [
        {"_id": 0, "id": "1", "n": 2}
    ]


def test_values_of_several_types_are_imported_as_they_are(gp, db, tmp_path):
    values = [1, 0.5, "a", [2], None]
    nodes = [(key, ["A"], {"v": value}) for key, value in enumerate(values)]
    gp.import_graph(
        source=str(folder(tmp_path, apoc_json(nodes, [(0, 1, "R", 1), (1, 2, "R", "x")])))
    )
    assert db.rows("MATCH (n:A) RETURN n.v ORDER BY n.id") == [[value] for value in values]
    assert db.rows("MATCH (n)-[r:R]->() RETURN r.age ORDER BY n.id") == [[1], ["x"]]


def test_apoc_csv_may_have_been_saved_by_a_data_frame(tmp_path):
    text = "_id,_labels,_start,_end,_type,\n0.0,:A,,,,\n1.0,:A,,,,\n,,0.0,1.0, R,\n"
    assert edges_of(read(tmp_path / "all.csv", text)) == [(0, 1, "R")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (":ID,n:number\n1,2\n", "the column 'n:number', whose type is not one of"),
        ("a:ID,b:ID\n1,2\n", "2 columns of :ID"),
        (":START_ID,n\n1,2\n", "0 columns of :END_ID"),
        (":ID,n:int,n:long\n1,2,3\n", "two columns for 'n'"),
        (
            "_id,_labels,_start,_end,_type\n1,,,,\n2,,1,1,R\n",
            "line 3 has '2' in '_id', but is a relationship",
        ),
        ('{"type":"node","id":"1"}\n{"type":"node"}', "line 2 has .* neither a node"),
        ('{"type":"node","id":"1"}\n{"type":', "line 2 has .* not a whole JSON object"),
        ('{"type":"node","id":"1","properties":{"v":[1,"a"]}}', r"line 1 has \[1, 'a'\]"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path / "export.txt", text)
