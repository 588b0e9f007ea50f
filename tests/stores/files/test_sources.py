"""Folders of CSV files, and the public data sets' own formats."""

import json
from datetime import date

import numpy as np
import pytest
from scipy import sparse
from torch_geometric.datasets import PPI, Reddit

from gpart_neo4j import UsageError, datasets

CLEAN = "id,name,price,day,sold\na,Ann Lee,1234.5,2024-01-31,true\n007,,-2,2024-02-01,false\n"
ROWS = [
    {"id": "a", "name": "Ann Lee", "price": 1234.5, "day": date(2024, 1, 31), "sold": True},
    {"id": "007", "name": None, "price": -2, "day": date(2024, 2, 1), "sold": False},
]


def read(folder, nodes, edges="source,target\na,007\n"):
    (folder / "nodes.csv").write_bytes(nodes.encode())
    (folder / "Edges.CSV").write_bytes(edges.encode())
    return datasets.read(str(folder))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("id", "ID"),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
        CLEAN.replace("1234.5", '"1,234.50"').replace("true", "TRUE").replace(",,", ",NULL,"),
        "Products, 2024\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace("-2,", "(2),"),
        CLEAN.replace("-2,", "\u22122,").replace(",,", ",#REF!,"),
        CLEAN.replace(",", " , ").replace("\n", ",\n"),
        CLEAN.replace("2024-01-31", "31.01.2024").replace("2024-02-01", "1.2.2024"),
        CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
        CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", "1 Feb 2024"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_result(tmp_path, text):
    tables = read(tmp_path, text)
    assert tables.nodes.to_pylist() == ROWS
    assert [tables.source.tolist(), tables.target.tolist()] == [[0], [1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,day\na,01/02/2024\n", "'01/02/2024' in 'day', which has two readings"),
        ("id;price\na;1.234\n", "'1.234' in 'price', which has two readings"),
        ("code,title\na,b\n", "no header that names 'id'"),
        ("id,x\na,1,2\n", "line 2 has 3 cells"),
        ("id,x,x\na,1,2\n", "two columns named 'x'"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)


def test_plain_keys_are_integers_and_lists_are_lists(tmp_path):
    tables = read(
        tmp_path, 'id,x,zip\n2,"[1.5, 2]",01234\n1,[],9\n', "Source,Target,Type\n1,2,NULL\n"
    )
    assert tables.nodes.to_pydict() == {"id": [2, 1], "x": [[1.5, 2], []], "zip": ["01234", "9"]}
    assert [tables.source.tolist(), tables.target.tolist()] == [[1], [0]]
    assert tables.type_names == ("NULL",)


def test_keys_with_a_point_and_a_total_row_are_read_as_meant(tmp_path):
    tables = read(tmp_path, "id,x\n1.0,3\n2.0,4\n", "source,target,w\n1,2,5\nTotal,,5\n")
    assert tables.nodes["id"].to_pylist() == [1, 2]
    assert [tables.source.tolist(), tables.target.tolist()] == [[0], [1]]


def pairs(tables):
    return {
        frozenset(pair) for pair in zip(tables.source.tolist(), tables.target.tolist(), strict=True)
    }


def test_reddit_is_read_as_pyg_reads_it(tmp_path):
    raw, rng = tmp_path / "raw", np.random.default_rng(0)
    raw.mkdir()
    upper = sparse.triu(sparse.random(30, 30, 0.2, rng=0), 1)
    sparse.save_npz(raw / "reddit_graph.npz", (upper + upper.T).tocoo())
    nodes = {"feature": rng.random((30, 4)), "label": rng.integers(3, size=30)}
    np.savez(raw / "reddit_data.npz", **nodes, node_types=np.arange(30) % 3 + 1)
    ours, theirs = datasets.read("reddit", tmp_path), Reddit(str(tmp_path))[0]
    assert pairs(ours) == set(map(frozenset, theirs.edge_index.T.tolist()))
    assert ours.nodes["features"].to_pylist() == theirs.x.tolist()
    assert ours.nodes["category"].to_pylist() == theirs.y.tolist()
    assert [split == "val" for split in ours.nodes["split"].to_pylist()] == theirs.val_mask.tolist()


def test_ppi_is_read_as_pyg_reads_it(tmp_path):
    raw, rng = tmp_path / "raw", np.random.default_rng(0)
    raw.mkdir()
    links = [{"source": a, "target": b} for a, b in [(0, 1), (1, 0), (2, 2), (1, 2), (2, 1)]]
    graph = {"directed": True, "multigraph": False, "nodes": [{"id": i} for i in range(3)]}
    for stem in ("train", "valid", "test"):
        (raw / f"{stem}_graph.json").write_text(json.dumps(graph | {"links": links}))
        np.save(raw / f"{stem}_feats.npy", rng.random((3, 2)))
        np.save(raw / f"{stem}_labels.npy", rng.integers(2, size=(3, 4)))
        np.save(raw / f"{stem}_graph_id.npy", np.ones(3, int))
    ours, theirs = datasets.read("ppi", tmp_path), PPI(str(tmp_path), split="test")[0]
    test = ours.nodes[6:].to_pydict()
    assert {pair for pair in pairs(ours) if min(pair) >= 6} == set(
        map(frozenset, (theirs.edge_index.T + 6).tolist())
    )
    assert (test["features"], test["split"]) == (theirs.x.tolist(), ["test"] * 3)
    assert test["category"] == [[f"c{c}" for c in np.flatnonzero(row)] for row in theirs.y]
