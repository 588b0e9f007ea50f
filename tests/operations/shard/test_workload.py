"""Workloads of queries with parameters, from the partition to the calls that shards answer."""

import json
from datetime import date

import numpy as np
import pytest

from gpart_neo4j import Shards, UsageError

pytestmark = pytest.mark.lane("shards")

FRIENDS = "MATCH (:Person {n: $n})-[:KNOWS]->()-[:KNOWS]->(f) RETURN f.n ORDER BY f.n"
COLLEAGUES = "MATCH (:Person {n: $n})-[:WORKS_WITH*1..2]-(c) WHERE $day > c.born RETURN c.n"


def entry(query, *keys, **more):
    return {"query": query, "parameters": [{"n": n, **more} for n in keys]}


@pytest.fixture
def rings(db):
    """Forty people who know their neighbours in a ring, and work with those of the same parity."""
    db.create([(i, (i + step) % 40) for i in range(40) for step in (1, 3)])
    db.rows(
        "MATCH (a:Person), (b:Person {n: (a.n + 2) % 40})"
        " SET a.born = date('2000-01-01') CREATE (a)-[:WORKS_WITH]->(b)"
    )
    return db


def test_the_reported_share_is_that_of_the_calls_that_one_shard_answers(gp, db, servers, tmp_path):
    rng = np.random.default_rng(0)
    db.create([(i, (i + step) % 60) for i in range(60) for step in rng.choice(9, 2, False) + 1])
    workload = [entry(FRIENDS, 0, 1, 2)]
    cut = gp.partition(parts=2, workload=workload, write_property="part", key_property="n")
    export = gp.shard_export(tmp_path, partition_property="part", max_overhead=0.4)
    uris = [each.uri for each in servers[1:]]
    gp.shard_deploy(tmp_path, to=uris, auth=db.auth)
    with Shards.connect(uris, auth=db.auth) as shards:
        counts = [shards.execute_query(FRIENDS, n=n).shard_count for n in range(60)]
    share = counts.count(1) / 60
    assert export.queries == [{"query": FRIENDS, "frequency": 1, "share": pytest.approx(share)}]
    assert cut.local_call_share < share < 1
    people = sum(each.value("MATCH (p:Person) RETURN count(p)") for each in servers[1:])
    assert people / 60 - 1 == pytest.approx(export.overhead)
    assert export.overhead <= 0.4


@pytest.mark.every_server
def test_the_cut_follows_calls_that_the_samples_lack_and_the_record_keeps_dates(
    gp, rings, tmp_path
):
    workload = [entry(COLLEAGUES, 0, day=date(2024, 1, 31))]
    cut = gp.partition(parts=2, workload=workload, write_property="part")
    assert rings.value("MATCH (a)-[:WORKS_WITH]->(b) WHERE a.part <> b.part RETURN count(*)") <= 4
    rings.rows("MATCH (p:Person {n: 5}) REMOVE p.part")
    assert gp.sync().nodes_added == 1
    assert gp.evaluate(partition_property="part").queries == cut.queries
    assert gp.evaluate(partition_property="part", workload=[]).queries is None

    export = gp.shard_export(tmp_path, partition_property="part", max_overhead=0)
    assert export.local_call_share == cut.local_call_share
    assert [each["name"] for each in export.left_out] == ["copies for the workload"]
    rings.rows("MATCH (p:Person {n: 0}) DETACH DELETE p")
    export = gp.shard_export(tmp_path, partition_property="part", overwrite=True)
    assert (export.queries, export.left_out[0]["name"]) == ([], COLLEAGUES)


def test_a_replica_is_at_home_where_its_calls_read(gp, cliques):
    cliques.rows(
        "UNWIND range(0, 3) AS n CREATE (c:Club {n: n})"
        " WITH c MATCH (p:Person) WHERE p.n / 10 = c.n CREATE (p)-[:IN]->(c)"
    )
    workload = [entry("MATCH (:Club {n: $n})<-[:IN]-(p) RETURN p", 0)]
    cut = gp.partition(parts=4, workload=workload, replicate_labels=["Club"], write_property="part")
    assert cliques.value("MATCH (p)-[:IN]->(c) WHERE p.part = c.part RETURN count(*)") == 40
    assert cut.local_call_share == 1


