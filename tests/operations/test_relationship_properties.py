"""Relationship properties as inputs, from either store to saved models."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import columns
from gpart_neo4j.operations.classify import CLASSIFY
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import NodeSelection, Request
from tests.graphs import write_folder
from tests.ranks import run_on_threads

PEOPLE = 200
RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=PEOPLE)
EDGES = np.c_[np.arange(3 * PEOPLE) % PEOPLE, RNG.integers(PEOPLE, size=3 * PEOPLE)]
AMOUNT = RNG.normal(3 * Y[EDGES[:, 0]])
KEYS = {"target_property": "y", "method": "sage", "epochs": 30, "hidden_size": 16}


def payments(folder, **edge_columns):
    """Only the amounts that a person pays tell their class."""
    write_folder(folder, EDGES, edge_columns, y=Y, part=np.arange(PEOPLE) % 2)
    return GPart.from_files(folder)


def test_a_class_is_learnt_from_relationships_and_the_model_needs_them(tmp_path):
    gp = payments(tmp_path / "a", amount=AMOUNT, serial=np.arange(len(EDGES)))
    result = gp.classify(**KEYS, model_name="amounts", replace_model=True)
    assert result.metrics["test"]["accuracy"] > 0.9
    assert result.relationship_properties == ["amount"]
    assert "serial" in [entry["name"] for entry in result.left_out]
    pd.testing.assert_frame_equal(gp.predict(model_name="amounts").nodes, result.nodes)
    changes = [{}, {"amount": 0.0}, {"amount": [f"{one} EUR" for one in AMOUNT]}]
    for number, changed in enumerate(changes):
        with pytest.raises(UsageError, match="the relationship property 'amount'"):
            payments(tmp_path / f"b{number}", **changed).predict(model_name="amounts")


def test_ranks_learn_from_relationships_that_cross_between_them(tmp_path):
    gp, keys = payments(tmp_path / "a", amount=AMOUNT), {"partition_property": "part"}
    result = run_on_threads(CLASSIFY, gp, **KEYS, **keys, model_name="on-ranks")
    assert result.metrics["test"]["accuracy"] > 0.9
    pd.testing.assert_frame_equal(result.nodes, gp.predict(model_name="on-ranks").nodes, atol=1e-4)


@pytest.mark.parametrize(
    ("words", "used"),
    [
        (["--relationship-properties", "[]"], []),
        (["--relationship-properties", "fee"], ["fee"]),
        (["--exclude-properties", "fee"], ["amount"]),
    ],
)
def test_keys_choose_the_properties(cli, tmp_path, words, used):
    payments(tmp_path / "a", amount=AMOUNT, fee=AMOUNT**2)
    quick = ["--target-property", "y", "--method", "sage", "--epochs", "1", "--json"]
    result = cli("classify", "--graph", tmp_path / "a", *quick, *words)
    assert json.loads(result.stdout)["relationshipProperties"] == used


def test_a_misspelt_property_is_refused(tmp_path):
    with pytest.raises(UsageError, match="Did you mean 'amount'"):
        payments(tmp_path / "a", amount=AMOUNT).classify(**KEYS, relationship_properties=["amuont"])


@pytest.mark.every_server
@pytest.mark.parametrize("label", ["Person", "Few"])
def test_each_value_from_neo4j_lands_on_its_relationship(db, gp, monkeypatch, label):
    monkeypatch.setattr(nodes, "VALUES_PER_CHUNK", 500)
    values = {"n": 3, "f": 0.5, "odd `name`": "a", "list": [1, 2], "day": date(2024, 1, 31)}
    rng = np.random.default_rng(0)
    stored = [
        {k: v for k, v in (values | {"n": row}).items() if row > 300 and rng.random() < 0.5}
        for row in range(len(EDGES))
    ]
    db.create(EDGES[:0], id=range(PEOPLE))
    db.rows("MATCH (n:Person) WHERE n.id % 5 = 0 SET n:Few")
    db.rows(
        "UNWIND $rows AS row MATCH (a:Person {id: row[0]}), (b:Person {id: row[1]})"
        " CREATE (a)-[r:PAYS]->(b) SET r = row[2]",
        rows=[[*ends, own] for ends, own in zip(EDGES.tolist(), stored, strict=True)],
    )
    request = Request(
        NodeSelection((label,)), properties=("id",), optional_relationship_properties=None
    )
    with gp._store.open(request) as snapshot:
        graph = materialize(snapshot.reader)
    ids, found = graph.properties["id"], [{} for _ in graph.source]
    for name, column in sorted(graph.relationship_properties.items()):
        for row in np.flatnonzero(columns.present(column)):
            found[row][name] = columns.as_list(column)[row]
    read = zip(ids[graph.source].tolist(), ids[graph.target].tolist(), found, strict=True)
    expected = [
        (a, b, dict(sorted(own.items())))
        for (a, b), own in zip(EDGES.tolist(), stored, strict=True)
        if {a, b} <= {*ids}
    ]
    assert sorted(map(repr, read)) == sorted(map(repr, expected))


def test_in_neo4j_a_key_of_relationships_is_left_out_and_sync_follows_their_values(db, gp):
    db.create(EDGES[:0], y=[*Y[:-1].tolist(), None])
    db.rows("CREATE CONSTRAINT FOR ()-[r:PAYS]-() REQUIRE r.ref IS UNIQUE")
    db.rows(
        "UNWIND range(0, size($ends) - 1) AS i"
        " MATCH (a:Person {n: $ends[i][0]}), (b:Person {n: $ends[i][1]})"
        " CREATE (a)-[:PAYS {amount: $amounts[i], ref: i * i}]->(b)",
        ends=EDGES.tolist(),
        amounts=AMOUNT.tolist(),
    )
    result = gp.classify(**KEYS, write_property="guess")
    assert result.relationship_properties == ["amount"]
    assert {"name": "ref", "reason": "on :PAYS relationships, it is their key"} in result.left_out
    last = f"MATCH (p:Person {{n: {PEOPLE - 1}}})"
    assert db.value(f"{last} RETURN p.guess") == Y[-1]
    db.rows(f"{last}-[r]->() SET r.amount = $amount", amount=3.0 * int(1 - Y[-1]))
    gp.sync()
    assert db.value(f"{last} RETURN p.guess") == 1 - Y[-1]
