"""A mapping loads a table for each label and relationship type."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.stores.files import layouts
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.store import FileStore
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import NodeSelection, Request, TargetSelection
from tests.graph_files import folder, nodes_of

ROOT = Path(__file__).parents[3]
PERSON, CITY = {"file": "people.csv"}, {"file": "cities.csv", "idColumn": "code"}
LIVES_IN = {"source": "Person", "target": "City", "targetColumn": "code"}
KNOWS = {"source": "Person", "target": "Person", "file": "knows.csv"}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    (folder / "people.csv").write_text("id,code,job,lucky\n1,2,cook,7\n2,NULL,,1;2\n3,1,cook,\n")
    (folder / "cities.csv").write_text("code,job\n1,5\n2,6\n")
    (folder / "knows.csv").write_text("Person.id,Person.id\n1,2\n")
    return folder


def mapping(person=PERSON, **relationships):
    return {"nodes": {"Person": person, "City": CITY}, "relationships": relationships}


def read(folder, mapping):
    return layouts.read(folder, FileOptions(mapping=mapping))


def edges(tables):
    rows = zip(tables.source, tables.type_code, tables.target, strict=True)
    return [(tables.keys[a], tables.type_names[kind], tables.keys[b]) for a, kind, b in rows]


def test_foreign_keys_labels_and_lists_come_from_columns(town):
    person = {"labelColumn": 3, "renameLabels": {"cook": "Cook"}, "labels": ["Thing"]}
    person |= {"rename": {"lucky": "numbers"}, "lists": {"numbers": ";"}}
    tables = read(town, mapping(PERSON | person, LIVES_IN=LIVES_IN))
    assert edges(tables) == [(1, "LIVES_IN", 2), (3, "LIVES_IN", 1)]
    assert tables.target.tolist() == [4, 3]
    assert {name: np.flatnonzero(has).tolist() for name, has in tables.labels.items()} == {
        "City": [3, 4],
        "Cook": [0, 2],
        "Person": [0, 1, 2],
        "Thing": [0, 1, 2],
    }
    assert tables.nodes["numbers"].to_pylist() == [[7], [1, 2], None, None, None]
    assert tables.nodes["job"].to_pylist() == ["cook", None, "cook", 5, 6]
    assert [*tables.left_out] == ["knows.csv"]


@pytest.mark.parametrize("seed", range(3))
def test_a_generated_graph_reads_back_the_same(tmp_path, seed):
    rng = np.random.default_rng(seed)
    keys = {"A": rng.permutation(30), "B": rng.permutation(20) * 10**12, "C": np.array([*"xyz"])}
    spec, expected = {"nodes": {}, "relationships": {"R": []}}, []
    for label, own in keys.items():
        for number, part in enumerate(np.array_split(own, 2)):
            pd.DataFrame({f"{label}_id": part}).to_csv(
                tmp_path / f"{label}{number}.csv", index=False
            )
        spec["nodes"][label] = {"file": f"{label}?.csv"}
    for number, (a, b) in enumerate(rng.choice([*keys], (6, 2)).tolist()):
        frame = pd.DataFrame({"type": rng.random(9), "y": rng.choice(keys[b], 9)})
        frame["x"] = rng.choice(keys[a], 9)
        entry = {"source": a, "target": b, "sourceColumn": 3, "target_column": 2}
        if number % 2:
            frame.to_parquet(tmp_path / f"r{number}.parquet")
        else:
            frame.to_csv(tmp_path / f"r{number}.txt", sep="|", index=False, header=False)
            entry |= {"header": False, "rename": {"1": "type"}}
        spec["relationships"]["R"].append(entry | {"file": f"r{number}.*"})
        expected += [(a, row.x, row.type, b, row.y) for row in frame.itertuples()]
    (tmp_path / "mapping.json").write_text(json.dumps(spec))
    tables = layouts.read(tmp_path, FileOptions())
    labels = [tables.label_sets[code][0] for code in tables.label_code]
    assert [*zip(labels, tables.keys, strict=True)] == [(n, k) for n in keys for k in keys[n]]
    rows = zip(tables.source, tables.edges["type"].to_pylist(), tables.target, strict=True)
    assert [
        (labels[a], tables.keys[a], w, labels[b], tables.keys[b]) for a, w, b in rows
    ] == expected
    assert not tables.left_out


def likes(path, text, films="id\n1\n2\n3\n", **keys):
    """The edges of a table between people 1 to 3 and films."""
    folder(path, {"p.csv": "id\n1\n2\n3\n", "f.csv": films, "likes.txt": text})
    entry = {"source": "Person", "target": "Film", "file": "likes.txt", **keys}
    nodes = {"Person": {"file": "p.csv"}, "Film": {"file": "f.csv"}}
    tables = read(path, {"nodes": nodes, "relationships": {"L": entry}})
    return [(a, b) for a, _, b in edges(tables)]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("1 2\n2 3\n", {"target": "Person"}),
        ("# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", {}),
        ("1 2\n2 3\n", {"columns": ["source", "target"]}),
        ("a b\n1 2\n2 3\n", {"columns": ["source", "target"]}),
        ("2\t1\t5\t88\n3\t2\t4\t89\n", {"sourceColumn": 2, "targetColumn": 1}),
        ("film_id,person_id\n2,1\n3,2\n", {}),
        ("stars,Film,Person\n5,2,1\n4,3,2\n", {}),
        ("film,fan\n2,1\n3,2\n", {}),
        ("stars,film,fan\n5,2,1\n4,3,2\n", {"sourceColumn": "fan"}),
        ("work,fan\n2,1\n3,2\n", {"sourceColumn": "fan"}),
    ],
)
def test_each_row_of_a_join_table_is_read_and_keeps_its_direction(tmp_path, text, keys):
    assert likes(tmp_path, text, **keys) == [(1, 2), (2, 3)]


@pytest.mark.parametrize("header", ["", "fan,work\n"])
def test_position_gives_the_ends_their_labels_only_if_they_do_not_fit_swapped(tmp_path, header):
    with pytest.raises(UsageError, match="Give 'sourceColumn' for Person"):
        likes(tmp_path, f"{header}1,2\n")
    assert likes(tmp_path, f"{header}1,7\n", films="id\n7\n") == [(1, 7)]


def test_a_position_that_the_header_contradicts_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"Person in column 1 of .* which is 'film_id'"):
        likes(tmp_path, "film_id,person_id\n1,2\n", sourceColumn=1, targetColumn=2)


def test_a_first_row_of_nodes_is_read_unless_it_may_be_a_header(tmp_path):
    def keys(text, **entry):
        folder(tmp_path, {"u.txt": text})
        return read(tmp_path, {"nodes": {"User": {"file": "u.txt", **entry}}}).keys.tolist()

    assert keys("1|24|id\n2|53|F\n", idColumn=1) == [1, 2]
    assert keys("1,0.5\n2,0.1\n", columns=["id", "x"]) == [1, 2]
    assert keys("nr,age\n1,24\n", idColumn=1) == [1]
    assert keys("ann,cook\nbo,vet\n", idColumn=1, header=False) == ["ann", "bo"]
    for entry in ({"idColumn": 1}, {"columns": ["id", "job"]}):
        with pytest.raises(UsageError, match=r"'ann', 'cook', which may be a header.*`header`"):
            keys("ann,cook\nbo,vet\n", **entry)


def test_a_label_with_no_table_has_the_ends_that_occur(tmp_path):
    files = {"m.csv": "movieId,genre\n1,noir\n3,\n", "r.csv": "movieId,userId\n3,1\n1,9\n3,9\n"}
    relationships = {
        "RATED": {"source": "User", "target": "Movie", "file": "r.csv"},
        "IS": {"source": "Movie", "target": "Genre", "targetColumn": "genre"},
    }
    nodes = {"User": {}, "Movie": {"file": "m.csv"}, "Genre": {}}
    tables = read(folder(tmp_path, files), {"nodes": nodes, "relationships": relationships})
    assert edges(tables) == [(1, "RATED", 3), (9, "RATED", 1), (9, "RATED", 3), (1, "IS", "noir")]
    assert [labels[0] for labels, _ in nodes_of(tables)] == [*["Movie"] * 2, *["User"] * 2, "Genre"]
    assert tables.source.tolist() == [2, 3, 3, 0]


def test_a_joined_table_adds_its_columns_by_key(tmp_path):
    folder(tmp_path, {"classes.csv": "txId,class\n7,a\n8,b\n9,c\n", "x.csv": "9,0.5\n7,0.25\n"})
    more = {"file": "x.csv", "idColumn": 1, "join": True}
    tables = read(tmp_path, {"nodes": {"Tx": [{"file": "classes.csv"}, more]}})
    assert tables.nodes.to_pydict() == {
        "txId": [7, 8, 9],
        "class": [*"abc"],
        "2": [0.25, None, 0.5],
    }


def test_rows_name_each_node_by_its_own_key_and_results_name_unread_files(town):
    result = GPart.from_files(town, mapping=mapping(LIVES_IN=LIVES_IN)).partition(parts=2)
    named = result.nodes[["id", "code"]].fillna(0).to_numpy().tolist()
    assert named == [[1, 0], [2, 0], [3, 0], [0, 1], [0, 2]]
    assert [own["name"] for own in result.left_out] == ["knows.csv"]


def test_a_key_that_two_labels_share_is_told_apart_by_label(town):
    spec = {"nodes": {"Person": PERSON, "City": {**CITY, "rename": {"code": "id"}, "idColumn": 1}}}
    store = FileStore(town, options=FileOptions(mapping=spec))
    with store.open(Request()) as snapshot:
        assert snapshot.reader.identifiers()["nodeId"][2:4].tolist() == ["Person:3", "City:1"]
    with pytest.raises(UsageError, match="the key 2 names 2 nodes"):
        store.open(Request(NodeSelection(keys=(2,))))
    request = Request(NodeSelection(keys=(2,)), targets=TargetSelection(("City",), "job"))
    with store.open(request) as snapshot:
        assert snapshot.reader.ids[materialize(snapshot.reader).targets].tolist() == [4]


def test_a_toml_file_stands_for_its_folder(tmp_path):
    (tmp_path / "a.csv").write_text("id,boss\n1,\n2,1.0\n")
    (tmp_path / "firm.toml").write_text(
        '[nodes.A]\nfile = "a.csv"\n'
        '[relationships.LEADS]\nsource = "A"\ntarget = "A"\nsourceColumn = "boss"'
    )
    assert edges(layouts.read(tmp_path / "firm.toml", FileOptions())) == [(1, "LEADS", 2)]
    files = layouts.files_of(tmp_path / "firm.toml", FileOptions())
    assert [own.name for own in files] == ["firm.toml", "a.csv"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (None, r'(?s)has 3 files.*cities.csv.*mapping.toml.*\[nodes\].*file = "\.\.\."'),
        (mapping() | {"relationship": {}}, "Did you mean 'relationships'"),
        (mapping({"file": "peple.csv"}), "Did you mean 'people.csv'"),
        (mapping({}), "nodes.Person in the mapping needs the key 'file'"),
        (mapping({}, L=LIVES_IN), "nodes.Person in the mapping needs the key 'file'"),
        (mapping({"idColumn": "id"}, K=KNOWS), "nodes.Person in the mapping needs the key 'file'"),
        (mapping(PERSON | {"join": True}), "must follow the entry that lists the nodes"),
        (mapping([PERSON, CITY]), "occurs twice.*`join = true`"),
        (mapping([PERSON, CITY | {"join": True}]), "both have a column 'job'"),
        (mapping([CITY, PERSON | {"join": True}]), "people.csv, line 4: the 'id' 3 is no node"),
        (mapping(PERSON | {"idColum": "id"}), "Did you mean 'idColumn'"),
        (mapping(PERSON | {"labels": 3}), "has 3 in 'labels'"),
        (mapping(PERSON | {"rename": {"jobs": "x"}}), "no column 'jobs'. Did you mean 'job'"),
        (mapping({"file": "cities.csv"}), "Name the key of Person with 'idColumn'"),
        (mapping(K=KNOWS | {"target": "Persn"}), "Did you mean 'Person'"),
        (mapping(K={"source": "Person", "target": "City"}), "needs a 'file'"),
        (mapping(K=LIVES_IN | {"targetColumn": "cod"}), "Did you mean 'code'"),
        (mapping(K=LIVES_IN | {"targetColumn": "id"}), "people.csv, line 4: the 'id' 3 is no node"),
    ],
)
def test_a_mistake_is_named_with_the_way_out(town, spec, message):
    with pytest.raises(UsageError, match=message):
        read(town, spec)


WORDS = st.sampled_from(
    ["", "id", "code", "job", "lucky", "*.csv", "Person", "City", ";", ":LABEL"]
)
VALUES = st.recursive(
    WORDS | st.integers(-1, 5) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)
KEYS = "file rename lists labels labelColumn renameLabels idColumn columns header join"
ENDS = "file rename lists source target sourceColumn targetColumn typeColumn columns"


@settings(max_examples=200, deadline=None)
@given(*(st.dictionaries(st.sampled_from(own.split()), VALUES, max_size=1) for own in (KEYS, ENDS)))
def test_any_mapping_gives_a_graph_or_a_usage_error(town, person, relationship):
    for spec in (
        mapping(PERSON | person, L=LIVES_IN),
        mapping(K=KNOWS | relationship),
        mapping(L=LIVES_IN | relationship),
    ):
        try:
            tables = read(town, spec)
        except UsageError:
            continue
        assert tables.source.max(initial=0) < len(tables.nodes)


def test_the_manual_shows_the_mapping_that_the_tests_load():
    shown = (ROOT / "examples" / "northwind.toml").read_text("utf-8")
    assert shown in (ROOT / "docs" / "files.md").read_text("utf-8")
