import json

import numpy as np
import pytest

from gpart_neo4j import UsageError
from tests.graphs import communities, noisy_features

PARTS = "MATCH (p:Person) RETURN p.n, p.part"
LAST_COMMIT = "SHOW DATABASE neo4j YIELD lastCommittedTxn RETURN lastCommittedTxn"


@pytest.fixture
def town(db, gp):
    y, edges = communities(800, 4)
    db.create(
        edges,
        team=[c if i % 5 else None for i, c in enumerate(y.tolist())],
        x=noisy_features(y, 2).tolist(),
    )
    gp.partition(parts=4, write_property="part")
    return db


def grow(db, friends):
    db.rows(
        "MATCH (p:Person) WHERE p.n IN $friends CREATE (:Person {n: 1000 + p.n, x: p.x})-[:KNOWS]->(p)",
        friends=friends,
    )


def moved(before, after):
    return sum(after.get(n, part) != part for n, part in before.items())


def test_an_unchanged_graph_is_not_written_to(gp, town):
    gp.classify(
        target_property="team",
        quality="fast",
        write_property="guess",
        predicted_probability_property="p",
        device="cpu",
    )
    before = town.everything()
    result = gp.sync(device="cpu")
    assert (result.node_properties_written, len(result.results), result.node_count) == (0, 2, 1600)
    assert town.everything() == before


def test_new_nodes_join_their_neighbours_and_only_changes_are_written(gp, town):
    before = dict(town.rows(PARTS))
    grow(town, list(range(8)))
    town.rows("MATCH (p:Person) WHERE 790 <= p.n < 800 DETACH DELETE p")
    rehearsal = gp.sync(dry_run=True)
    assert (
        rehearsal.nodes_added,
        town.value("MATCH (p:Person) WHERE p.part IS NULL RETURN count(p)"),
    ) == (8, 8)
    result, after = gp.sync(), dict(town.rows(PARTS))
    assert result.nodes_moved == moved(before, after) <= 0.02 * 790
    assert result.node_properties_written == 8 + result.nodes_moved
    assert sum(after[1000 + n] == after[n] for n in range(8)) >= 7
    assert result.results[0]["edgeCut"] == gp.evaluate(partition_property="part").edge_cut
    assert gp.sync().node_properties_written == 0


def test_balance_is_restored_unless_the_users_limit_forbids_it(gp, town):
    town.rows("MATCH (p:Person {part: 0}) WITH p LIMIT 150 DETACH DELETE p")
    before = town.everything()
    with pytest.raises(UsageError, match=r"takes \d+ moves.*max_moves"):
        gp.sync(max_moves=0.01)
    assert town.everything() == before
    sizes = np.array(gp.evaluate(partition_property="part").part_sizes)
    assert gp.sync().nodes_moved <= 1.2 * (sizes - 167).clip(min=0).sum()
    assert gp.evaluate(partition_property="part").imbalance <= 0.03


@pytest.mark.parametrize("parts", [3, 5])
def test_the_number_of_parts_can_change(gp, town, parts):
    assert gp.sync(parts=parts).nodes_moved <= 800 * 2 / max(4, parts)
    scored = gp.evaluate(partition_property="part")
    assert (scored.part_ids, scored.imbalance <= 0.03) == (list(range(parts)), True)
    assert gp.sync().node_properties_written == 0


def test_partitioning_again_keeps_the_parts_numbers(gp, town):
    before = dict(town.rows(PARTS))
    gp.partition(parts=4, write_property="part", method="metis", random_seed=7)
    assert moved(before, dict(town.rows(PARTS))) < 80


def test_a_prediction_is_kept_current_by_a_model_that_was_never_named(gp, town, start_worker):
    gp.classify(target_property="team", quality="fast", epochs=30, write_property="guess")
    grow(town, list(range(1, 5)))
    start_worker()
    assert (
        town.value("CALL gpart.sync({writeProperty: 'guess'}) YIELD nodesAdded RETURN nodesAdded")
        == 4
    )
    assert town.value("MATCH (p) WHERE p.n > 999 AND p.guess = p.n % 4 RETURN count(p)") >= 3
    assert town.value("MATCH (m:GPartModel) RETURN count(m)") == 1
    assert town.rows("CALL gpart.listModels()") == []
    assert gp.results()[-1].configuration["targetProperty"] == "team"


