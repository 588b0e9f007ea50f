"""What a loaded shard says about itself, and how a write in it is noticed."""

import pytest

from gpart_neo4j.operations.shard import state
from gpart_neo4j.stores.neo4j.driver.commits import Commit, last_commit
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from tests.shards import empty

pytestmark = pytest.mark.lane("shards")


@pytest.fixture
def loaded(gp, db, tmp_path):
    """A connection to shard 0 of a ring. Only shard 1 has the label `Far`."""
    db.create([(i, (i + 1) % 12) for i in range(12)], side=[i // 6 for i in range(12)])
    db.rows("MATCH (p {n: 9}) SET p:Far")
    gp.shard_export(folder=tmp_path, partition_property="side", key_property="n")
    db.clear()
    connection = Connection(db.driver)
    assert state.read_state(connection) is None
    gp.shard_load(folder=tmp_path, shard=0)
    yield connection
    empty(db)


@pytest.mark.every_server
def test_a_load_seals_the_shard_and_a_repeated_one_writes_nothing(
    gp, loaded, tmp_path, monkeypatch
):
    before, commit = state.read_state(loaded), last_commit(loaded)
    assert (before.shard, before.num_shards, before.labels) == (0, 2, {"Person", "Far"})
    assert before.is_finished
    assert before.is_routable
    monkeypatch.delattr(state, "EntityReader")
    gp.shard_load(folder=tmp_path, shard=0)
    assert state.changes_since_load(loaded) == []
    assert (state.read_state(loaded), last_commit(loaded)) == (before, commit)


def test_each_write_that_a_query_could_see_is_described(gp, db, loaded, tmp_path):
    writes = {
        "MATCH (p {n: 2}) SET p.note = 'mine'": "mine",
        "MATCH (p {n: 2}) REMOVE p:Person SET p:Audit": "Audit",
        "MATCH (p {n: 2}) DETACH DELETE p": "1 loaded nodes were deleted",
        "MATCH ({n: 2})-[r]->() DELETE r": "1 loaded relationships",
        "MATCH (a {n: 2})-->(b) CREATE (a)-[:KNOWS]->(b)": "(n: 2)-[KNOWS",
        "MATCH (a {n: 2}) CREATE (a)<-[:ABOUT]-(:Audit)": "ABOUT",
        "MATCH (a {n: 2}) CREATE (a)<-[:ABOUT]-(:GPartNote)": "own records",
        "CREATE (:Far {note: 'mine'})": "mine",
        "CREATE ({note: 'mine'})": "mine",
    }
    for write, named in writes.items():
        db.rows(write)
        commit = last_commit(loaded)
        assert named in "; ".join(state.changes_since_load(loaded))
        assert last_commit(loaded) == commit
        db.clear()
        gp.shard_load(folder=tmp_path, shard=0)
    db.rows("CREATE (:Audit)-[:KNOWS]->(:Audit)")
    assert state.changes_since_load(loaded) == []


def test_a_write_that_lands_during_the_check_is_not_sealed_in(db, loaded, monkeypatch):
    db.rows("CREATE (:Audit)")
    seal = state.ShardRecord.seal

    def seal_after_a_write(*arguments):
        db.rows("MATCH (p {n: 2}) SET p.n = -2")
        seal(*arguments)

    monkeypatch.setattr(state.ShardRecord, "seal", seal_after_a_write)
    assert state.verify_and_seal(loaded) == []
    assert state.changes_since_load(loaded)


def test_a_bookmark_of_another_form_names_no_commit():
    assert Commit.from_bookmarks(["FB:kcwQflTGT3SuT5uO9zNXWuB5dMkBN5A="]).number == 311
    for bookmarks in ([], ["neo4j:bookmark:v1:tx7"], ["FB:kJA="]):
        assert Commit.from_bookmarks(bookmarks) is None
