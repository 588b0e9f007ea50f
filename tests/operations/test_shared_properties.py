"""Results that share a property with each other, or with what an earlier run left."""

import pytest

from gpart_neo4j import UsageError
from tests.graphs import communities, noisy_features

PART = {"write_property": "part", "method": "multilevel", "concurrency": 1}
PARTS = "MATCH (p:Person) RETURN p.n, p.part"


def reasons(result):
    return {each["name"]: each["reason"] for each in result.left_out}


@pytest.fixture
def clubs(cliques):
    """Two of the four cliques are a club."""
    cliques.rows("MATCH (p:Person) SET p:$(CASE WHEN p.n < 20 THEN 'Member' ELSE 'Guest' END)")
    return cliques


def test_evaluate_says_when_it_scores_several_results_as_one(gp, clubs):
    for label in ("Member", "Guest"):
        made = gp.partition(parts=2, node_labels=[label], **PART)
        assert not made.left_out
    reason = reasons(gp.evaluate(partition_property="part"))["the 2 results in 'part'"]
    assert "20 nodes from partition on :Member, 20 nodes from partition on :Guest" in reason
    alone = gp.evaluate(partition_property="part", node_labels=["Guest"])
    assert (alone.edge_cut, alone.left_out) == (made.edge_cut, [])


def test_the_rest_of_a_partition_stays_until_the_user_lets_it_move(gp, clubs):
    gp.partition(parts=4, **PART)
    fewer = gp.partition(parts=2, node_labels=["Member"], **PART)
    assert "keep the 'part' of an earlier run" in reasons(fewer)["20 nodes"]
    assert "the 2 results in 'part'" in reasons(gp.evaluate(partition_property="part"))
    before = dict(clubs.rows(PARTS))
    for _ in range(2):
        result = gp.sync()
        assert (result.node_properties_written, dict(clubs.rows(PARTS))) == (0, before)
        assert reasons(result)["the balance"].startswith("for 'part', a newer result took")
    clubs.rows("MATCH (p {n: 30}) CREATE (:Person:Guest {n: 40})-[:KNOWS]->(p)")
    assert (gp.sync().node_properties_written, gp.sync().node_properties_written) == (1, 0)
    assert "the balance" not in reasons(gp.sync(max_moves=1))
    sizes = gp.evaluate(partition_property="part", node_labels=["Guest"]).part_sizes
    assert (len(sizes), max(sizes)) == (4, 6)


@pytest.mark.parametrize(
    "change",
    [
        "MATCH (p {n: 0}) CREATE (:Person:Member {n: 40})-[:KNOWS]->(p)",
        "MATCH (p:Person) WHERE p.n < 3 REMOVE p:Member",
        "MATCH (p:Person) SET p:Member",
    ],
)
def test_a_dry_run_reports_what_the_real_run_does(gp, clubs, change):
    gp.partition(parts=2, **PART)
    gp.partition(parts=2, node_labels=["Member"], **PART)
    clubs.rows(change)
    tried, done = gp.sync(dry_run=True), gp.sync()
    assert (tried.results, tried.left_out) == (done.results, done.left_out)


def test_a_dry_run_names_an_input_that_the_real_run_would_change_first(gp, cliques):
    gp.partition(parts=2, **PART)
    gp.partition(parts=2, **PART | {"write_property": "side"}, balance_by="part")
    cliques.rows("MATCH (p {n: 0}) CREATE (:Person {n: 40})-[:KNOWS]->(p)")
    assert reasons(gp.sync(dry_run=True))["the new values of 'part'"].startswith("for 'side', ")


