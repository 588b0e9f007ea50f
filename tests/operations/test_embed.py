"""`embed`, in files and in Neo4j."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from sklearn.linear_model import LogisticRegression

from gpart_neo4j import GPart, GPartError, UsageError
from gpart_neo4j.graph import columns
from gpart_neo4j.learning.inputs import spectral
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.embedding.embedder import Embedder
from gpart_neo4j.learning.tasks.embedding.supervised import HiddenLayers
from gpart_neo4j.learning.tasks.embedding.unsupervised import FeaturePropagation
from gpart_neo4j.stores.neo4j.write import batch_writer
from tests.graphs import communities, graph_of, noisy_features, write_folder
from tests.training import fit

INDEXES = "SHOW VECTOR INDEXES YIELD name, state ORDER BY name"
VECTORS = "MATCH (p:Person) RETURN p.n, p.e"
Y, EDGES = communities()


def frames(edges, **nodes):
    count = len(next(iter(nodes.values())))
    table = pd.DataFrame(np.reshape(edges, (-1, 2)).astype(int), columns=["source", "target"])
    return GPart.from_frames(pd.DataFrame({"id": range(count), **nodes}), table)


def vectors(result):
    return np.stack(result.nodes.sort_values("id").embedding)


def accuracy(x, y=Y):
    return LogisticRegression(alpha=0.1).fit(x[::2], y[::2]).score(x[1::2], y[1::2])


def test_neighbours_add_to_weak_features(device):
    x = noisy_features(Y, 1)
    graph = graph_of(len(Y), EDGES, x=x)
    source, described = FeaturePropagation.fit(graph, TaskSpec(""), 16, True, device)
    assert accuracy(Embedder.fit(source, described, 16, 0)(described)) > 0.9 > 0.7 > accuracy(x)


@pytest.mark.parametrize("max_nodes", [spectral.MAX_NODES, 0], ids=["stored", "random"])
def test_structure_alone_tells_communities_apart(monkeypatch, max_nodes):
    monkeypatch.setattr(spectral, "MAX_NODES", max_nodes)
    result = frames(EDGES, y=Y).embed(feature_properties=[])
    assert result.feature_properties == []
    assert vectors(result).shape == (len(Y), 128)
    assert accuracy(vectors(result)) > 0.85


def test_relationship_properties_and_node_labels_are_inputs():
    source = np.arange(300)
    edges = pd.DataFrame({"source": source, "target": source + 300, "amount": Y[:300] * 2.5})
    nodes = pd.DataFrame({"id": range(600), ":LABEL": ["A", "A", "B", "B"] * 150})
    result = GPart.from_frames(nodes, edges).embed(dimensions=16)
    assert result.relationship_properties == ["amount"]
    assert accuracy(vectors(result)[:300], Y[:300]) > 0.95
    assert accuracy(vectors(result), nodes[":LABEL"]) > 0.95


def test_keys_splits_and_excluded_properties_are_left_out_by_name():
    codes, split = [f"c{i:04}" for i in range(600)], ["train", "test"] * 300
    result = frames(EDGES, x=Y * 0.5, y=Y, code=codes, split=split).embed(exclude_properties=["y"])
    assert result.feature_properties == ["x"]
    assert {each["name"] for each in result.left_out} == {"id", "y", "code", "split"}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.none() | st.sampled_from([0.0, 1.5, -1e30]), min_size=1, max_size=12),
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=15),
    st.sampled_from([2, 7, 128]),
)
def test_every_vector_has_length_one_and_a_saved_model_repeats_it(values, edges, dimensions):
    gp = frames(np.array(edges) % len(values), x=[*values, 2.5])
    keys = {"save_as": "repeats", "replace_model": True}
    found = vectors(gp.embed(dimensions=dimensions, concurrency=1, **keys))
    assert found.shape == (len(values) + 1, dimensions)
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1, atol=1e-5)
    assert np.array_equal(vectors(gp.embed(model_name="repeats", concurrency=1)), found)


@pytest.mark.parametrize("seed", range(3))
def test_only_the_nodes_within_reach_of_a_change_get_other_vectors(seed):
    rng = np.random.default_rng(seed)
    edges = [(i, (i + step) % 200) for i in range(200) for step in (1, 2)]
    x = rng.normal(size=(201, 40)).tolist()
    before = frames(edges, x=x[:200]).embed(save_as="reach", replace_model=True)
    edges += [(200, end) for end in rng.integers(200, size=2)]
    after = vectors(frames(edges, x=x).embed(model_name="reach"))
    adj = coo_array((np.ones(len(edges)), np.transpose(edges)), shape=(201, 201))
    distance = shortest_path(adj, directed=False, indices=200)[:200]
    has_changed = (after[:200] != vectors(before)).any(axis=1)
    assert has_changed[distance == 1].all()
    assert not has_changed[distance > before.hops + 1].any()


def test_the_order_of_the_nodes_does_not_matter():
    nodes = pd.DataFrame({"id": range(600), "x": noisy_features(Y, 1).tolist()})
    edges = pd.DataFrame(EDGES, columns=["source", "target"])
    one, other = (
        vectors(GPart.from_frames(n, e).embed(concurrency=1, dimensions=8))
        for n, e in [(nodes, edges), (nodes[::-1], edges[::-1])]
    )
    assert np.array_equal(one, other)


def test_a_saved_model_notices_lost_and_unreadable_values_and_changed_labels():
    x, labels = (Y + np.arange(600) / 600).tolist(), ["A", "B"] * 300

    def left_out(x=x, labels=labels, **keys):
        result = frames(EDGES, x=x, **{":LABEL": labels}).embed(**keys or {"model_name": "strays"})
        return {each["name"]: each["reason"] for each in result.left_out}

    assert "'1,200'" in left_out(["1,200", *x[1:]], dimensions=4)["some nodes' 'x'"]
    left_out(dimensions=4, save_as="strays")
    assert not left_out()
    assert "85 nodes were answered without it" in left_out(["$5"] * 170 + x[170:])["x"]
    assert [*left_out(labels=["C", *labels[1:]])] == ["C"]
    with pytest.raises(UsageError, match="gone: the property 'x'"):
        left_out(x[:1] + [None] * 599)
    with pytest.raises(UsageError, match="gone: the node label 'B'"):
        left_out(labels=["A", "C"] * 300)


def test_a_saved_model_refuses_other_dimensions_a_lost_property_and_another_graph():
    frames(EDGES, x=Y * 0.5).embed(dimensions=8, save_as="strict", replace_model=True)
    with pytest.raises(UsageError, match="of 8 dimensions"):
        frames(EDGES, x=Y * 0.5).embed(model_name="strict", dimensions=128)
    with pytest.raises(UsageError, match=r"gone: .*'x'"):
        frames(EDGES, z=Y * 0.5).embed(model_name="strict")
    other = np.random.default_rng(1).permutation(600)[EDGES]
    with pytest.raises(UsageError, match="structural_embedding"):
        frames(other, x=Y * 0.5).embed(model_name="strict")


@pytest.mark.parametrize("method", ["sage", "graph-inception"])
def test_a_classifier_gives_vectors_that_hold_its_classes(method):
    gp = frames(EDGES, x=noisy_features(Y, 1.5).tolist(), y=Y)
    keys = {"method": method, "epochs": 20, "model_name": method, "replace_model": True}
    gp.classify(target_property="y", **keys)
    result = gp.embed(model_name=method, dimensions=8, save_as="hidden", replace_model=True)
    assert accuracy(vectors(result)) > 0.85
    np.testing.assert_allclose(vectors(gp.embed(model_name="hidden")), vectors(result), atol=1e-5)


def test_a_classifier_of_trees_alone_gives_vectors_too(device):
    x = np.random.default_rng(0).normal(size=(600, 2))
    y = (x[:, 0] * x[:, 1] > 0).astype(int)
    graph = graph_of(600, EDGES, a=x[:, 0], b=x[:, 1], y=y)
    model = fit(graph, TaskSpec("y"), TrainingOptions(quality="fast"), device).model
    model = replace(model, ensemble=model.ensemble.trees_alone())
    source, described = HiddenLayers.fit(graph, model, device, ())
    assert accuracy(Embedder.fit(source, described, 8, 0)(described), y) > 0.9


def test_the_command_writes_whole_vectors_and_a_report(cli, tmp_path):
    folder = write_folder(tmp_path / "graph", EDGES, x=Y * 0.5)
    for name in ("out.csv", "out.parquet"):
        paths = ["--output", tmp_path / name, "--report", tmp_path / "report.html"]
        cli("embed", "--graph", folder, "--concurrency", 1, *paths)
    stored = np.stack(pd.read_parquet(tmp_path / "out.parquet").embedding)
    texts = pd.read_csv(tmp_path / "out.csv").embedding.str.lstrip("'")
    assert np.array_equal([*map(json.loads, texts)], stored)
    assert "Nearest nodes" in (tmp_path / "report.html").read_text()


def test_batches_shrink_as_their_rows_grow():
    wide = columns.from_values([None, *[[0.5] * 1000] * 10])
    assert batch_writer.rows_per_batch([np.arange(11)]) == batch_writer.ROWS_PER_BATCH
    assert 0.9 < batch_writer.rows_per_batch([wide]) * 1000 / batch_writer.VALUES_PER_BATCH <= 1


def test_sync_places_a_new_node_and_writes_no_far_one(db, gp):
    ring = [(i, (i + step) % 60) for i in range(60) for step in (1, 2)]
    db.create(ring, x=np.cos(np.arange(60) / 9).tolist())
    gp.embed(write_property="e", dimensions=8)
    before = dict(db.rows(VECTORS))
    assert gp.sync().node_properties_written == 0
    db.rows("MATCH (p:Person {n: 30}) CREATE (p)-[:KNOWS]->(:Person {n: 60, x: p.x})")
    db.rows("MATCH (p:Person {n: 29}) SET p.e = [1.0]")
    result, after = gp.sync(), dict(db.rows(VECTORS))
    assert (result.nodes_added, result.nodes_edited, after[29]) == (1, 1, [1.0])
    assert all(after[n] == before[n] for n in range(60) if abs(n - 30) > 6)
    assert abs(max(before, key=lambda n: np.dot(before[n], after[60])) - 30) <= 2
    again = gp.embed(dimensions=8)
    assert again.feature_properties == ["x"]
    assert {"name": "e", "reason": "gpart wrote it"} in again.left_out


def test_sync_applies_a_classifier_that_has_been_dropped(cliques, gp):
    cliques.rows("MATCH (p:Person) SET p.team = p.n / 10, p.x = p.n * 0.5")
    gp.classify(target_property="team", method="sage", epochs=3, model_name="teams")
    gp.embed(model_name="teams", write_property="e", dimensions=4)
    gp.models.drop("teams")
    assert gp.sync().node_properties_written == 0
    cliques.rows("MATCH (p:Person {n: 5}) CREATE (p)-[:KNOWS]->(:Person {n: 40, x: 2.0})")
    assert gp.sync().nodes_added == 1


@pytest.mark.every_server
def test_the_index_finds_a_nodes_clique_and_goes_with_the_result(cliques, gp, start_worker):
    start_worker()
    config = {"dimensions": 8, "concurrency": 1}
    streamed = cliques.rows("CALL gpart.embed.stream($c)", c=config)
    call = "CALL gpart.embed.write($c) YIELD vectorIndexes RETURN vectorIndexes"
    for _ in range(2):
        keys = config | {"writeProperty": "e", "vectorIndex": "near `by`"}
        assert cliques.value(call, c=keys) == ["near `by`"]
    assert sorted(streamed) == sorted(cliques.rows("MATCH (p:Person) RETURN elementId(p), p.e"))
    nearest = cliques.value(
        "MATCH (p:Person {n: 25}) CALL db.index.vector.queryNodes('near `by`', 5, p.e) YIELD node"
        " RETURN collect(node.n / 10)"
    )
    assert nearest == [2] * 5
    assert gp.remove_result("e") == 40
    assert cliques.rows(INDEXES) == cliques.rows("MATCH (i:GPartIndex) RETURN i") == []


@pytest.mark.every_server
def test_someone_elses_index_is_never_replaced_or_dropped(cliques, gp):
    cliques.rows(
        "CREATE VECTOR INDEX theirs FOR (p:Person) ON p.e"
        " OPTIONS {indexConfig: {`vector.dimensions`: 4}}"
    )
    before = cliques.everything()
    for keys, message in [
        ({"write_property": "e"}, "has 4 dimensions"),
        ({"write_property": "e", "dimensions": 4, "vector_index": "mine"}, "index 'theirs'"),
        ({"write_property": "f", "vector_index": "theirs"}, "already exists"),
    ]:
        with pytest.raises(GPartError, match=message):
            gp.embed(**keys)
    assert cliques.everything() == before
    result = gp.embed(write_property="e", dimensions=4, vector_index=True)
    assert result.vector_indexes == ["theirs"]
    gp.remove_result("e")
    assert [name for name, _ in cliques.rows(INDEXES)] == ["theirs"]


def test_nodes_that_share_no_label_get_an_index_for_each(cliques, gp, cli):
    cliques.rows("MATCH (p:Person) WHERE p.n < 10 REMOVE p:Person SET p:Robot")
    with pytest.raises(UsageError, match="covers one label"):
        gp.embed(write_property="e", vector_index="one")
    cli("embed", "--vector-index", "--write-property", "e")
    assert cliques.rows(INDEXES) == [["Person_e", "ONLINE"], ["Robot_e", "ONLINE"]]


def test_an_embedding_of_the_target_is_no_input_for_it(cliques, gp):
    cliques.rows("MATCH (p:Person) SET p.team = p.n / 10, p.x = p.n * 0.5")
    keys = {"target_property": "team", "feature_properties": ["e"], "method": "sage", "epochs": 1}
    gp.embed(write_property="e", dimensions=4)
    with pytest.raises(UsageError, match="'e' is an embedding of 'team'"):
        gp.classify(**keys)
    gp.embed(write_property="e", dimensions=4, exclude_properties=["team"])
    assert gp.classify(**keys).feature_properties == ["e"]


def test_a_label_that_is_renamed_and_renamed_back_keeps_its_results(cliques, gp):
    cliques.rows("MATCH (p:Person) WHERE p.n < 10 REMOVE p:Person SET p:Film")
    cliques.rows("CREATE CONSTRAINT FOR (f:Film) REQUIRE f.n IS UNIQUE")
    gp.embed(write_property="e", dimensions=4)
    gp.partition(parts=2, write_property="part")
    cliques.rows("MATCH (f:Film) REMOVE f:Film SET f:Movie")
    for _ in range(2):
        with pytest.raises(UsageError, match=r"the node label 'Film'.* The other results were"):
            gp.sync()
    cliques.rows("MATCH (f:Movie) REMOVE f:Movie SET f:Film")
    assert gp.sync().nodes_edited == 0
    assert gp.remove_result("e") == gp.remove_result("part") == 40
