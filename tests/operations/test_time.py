"""`time_property` on a database."""

import pytest

from gpart_neo4j.errors import UsageError

QUICK = {"target_property": "fraud", "time_property": "at", "method": "sage", "epochs": 3}


@pytest.fixture
def payments(db):
    db.rows(
        "UNWIND range(0, 9) AS n CREATE (a:Account {n: n}) WITH a UNWIND range(0, 9) AS round"
        " CREATE (a)-[:MADE]->(:Payment {fraud: a.n < 4, amount: sin(10 * round + a.n),"
        " at: datetime('2024-01-01T12:00+02:00') + duration({days: 10 * round + a.n})})"
    )
    return db


def test_a_later_relationship_between_earlier_nodes_changes_no_earlier_score(gp, payments):
    keys = QUICK | {"relationship_properties": [], "concurrency": 1, "device": "cpu"}
    before = gp.classify(**keys)
    payments.rows(
        "MATCH (a:Account {n: 0}), (p:Payment) CREATE (a)-[:MADE {at: '1 May 2024'}]->(p)"
    )
    after = gp.classify(**keys)
    assert [scores["node_count"] for scores in after.metrics.values()] == [70, 15, 15]
    assert after.history == before.history
    assert not after.nodes.predictedProbability.equals(before.nodes.predictedProbability)


def test_sync_answers_a_later_node_and_refuses_a_time_that_it_cannot_read(gp, payments):
    gp.classify(**QUICK, write_property="guess")
    payments.rows(
        "MATCH (a:Account {n: 0}) CREATE (a)-[:MADE]->(:Payment {at: date('2025-01-01')})"
    )
    gp.sync()
    assert payments.value("MATCH (p:Payment) RETURN count(p.guess)") == 101
    payments.rows("CREATE (:Payment {at: 7})")
    with pytest.raises(UsageError, match="'at' holds 7, which is not a date"):
        gp.sync()


def test_a_run_does_not_write_its_time(gp, payments):
    with pytest.raises(UsageError, match="'at'"):
        gp.classify(**QUICK, write_property="at", overwrite=True)