def test_paths_guide_copies_and_a_query_that_leaves_the_export_is_not_counted(gp, rings, tmp_path):
    rings.rows("MATCH (p:Person {n: 1}) CREATE (p)-[:OWNS]->(:Pet)")
    pets = "MATCH (:Person {n: $n})-[:OWNS]->(pet) RETURN pet"
    workload = ["MATCH p = ()<-[:KNOWS]-()<-[:KNOWS]-() RETURN p", entry(pets, 1)]
    cut = gp.partition(parts=2, node_labels=["Person"], workload=workload, write_property="part")
    export = gp.shard_export(tmp_path, partition_property="part", max_overhead=1)
    assert cut.local_path_share < cut.queries[0]["share"] < 1
    assert [each["share"] for each in export.queries] == [1, 0]
    assert "exported: OWNS" in export.left_out[-1]["reason"]


def test_a_literal_is_a_sample_like_any_other(gp, rings):
    rings.rows("MATCH (p:Person) SET p.half = p.n / 20")
    literal, given = FRIENDS.replace("$n", "7"), entry(FRIENDS, 7)
    shares = [
        gp.evaluate(partition_property="half", workload=[query]).local_call_share
        for query in (literal, given)
    ]
    assert 0.5 < shares[0] == shares[1] < 1


def test_a_query_with_only_literals_weights_the_cut(gp, cliques):
    """The smallest cut would separate these two, since their cliques are not neighbours."""
    cliques.rows("MATCH (a:Person {n: 5}), (b:Person {n: 25}) CREATE (a)-[:CALLS]->(b)")
    query = "MATCH (:Person {n: 5})-[:CALLS]->()-[:KNOWS]-(f) RETURN f.n"
    gp.partition(parts=2, workload=[query], write_property="part")
    assert cliques.value("MATCH (a)-[:CALLS]->(b) RETURN a.part = b.part")


def test_a_file_of_queries_has_their_parameters_in_comments(cli, rings, tmp_path):
    (tmp_path / "w.cypher").write_text(
        '// frequency: 3\n// parameters: {"n": 0, "day": {"$date": "2024-01-31"}}\n'
        f'// parameters: [{{"n": 1, "day": ";"}}]\n{COLLEAGUES};\n// parameters: {{"n": 2}}\n{FRIENDS}'
    )
    words = ("partition", "--parts", 2, "--workload", tmp_path / "w.cypher")
    result = json.loads(cli(*words, "--json").stdout)
    assert [len(each["parameters"]) for each in result["configuration"]["workload"]] == [2, 1]
    assert [each["frequency"] for each in result["queries"]] == [3, 1]
    assert FRIENDS in cli(*words).stdout


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (entry(FRIENDS, 77, 78), "matches nothing"),
        (entry(COLLEAGUES, 0, day=date(1990, 1, 1)), "matches nothing"),
        ("MATCH p = (:Person {n: 77})-->() RETURN p", "matches nothing"),
        (entry(COLLEAGUES, 0), "lacks the parameter 'day'"),
        (entry("MATCH (p:Person {n: $n}) SET p.seen = true RETURN p", 0), "writes"),
        (entry("MATCH (p:Person {n: $n} RETURN p", 0), "Invalid input"),
        (FRIENDS, "parameter"),
    ],
)
def test_a_faulty_query_is_named(gp, cliques, faulty, cause):
    with pytest.raises(UsageError, match=rf"query 2 of the `workload` \('MATCH .*{cause}"):
        gp.partition(parts=2, workload=[entry(FRIENDS, 9), faulty])
    assert cliques.value("MATCH (p) RETURN count(p.seen)") == 0
