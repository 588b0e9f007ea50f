import numpy as np
import pytest

from gpart_neo4j import UsageError
from tests.graphs import communities, noisy_features

FAST = {"target_property": "kind", "quality": "fast"}
QUICK = FAST | {"epochs": 30}


@pytest.fixture
def shop(db):
    """Products, of which two in three have a kind, and customers as context."""
    y, edges = communities(300)
    kinds = [None if i % 9 < 3 else "abc"[c] for i, c in enumerate(y)]
    db.create(edges, "Entity:Product", kind=kinds, x=noisy_features(y, 2).tolist())
    db.create([(0, 1)], "Entity:Customer", age=[30, 40])
    db.rows("MATCH (c:Customer) REMOVE c.n")
    return db


def test_the_class_and_its_probability_land_on_the_target_nodes_only(gp, shop):
    result = gp.classify(**QUICK, write_property="guess", predicted_probability_property="p")
    assert result.configuration["target_node_labels"] == ["Product"]
    assert (result.node_count, result.node_properties_written) == (302, 600)
    assert result.metrics["test"]["accuracy"] > 0.8 > result.metrics["test"]["baseline_accuracy"]
    stored = shop.rows("MATCH (n) WHERE n.guess IS NOT NULL RETURN elementId(n), n.guess, n.p")
    assert sorted(stored) == sorted(result.nodes.to_numpy().tolist())
    right = "MATCH (p:Product) WHERE p.kind IS NULL AND p.guess = ['a', 'b', 'c'][p.n % 3]"
    assert shop.value(f"{right} RETURN count(p)") > 85


def test_what_gpart_wrote_is_no_feature_and_the_configuration_repeats_the_run(gp, shop):
    gp.partition(parts=3, write_property="part")
    first = gp.classify(**QUICK, write_property="guess", concurrency=1, device="cpu")
    assert first.feature_properties == ["age", "x"]
    assert gp.classify(**QUICK, exclude_properties=["age"]).feature_properties == ["x"]
    assert gp.classify(**first.configuration).nodes.equals(first.nodes)


def test_two_labels_can_keep_their_predictions_in_one_property(gp, shop):
    shop.rows("MATCH (c:Customer) SET c.tier = c.age")
    gp.classify(**QUICK, write_property="guess")
    gp.classify(**QUICK | {"target_property": "tier"}, write_property="guess")
    assert [result.state for result in gp.results()] == ["finished", "finished"]
    assert gp.remove_result("guess") == 302


def test_a_saved_model_labels_new_nodes(gp, shop):
    trained = gp.classify(**QUICK, model_name="kinds", write_property="guess", device="cpu")
    assert gp.predict(model_name="kinds", device="cpu").nodes.equals(trained.nodes)
    shop.rows("CREATE (:Product {new: true, x: [0.0, 5.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]})")
    assert gp.predict(model_name="kinds", write_property="guess").node_properties_written == 301
    assert shop.value("MATCH (p {new: true}) RETURN p.guess") == "b"
    with pytest.raises(UsageError, match="replace_model"):
        gp.classify(**QUICK, model_name="kinds")
    gp.models.drop("kinds")
    assert gp.models.list() == []
    gp.remove_result("guess")
    assert shop.value("MATCH (n:GPartModel|GPartModelChunk) RETURN count(n)") == 0


@pytest.mark.every_server
def test_every_neo4j_property_type_can_be_a_feature(gp, db):
    db.rows(
        "UNWIND range(0, 99) AS i WITH i, i % 2 AS y CREATE (:Thing {kind: y = 1,"
        " day: date('2020-01-01') + duration({days: i + 500 * y}), at: datetime() + duration({hours: i}),"
        " local: localdatetime(), clock: time(), span: duration({months: i}), tags: [toString(i % 3)],"
        " place: point({latitude: i / 2.0, longitude: 3}), days: [date(), date()], none: []})"
    )
    result = gp.classify(**QUICK, write_property="guess")
    assert {"day", "at", "span", "tags", "place", "clock"} <= set(result.feature_properties)
    assert db.value("MATCH (t:Thing) WHERE t.guess = t.kind RETURN count(t)") > 95