@pytest.mark.parametrize(
    "reading", [{"balance_by": "part"}, {"node_query": "MATCH (n) WHERE n.part >= 0 RETURN n"}]
)
def test_one_sync_brings_a_result_that_reads_another_up_to_date(gp, cliques, reading):
    gp.partition(parts=2, **PART)
    gp.partition(parts=2, **PART | {"write_property": "side"}, **reading)
    cliques.rows("MATCH (p {n: 0}) CREATE (:Person {n: 40})-[:KNOWS]->(p)")
    result = gp.sync()
    assert (result.nodes_added, result.left_out) == (2, [])
    assert [entry["property"] for entry in result.results] == ["part", "side"]


def test_sync_balances_around_corrections_from_a_data_frame(gp, cliques):
    nodes = gp.partition(parts=4, key_property="n", **PART).nodes
    moved = nodes[nodes.partitionId == 0].head(3).assign(part=3)[["n", "part"]]
    gp.write(moved, properties=["part"], key_property="n", overwrite=True)
    with pytest.raises(UsageError, match="put by hand"):
        gp.sync(parts=3)
    synced, scored = gp.sync(), gp.evaluate(partition_property="part")
    assert (synced.nodes_edited, synced.results[0]["edgeCut"]) == (3, scored.edge_cut)
    assert scored.part_sizes == [10] * 4
    assert gp.remove_result("part") == 37
    assert cliques.rows("MATCH (p {part: 3}) RETURN p.n ORDER BY p.n") == [[n] for n in moved.n]


def test_recorded_groups_that_no_node_is_in_any_more_are_named(gp, cliques):
    cliques.rows("MATCH (p:Person) WHERE p.n < 2 SET p.rare = true")
    gp.partition(parts=2, balance_by="rare", **PART)
    cliques.rows("MATCH (p:Person) REMOVE p.rare")
    for result in (gp.sync(), gp.evaluate(partition_property="part")):
        assert "in no group" in reasons(result)["40 nodes"]
    with pytest.raises(UsageError, match="has the property 'rare'"):
        gp.evaluate(partition_property="part", balance_by="rare")


def test_nodes_that_a_query_no_longer_selects_are_named(gp, clubs):
    keys = PART | {"parts": 2, "node_query": "MATCH (n:Member) RETURN n"}
    gp.partition(**keys)
    clubs.rows("MATCH (p:Person) WHERE p.n < 4 REMOVE p:Member")
    for result in (gp.sync(), gp.partition(**keys)):
        assert "keep the 'part' of an earlier run" in reasons(result)["4 nodes"]


def test_a_rerun_names_the_properties_that_it_no_longer_writes(gp, db):
    y, edges = communities(60, 2)
    db.create(edges, team=y.tolist(), x=noisy_features(y, 2).tolist())
    keys = {"target_property": "team", "method": "gcn", "epochs": 1, "write_property": "guess"}
    gp.classify(**keys, predicted_probability_property="p", model_name="m")
    assert "does not write it" in reasons(gp.classify(**keys))["p"]
    keys = {"model_name": "m", "write_property": "guess"}
    assert "p" in reasons(gp.predict(**keys, predicted_probability_property="q"))
    assert reasons(gp.predict(**keys, predicted_probability_property="p")).keys() == {"q"}


@pytest.mark.every_server
def test_a_spelling_hint_offers_only_the_users_own_names(gp, cliques):
    cliques.rows("MATCH (p:Person)-[r]->() SET p.load = 1, r.cost = 1")
    gp.partition(parts=2, **PART)

    def refusal(**keys):
        with pytest.raises(UsageError, match="has the property") as caught:
            gp.partition(parts=2, **keys)
        return str(caught.value)

    for key in ("balance_by", "key_property", "relationship_weight_property"):
        assert "Did you mean" not in refusal(**{key: "labelSet"})
    # The database knows this name, so it is refused only after the read.
    for key in ("balance_by", "relationship_weight_property"):
        assert "Did you mean" not in refusal(**{key: "nodeLabels"})
    assert "Did you mean 'load'" in refusal(balance_by="laod")
    assert "Did you mean 'cost'" in refusal(relationship_weight_property="costs")
