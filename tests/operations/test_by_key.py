"""`predict` with `keys`: the whole graph's answers, from the nodes' neighbourhoods."""

import json

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.errors import UsageError
from gpart_neo4j.learning.options import SPECTRAL, TrainingOptions
from gpart_neo4j.learning.tasks.classification import classifier
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.stores.neighbourhood import search
from tests.graphs import write_folder

NODES = 1200
QUICK = {"target_property": "y", "quality": "fast", "epochs": 4, "concurrency": 1}


def ring():
    """A long ring of people. A class follows from a person's `size`, and from the neighbours'."""
    rng, node = np.random.default_rng(0), np.arange(NODES)
    y = node // 30 % 2
    near, far = np.c_[node, (node + 1) % NODES], np.c_[node, (node + 2) % NODES][::3]
    edges = np.r_[near, far, near[::7], np.c_[node, node][::11]]
    kinds = np.where(np.arange(len(edges)) < NODES, "NEXT", "KNOWS")
    properties = {
        "y": [int(own) if rng.random() < 0.3 else None for own in y],
        "size": (3 * y + rng.normal(size=NODES)).tolist(),
    }
    weight, amount = rng.uniform(1, 2, (2, len(edges)))
    return edges, {"type": kinds, "w": weight, "amount": amount + y[edges[:, 0]] / 4}, properties


def folder_of(path, **changes):
    edges, edge_columns, properties = ring()
    return write_folder(path, edges, edge_columns, **properties | changes)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """The ring in files, with the models `ring`, and `size`, which has no other input."""
    gp = GPart.from_files(folder_of(tmp_path_factory.mktemp("ring")))
    gp.classify(**QUICK, model_name="ring", relationship_weight_property="w", replace_model=True)
    only_size = {"method": "gcn", "epochs": 20, "exclude_properties": ["w", "amount"]}
    gp.classify(**QUICK | only_size, model_name="size", replace_model=True)
    return gp


@pytest.fixture(scope="module")
def whole(people):
    return people.predict(model_name="ring").nodes.set_index("id")


def assert_same(found, whole, key="id"):
    expected = whole.loc[found[key]]
    assert found.predictedClass.tolist() == expected.predictedClass.tolist()
    assert np.allclose(found.predictedProbability, expected.predictedProbability, atol=1e-5)


def reasons(result):
    return {each["name"]: each["reason"] for each in result.left_out}


def test_a_neighbourhood_that_fits_gives_the_whole_graphs_answer(people, whole):
    for keys in ([0], [601, 29], [1199], [330], [44]):
        result = people.predict(model_name="ring", keys=keys)
        assert result.node_count < NODES / 4
        assert result.nodes.id.tolist() == keys
        assert not result.nodes.isApproximate.any()
        assert not result.left_out
        assert_same(result.nodes, whole)


@pytest.mark.parametrize("method", ["gcn", "n-gcn", "sage"])
def test_the_degrees_at_the_rim_are_those_of_the_whole_graph(people, method):
    trained = people.classify(**QUICK, method=method, model_name=method, replace_model=True)
    found = people.predict(model_name=method, keys=[7, 500]).nodes
    assert_same(found, trained.nodes.set_index("id"))


def test_many_keys_are_answered_from_the_whole_graph_in_their_own_order(people, whole):
    keys = np.arange(NODES)[::-7]
    result = people.predict(model_name="ring", keys=pd.Series([*keys, keys[3]]))
    assert (result.node_count, result.nodes.id.tolist()) == (NODES, keys.tolist())
    assert_same(result.nodes, whole)


def test_a_sampled_answer_says_so_and_does_not_depend_on_the_other_keys(people, whole, monkeypatch):
    monkeypatch.setattr(search, "MAX_NODES", 8)
    monkeypatch.setattr(search, "SAMPLE_SIZES", (4, 2))
    monkeypatch.setattr(search, "ENLARGEMENT", 1)
    alone, together = (people.predict(model_name="ring", keys=own) for own in ([45], [46, 45]))
    assert together.nodes.isApproximate.all()
    assert "2 of the 2 keys" in reasons(together)["some neighbours"]
    assert_same(alone.nodes, together.nodes.set_index("id"))
    assert alone.nodes.predictedClass[0] == whole.predictedClass[45]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ([3, NODES, "x"], "no target node has the 'id' 1200, 'x'"),
        (["003"], "no target node has the 'id' '003'"),
        ([], "`keys` cannot be"),
        ([True], "a key is a text or a number, but `keys` has True"),
        ([None], "has None"),
        ([2**63], "a key is a text or a number"),
    ],
)
def test_a_key_that_names_no_node_is_refused(people, keys, message):
    with pytest.raises(UsageError, match=message) as caught:
        people.predict(model_name="ring", keys=keys)
    assert caught.type is UsageError


