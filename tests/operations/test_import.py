"""An import adds to what it made itself, and to nothing else."""

import json
from dataclasses import replace

import pyarrow as pa
import pytest

from gpart_neo4j.errors import DatabaseError, UsageError
from gpart_neo4j.stores.files.assembly import plain_graph
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.write.import_source import Source
from gpart_neo4j.stores.neo4j.write.imported import Imported
from gpart_neo4j.stores.neo4j.write.importer import Loaded, load

COUNT = 40
RING = pa.table({"source": range(COUNT), "target": [*range(1, COUNT), 0]})
COLUMNS = {
    "name": [f"item {i}" for i in range(COUNT)],
    "sizes": [[i / 3, float("nan")] for i in range(COUNT)],
    "note": [None] * (COUNT - 1) + ["last"],
}
RELATIONSHIPS = "MATCH ()-[r]->() RETURN count(r)"


def run(db, columns=COLUMNS, overwrite=False):
    tables = plain_graph(pa.table({"id": range(COUNT), **columns}), RING)
    return load(Connection(db.driver), Source.of(tables, "Item", "NEXT"), overwrite)


def replace_with_own(db, count):
    db.rows("MATCH (n:Item) WHERE n.id < $count DETACH DELETE n", count=count)
    db.rows("UNWIND range(0, $count - 1) AS i CREATE (:Item {id: i, name: 'mine'})", count=count)


@pytest.mark.parametrize(
    ("names", "own"),
    [([*COLUMNS], COUNT), ([*COLUMNS], 1), (["name"], COUNT), (["name"], 10), ([], COUNT)],
)
def test_the_users_own_nodes_under_a_stale_record_are_not_linked(db, names, own):
    columns = {name: COLUMNS[name] for name in names}
    run(db, columns)
    replace_with_own(db, own)
    before = json.dumps(db.everything()), db.value(RELATIONSHIPS)
    with pytest.raises(UsageError, match="other data"):
        run(db, columns)
    assert (json.dumps(db.everything()), db.value(RELATIONSHIPS)) == before


def test_a_stale_record_does_not_open_a_label_whose_nodes_have_other_keys(db):
    run(db)
    db.rows("MATCH (n:Item) DETACH DELETE n")
    db.rows("CREATE (:Item {id: 'x'}), (:Item {id: [1, 2]}), (:Item {id: true}), (:Item)")
    with pytest.raises(UsageError, match="other data"):
        run(db)


@pytest.mark.parametrize("names", [[*COLUMNS], ["name"], []])
def test_an_interrupted_import_resumes_and_keeps_a_few_edits(db, names):
    columns = {name: COLUMNS[name] for name in names}
    run(db, columns)
    db.rows("MATCH ()-[r]->() DELETE r")
    db.rows("MATCH (n:Item) WHERE n.id >= 30 DELETE n")
    db.rows("MATCH (n:Item) WHERE n.id < 3 SET n.name = 'edited'")
    assert run(db, columns) == Loaded(10, COUNT)
    assert db.value("MATCH (n:Item {name: 'edited'})-->() RETURN count(n)") == 3


def test_nodes_that_still_have_their_relationships_may_all_be_edited(db):
    run(db)
    db.rows("MATCH (n:Item) SET n = {id: n.id, name: 'edited'}")
    db.rows("MATCH (n:Item {id: 7}) DETACH DELETE n")
    assert run(db) == Loaded(1, 2)


@pytest.mark.every_server
def test_with_overwrite_a_blank_cell_keeps_the_value(db):
    db.rows("CREATE (:Item {id: 0, name: 'mine', note: 'keep', price: 2.5})")
    assert run(db, COLUMNS | {"price": [float("nan")] * COUNT}, overwrite=True) == Loaded(39, COUNT)
    assert db.rows("MATCH (n:Item {id: 0}) RETURN n.name, n.note, n.price") == [
        ["item 0", "keep", 2.5]
    ]


@pytest.mark.every_server
def test_an_import_that_the_first_release_began_is_finished(db):
    db.rows(
        "CREATE (:GPartImport {label: 'Item', formatVersion: 1, writtenAt: 1799000000000,"
        " token: '5f0c2a1e9b7d4c3a8e6f1b2d3c4a5e6f', fingerprint: $fingerprint})",
        fingerprint="a75e0ed65ca7b6c867540b0e162f9c77abcbdc491daf2a55cef23dc6064f009e",
    )
    db.rows("CREATE CONSTRAINT FOR (n:Item) REQUIRE n.id IS UNIQUE")
    db.rows("UNWIND range(0, 19) AS i CREATE (:Item {id: i, name: 'item ' + i})")
    assert run(db, {"name": COLUMNS["name"]}) == Loaded(20, COUNT)


@pytest.mark.every_server
def test_on_a_cluster_a_node_whose_id_changed_hands_is_not_linked(db, monkeypatch):
    read_schema, read_nodes = Schema.read, Imported.read

    def read_then_replace(*arguments):
        imported = read_nodes(*arguments)
        # To a writer, this is a new node with the old one's id.
        db.rows("MATCH (n:Item {id: 7}) REMOVE n:Item SET n:Other")
        return imported

    monkeypatch.setattr(Schema, "read", lambda c: replace(read_schema(c), clustered=True))
    monkeypatch.setattr(Imported, "read", read_then_replace)
    with pytest.raises(DatabaseError, match="Run it again"):
        run(db)
    assert db.value("MATCH (:Other)--() RETURN count(*)") == 0
    monkeypatch.setattr(Imported, "read", read_nodes)
    assert run(db) == Loaded(1, 2)
