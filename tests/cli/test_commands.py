import json
import socket
import stat
import sys

import psutil
import pytest

from tests.graphs import write_folder


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--node-labels", "Persno"], 2, "no node has the label 'Persno'. Did you mean 'Person'?"),
        (["--relationship-types", "knows"], 2, "Did you mean 'KNOWS'?"),
        (["--node-weight-property", "nothing"], 2, "no node has the property 'nothing'"),
        (["--node-query", "MATCH (n:Person {n: -1}) RETURN n"], 2, "--node-query selects no nodes"),
        (["--node-query", "MATCH (n RETURN n"], 2, "--node-query failed"),
        (["--parts", 41], 2, "40 nodes cannot fill 41 parts. Lower --parts."),
        (["--database", "nowhere"], 2, "no database named 'nowhere'"),
        (["--device", "cuda:99"], 2, "--device is cuda:99"),
    ],
)
@pytest.mark.every_server
def test_a_wrong_call_gets_one_sentence_and_writes_nothing(cli, cliques, words, status, message):
    before = cliques.everything()
    result = cli("partition", "--parts", 2, "--write-property", "part", *words)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr.splitlines()[-1]
    assert cliques.everything() == before


@pytest.mark.every_server
def test_a_wrong_password_is_named_and_not_shown(cli, db, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", "hunter2")
    result = cli("results", "--uri", db.uri)
    assert result.exit_code == 1
    assert "refused the username or password" in result.stderr
    assert "hunter2" not in result.output


def test_a_wrong_address_is_named(cli):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = cli("results", "--uri", f"bolt://127.0.0.1:{deaf.getsockname()[1]}")
    assert result.exit_code == 1
    assert "no Neo4j answers at" in result.stderr


def test_an_env_file_names_the_server(cli, cliques, tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_HOME", str(tmp_path))
    (tmp_path / "aura.txt").write_text(
        f"# Saved from a console\r\nNEO4J_URI={cliques.uri}\r\nNEO4J_PASSWORD={cliques.auth[1]}\r\n"
    )
    result = cli("partition", "--parts", 4, "--json", "--env-file", tmp_path / "aura.txt")
    assert json.loads(result.stdout)["edgeCut"] == 4


def test_results_are_listed_and_removed(cli, cliques):
    cli("partition", "--parts", 4, "--write-property", "part")
    (listed,) = json.loads(cli("results", "--json").stdout)
    assert (listed["property"], listed["state"], listed["nodeCount"]) == ("part", "finished", 40)
    assert cli("results", "remove", "part").stdout == "Removed 40 values.\n"


@pytest.mark.every_server
def test_importing_twice_duplicates_nothing_and_a_broken_import_resumes(cli, db, tmp_path):
    edges = [(0, 1), (0, 1), (1, 0), (2, 2)]
    types = {"type": ["A", "A", "a/b", "A"], "cost": [1.5, 1.5, 2, 3]}
    folder = write_folder(tmp_path / "my-graph", edges, types, name=["x", None, "z"])
    stored = "MATCH (a:MyGraph)-[r]->(b) RETURN a.id, b.id, type(r), r.cost"
    expected = sorted([*edge, *rest] for edge, *rest in zip(edges, *types.values(), strict=True))
    created = []
    for damage in ("RETURN 1", "RETURN 1", "MATCH (n {id: 2}) DETACH DELETE n"):
        db.rows(damage)
        result = json.loads(cli("import", folder, "--json").stdout)
        created.append((result["nodesCreated"], result["relationshipsCreated"]))
        assert sorted(db.rows(stored)) == expected
    assert created == [(3, 4), (0, 0), (1, 1)]


def test_an_import_does_not_mix_with_other_data(cli, cliques, tmp_path):
    result = cli("import", write_folder(tmp_path, [(0, 1)], id=[0, 1]), "--label", "Person")
    assert result.exit_code == 2
    assert cliques.value("MATCH (p:Person) RETURN count(p)") == 40


def test_amazon_photo_imports_from_its_raw_files(cli, db, data):
    cli("import", "amazon-photo", "--root", data / "upstream", "--label", "Product")
    found = db.rows(
        "MATCH (p:Product) RETURN count(p), min(size(p.features)), count(DISTINCT p.category)"
    )
    assert found == [[7650, 745, 8]]


@pytest.mark.every_server
def test_the_server_is_private(cli, db):
    status = json.loads(cli("server", "status", "--json").stdout)
    listening = psutil.Process(status["pid"]).net_connections()
    assert {c.laddr.ip for c in listening} <= {"127.0.0.1", "::ffff:127.0.0.1"}
    if sys.platform != "win32":
        assert stat.S_IMODE(db.server.password_file.stat().st_mode) == 0o600
    assert db.auth[1] not in cli("server", "status").output
    assert db.value("SHOW SETTINGS 'dbms.usage_report.enabled' YIELD value") == "false"


def test_sync_says_so_when_no_node_moves(cli, cliques):
    cli("partition", "--parts", 4, "--write-property", "part")
    assert "moves: none}" in cli("sync").stdout