def test_the_command_line_prints_the_answers_for_keys_of_either_type(people, cli, tmp_path):
    for name, ids in {"numbers": [*range(NODES)], "texts": [*map(str, range(NODES))]}.items():
        folder = folder_of(tmp_path / name, code=ids)
        words = ["predict", "--graph", folder, "--model-name", "ring", "--key-property", "code"]
        rows = json.loads(cli(*words, "--keys", "45,5", "--json").stdout)["predictions"]
        assert [(row["code"], row["predictedClass"]) for row in rows] == [(ids[45], 1), (ids[5], 0)]
    assert "predictedClass" in cli(*words, "--keys", "45").stdout


def test_a_node_without_a_needed_property_is_answered_and_named(people, tmp_path):
    size = [None if node < 100 else own for node, own in enumerate(ring()[2]["size"])]
    gp = GPart.from_files(folder_of(tmp_path, size=size))
    result = gp.predict(model_name="size", keys=[50])  # Its whole neighbourhood lacks it too.
    assert result.nodes.missingInputs.tolist() == [["size"]]
    assert "1 of the 1 keys were answered without it" in reasons(result)["size"]
    assert result.node_count < NODES
    assert_same(result.nodes, gp.predict(model_name="size").nodes.set_index("id"))


@pytest.mark.parametrize("value", [None, "large", 0.0])
def test_a_graph_that_lost_a_needed_property_is_refused_as_the_files_change(
    people, tmp_path, value
):
    gp = GPart.from_files(folder_of(tmp_path))
    gp.predict(model_name="size", keys=[50])
    folder_of(tmp_path, size=[value] * NODES, y=[None] * NODES)
    with pytest.raises(UsageError, match="the property 'size'"):
        gp.predict(model_name="size", keys=[50])


def test_weights_that_are_gone_are_noticed_from_a_few_relationships(people, tmp_path):
    edges, edge_columns, properties = ring()
    keep = (edges > 1).all(axis=1) | (np.arange(len(edges)) == 0)
    edge_columns = {name: own[keep] for name, own in edge_columns.items()} | {"w": 1.0}
    gp = GPart.from_files(write_folder(tmp_path, edges[keep], edge_columns, **properties))
    people.classify(**QUICK, method="gcn", relationship_weight_property="w", model_name="weighted")
    assert "the weights of :NEXT" in reasons(gp.predict(model_name="weighted", keys=[0]))


def test_a_close_call_gets_a_larger_sample(people, whole, monkeypatch):
    monkeypatch.setattr(search, "MAX_NODES", 4)
    monkeypatch.setattr(search, "SAMPLE_SIZES", (2,))
    monkeypatch.setattr(search, "ENLARGEMENT", 100)
    monkeypatch.setattr(classifier, "_CLOSE_CALL", np.inf)
    result = people.predict(model_name="ring", keys=[45])
    assert not result.nodes.isApproximate.any()
    assert_same(result.nodes, whole)


def test_a_model_with_a_time_property_sees_the_same_earlier_labels(tmp_path):
    gp = GPart.from_files(folder_of(tmp_path, at=np.random.default_rng(0).permutation(NODES)))
    gp.classify(**QUICK, time_property="at", model_name="timed")
    found = gp.predict(model_name="timed", keys=[45, 700])
    assert found.node_count < NODES
    assert_same(found.nodes, gp.predict(model_name="timed").nodes.set_index("id"))
    folder_of(tmp_path, at=[None] * NODES)
    with pytest.raises(UsageError, match="the property 'at'"):
        gp.predict(model_name="timed", keys=[45])


def test_the_relationships_that_leak_are_not_followed_in_files(tmp_path):
    edges, _, properties = ring()
    leaks = [(node, NODES + y) for node, y in enumerate(properties["y"]) if y is not None]
    nodes = {name: [*own, None, None] for name, own in properties.items()}
    nodes[":LABEL"] = ["Person"] * NODES + ["Group"] * 2
    gp = GPart.from_files(write_folder(tmp_path, [*edges, *leaks], {"type": "KNOWS"}, **nodes))
    whole = gp.classify(**QUICK, model_name="masked").nodes.set_index("id")
    result = gp.predict(model_name="masked", keys=[leaks[9][0]])
    assert result.node_count < NODES / 4
    assert_same(result.nodes, whole)
    with pytest.raises(UsageError, match=r"not a target: it is \(:Group\)"):
        gp.predict(model_name="masked", keys=[NODES])


