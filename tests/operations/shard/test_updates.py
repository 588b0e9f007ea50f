"""Loading and updating a shard. The source is exported twice, and then gives way to shard 0."""

import shutil
from functools import partial

import pytest

from gpart_neo4j import GPartError, UsageError
from gpart_neo4j.errors import SupersededError
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.metadata.shard_record import ShardRecord
from gpart_neo4j.stores.neo4j.write import batch_writer, shard
from tests.shards import as_cluster, empty, schema_names, spelt_contents

pytestmark = pytest.mark.lane("shards")

EDIT = [
    "MATCH (p {n: 1}) DETACH DELETE p",
    "MATCH (a {n: 2}), (b {n: 5}) SET a.name = 'edited', a:Star, b.side = 1 CREATE (:Person {n: 50, side: 0})-[:KNOWS]->(a)",
]
SWAP = "MATCH (a {n: 2}), (b {n: 3}) SET a.name = 'x', b.name = 'p2', a.name = 'p3'"


@pytest.fixture(scope="module")
def exports():
    """The folders that `shard_before` has made, by server and queries."""
    return {}


@pytest.fixture
def shard_before(gp, db, exports, tmp_path, tmp_path_factory):
    """Loads shard 0 of a ring, and gives the call that updates it to the ring after `queries`."""

    def export(queries):
        folder = tmp_path_factory.mktemp("exports")
        db.create([(i, (i + 1) % 12) for i in range(12)], side=[i // 6 for i in range(12)])
        db.rows("MATCH (p:Person) SET p.name = 'p' + p.n")
        db.rows("CREATE CONSTRAINT by_n FOR (p:Person) REQUIRE p.n IS UNIQUE")
        db.rows("CREATE CONSTRAINT by_name FOR (p:Person) REQUIRE p.name IS UNIQUE")
        gp.shard_export(folder=folder / "old", partition_property="side")
        for query in queries:
            db.rows(query)
        gp.shard_export(folder=folder / "new", partition_property="side")
        empty(db)
        return folder

    def prepare(*queries):
        if (key := (db.uri, queries)) not in exports:
            exports[key] = export(queries)
        shutil.copytree(exports[key], tmp_path, dirs_exist_ok=True)
        gp.shard_load(folder=tmp_path / "old", shard=0)
        return partial(gp.shard_load, folder=tmp_path / "new", shard=0, update=True)

    yield prepare
    empty(db)


@pytest.fixture
def differences(gp, tmp_path):
    return lambda: gp.shard_verify(folder=tmp_path / "new", shard=0).differences


def assert_refused(db, update, match):
    before = spelt_contents(db), schema_names(db)
    with pytest.raises(UsageError, match=match):
        update()
    assert (spelt_contents(db), schema_names(db)) == before


def test_an_update_writes_only_the_differences(gp, db, shard_before, differences, tmp_path):
    update = shard_before(*EDIT)
    assert_refused(db, partial(update, update=False), "`update`")
    assert_refused(db, partial(update, shard=1), "empty database")
    result = update()
    # Node 5 is now a proxy, and the proxy of 6, which only 5 pointed to, is gone with node 1.
    assert (result.nodes_created, result.nodes_updated, result.nodes_deleted) == (1, 2, 2)
    assert (result.relationships_created, result.relationships_deleted) == (1, 3)
    assert differences() == []
    assert_refused(db, partial(update, folder=tmp_path / "old"), "newer export")


def test_the_users_additions_stay_until_discarded_and_foreign_ones_for_good(db, shard_before):
    update = shard_before(*EDIT)
    db.rows("CREATE INDEX mine FOR (a:Audit) ON (a.at)")
    db.rows(
        "MATCH (p {n: 2}) CREATE (p)-[:SEEN]->(:Audit {own: 1})-[:BY]->(:Person {own: 2, n: 77, side: 0})-[:KNOWS]->(p)"
    )
    query = (
        "MATCH (a)-[r]-(b) WHERE a.own > 0 RETURN id(r) AS r, properties(a), b.n ORDER BY r, a.own"
    )
    own = db.rows(query)
    result = update()
    assert (result.nodes_deleted, result.nodes_kept) == (2, 2)
    assert (db.rows(query), len(own)) == (own, 4)
    assert len(result.differences) == 4
    db.rows("MATCH (a:Audit) CREATE (a)-[:NEXT]->(:Audit {own: 3}), ({own: 4})")
    result = update(discard_changes=True)
    assert (result.nodes_deleted, result.nodes_kept, result.differences) == (2, 2, [])
    assert [row[1] for row in db.rows(query)] == [{"own": 1}, {"own": 3}]
    assert "mine" in schema_names(db)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("MATCH (p {n: 2}) SET p.note = 'mine'", "mine"),
        ("MATCH (p {n: 3}) SET p:Mine", "Mine"),
        ("MATCH (p {n: 1}) SET p.name = 'mine'", "mine"),
        ("MATCH ({n: 3})-[r]->() SET r.note = 'mine'", "mine"),
        ("MATCH (a {n: 3})-->(b) CREATE (a)-[:KNOWS]->(b)", r"\(n: 3\)-\[KNOWS"),
        ("MATCH ({n: 3})-[r]->() DELETE r", r"deleted \(n: 3\)"),
        ("MATCH (p {n: 0}) DETACH DELETE p", "deleted .*p0"),
    ],
)
def test_an_edit_in_the_shard_is_undone_only_with_consent(
    db, shard_before, differences, change, named
):
    update = shard_before(*EDIT)
    db.rows(change)
    assert_refused(db, update, f"{named}.*`discard_changes`")
    update(discard_changes=True)
    assert differences() == []


