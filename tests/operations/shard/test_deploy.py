"""Deploying an export to several real servers. `db` is the source, and the others hold shards."""

import json
import socket
import uuid
from functools import partial

import pytest

from gpart_neo4j import GPartError, RefusedError, Shards, UsageError
from gpart_neo4j.operations.shard import state
from gpart_neo4j.operations.shard.router import Router
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.write import shard
from tests.shards import commits, spelt_contents

NUMBER = "MATCH (s:GPartShard) RETURN s.shard"


@pytest.fixture
def export(gp, db, servers, tmp_path):
    """Exports a ring of twelve people in two halves, as it is at the time."""
    db.create([(i, (i + 1) % 12) for i in range(12)], side=[i // 6 for i in range(12)])
    keys = {"partition_property": "side", "key_property": "n", "overwrite": True}
    gp.shard_export(tmp_path / "shards", **keys)
    return partial(gp.shard_export, tmp_path / "shards", **keys)


@pytest.fixture
def deploy(gp, db, export, other_servers, tmp_path):
    to = [each.uri for each in other_servers]
    return partial(gp.shard_deploy, tmp_path / "shards", to=to, auth=db.auth)


def test_a_refresh_sends_only_what_changed_and_each_server_keeps_its_shard(
    db, other_servers, export, deploy, monkeypatch
):
    first, second = other_servers
    result = deploy()
    assert (result.nodes_created, result.relationships_created, result.differences) == (16, 14, [])
    assert [each.value(NUMBER) for each in other_servers] == [0, 1]
    own = "MATCH (p:Person&!GPartProxy) RETURN p.n ORDER BY p.n"
    assert first.rows(own) + second.rows(own) == db.rows(own)

    before = commits(other_servers)
    assert deploy(to=[second.uri, first.uri]).is_success
    assert commits(other_servers) == before

    db.rows("MATCH (p {n: 8}) SET p.name = 'new'")
    export()
    put, states = shard.ShardWriter.put_nodes, []

    def put_and_look(*arguments):
        states.append(state.read_state(Connection(second.driver)).is_finished)
        with pytest.raises(RefusedError):
            Router([Connection(each.driver) for each in other_servers])
        put(*arguments)

    monkeypatch.setattr(shard.ShardWriter, "put_nodes", put_and_look)
    result = deploy(to=[second.uri, first.uri])
    written = [(s.uri, s.nodes_changed, s.relationships_changed) for s in result.shards]
    assert (written, states) == ([(first.uri, 0, 0), (second.uri, 1, 0)], [False])
    assert second.value("MATCH (p {n: 8}) RETURN p.name") == "new"
    assert len({state.read_state(Connection(s.driver)).export_id for s in other_servers}) == 1


def test_wrong_targets_are_refused_before_anything_is_written(gp, db, servers, deploy):
    _, first, second = servers
    wrong = {
        "2 shards, but `to` names 1": [first.uri],
        "the same database": [first.uri, first.uri.replace("127.0.0.1", "localhost") + "/neo4j"],
        "the export's source": [first.uri, db.uri],
        "no database named 'other'": [first.uri, f"{second.uri}/other"],
        "must not hold credentials": [first.uri, second.uri.replace("//", "//neo4j:secret@")],
        f"{second.uri}, the database holds 1 nodes": [first.uri, second.uri],
    }
    second.rows("CREATE (:Audit)")
    before = commits(servers)
    for message, to in wrong.items():
        with pytest.raises(UsageError, match=message) as refusal:
            deploy(to=to)
        assert "secret" not in str(refusal.value)
    assert commits(servers) == before


def test_two_servers_with_one_shard_are_refused(other_servers, deploy):
    deploy()
    other_servers[1].rows("MATCH (s:GPartShard) SET s.shard = 0")
    with pytest.raises(UsageError, match="both hold shard 0"):
        deploy()
    other_servers[1].rows("MATCH (s:GPartShard) SET s.shard = 2")
    with pytest.raises(UsageError, match="only shards 0 to 1"):
        deploy()


def test_a_write_in_one_shard_holds_up_all_until_it_is_discarded(db, other_servers, export, deploy):
    deploy()
    db.rows("MATCH (p:Person) SET p.name = 'new'")
    export()
    other_servers[1].rows("MATCH (p {n: 8}) SET p.note = 'mine'")
    before = commits(other_servers)
    with pytest.raises(UsageError, match=f"{other_servers[1].uri}.*mine.*`discard_changes`"):
        deploy()
    assert commits(other_servers) == before
    assert deploy(discard_changes=True).is_success
    assert "mine" not in str(spelt_contents(other_servers[1]))


def test_the_command_keeps_additions_and_says_what_they_cost(
    db, other_servers, export, cli, tmp_path, monkeypatch
):
    first, second = other_servers
    monkeypatch.setenv("NEO4J_SHARD_PASSWORD", db.auth[1])
    command = ["shard", "deploy", tmp_path / "shards", "--to", first.uri, "--to", second.uri]
    assert cli(*command).exit_code == 0
    second.rows("CREATE (:Person {n: 99})")
    ran = cli(*command)
    assert ran.exit_code == 1
    assert "shard 1: created or edited" in ran.output
    assert "Routed queries are refused" in ran.output
    assert json.loads(cli(*command, "--discard-changes", "--json").stdout)["nodesDeleted"] == 1


def test_a_shard_gets_only_a_login_that_was_given_for_it(
    db, other_servers, deploy, tmp_path, monkeypatch
):
    """All three servers have one password, so a shard would accept the source's if it were sent."""
    first, second = other_servers
    with pytest.raises(GPartError, match=f"{first.uri} refused .* NEO4J_SHARD_PASSWORD"):
        deploy(auth=None)
    for name, server in [("a.env", first), ("b.env", second)]:
        (tmp_path / name).write_text(f"NEO4J_URI={server.uri}\nNEO4J_PASSWORD={db.auth[1]}\n")
    monkeypatch.setenv("NEO4J_PASSWORD", "for the source")
    monkeypatch.setenv("NEO4J_DATABASE", "source")
    result = deploy(to=[tmp_path / "a.env", tmp_path / "b.env"], auth=None)
    assert result.is_success
    assert db.auth[1] not in repr(result) + str(first.everything())


def test_a_query_that_borrows_a_new_label_leaves_the_shard_sealed(
    db, other_servers, export, deploy
):
    name = f"Far{uuid.uuid4().hex}"  # A server never forgets a token.
    db.rows(f"MATCH (a {{n: 7}}) CREATE (a)-[:{name}]->(:{name} {{n: 20, side: 1, {name}: 1}})")
    export()
    deploy()
    before = commits(other_servers)
    with Shards.connect([each.uri for each in other_servers], auth=db.auth) as shards:
        answer = shards.execute_query("MATCH (:Person {n: 5})-[*3]->(b) RETURN b.n ORDER BY b.n")
    assert ([n for (n,) in answer.records], answer.shard_count) == ([8, 20], 2)
    assert commits(other_servers) == before


START = "MATCH (p:Person {n: $n})"
NEAR = f"{START}-[*1..2]-(q) RETURN q, p.n / 3.0 AS third"
LISTED = f"{START}-[*1..2]-(q) RETURN collect(q.n) AS near"
TIED = f"{START}--(q) RETURN q.n ORDER BY q.side * 0 LIMIT 1"
IDS = f"{START} RETURN elementId(p)"


@pytest.fixture
def compare(deploy, tmp_path):
    """Deploys the export with a workload of `queries`, each called for nodes 2 and 5."""

    def run(*queries):
        path, samples = tmp_path / "shards" / "manifest.json", [{"n": 2}, {"n": 5}]
        workload = [{"query": query, "parameters": samples} for query in queries]
        path.write_text(json.dumps(json.loads(path.read_text()) | {"workload": workload}))
        result = deploy()
        counts = [(q.differing, q.inconclusive, q.refused, q.on_one_shard) for q in result.queries]
        return result, counts

    return run


def test_sample_calls_are_compared_with_a_source_that_may_have_changed(db, compare):
    result, counts = compare(NEAR, LISTED, IDS)
    assert counts == [(0, 0, 0, 1), (0, 0, 0, 1), (0, 0, 2, 0)]
    assert result.is_success
    assert "elementId" in result.left_out[-1]["reason"]
    db.rows("MATCH (p {n: 7}) SET p.name = 'new'")
    result, counts = compare(NEAR)
    assert (counts, result.is_success) == ([(0, 1, 0, 1)], True)
    assert "changed since the export" in result.left_out[-1]["reason"]


def test_wrong_rows_fail_the_deployment_and_a_tie_does_not(db, compare, monkeypatch):
    execute = Router.execute

    def otherwise(router, query, parameters):
        """Lose a row of one query, and break the other's tie the other way."""
        answer = execute(router, query.removesuffix(" LIMIT 1"), parameters)
        if query == TIED:
            answer.records[:] = [
                r for r in answer.records if [[*r]] != db.rows(query, **parameters)
            ]
        if query == NEAR and parameters["n"] == 5:
            answer.records.pop()
        return answer

    monkeypatch.setattr(Router, "execute", otherwise)
    result, [near, tied] = compare(NEAR, TIED)
    assert (near[:2], result.queries[0].differing_parameters) == ((1, 0), {"n": 5})
    assert (tied[:2], result.is_success) == ((0, 2), False)


def test_the_command_deploys_without_its_source(
    db, other_servers, compare, cli, tmp_path, monkeypatch
):
    compare(IDS)
    monkeypatch.setenv("NEO4J_SHARD_PASSWORD", db.auth[1])
    command = ["shard", "deploy", tmp_path / "shards", *(f"--to={s.uri}" for s in other_servers)]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ran = cli(*command, "--uri", f"bolt://127.0.0.1:{closed.getsockname()[1]}")
    assert ran.exit_code == 0
    assert "not compared: no Neo4j answers" in ran.stdout