def test_explanations_by_key_are_those_of_the_whole_graph(people):
    whole = people.predict(model_name="size", explain=True).nodes.set_index("id")
    for row in people.predict(model_name="size", keys=[700, 45], explain=True).predictions:
        assert row["explanation"][0]["text"] == whole.explanation[row["id"]][0]["text"]


def test_a_sampled_hub_is_explained_by_its_real_neighbours(people, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MAX_NODES", 10)
    monkeypatch.setattr(search, "SAMPLE_SIZES", (8, 4))
    monkeypatch.setattr(search, "ENLARGEMENT", 1)
    edges, edge_columns, properties = ring()
    edges[NODES:, 0] = 45
    gp = GPart.from_files(write_folder(tmp_path, edges, edge_columns, **properties))
    (row,) = gp.predict(model_name="ring", keys=[45], explain=True).predictions
    named = {reason["neighbor"] for reason in row["explanation"]} - {None}
    assert row["isApproximate"]
    assert named <= {*edges[(edges == 45).sum(axis=1) == 1].ravel()}


def test_a_structural_embedding_serves_its_own_graph_only(tmp_path, monkeypatch):
    monkeypatch.setattr(TrainingOptions, "named_network", lambda _: SPECTRAL)
    edges = ring()[0]
    y = [node // 100 % 2 if node % 3 == 0 else None for node in range(NODES)]
    gp = GPart.from_files(write_folder(tmp_path, edges, y=y))
    trained = gp.classify(**QUICK, method="gcn", model_name="placed")
    result = gp.predict(model_name="placed", keys=[45])
    assert result.node_count < NODES / 4
    assert_same(result.nodes, trained.nodes.set_index("id"))
    write_folder(tmp_path, np.random.default_rng(0).permutation(NODES)[edges], y=y)
    with pytest.raises(UsageError, match="where each node lay"):
        gp.predict(model_name="placed", keys=[45])


def test_a_node_that_no_known_label_reaches_gets_the_whole_graphs_answer(tmp_path):
    y = [int(node % 200 < 40) if node % 2 and node < 900 else None for node in range(NODES)]
    noise = np.random.default_rng(0).normal(size=NODES)
    gp = GPart.from_files(write_folder(tmp_path, ring()[0], y=y, noise=noise))
    trained = gp.classify(**QUICK | {"epochs": 1}, model_name="spread")
    assert any(own["name"] == "label propagation" and own["weight"] for own in trained.candidates)
    found = gp.predict(model_name="spread", keys=[1050])
    assert_same(found.nodes, trained.nodes.set_index("id"))


def test_a_model_stays_loaded_until_it_is_replaced(people, tmp_path, monkeypatch):
    gp, other = (GPart.from_files(folder_of(tmp_path)) for _ in range(2))
    other.classify(**QUICK | {"epochs": 1}, method="gcn", model_name="kept")
    gp.predict(model_name="kept", keys=[5])
    with monkeypatch.context() as patch:
        patch.delattr(SavedModel, "from_bytes")
        assert gp.predict(model_name="kept", keys=[5]).classes == [0, 1]
    folder_of(tmp_path, y=["a", "b"] * (NODES // 2))
    other.classify(**QUICK | {"epochs": 1}, method="gcn", model_name="kept", replace_model=True)
    assert gp.predict(model_name="kept", keys=[5]).classes == ["a", "b"]
    other.models.drop("kept")
    with pytest.raises(UsageError, match="no model named 'kept'"):
        gp.predict(model_name="kept", keys=[5])


@pytest.fixture
def town(db):
    """A part of the ring in Neo4j, where all people live in one city and have a key."""
    edges, _, properties = ring()
    db.create(edges[edges.max(axis=1) < 600], **{k: v[:600] for k, v in properties.items()})
    db.rows("MATCH (a)-[r]->(b) SET r.w = 1 + (a.n * b.n) % 5, r.amount = a.size + b.n % 7")
    db.rows("CREATE (c:City {n: -1}) WITH c MATCH (p:Person) CREATE (p)-[:KNOWS]->(c)")
    for label in ("Person", "City"):
        db.rows(f"CREATE CONSTRAINT FOR (p:{label}) REQUIRE p.n IS UNIQUE")
    return db


@pytest.mark.every_server
def test_neo4j_is_read_within_the_models_selection(town, gp, monkeypatch):
    keys = {"node_labels": "Person", "relationship_weight_property": "w", "model_name": "m"}
    whole = gp.classify(**QUICK, **keys).nodes.set_index("n")
    town.rows("MATCH (p:Person), (q:Person {n: 0}) CREATE (p)-[:FOLLOWS]->(q)")
    for key in (0, 77, "308"):
        result = gp.predict(model_name="m", keys=key)
        assert result.node_count < 200
        assert [*reasons(result)] == ["FOLLOWS"]
        assert_same(result.nodes, whole, "n")
    with pytest.raises(UsageError, match=r"not a target: it is \(:City\), and lacks .* 'Person'"):
        gp.predict(model_name="m", keys=[-1])
    with pytest.raises(UsageError, match=r"the key 1 names \d+ nodes"):
        gp.predict(model_name="m", keys=[1], key_property="y")

    monkeypatch.setattr(search, "MAX_SCANNED", 200)
    monkeypatch.setattr(search, "SAMPLE_SIZES", (20, 10))
    monkeypatch.setattr(search, "ENLARGEMENT", 1)
    result = gp.predict(model_name="m", keys=[45], node_labels=["Person", "City"])
    assert result.nodes.isApproximate.all()
    assert result.node_count < 100


def test_the_relationships_that_leak_are_not_followed_in_neo4j(town, gp):
    town.rows("MATCH (p:Person)-[r]->(:City) WHERE p.y IS NULL DELETE r")
    whole = gp.classify(**QUICK, model_name="m").nodes.set_index("n")
    key = town.value("MATCH (p:Person)-->(:City) RETURN max(p.n)")
    result = gp.predict(model_name="m", keys=[key])
    assert result.node_count < 200
    assert_same(result.nodes, whole, "n")


def test_answers_by_key_are_a_result_of_their_own_nodes_only(town, gp):
    gp.classify(**QUICK, node_labels="Person", model_name="m")
    written = "MATCH (p) WHERE p.guess IS NOT NULL RETURN p.n, p.guess ORDER BY p.n"
    gp.predict(model_name="m", keys=[45, 5], write_property="guess")
    gp.predict(model_name="m", keys=[100], write_property="guess")
    town.rows("MATCH (p:Person {n: 45}) REMOVE p.guess")
    town.rows("MATCH (p:Person {n: 5}) DETACH DELETE p")
    assert gp.sync().nodes_added == 1
    assert town.rows(written) == [[45, 1], [100, 1]]

    gp.predict(model_name="m", write_property="guess")
    gp.predict(model_name="m", keys=[45], write_property="guess")
    found = [(own.state, own.node_count, own.nodes.keys) for own in gp.results()]
    assert found == [("finished", 599, ()), ("finished", 1, (45,))]
    town.rows("MATCH (p:Person) WHERE p.n IN [45, 46] REMOVE p.guess")
    assert gp.sync().nodes_added == 2
    assert gp.remove_result("guess") == 599


def test_a_job_by_key_needs_no_permission_for_the_query_of_training(town, gp, start_worker):
    query = "MATCH (n:Person) WHERE n.n <> 47 RETURN n"
    whole = gp.classify(**QUICK, node_query=query, model_name="m").nodes.set_index("n")
    assert_same(gp.predict(model_name="m", keys=[45]).nodes, whole, "n")
    assert gp.predict(model_name="m", keys=[47]).nodes.n.tolist() == [47]
    start_worker()
    town.rows("CREATE (:GPartJob {operation: 'predict', modelName: 'm', keys: [45]})")
    ended = "MATCH (j:GPartJob) RETURN coalesce(j.result, j.error)"
    result = json.loads(town.until(ended))
    (row,) = result["predictions"]
    assert (row["n"], row["predictedClass"], row["isApproximate"]) == (45, 1, True)
    assert "the node query of training" in [each["name"] for each in result["leftOut"]]


@pytest.mark.parametrize("is_leak", [True, False])
def test_a_property_that_the_model_reads_on_other_labels_only_is_not_missing(tmp_path, is_leak):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    known = [int(own) if n % 5 else None for n, own in enumerate(y)]
    nodes = {
        ":LABEL": [["Node", "Person"]] * 200 + [["Node", "Order"]] * 200,
        "y": known + [None] * 200,
        "total": (known if is_leak else [None] * 200) + (4 * y + rng.normal(size=200)).tolist(),
    }
    gp = GPart.from_files(write_folder(tmp_path, np.c_[0:200, 200:400], **nodes))
    gp.classify(**QUICK | {"epochs": 30}, method="gcn", model_name=f"orders{is_leak}")
    result = gp.predict(model_name=f"orders{is_leak}", keys=[0, 1])
    assert result.nodes.missingInputs.tolist() == [[], []]
    for each in (result, gp.predict(model_name=f"orders{is_leak}")):
        assert "relies on it" not in reasons(each).get("total", "")
