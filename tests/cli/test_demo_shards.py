"""`gpart demo shards`, and the servers that it starts."""

import os
import re

import psutil
import pytest

from gpart_neo4j.cli.demo_shards import show


def assert_shown(output):
    tables = re.findall(r"from the shards +from the source\n((?:  \S.*\n)+)", output)
    rows = [re.split(" {2,}", row.strip()) for table in tables for row in table.splitlines()]
    assert len(tables) == 4
    assert all(routed == direct for routed, direct in rows)
    assert rows[-1][0].startswith("2026-12-31")
    assert {"1", "2"} == {*re.findall(r"shards used: (\d)", output)}
    assert "Refused: " in output


def test_the_demo_shows_equal_rows_a_refusal_and_a_refresh(servers, tmp_path, capsys):
    source, *shards = servers
    show(source.uri, [each.uri for each in shards], source.auth, tmp_path)
    assert_shown(capsys.readouterr().out)


@pytest.mark.skipif("GPART_SLOW_TESTS" not in os.environ, reason="set GPART_SLOW_TESTS to run it")
def test_the_command_leaves_no_data_and_no_server(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_HOME", str(tmp_path))
    assert_shown(cli("demo", "shards").stdout)
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == []
    commands = [p.cmdline() for p in psutil.Process().children() if p.status() != "zombie"]
    assert str(tmp_path) not in str(commands)
