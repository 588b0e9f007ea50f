"""Queries on real shards, against the rows that their source gives."""

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import neo4j
import pytest

from gpart_neo4j import GPart, GPartError, RefusedError, Shards, UsageError
from gpart_neo4j.operations.shard.routing import survey
from gpart_neo4j.operations.shard.routing.survey import Surveyor
from gpart_neo4j.stores.neo4j.driver.records import as_multiset
from gpart_neo4j.stores.neo4j.shards.gaps import GapProbe
from tests import generated_queries
from tests.generated_queries import RandomQuery
from tests.shards import commits, empty

FRIENDS = "MATCH (:Person {n: $n})-[:KNOWS*1..3]-(f) RETURN DISTINCT f.n, f.name ORDER BY f.n"


def connect(databases, **keys):
    return Shards.connect([each.uri for each in databases], auth=databases[0].auth, **keys)


@pytest.fixture
def ring(gp, db, servers, tmp_path):
    """Twelve people in a ring, in two shards beside the source. Calling it deploys again."""
    edges = [(i, (i + 1) % 12) for i in range(12)]
    db.create(edges, side=[i // 6 for i in range(12)], name=list("abcdefghijkl"))
    db.rows("CREATE CONSTRAINT FOR (p:Person) REQUIRE p.n IS UNIQUE")

    def deploy(**keys):
        gp.shard_export(tmp_path / "shards", partition_property="side", overwrite=True, **keys)
        gp.shard_deploy(tmp_path / "shards", to=[each.uri for each in servers[1:]], auth=db.auth)

    deploy()
    return deploy


@pytest.mark.parametrize("seed", range(int(os.environ.get("GPART_QUERY_SEEDS", 1))))
def test_generated_queries_give_the_source_s_rows_and_change_no_shard(
    gp, db, servers, tmp_path, monkeypatch, seed
):
    rng = random.Random(seed)
    generated_queries.create_graph(db, rng)
    gp.partition(parts=3, write_property="part", replicate_hubs=3, concurrency=1)
    queries = [RandomQuery(rng).text() for _ in range(12)]
    calls = [(query, generated_queries.parameters(rng)) for query in queries for _ in range(4)]
    gp.shard_export(tmp_path / "shards", partition_property="part")
    db.rows("MATCH (n:GPartResult|GPartResultChunk) DELETE n")  # gpart's records are not data.
    expected = [as_multiset(db.driver.execute_query(*call).records) for call in calls]
    empty(db)
    gp.shard_deploy(tmp_path / "shards", to=[each.uri for each in servers], auth=db.auth)
    # Each query's first calls are probed, and its later ones may rely on a survey.
    monkeypatch.setattr(survey, "_CALLS_BEFORE", 2)
    monkeypatch.setattr(Surveyor, "offer", lambda self, work: work())
    with connect(servers) as shards:
        before, counts = commits(servers), set()
        for call, wanted in zip(calls, expected, strict=True):
            answer = shards.execute_query(*call)
            assert as_multiset(answer.records) == wanted, call
            counts.add(answer.shard_count)
    assert counts == {1, 2, 3}
    assert commits(servers) == before


def test_an_answer_is_the_driver_s_and_says_how_many_shards_it_took(db, other_servers, ring, cli):
    with connect(other_servers[::-1]) as shards:
        for n, count in [(2, 1), (5, 2), (8, 1), (0, 2), (2.0, 1), (99, 1)]:
            query = FRIENDS.replace("1..3", "1..2")
            records, summary, keys = answer = shards.execute_query(query, n=n, database_="any")
            assert (records, keys) == db.driver.execute_query(query, n=n)[::2]
            assert isinstance(summary, neo4j.ResultSummary)
            assert answer.shard_count == count
        assert [shards.locate("Person", n) for n in (0, 6, 11, 99)] == [0, 1, 1, None]
        assert shards.execute_query("MATCH (p:Person) RETURN count(p)").records[0][0] == 12
        assert shards.execute_query("MATCH (n) RETURN count(n)").records[0][0] == 12

        across = "MATCH path = (:Person {n: 5})-->(f) RETURN path, keys(f), labels(f), f[$name]"
        ((path, keys, labels, home),) = shards.execute_query(across, name="gpartShard").records
        assert (sorted(keys), labels, home) == (["n", "name", "side"], ["Person"], None)
        ((path,),) = shards.execute_query(across.partition(", ")[0]).records
        assert (path.end_node.labels, set(path.end_node)) == ({"Person"}, {"n", "name", "side"})

        for query, reason in [
            ("MATCH (p:Person {n: 1}) SET p.name = 'z'", "writes"),
            ("CALL db.labels()", "procedure"),
            ("SHOW INDEXES", "cannot tell"),
            ("MATCH (p:Person {n: 1}) RETURN ID (p)", "ids of its own"),
            ("MATCH (p:Person {n: 1}) RETURN `elementId`(p)", "ids of its own"),
            ("MATCH (p:Person)--(f) WHERE p < f RETURN p.n", "by their ids"),
            ("MATCH (p:Person) RETURN p.n ORDER BY p DESC LIMIT 1", "by their ids"),
            ("MATCH (p:GPartProxy) RETURN p.n", "gpart's"),
            ("PROFILE RETURN 1", "one database"),
            (FRIENDS, "needs the parameter 'n'"),
            ("MATCH (p:Person {n: 1} RETURN p", "Invalid input"),
        ]:
            with pytest.raises(UsageError, match=reason):
                shards.execute_query(query)

    with connect(other_servers, max_borrowed=2) as shards:
        assert shards.execute_query(FRIENDS, n=2).shard_count == 1
        with pytest.raises(RefusedError, match="over 2 nodes"):
            shards.execute_query(FRIENDS, n=5)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEO4J_PASSWORD", db.auth[1])
        to = [word for each in other_servers for word in ("--to", each.uri)]
        query = "MATCH (:Person {n: $n})-->()-->(f) RETURN f, date('2024-01-31') AS day"
        printed = cli("shard", "query", query, *to, "--parameters", '{"n": 5}', "--json")
    person = {"labels": ["Person"], "properties": {"n": 7, "name": "h", "side": 1}}
    assert json.loads(printed.stdout) == {
        "keys": ["f", "day"],
        "records": [{"f": person, "day": "2024-01-31"}],
        "shard": 0,
        "shardCount": 2,
    }


def test_a_survey_spares_the_probe_only_for_calls_that_lack_nothing(
    db, other_servers, ring, monkeypatch
):
    query = "MATCH (:Person {n: $n})-->(a WHERE a.n <> $not)-->(b) RETURN b.name"
    monkeypatch.setattr(Surveyor, "offer", lambda self, work: work())
    with connect(other_servers) as shards:
        for _ in range(10):
            assert shards.execute_query(query, {"n": 5, "not": 6}).shard_count == 1
        probed, run = [], GapProbe.run
        monkeypatch.setattr(GapProbe, "run", lambda *own: probed.append(own[2]["n"]) or run(*own))
        for call in ({"n": n, "not": -1} for n in range(12)):
            expected = db.driver.execute_query(query, call).records
            assert shards.execute_query(query, call).records == expected
    assert set(probed) == {5, 11}


def test_shards_that_are_not_one_whole_export_are_refused(gp, db, other_servers, ring, tmp_path):
    first, second = other_servers
    for databases, reason in [
        ([first], "incomplete"),
        ([first, second, second], "given twice"),
        ([first, db], "holds no shard"),
    ]:
        with pytest.raises(RefusedError, match=reason):
            connect(databases)

    with connect(other_servers) as shards:
        expected = shards.execute_query(FRIENDS, n=8).records
        second.rows("CREATE (:Note {n: 8})")
        assert shards.execute_query(FRIENDS, n=8).records == expected
        assert shards.execute_query("MATCH (n {n: 8}) RETURN n.name").records == [("i",)]
        second.rows("MATCH (p:Person {n: 9}) SET p.name = 'edited'")
        with pytest.raises(RefusedError, match=r"shard 1 was written to.*edited"):
            shards.execute_query(FRIENDS, n=8)
        second.rows("MATCH (p:Person {n: 9}) SET p.name = 'j'")
        assert shards.execute_query(FRIENDS, n=8).records == expected

        db.rows("MATCH (p:Person {n: 8}) CREATE (p)-[:OWNS]->(:Pet), (p)-[:KNOWS]->(:Robot)")
        gp.shard_export(tmp_path / "newer", partition_property="side", node_labels="Person")
        with GPart(second.driver) as loading:
            loading.shard_load(tmp_path / "newer", shard=1, update=True)
        with pytest.raises(RefusedError, match="different exports"):
            shards.execute_query(FRIENDS, n=8)

        ring(node_labels="Person")
        people = "MATCH (:Person {n: 8})-[:KNOWS]->(f:Person) RETURN f.name"
        assert shards.execute_query(people).records == [("j",)]
        assert shards.execute_query(people.replace("f:Person", "f:Person|Ghost")).records
        for query in (
            people.replace("f:Person", "f"),
            "MATCH (p:Pet) RETURN p",
            "MATCH (n) RETURN n",
        ):
            with pytest.raises(RefusedError, match="not exported"):
                shards.execute_query(query)


def test_a_worker_is_silent_on_a_shard_but_still_serves_a_call(db, start_worker):
    db.create([(0, 1), (2, 3)])
    start_worker()
    db.rows("CREATE (:GPartShard)")
    db.until("RETURN NOT EXISTS { (w:GPartWorker) WHERE w.aliveUntil > datetime() }")
    assert db.value("CALL gpart.partition.stats({parts: 2}) YIELD edgeCut RETURN edgeCut") == 0


def test_eight_threads_are_right_or_refused_through_a_refresh_and_a_restart(
    db, other_servers, ring
):
    def source_rows():
        return [db.driver.execute_query(FRIENDS, n=n).records for n in range(12)]

    exports, is_done = [source_rows()], False

    def ask(first):
        answers, n = [], first
        while not is_done:
            n = (n + 5) % 12
            try:
                answers.append((n, shards.execute_query(FRIENDS, n=n).records))
            except GPartError:
                time.sleep(0.2)
            time.sleep(0.05)
        return answers

    with connect(other_servers) as shards, ThreadPoolExecutor(8) as pool:
        asking = [pool.submit(ask, first) for first in range(8)]
        try:
            db.rows("MATCH (p:Person) SET p.name = p.name + '2', p.side = (p.n + 2) % 12 / 6")
            exports.append(source_rows())
            ring()
            before = commits(other_servers)
            other_servers[0].restart()
            assert [shards.execute_query(FRIENDS, n=n).records for n in range(12)] == exports[1]
        finally:
            is_done = True
        answers = [answer for thread in asking for answer in thread.result(timeout=120)]
    assert answers
    assert all(records in (exports[0][n], exports[1][n]) for n, records in answers)
    assert commits(other_servers) == before