@pytest.mark.parametrize(
    ("own", "named"),
    [
        ("CREATE (:Person {n: 50, note: 'mine'})", "a key or a unique value.*mine"),
        ("CREATE (:Person {n: 51, name: 'edited'})", "a key or a unique value.*51"),
        ("MATCH (p {n: 1}) CREATE (:Audit)-[:MINE]->(p)", "your own nodes.*MINE"),
    ],
)
def test_an_addition_in_the_exports_way_is_deleted_only_with_consent(db, shard_before, own, named):
    update = shard_before(*EDIT)
    db.rows(own)
    assert_refused(db, update, f"{named}.*`discard_changes`")
    assert update(discard_changes=True).differences == []


def test_the_users_index_is_never_given_up_for_the_exports(db, shard_before):
    update = shard_before("CREATE INDEX by_side FOR (p:Person) ON (p.side)")
    db.rows("CREATE INDEX by_side FOR (a:Audit) ON (a.at)")
    assert_refused(db, partial(update, discard_changes=True), "'by_side'")


@pytest.mark.parametrize(
    "edit", ["MATCH (p {n: 2}) SET p.note = 'mine'", "MATCH ({n: 1})-[r]->() SET r.note = 'mine'"]
)
def test_an_edit_made_during_the_load_is_not_overwritten(db, shard_before, monkeypatch, edit):
    update = shard_before(*EDIT)
    with monkeypatch.context() as patch:
        delete = shard.ShardWriter.delete_relationships  # The load's first write.
        patch.setattr(
            shard.ShardWriter, "delete_relationships", lambda *own: (db.rows(edit), delete(*own))
        )
        with pytest.raises(GPartError, match="Run again"):
            update()
    assert_refused(db, update, "mine")


def test_a_deleted_relationship_does_not_return_because_the_source_changed_it(db, shard_before):
    update = shard_before("MATCH ({n: 3})-[r]->() SET r.since = 1999")
    db.rows("MATCH ({n: 3})-[r]->() DELETE r")
    assert_refused(db, update, r"deleted \(n: 3\)")


def test_a_deletion_after_an_interrupted_update_is_not_undone(db, shard_before, monkeypatch):
    update = shard_before(*EDIT)
    with monkeypatch.context() as patch:
        patch.delattr(shard.ShardWriter, "create_relationships")
        with pytest.raises(AttributeError):
            update()
    db.rows("MATCH ({n: 3})-[r]->() DELETE r")
    assert_refused(db, update, r"^1 loaded .*deleted \(n: 3\)")


SCHEMA_CHANGES = {
    "dropped": ["DROP CONSTRAINT by_name", "MATCH (p:Person) SET p.name = 'same'"],
    "another key": ["DROP CONSTRAINT by_n", "MATCH (p:Person) SET p.n = 0"],
    "no key": ["DROP CONSTRAINT by_n", "DROP CONSTRAINT by_name"],
    "added": [
        "MATCH (p:Person) SET p.code = -p.n",
        "CREATE CONSTRAINT by_code FOR (p:Person) REQUIRE p.code IS UNIQUE",
    ],
    "changed": [
        "DROP CONSTRAINT by_name",
        "CREATE CONSTRAINT by_name FOR (p:Person) REQUIRE (p.name, p.side) IS UNIQUE",
    ],
    "swapped values": [SWAP],
}


class StoppedError(Exception):
    pass