def test_lists_of_classes_are_written_as_lists_and_can_be_written_again(gp, db):
    x = np.random.default_rng(0).normal(size=(200, 2))
    db.create([], kind=[[i for i in (0, 1) if row[i] > 0] for row in x], x=x.tolist())
    for _ in range(2):
        gp.classify(**QUICK, write_property="guess", predicted_probability_property="p")
    assert db.value("MATCH (p:Person) WHERE p.guess = p.kind RETURN count(p)") > 160


def test_to_pyg_returns_the_stored_values(gp, shop):
    data = gp.to_pyg(
        node_labels=["Product"], feature_properties=["x"], target_property="kind", key_property="n"
    )
    stored = shop.rows("MATCH (p:Product) RETURN p.x, p.kind ORDER BY p.n")
    order = data.n.argsort()
    np.testing.assert_allclose(data.x[order], [x for x, _ in stored], rtol=1e-6)
    assert [[*data.classes, None][y] for y in data.y[order]] == [kind for _, kind in stored]
    assert (data.train_mask | data.val_mask | data.test_mask).tolist() == (data.y >= 0).tolist()
    assert data.validate()


def test_to_pyg_can_keep_labels_and_types_apart(gp, shop):
    shop.rows("MATCH (c:Customer {age: 40}), (p:Product {n: 7}) CREATE (c)-[:BOUGHT]->(p)")
    data = gp.to_pyg(heterogeneous=True, target_property="kind")
    customers, products = data["Customer_Entity"], data["Entity_Product"]
    (source,), (target,) = data["BOUGHT"].edge_index
    assert (customers.x.shape, products.x.shape) == ((2, 1), (300, 8))
    assert customers.x[source].item() == 40
    assert products.nodeId[target] == shop.value("MATCH (p:Product {n: 7}) RETURN elementId(p)")
    assert data.validate()


@pytest.fixture
def market(db):
    """Products that say little themselves, and buyers whose taste tells their kind."""
    y, edges = communities(300, affinity=0.5, degree=2)
    kinds = [None if i % 9 < 3 else "abc"[c] for i, c in enumerate(y)]
    db.create(edges, "Product", kind=kinds, x=noisy_features(y, 0.5).tolist())
    db.rows(
        "MATCH (p:Product) CREATE (:Buyer {taste: toString(p.n % 3), code: p.n % 4})-[:BOUGHT]->(p)"
        " SET p.code = 7919 * p.n"
    )
    db.rows("MATCH (p:Product) WHERE p.n < 40 SET p:Featured")
    return db


def answers(result):
    return result.nodes.set_index(result.nodes.columns[0]).sort_index()


def test_leaks_stay_out_of_every_later_run_and_the_result_names_them(gp, market):
    market.rows("CREATE CONSTRAINT FOR (p:Product) REQUIRE p.code IS UNIQUE")
    market.rows(
        "MATCH (p:Product) SET p.fee = CASE WHEN p.kind IS NULL THEN 0.0 ELSE 1 + p.n % 3 + p.x[7] / 9 END"
        " WITH p WHERE p.kind IS NOT NULL MERGE (c:Category {name: p.kind}) CREATE (p)-[:IN]->(c)"
    )
    keys = {"exclude_properties": ["x"], "concurrency": 1, "device": "cpu"}
    first = gp.classify(**QUICK, **keys, model_name="m", replace_model=True, write_property="guess")
    reasons = {entry["name"]: entry["reason"] for entry in first.left_out}
    assert reasons.keys() == {"x", "n", "code", "fee", "IN", "name", "guess"}
    assert reasons["code"] == "on :Product nodes, it is the nodes' key"
    assert "code" in first.feature_properties
    assert "BOUGHT" in first.relationship_types
    assert "IN" not in first.relationship_types
    assert gp.classify(**first.configuration).nodes.equals(first.nodes)
    market.rows("MATCH (p:Product), (c:Category {name: 'a'}) CREATE (p)-[:IN]->(c)")
    assert gp.predict(model_name="m", concurrency=1, device="cpu").nodes.equals(first.nodes)
    assert gp.sync().node_properties_written == 0


