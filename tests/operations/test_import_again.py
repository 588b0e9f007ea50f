"""Importing a file again, or a changed one, loses no row, doubles none, and says what differs."""

from datetime import UTC, date, datetime, time, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.neo4j.write import creation

NODES = "id,age 1,30 2,40 3,50"
EDGES = "1,2,10 2,3,20"
AMOUNTS = "MATCH ()-[r]->() WITH r ORDER BY r.amount RETURN collect(r.amount)"


@pytest.fixture
def run(gp, tmp_path):
    def run(edges=EDGES, nodes=NODES, header="source,target,amount", **keys):
        (tmp_path / "nodes.csv").write_text(nodes.replace(" ", "\n"))
        (tmp_path / "edges.csv").write_text(f"{header} {edges}".replace(" ", "\n"))
        return gp.import_graph(source=tmp_path, label="P", **keys)

    return run


def test_the_parallel_relationship_that_was_deleted_comes_back_and_an_edit_stays(run, db):
    run(edges := "1,2,10 1,2,20")
    db.rows("MATCH ()-[r {amount: 10}]->() DELETE r")
    run(edges)
    assert db.value(AMOUNTS) == [10, 20]
    db.rows("MATCH ()-[r {amount: 10}]->() SET r.amount = 11")
    assert (run(edges).relationships_differing, db.value(AMOUNTS)) == (1, [11, 20])


@pytest.mark.parametrize(
    ("edges", "keys", "amounts", "updated_differing_and_others"),
    [
        ("1,2,555 1,2,10 2,3,20", {}, [10, 20, 555], (0, 0, 0)),
        ("1,2,555", {}, [10, 20, 555], (0, 0, 2)),
        ("1,2,555", {"overwrite": True}, [10, 20, 555], (0, 0, 2)),
        ("1,2,77 2,3,20", {}, [10, 20], (0, 1, 0)),
        ("1,2,77 2,3,20", {"overwrite": True}, [20, 77], (1, 0, 0)),
        ("1,2,77 2,3,20", {"append": True}, [10, 20, 77], (0, 0, 1)),
        ("1,2,77 1,2,78 2,3,20", {"overwrite": True}, [10, 20, 77, 78], (0, 0, 1)),
        ("1,3,10 2,3,20.0", {"overwrite": True}, [10, 10, 20], (0, 0, 1)),
    ],
)
def test_changed_rows_are_added_updated_or_reported(
    run, db, edges, keys, amounts, updated_differing_and_others
):
    run()
    result = run(edges, **keys)
    assert db.value(AMOUNTS) == amounts
    counts = (result.relationships_differing, result.relationships_not_in_source)
    assert (result.relationships_updated, *counts) == updated_differing_and_others
    assert len(result.left_out) == any(counts)
    assert run(edges, **keys).relationships_created == 0


def test_a_new_column_reaches_the_right_parallel_and_a_doubtful_one_is_kept(run, db):
    run("1,2,10 1,2,20 2,3,1 2,3,2")
    edges, header = "1,2,20,b 1,2,10,a 2,3,3,c 2,3,4,d", "source,target,amount,note"
    assert run(edges, header=header, overwrite=True).relationships_differing == 2
    assert db.rows("MATCH ()-[r]->() RETURN r.amount, r.note ORDER BY r.amount") == [
        *([1, None], [2, None], [10, "a"], [20, "b"])
    ]


def test_an_interrupted_file_of_new_rows_is_finished_and_its_edits_are_then_kept(
    run, db, monkeypatch
):
    run()
    with monkeypatch.context() as patch:
        patch.setattr(creation, "create_relationships", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run("1,2,555")
    assert run("1,2,555").relationships_created == 1
    db.rows("MATCH ()-[r {amount: 555}]->() SET r.amount = 556")
    assert run("1,2,555").relationships_created == 0


@pytest.mark.every_server
def test_values_of_every_type_match_themselves(gp, db, tmp_path):
    values = {
        "day": date(2020, 1, 1),
        "at": datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),
        "days": [datetime(2020, 1, 1)],
        "time": time(1, 2),
        "span": timedelta(days=-1, seconds=5),
        "raw": b"ab",
        "list": [0.1, float("nan")],
        "nan": float("nan"),
    }
    edges = {"source": 1, "target": 2, **values}
    table = pa.Table.from_pylist([edges, edges | {"day": date(2021, 1, 1)}])
    pq.write_table(table, path := tmp_path / "edges.parquet")
    gp.import_graph(source=path)
    db.rows("MATCH ()-[r {day: date('2020-01-01')}]->() DELETE r")
    result = gp.import_graph(source=path)
    assert (result.relationships_created, result.left_out) == (1, [])


def test_a_grown_file_adds_its_rows_and_keeps_edits_and_other_nodes(run, db):
    run()
    db.rows("MATCH (n:P {id: 1})-[r]->() SET n.age = 31, r.amount = 11 CREATE (:P {id: 100})")
    result = run(f"3,4,5 {EDGES}", f"{NODES} 4,60")
    assert (result.nodes_created, result.nodes_differing, result.nodes_not_in_source) == (1, 1, 1)
    assert (db.value("MATCH (n:P {id: 1}) RETURN n.age"), db.value(AMOUNTS)) == (31, [5, 11, 20])


@pytest.mark.parametrize(
    ("nodes", "overwrite", "message"),
    [
        (f"{NODES} X9,60", True, "line 2: 'id' is '1', but the stored 'P' has 1"),
        (NODES.replace("id", "node_id"), True, "is 'node_id', but .* have the key 'id'"),
        ("id,age 1,7 2,8 3,9", False, "line 2: .* 'id' 1 has 'age' 30, where the file has 7"),
        ("id 1 2 3", False, "other data"),
    ],
)
def test_a_file_that_does_not_fit_the_stored_nodes_is_refused(run, db, nodes, overwrite, message):
    run()
    before = db.everything()
    with pytest.raises(UsageError, match=message):
        run("3,1,5", nodes, overwrite=overwrite)
    assert db.everything() == before


@pytest.mark.every_server
@pytest.mark.parametrize(
    ("constraint", "edges", "nodes", "message"),
    [
        ("(n:P) REQUIRE n.age", EDGES, f"{NODES} 4,60 5,60", "line 6: 'age' is 60, as in .*line 5"),
        ("(n:P) REQUIRE n.age", EDGES, f"{NODES} 4,30", "'age' is 30, as in a stored node"),
        ("()-[n:LINKS_TO]-() REQUIRE n.amount", f"{EDGES} 3,1,10", NODES, "a stored relationship"),
    ],
)
def test_rows_that_would_break_a_constraint_are_refused(run, db, constraint, edges, nodes, message):
    db.rows(f"CREATE CONSTRAINT FOR {constraint} IS UNIQUE")
    run()
    before = db.everything()
    with pytest.raises(UsageError, match=message):
        run(edges, nodes)
    assert db.everything() == before


def test_two_id_spaces_are_refused_under_a_label_whose_keys_are_unique(gp, db, tmp_path):
    db.rows("CREATE CONSTRAINT FOR (n:P) REQUIRE n.id IS UNIQUE")
    (path := tmp_path / "ratings.edges").write_text("% bip unweighted\n1 1\n1 2\n2 1\n")
    with pytest.raises(UsageError, match=r"'id' is 1, .* constraint on 'P'"):
        gp.import_graph(source=path, label="P")
    assert db.value("MATCH (n) RETURN count(n)") == 0