@pytest.mark.parametrize("change", SCHEMA_CHANGES)
def test_a_changed_schema_is_followed_however_often_the_update_is_stopped(
    gp, db, shard_before, differences, tmp_path, monkeypatch, change
):
    update = shard_before(*EDIT, *SCHEMA_CHANGES[change])
    write, whole_nodes = batch_writer.BatchWriter.write, []

    def write_and_stop(self, description, clause, count, *arguments, **keys):
        found = write(self, description, clause, count, *arguments, **keys | {"batch_size": 1})
        if count:
            raise StoppedError
        return found

    with monkeypatch.context() as patch:
        patch.setattr(batch_writer.BatchWriter, "write", write_and_stop)
        while len(whole_nodes) < 20:
            try:
                update()
                break
            except StoppedError:
                whole_nodes.append(
                    db.value("MATCH (p:Person&!GPartProxy) RETURN count(p) = count(p.side)")
                )
    assert set(whole_nodes) == {True}
    assert differences() == []


def test_values_can_swap_under_a_constraint_that_the_user_created(db, shard_before, differences):
    update = shard_before(SWAP)
    db.rows("DROP CONSTRAINT by_name")
    db.rows("CREATE CONSTRAINT mine FOR (p:Person) REQUIRE p.name IS UNIQUE")
    update()
    assert (differences(), schema_names(db)) == ([], ["by_n", "mine"])


@pytest.mark.every_server
def test_a_users_constraint_that_the_export_breaks_is_named(db, shard_before):
    update = shard_before(*SCHEMA_CHANGES["dropped"])
    db.rows("DROP CONSTRAINT by_name")
    db.rows("CREATE CONSTRAINT mine FOR (p:Person) REQUIRE p.name IS UNIQUE")
    assert_refused(db, update, "constraint 'mine'")


@pytest.mark.every_server
def test_on_a_cluster_an_update_checks_keys(db, shard_before, differences, monkeypatch):
    update, claim = shard_before(*EDIT), ShardRecord.claim
    as_cluster(monkeypatch)

    def claim_after_an_id_changed_hands(*arguments):
        db.rows("MATCH (p {n: 2}) SET p.n = 1002, p.name = 'another'")
        claim(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(ShardRecord, "claim", claim_after_an_id_changed_hands)
        with pytest.raises(GPartError, match="during the load"):
            update()
    assert db.rows("MATCH (p {n: 1002}) RETURN p.name, COUNT { (p)--() }") == [["another", 2]]
    db.rows("MATCH (p {n: 1002}) SET p.n = 2, p.name = 'p2'")
    update()
    assert differences() == []


def test_on_a_cluster_a_key_can_be_any_datetime(gp, db, tmp_path, monkeypatch):
    db.rows(
        "CREATE ({part: 0, at: datetime('1880-01-01T12:00[America/St_Johns]')})-[:R]->({part: 0, at: datetime('+10000-01-01')})"
    )
    db.rows("MATCH (n) SET n:Event")
    db.rows("CREATE CONSTRAINT FOR (e:Event) REQUIRE e.at IS UNIQUE")
    assert gp.shard_export(folder=tmp_path, partition_property="part").keys_added == 0
    source = spelt_contents(db)
    db.clear()
    as_cluster(monkeypatch)
    gp.shard_load(folder=tmp_path, shard=0)
    assert spelt_contents(db) == source


def test_of_two_loads_the_newer_one_finishes(db, shard_before, differences, monkeypatch):
    update, create = shard_before(*EDIT), shard.ShardWriter.create_relationships

    def overtaken(*arguments):
        monkeypatch.setattr(shard.ShardWriter, "create_relationships", create)
        update()
        create(*arguments)

    monkeypatch.setattr(shard.ShardWriter, "create_relationships", overtaken)
    with pytest.raises(SupersededError):
        update()
    assert differences() == []
    assert len(ShardRecord(Connection(db.driver)).contents()) == 1


def test_an_interrupted_load_resumes_and_a_damaged_export_is_refused(
    db, shard_before, differences, tmp_path, monkeypatch
):
    load = partial(shard_before(), update=False)
    empty(db)
    with monkeypatch.context() as patch:
        patch.delattr(shard.ShardWriter, "create_relationships")
        with pytest.raises(AttributeError):
            load()
    assert differences()
    assert load().nodes_created == 0
    assert differences() == []
    (tmp_path / "new" / "shard-0" / "nodes.parquet").write_bytes(b"PAR1")
    with pytest.raises(GPartError, match="damaged"):
        load()
