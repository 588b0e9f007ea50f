import numpy as np
import pytest

from gpart_neo4j import UsageError
from tests.graphs import communities, noisy_features

QUICK = {"target_property": "kind", "quality": "fast"}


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


@pytest.mark.one_server
def test_what_gpart_wrote_is_no_feature_and_the_configuration_repeats_the_run(gp, shop):
    gp.partition(parts=3, write_property="part")
    first = gp.classify(**QUICK, write_property="guess", concurrency=1, device="cpu")
    assert first.feature_properties == ["age", "x"]
    assert gp.classify(**QUICK, exclude_properties=["age"]).feature_properties == ["x"]
    assert gp.classify(**first.configuration).nodes.equals(first.nodes)


@pytest.mark.one_server
def test_two_labels_can_keep_their_predictions_in_one_property(gp, shop):
    shop.rows("MATCH (c:Customer) SET c.tier = c.age")
    gp.classify(**QUICK, write_property="guess")
    gp.classify(target_property="tier", quality="fast", write_property="guess")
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