@pytest.mark.every_server
def test_a_workload_moves_the_cut_off_its_paths(cli, db, tmp_path):
    db.create([(i, (i + 1) % 40) for i in range(40)])
    (tmp_path / "w.cypher").write_text(
        "// frequency: 9\nMATCH p = (a)-->() WHERE NOT a.n IN [6, 26] AND ';' <> '' RETURN p;\n\n"
        "// A rare one; it has no frequency.\nMATCH path = ({n: 6})-->() RETURN path;\n"
    )
    workload = ("--workload", tmp_path / "w.cypher", "--json")
    # Without any slack, a partitioner could not move one of the ring's two cuts at a time.
    cli("partition", "--parts", 2, "--imbalance", 0.2, "--write-property", "part", *workload)
    assert db.rows("MATCH (a)-->(b) WHERE a.part <> b.part RETURN a.n ORDER BY a.n") == [[6], [26]]
    scored = json.loads(cli("evaluate", "--partition-property", "part", *workload).stdout)
    assert (scored["edgeCut"], scored["localPathShare"]) == (2, pytest.approx(1 - 1 / (9 * 38 + 1)))


@pytest.mark.parametrize("keys", [{"replicate_labels": ["Country"]}, {"replicate_hubs": 1}])
def test_a_replicas_relationships_are_never_cut(gp, cliques, keys):
    cliques.rows("CREATE (c:Country) WITH c MATCH (p:Person) CREATE (p)-[:IN]->(c)")
    result = gp.partition(parts=4, **keys)
    assert (result.edge_cut, result.edge_cut_with_replicas, sum(result.part_sizes)) == (34, 4, 41)
    assert result.storage_overhead == pytest.approx(3 / (41 + 224))


def test_replicas_weigh_nothing_so_the_other_nodes_are_shared_out(gp, cliques):
    cliques.rows("UNWIND range(1, 200) AS i CREATE (:Tag)")
    result = gp.partition(parts=2, replicate_labels=["Tag"], write_property="part")
    people = "MATCH (p:Person) WITH p.part AS part, count(*) AS size RETURN collect(size)"
    assert cliques.value(people) == result.part_weights == [20, 20]
    cliques.rows("MATCH (p:Person {part: 0}) WITH p LIMIT 10 DETACH DELETE p")
    cliques.rows("CREATE (:Tag)")
    synced = gp.sync()
    assert (cliques.value(people), synced.nodes_added, synced.nodes_moved) == ([15, 15], 1, 5)


def test_evaluate_scores_a_recorded_partition_as_it_was_cut(gp, cliques):
    cliques.rows("MATCH (p:Person) SET p.load = 1 + p.n % 3")
    cliques.rows("MATCH (a)-[r]->() SET r.cost = a.n + 0.5")
    cliques.rows("CREATE (c:Country) WITH c MATCH (p:Person) CREATE (p)-[:IN]->(c)")
    keys = {"node_weight_property": "load", "relationship_weight_property": "cost"}
    made = gp.partition(parts=3, replicate_labels=["Country"], write_property="part", **keys)
    scored = gp.evaluate(partition_property="part")
    for name in ("edge_cut", "edge_cut_with_replicas", "part_weights", "imbalance"):
        assert getattr(scored, name) == getattr(made, name)
    by_count = gp.evaluate(partition_property="part", balance="nodes", replicate_hubs=0)
    assert (by_count.part_weights, by_count.edge_cut) == (made.part_sizes, made.edge_cut)


@pytest.mark.every_server
def test_a_type_or_label_that_has_gone_since_is_no_spelling_mistake(gp, cliques):
    cliques.rows("MATCH (p {n: 0}) CREATE (p)-[:OWNS]->(:Pet), (p)-[:HATES]->(p)")
    keys = {"node_labels": ["Person", "Pet"], "exclude_relationship_types": ["HATES"]}
    gp.partition(parts=4, write_property="part", relationship_type_weights={"OWNS": 2}, **keys)
    cliques.rows("MATCH (p:Pet), ()-[r:HATES]->() DETACH DELETE p DELETE r")
    assert gp.sync().results[0]["edgeCut"] == gp.evaluate(partition_property="part").edge_cut == 4