@pytest.mark.parametrize("selection", [{}, {"node_labels": ["Product", "Buyer"]}])
def test_asking_for_fewer_nodes_changes_none_of_their_answers(gp, market, selection):
    everyone = answers(gp.classify(**QUICK, **selection, model_name="m", device="cpu"))
    market.rows("MATCH (p:Product) WHERE p.n >= 290 SET p:Late")
    for keys, count in [
        ({"target_node_labels": ["Featured"]}, 40),
        ({"node_labels": ["Product"]}, 300),
        ({"node_labels": ["Late"]}, 10),
        ({"node_query": "MATCH (n:Product) WHERE n.n < 5 RETURN n"}, 5),
    ]:
        some = answers(gp.predict(model_name="m", device="cpu", **keys))
        assert len(some) == count
        assert some.equals(everyone.loc[some.index])
    gp.predict(model_name="m", target_node_labels=["Featured"], write_property="guess")
    assert gp.sync().node_properties_written == 0
    assert market.value("MATCH (n) RETURN count(n.guess)") == 40


def test_predict_and_sync_refuse_once_the_context_that_matters_is_gone(gp, market):
    gp.classify(**FAST, node_labels=["Product", "Buyer"], model_name="m", write_property="guess")
    market.rows("CREATE (:Product {new: true}) WITH 1 AS _ MATCH (p:Product) REMOVE p.x")
    lone = gp.predict(model_name="m", node_query="MATCH (n {new: true}) RETURN n")
    assert (len(lone.nodes), "x" in [entry["name"] for entry in lone.left_out]) == (1, True)
    market.rows("MATCH (b:Buyer) DETACH DELETE b")
    for run in (gp.sync, lambda: gp.predict(model_name="m")):
        with pytest.raises(UsageError, match="the node label 'Buyer'") as refusal:
            run()
        assert "the property 'taste'" in str(refusal.value)


def test_a_model_serves_a_graph_whose_labels_have_other_names(gp, market):
    gp.classify(**FAST, model_name="m")
    market.rows("MATCH (p:Product) REMOVE p:Product SET p:Item")
    market.rows("MATCH (b:Buyer) REMOVE b:Buyer SET b:Client CREATE (:Log)-[:OF]->(b)")
    keys = {"node_labels": ["Item", "Client"], "target_node_labels": ["Item"]}
    assert gp.predict(model_name="m", **keys, write_property="guess").node_count == 600
    assert (
        market.value("MATCH (p:Item) WHERE p.guess = ['a', 'b', 'c'][p.n % 3] RETURN count(p)")
        > 240
    )


@pytest.mark.every_server
def test_predict_keeps_to_the_key_and_the_excluded_types_of_training(gp, market):
    market.rows("MATCH (p:Product {n: 0}), (q:Product {n: 1}) CREATE (p)-[:SEEN]->(q)")
    market.rows("MATCH (p:Product) SET p.sku = 'p' + p.n")
    keys = {"key_property": "sku", "exclude_relationship_types": ["SEEN"], "device": "cpu"}
    trained = gp.classify(**QUICK, **keys, node_labels=["Product"], model_name="m")
    again = gp.predict(model_name="m", exclude_relationship_types=["BOUGHT"], device="cpu")
    assert again.relationship_count == trained.relationship_count
    assert again.nodes.predictedProbability.equals(trained.nodes.predictedProbability)
