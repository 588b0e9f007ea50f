"""Deploying an export to several real servers. `db` is the source, and the others hold shards."""

import json
from functools import partial

import pytest

from gpart_neo4j import GPartError, UsageError
from gpart_neo4j.operations.shard import state
from gpart_neo4j.stores.neo4j.driver.commits import last_commit
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.write import shard
from tests.shards import spelt_contents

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


def commits(databases):
    return [last_commit(Connection(each.driver)) for each in databases]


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
