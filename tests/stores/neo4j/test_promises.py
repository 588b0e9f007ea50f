"""What must hold whatever else happens in the database."""

import time
from contextlib import contextmanager

import neo4j
import pytest

from gpart_neo4j import DatabaseError, GPartError, SupersededError, UsageError
from gpart_neo4j.stores.neo4j.metadata.results import records
from gpart_neo4j.stores.neo4j.write import batch_writer

pytestmark = pytest.mark.every_server

FOUR = {"parts": 4, "write_property": "part"}


def replace_nodes(db):
    """Delete ten nodes, and keep creating others for longer than Neo4j takes to reuse an id."""
    freed = db.value(
        "MATCH (p:Person) WHERE p.n < 10 WITH p, id(p) AS i DETACH DELETE p RETURN collect(i)"
    )
    created = []
    for _ in range(15):
        time.sleep(0.1)
        created += db.value(
            "UNWIND range(1, 400) AS i CREATE (p:Person {new: true}) RETURN collect(id(p))"
        )
    return set(freed) & set(created)


def end_guard(db):
    guards = db.value(
        "SHOW TRANSACTIONS YIELD transactionId, metaData WHERE metaData.role = 'guard'"
        " RETURN collect(transactionId)"
    )
    assert guards
    db.rows("TERMINATE TRANSACTIONS $ids", ids=guards)


def test_nodes_created_during_a_run_never_receive_a_deleted_nodes_value(gp, cliques, meanwhile):
    meanwhile(lambda: replace_nodes(cliques))
    result = gp.partition(**FOUR)
    assert (result.node_properties_written, result.nodes_missed) == (30, 10)
    assert cliques.value("MATCH (p {new: true}) RETURN count(p.part)") == 0


def test_once_ids_cannot_be_trusted_a_key_is_checked(gp, cliques, meanwhile):
    def swap_identities():
        end_guard(cliques)
        # To the run, this is what a reused id looks like.
        cliques.rows("MATCH (p:Person) WHERE p.n < 10 SET p.n = p.n + 1000, p.new = true")

    meanwhile(swap_identities)
    assert gp.partition(**FOUR, key_property="n").nodes_missed == 10
    assert cliques.value("MATCH (p {new: true}) RETURN count(p.part)") == 0


def test_with_no_key_to_check_the_write_is_refused(gp, cliques, meanwhile):
    meanwhile(lambda: end_guard(cliques))
    with pytest.raises(DatabaseError, match="key_property"):
        gp.partition(**FOUR)
    assert cliques.value("MATCH (p) RETURN count(p.part)") == 0


def test_a_property_that_gpart_did_not_write_is_kept_unless_told(gp, cliques):
    cliques.rows("MATCH (p:Person) WHERE p.n < 3 SET p.part = 1")
    before = cliques.everything()
    with pytest.raises(UsageError, match="3 nodes already have a 'part'"):
        gp.partition(**FOUR)
    assert cliques.everything() == before
    gp.partition(**FOUR, overwrite=True)
    assert gp.partition(parts=2, write_property="part").node_properties_written == 40


@pytest.mark.parametrize("is_rerun", [False, True])
def test_a_value_set_during_a_run_is_the_users_even_if_gpart_agrees(
    gp, cliques, meanwhile, is_rerun
):
    if is_rerun:
        gp.partition(**FOUR)
    cliques.rows("MATCH (p:Person) WHERE p.n < 3 REMOVE p.part")
    meanwhile(lambda: cliques.rows("MATCH (p:Person) WHERE p.n < 2 SET p.part = p.n"))
    result = gp.partition(parts=2, write_property="part")
    # The two are in one clique, so gpart gives them one part, and agrees on exactly one.
    assert (result.nodes_edited, result.node_properties_written) == (2, 38)
    assert gp.sync(dry_run=True).nodes_edited == 2
    assert gp.remove_result("part") == 38
    assert cliques.value("MATCH (p) WHERE p.part = p.n RETURN count(p)") == 2


