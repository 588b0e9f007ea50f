"""`gpart sync --watch`. Each test acts during the pauses, and then presses Ctrl-C."""

import json
from types import SimpleNamespace

import pytest

from gpart_neo4j.cli import watching

NEWCOMER = "MATCH (p:Person {n: 0}) CREATE (:Person {n: 40, load: 1})-[:KNOWS]->(p)"


@pytest.fixture
def watch(cli, monkeypatch):
    """Runs the command with one action in each pause, and returns its result and the pauses."""

    def watch(actions, *words):
        pauses = []

        def sleep(seconds):
            if len(pauses) == len(actions):
                raise KeyboardInterrupt
            actions[len(pauses)]()
            pauses.append(seconds)

        monkeypatch.setattr(watching, "time", SimpleNamespace(sleep=sleep))
        return cli("sync", "--watch", "--json", *words), pauses

    return watch


def summaries(text):
    """The JSON documents that follow one another in the text."""
    while text := text.lstrip():
        summary, end = json.JSONDecoder().raw_decode(text)
        yield summary
        text = text[end:]


def test_each_round_writes_what_has_changed_since_the_last(gp, cliques, watch):
    gp.partition(parts=4, write_property="part")
    result, pauses = watch([lambda: cliques.rows(NEWCOMER), lambda: None], "--interval", 2.5)
    assert [summary["nodesAdded"] for summary in summaries(result.stdout)] == [0, 1, 0]
    assert cliques.value("MATCH (p:Person) RETURN count(p.part)") == 41
    assert pauses == [2.5, 2.5]
    assert (result.exit_code, result.stderr.split()[-1]) == (1, "Aborted!")


def test_a_result_that_fails_costs_only_that_round(gp, cliques, watch):
    cliques.rows("MATCH (p:Person) SET p.load = 1")
    gp.partition(parts=4, write_property="part", node_weight_property="load")
    cliques.rows(NEWCOMER.replace("load: 1", "load: -1"))
    result, _ = watch([lambda: cliques.rows("MATCH (p:Person) SET p.load = 1")])
    assert result.stderr.count("Trying again") == 1
    assert cliques.value("MATCH (p:Person) RETURN count(p.part)") == 41


def test_a_wrong_call_is_not_repeated(gp, cliques, watch):
    gp.partition(parts=4, write_property="part")
    result, pauses = watch([lambda: None], "--write-property", "prat")
    assert (result.exit_code, pauses) == (2, [])
