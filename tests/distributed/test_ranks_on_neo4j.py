"""Two ranks on one database."""

import numpy as np
import pytest

from gpart_neo4j.operations.classify import CLASSIFY
from gpart_neo4j.operations.partition import PARTITION
from tests.graphs import communities, noisy_features
from tests.ranks import run_on_threads, torchrun


@pytest.fixture
def people(db):
    """The second half has no class yet. Ten places are context."""
    y, edges = communities()
    known = [int(c) if i < 300 else None for i, c in enumerate(y)]
    part = (np.arange(600) % 4).tolist()
    db.create(edges, y=known, x=noisy_features(y, 1).tolist(), part=part)
    db.rows("MATCH (p:Person) WHERE p.n < 10 CREATE (p)-[:IN]->(:Place {part: 3})")
    return db


def test_each_rank_writes_its_own_answers_under_one_record(gp, people):
    keys = {"target_property": "y", "feature_properties": ["x"], "quality": "fast"}
    result = run_on_threads(CLASSIFY, gp, **keys, write_property="guess")
    assert (result.node_count, result.relationship_count) == (610, 1810)
    assert result.node_properties_written == people.value("MATCH (n) RETURN count(n.guess)") == 600
    assert people.value("MATCH (p:Person) RETURN avg(toInteger(p.guess = p.n % 3))") > 0.9
    assert [(r.state, r.node_count) for r in gp.results()] == [("finished", 600)]
    assert gp.remove_result("guess") == 600


@pytest.mark.parametrize("query", [None, "MATCH (source)-->(target) RETURN source, target"])
def test_ranks_write_one_partition_whose_cut_cypher_counts(gp, people, query):
    keys = {"parts": 3, "write_property": "shard", "relationship_query": query}
    run_on_threads(PARTITION, gp, **keys)
    people.rows("MATCH (p:Person) WHERE p.n < 6 SET p.shard = (p.shard + 1) % 3")
    pins = "MATCH (p:Person) WHERE p.n < 6 RETURN p.shard ORDER BY p.n"
    pinned = people.rows(pins)
    result = run_on_threads(PARTITION, gp, **keys)
    assert (result.node_count, result.relationship_count, result.nodes_edited) == (610, 1810, 6)
    assert people.rows(pins) == pinned
    cut = people.value("MATCH (a)-[r]->(b) WHERE a.shard <> b.shard RETURN count(r)")
    assert result.edge_cut == cut < 250
    assert max(result.part_sizes) <= 1.03 * 204
    ((state, count, facts),) = [(r.state, r.node_count, r.facts) for r in gp._store.results()]
    assert (state, count, facts["relationshipCount"]) == ("finished", 610, 1810)


def test_ranks_spread_a_label_that_only_one_of_them_reads(gp, people):
    people.rows("MATCH (p:Person) WHERE p.n % 3 = 0 AND p.n < 36 SET p:Author")
    keys = {"parts": 3, "balance_by": "labels", "quality": "fast", "write_property": "shard"}
    run_on_threads(PARTITION, gp, **keys)
    assert people.value("MATCH (p:Author) WITH p.shard AS s, count(*) AS n RETURN max(n)") == 4


def test_ranks_leave_out_predicted_links(gp, people):
    keys = {"quality": "fast", "top_k": 1, "feature_properties": [], "time_limit": 1}
    assert gp.predict_links(**keys, write_relationship_type="MAYBE").relationships_written
    result = run_on_threads(PARTITION, gp, parts=2)
    assert result.relationship_count == 1810
    assert "MAYBE" in [own["name"] for own in result.left_out]


def test_a_value_in_one_ranks_way_stops_both_before_either_writes(people):
    people.rows("MATCH (p:Person {n: 3}) SET p.guess = 'mine'")
    before = people.everything()
    keys = ["--target-property", "y", "--partition-property", "part"]
    done = torchrun("classify", *keys, "--write-property", "guess")
    assert done.returncode != 0
    assert "1 nodes already have a 'guess'" in done.stderr
    assert people.everything() == before


def test_two_ranks_are_as_accurate_as_one_process(gp, data):
    gp.import_graph(source=data / "amazon-photo")
    gp.partition(parts=8, write_property="part", concurrency=1)
    keys = {"target_property": "category", "split_property": "split", "partition_property": "part"}
    keys["quality"] = "fast"
    alone = gp.classify(**keys, concurrency=1).metrics["test"]["accuracy"]
    assert run_on_threads(CLASSIFY, gp, **keys).metrics["test"]["accuracy"] > alone - 0.005