def test_a_batch_whose_commit_got_no_answer_is_not_taken_for_edits(gp, cliques, monkeypatch):
    commit, answers = neo4j.ManagedTransaction._commit, iter([False])

    def commit_unanswered(tx):
        commit(tx)
        if cliques.value("RETURN EXISTS { ({part: 0}) }") and not next(answers, True):
            raise neo4j.exceptions.SessionExpired("no answer")

    with monkeypatch.context() as patch:
        patch.setattr(neo4j.ManagedTransaction, "_commit", commit_unanswered)
        result = gp.partition(**FOUR)
    assert (result.nodes_edited, next(answers, None), gp.remove_result("part")) == (0, None, 40)


def test_one_kind_of_operation_does_not_replace_anothers_result(gp, cliques):
    gp.partition(**FOUR)
    cliques.rows("MATCH (p:Person) SET p.team = p.n / 10")
    with pytest.raises(UsageError, match="classify did not write"):
        gp.classify(target_property="team", write_property="part")


@pytest.mark.parametrize(
    "reading",
    [
        {"node_weight_property": "n"},
        {"key_property": "n"},
        {"node_query": "MATCH (n) WHERE n.n > 1 RETURN n"},
    ],
)
def test_a_property_that_the_run_reads_is_never_written(gp, cliques, reading):
    with pytest.raises(UsageError, match="reads 'n'"):
        gp.partition(parts=2, write_property="n", overwrite=True, **reading)


@contextmanager
def interrupted_after_twenty_rows(monkeypatch):
    original, batches = records.require_writer, iter(range(99))

    def interrupt_the_third_batch(*arguments):
        if next(batches) >= 2:
            raise KeyboardInterrupt
        original(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(batch_writer, "ROWS_PER_BATCH", 10)
        patch.setattr(records, "require_writer", interrupt_the_third_batch)
        with pytest.raises(KeyboardInterrupt):
            yield


def test_an_unfinished_write_is_seen_and_running_again_repairs_it(gp, cliques, monkeypatch):
    with interrupted_after_twenty_rows(monkeypatch):
        gp.partition(**FOUR, concurrency=1)
    assert cliques.value("MATCH (p) RETURN count(p.part)") == 20
    assert [result.state for result in gp.results()] == ["unfinished"]
    with pytest.raises(GPartError, match="only partly written"):
        gp.evaluate(partition_property="part")
    gp.partition(**FOUR)
    assert [result.state for result in gp.results()] == ["finished"]
    assert gp.evaluate(partition_property="part").edge_cut == 4


def test_of_two_runs_on_one_result_the_newer_wins(gp, cliques, meanwhile):
    meanwhile(lambda: gp.partition(parts=2, write_property="part"))
    with pytest.raises(SupersededError):
        gp.partition(**FOUR)
    assert cliques.value("MATCH (p:Person) RETURN max(p.part)") == 1
    assert [result.configuration["parts"] for result in gp.results()] == [2]


def test_gparts_own_nodes_are_never_selected(gp, cliques):
    gp.partition(**FOUR)
    cliques.rows("CREATE (:GPartJob)-[:KNOWS]->(:GPartner)")
    assert gp.partition(parts=2).node_count == 41
    assert gp.partition(parts=2, node_query="MATCH (n) RETURN n").node_count == 41


@pytest.mark.parametrize("name", ["a b", "x` = 1 DETACH DELETE n //", "\\u0060", "é/.$'\"\\"])
def test_names_stay_names(gp, db, name):
    db.rows(
        "UNWIND range(1, 4) AS i CREATE (a:$($name))-[r:$($name)]->(b:$($name)) SET r[$name] = 2",
        name=name,
    )
    keys = {
        "node_labels": [name],
        "relationship_types": [name],
        "relationship_weight_property": name,
    }
    assert gp.partition(parts=8, write_property=name, **keys).edge_cut == 8
    assert db.value("MATCH (n) RETURN count(DISTINCT n[$name])", name=name) == 8
    assert gp.remove_result(name) == 8


def test_removing_a_result_leaves_the_database_as_it_was(gp, cliques):
    before = cliques.everything()
    gp.partition(**FOUR)
    assert gp.remove_result("part") == 40
    assert cliques.everything() == before
