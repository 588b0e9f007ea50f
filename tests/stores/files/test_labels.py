"""The column `:LABEL` of a graph in files holds node labels."""

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.store import FileStore
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import NodeSelection, Request, TargetSelection

QUICK = {"method": "sage", "epochs": 5, "hidden_size": 8, "concurrency": 1}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """60 products, of which 45 have a class, each sold by one of 4 shops. 6 cities have none."""
    monkeypatch.setenv("GPART_HOME", str(tmp_path / "home"))
    nodes = pd.DataFrame(
        {
            "id": range(70),
            ":LABEL": [["Thing", "Product"]] * 60 + [["Thing", "Shop"]] * 4 + [["City"]] * 6,
            "size": np.random.default_rng(0).normal(size=70),
            "kind": [*"ab" * 22, "a", *[None] * 25],
        }
    )
    sold = [(60 + i % 4, i) for i in range(60)] + [(60 + i % 4, 64 + i) for i in range(6)]
    nodes.to_parquet(tmp_path / "nodes.parquet")
    pd.DataFrame(sold, columns=["source", "target"]).to_parquet(tmp_path / "edges.parquet")
    return tmp_path


@pytest.mark.parametrize("form", ["lists", "text", "csv"])
def test_any_selection_has_the_nodes_labels_and_edges_that_pandas_finds(tmp_path, form):
    rng = np.random.default_rng(0)
    labels = [[name for name in "ABC" if rng.random() < 0.4] for _ in range(40)]
    cells = labels if form == "lists" else [";".join(own) or None for own in labels]
    nodes = pd.DataFrame({"id": range(40), ":LABEL": cells})
    edges = pd.DataFrame(rng.integers(40, size=(200, 2)), columns=["source", "target"])
    for name, frame in {"nodes": nodes, "edges": edges}.items():
        save = frame.to_csv if form == "csv" else frame.to_parquet
        save(tmp_path / f"{name}.{'csv' if form == 'csv' else 'parquet'}", index=False)
    for chosen in ("", "A", "BC"):
        request = Request(
            NodeSelection((*chosen,)), targets=TargetSelection((), ""), all_properties_except=()
        )
        with FileStore(tmp_path).open(request) as snapshot:
            graph, ids = materialize(snapshot.reader), snapshot.reader.identifiers()["id"]
        assert ids.tolist() == [i for i in range(40) if not chosen or {*chosen} & {*labels[i]}]
        assert [[n for n in "ABC" if graph.labels[n][row]] for row in range(len(ids))] == [
            labels[i] for i in ids
        ]
        inside = edges[edges.isin(ids).all(axis=1)]
        assert np.c_[ids[graph.source], ids[graph.target]].tolist() == inside.to_numpy().tolist()
        assert not graph.properties


def test_only_the_label_that_carries_the_target_is_answered(shop):
    gp = GPart.from_files(shop)
    result = gp.classify(target_property="kind", model_name="m", **QUICK)
    assert result.configuration["target_node_labels"] == ["Product"]
    assert (result.feature_properties, result.node_count) == (["size"], 70)
    assert result.nodes["id"].tolist() == [*range(60)]
    for keys in ({}, {"node_labels": ["Product"]}):
        pd.testing.assert_frame_equal(gp.predict(model_name="m", **keys).nodes, result.nodes)


def test_a_model_selects_the_labels_that_training_selected(shop):
    gp = GPart.from_files(shop)
    result = gp.classify(target_property="kind", node_labels=["Thing"], model_name="m", **QUICK)
    again = gp.predict(model_name="m")
    assert (again.node_count, again.relationship_count) == (64, 60)
    pd.testing.assert_frame_equal(again.nodes, result.nodes)


def test_a_model_that_reads_the_labels_as_a_property_still_gets_them(shop):
    gp = GPart.from_files(shop)
    keys = {"target_property": "kind", "feature_properties": [":LABEL", "size"]}
    result, again = gp.classify(**keys, model_name="m", **QUICK), gp.predict(model_name="m")
    assert result.feature_properties == [":LABEL", "size"]
    assert not again.left_out
    pd.testing.assert_frame_equal(again.nodes, result.nodes)


def test_a_misspelt_label_is_refused(shop):
    with pytest.raises(UsageError, match="Did you mean 'Product'"):
        GPart.from_files(shop).classify(target_property="kind", node_labels=["Prodcut"])
