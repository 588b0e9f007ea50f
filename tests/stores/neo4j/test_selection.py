"""What is pulled equals what Cypher finds."""

import numpy as np
import pytest

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.stores.neo4j.driver import user_query
from gpart_neo4j.stores.neo4j.driver.commits import last_commit
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.read import nodes

pytestmark = pytest.mark.every_server

CUT = "MATCH (a)-[r]->(b) WHERE a.part <> b.part RETURN "


@pytest.fixture
def tangle(db):
    """Two labels and two types, with loops, parallel relationships and gaps in the ids."""
    rng = np.random.default_rng(0)
    db.create([*rng.integers(300, size=(1500, 2)), (1, 1), (2, 3), (2, 3), (3, 2)])
    db.rows("MATCH (p:Person) WHERE p.n % 7 = 6 DETACH DELETE p")
    db.rows("MATCH (p:Person) WHERE p.n % 5 = 0 SET p:Firm REMOVE p:Person")
    db.rows("MATCH (a)-[:KNOWS]->(b) WHERE a.n % 3 = 0 CREATE (b)-[:PAYS {sum: a.n / 4.0}]->(a)")
    return db


@pytest.mark.parametrize("method", ["auto", "metis", "multilevel"])
def test_the_reported_cut_equals_the_cut_that_cypher_counts(gp, tangle, method):
    result = gp.partition(parts=5, method=method, write_property="part")
    assert result.edge_cut == tangle.value(CUT + "count(r)")
    sizes = tangle.rows("MATCH (n:Person|Firm) RETURN n.part AS part, count(*) ORDER BY part")
    assert sizes == [[part, size] for part, size in enumerate(result.part_sizes)]
    assert result.node_properties_written == result.node_count == sum(result.part_sizes)
    assert gp.evaluate(partition_property="part").edge_cut == result.edge_cut


def test_a_weighted_cut_equals_cyphers_sum(gp, tangle):
    weights = {"relationship_weight_property": "sum", "relationship_type_weights": {"KNOWS": 3}}
    result = gp.partition(parts=3, write_property="part", **weights)
    assert result.edge_cut == pytest.approx(tangle.value(CUT + "sum(coalesce(r.sum, 3))"))


@pytest.mark.parametrize("small_chunks", [False, True])
@pytest.mark.parametrize(
    ("keys", "condition"),
    [
        ({}, "true"),
        ({"node_labels": ["Firm"]}, "a:Firm AND b:Firm"),
        (
            {"node_labels": ["Person"], "relationship_types": ["PAYS"]},
            "a:Person AND b:Person AND r:PAYS",
        ),
        ({"node_query": "MATCH (n) WHERE n.n < 90 RETURN n // small"}, "a.n < 90 AND b.n < 90"),
        (
            {"relationship_query": "MATCH (source)-->(target:Firm) RETURN source, target"},
            "b:Firm",
        ),
    ],
)
def test_the_selected_relationships_are_those_that_cypher_matches(
    gp, tangle, monkeypatch, keys, condition, small_chunks
):
    if small_chunks:
        monkeypatch.setattr(nodes, "VALUES_PER_CHUNK", 100)
        monkeypatch.setattr(nodes, "_IDS_PER_SCAN", 100)
        monkeypatch.setattr(user_query, "_MAX_COLLECTED", 50)
    data = gp.to_pyg(key_property="n", **keys)
    expected = tangle.rows(f"MATCH (a)-[r]->(b) WHERE {condition} RETURN a.n, b.n")
    assert sorted(data.n[data.edge_index].T.tolist()) == sorted(expected)


def test_without_a_write_property_the_database_is_only_read(gp, cliques):
    before = last_commit(connection := Connection(cliques.driver))
    result = gp.partition(parts=4)
    assert before
    assert last_commit(connection) == before
    ids = cliques.rows("MATCH (p:Person) RETURN elementId(p), p.n / 10")
    assert result.nodes.groupby(result.nodes.nodeId.map(dict(ids))).partitionId.nunique().max() == 1


def test_a_row_starts_with_the_key_of_its_labels_constraint(gp, cliques):
    cliques.rows("CREATE CONSTRAINT FOR (p:Person) REQUIRE p.n IS UNIQUE")
    assert list(gp.partition(parts=2).nodes.columns) == ["n", "partitionId"]


def test_a_query_that_writes_is_refused(gp, cliques):
    with pytest.raises(UsageError, match="must only read"):
        gp.partition(parts=2, node_query="MATCH (n) DETACH DELETE n RETURN n")
    assert cliques.value("MATCH (n) RETURN count(n)") == 40


def test_a_driver_that_was_lent_stays_open(cliques):
    with GPart(cliques.driver) as client:
        assert client.partition(parts=4).edge_cut == 4
    assert cliques.value("RETURN 1") == 1


@pytest.mark.parametrize(
    ("excluded", "left"), [(["PAYS"], "r:KNOWS"), (["PAYS", "KNOWS"], "false")]
)
def test_excluded_relationship_types_are_left_out_and_named(gp, tangle, excluded, left):
    result = gp.partition(parts=2, exclude_relationship_types=excluded)
    assert result.relationship_count == tangle.value(
        f"MATCH ()-[r]->() WHERE {left} RETURN count(r)"
    )
    assert [each["name"] for each in result.left_out][: len(excluded)] == excluded
    with pytest.raises(UsageError, match="Did you mean 'PAYS'"):
        gp.partition(parts=2, exclude_relationship_types=["PAY"])


def test_a_selection_with_no_relationships_says_why_its_cut_is_nothing(cli, db):
    db.rows("UNWIND range(1, 6) AS i CREATE (:Person)-[:BOUGHT]->(:Product)")
    printed = cli("partition", "--parts", 2, "--node-labels", "Person").stdout
    assert "no selected relationship has both of its ends among the selected nodes" in printed
    assert "Left out" not in cli("partition", "--parts", 2).stdout


def test_times_at_the_ends_of_their_range_are_features_like_any_other(gp, db):
    db.rows(
        "UNWIND range(0, 59) AS i WITH i, i % 2 = 0 AS open CREATE (:Contract {open: open, n: i,"
        " until: CASE WHEN open THEN datetime('9999-12-31T23:59:59-05:00') ELSE datetime() + duration({days: i}) END,"
        " since: [date('-999999999-01-01'), date('+999999999-12-31'), date()][i % 3],"
        " days: [date('+12345-01-01')], term: duration({days: 10000000000 * i})})"
    )
    keys = {"target_property": "open", "feature_properties": ["until", "since", "days", "term"]}
    assert gp.classify.estimate(**keys).node_count == 60
    assert gp.classify(**keys, quality="fast").metrics["test"]["accuracy"] == 1
