"""`to_pyg` as users call it."""

import pickle

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from gpart_neo4j import GPart
from tests.graphs import write_folder
from tests.hetero import accuracy_after_training


@pytest.mark.parametrize("undirected", [False, True])
def test_to_hetero_learns_through_types_without_features_or_incoming_edges(gp, db, undirected):
    """Products have no features, reviews receive no edge, and the warehouse has no edge at all."""
    words = np.random.default_rng(0).integers(300, size=(150, 12))
    rows = [
        {"kind": i % 3, "text": " ".join([f"topic{i % 3}"] * 3 + [f"word{n}" for n in row])}
        for i, row in enumerate(words)
    ]
    db.rows(
        "CREATE (:Warehouse) WITH 1 AS once UNWIND $rows AS row"
        " CREATE (:Review {text: row.text})-[:ABOUT]->(:Product {kind: row.kind})",
        rows=rows,
    )
    data = gp.to_pyg(heterogeneous=True, target_property="kind", undirected=undirected)
    assert data.validate()
    widths = {name: x.shape[1] for name, x in data.x_dict.items()}
    assert widths == {"Product": 1, "Review": 128, "Warehouse": 1}
    assert data.num_edges == 150 * (1 + undirected)
    assert accuracy_after_training(data, "Product") > 0.9


def test_an_export_keeps_its_keys_and_what_it_left_out_through_pygs_operations(gp, db):
    db.rows("CREATE CONSTRAINT FOR (n:Person) REQUIRE n.id IS UNIQUE")
    db.rows("CREATE CONSTRAINT FOR (n:City) REQUIRE n.name IS UNIQUE")
    db.rows(
        "UNWIND range(0, 2) AS i CREATE (:Person {id: i, age: i * 1.5, pay: 1, photo: $photo})"
        "-[:IN]->(:City {name: 'c' + i})",
        photo=b"x",
    )
    flat, typed = (gp.to_pyg(heterogeneous=h, exclude_properties="pay") for h in (False, True))
    for data in flat, typed:
        assert {each["name"] for each in data.left_out} == {"id", "name", "pay", "photo"}
        assert Batch.from_data_list([data, data])[1].left_out == data.left_out

    rows = torch.tensor([2, 0])
    assert flat.subgraph(rows).name == [flat.name[2], flat.name[0]]
    part = typed.to("cpu").subgraph({"Person": rows, "City": rows})
    assert part["Person"].id.tolist() == typed["Person"].id[rows].tolist()
    assert list(part["City"].name) == [typed["City"].name[2], typed["City"].name[0]]
    assert list(typed.subgraph({"City": rows[:1]})["City"].name) == [typed["City"].name[2]]
    assert b"gpart" not in pickle.dumps(typed)
    assert "name" not in part["Person"]
    assert part.left_out == typed.left_out
    assert typed.to_homogeneous().num_nodes == 6


def test_text_dimensions_keep_the_similarity_of_texts(tmp_path):
    words = np.random.default_rng(0).integers(1000, size=(10, 30))
    text = [" ".join(f"word{n}" for n in row) for row in words for _ in range(2)]
    gp = GPart.from_files(write_folder(tmp_path, [(0, 1)], text=[*text, "other"]))
    whole, reduced = (gp.to_pyg(text_dimensions=width).x for width in (None, 10))
    assert reduced.shape[1] <= 20 < 200 < whole.shape[1]
    torch.testing.assert_close(reduced @ reduced.T, whole @ whole.T, atol=1e-3, rtol=0)
