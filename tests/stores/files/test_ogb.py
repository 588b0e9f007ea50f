"""The raw files of the Open Graph Benchmark."""

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import UsageError
from tests.graph_files import edges_of, folder, nodes_of, read

TWO_GRAPHS = {
    "raw/num-node-list.csv": "2\n3\n",
    "raw/num-edge-list.csv": "1\n2\n",
    "raw/edge.csv": "0,1\n0,2\n2,1\n",
    "raw/graph-label.csv": "0\n1\n",
    "split/scaffold/train.csv": "1\n",
    "split/scaffold/valid.csv": "",
    "split/scaffold/test.csv": "0\n",
}


@pytest.mark.parametrize("given", ["", "raw"])
def test_a_data_set_reads_back(tmp_path, given):
    rng = np.random.default_rng(0)
    edges, order = rng.integers(20, size=(50, 2)), rng.permutation(20)
    own = {
        "node-feat": rng.random((20, 3)),
        "node-label": rng.integers(2, size=(20, 4)),
        "node_year": order + 2000,
    }
    edge_feat, sets = (
        rng.random((50, 2)),
        {"train": order[:10], "valid": order[10:14], "test": order[14:]},
    )
    raw = own | {
        "edge": edges,
        "edge-feat": edge_feat,
        "num-node-list": [20],
        "num-edge-list": [50],
    }
    for place, files in (("raw", raw), ("split/time", sets)):
        (tmp_path / place).mkdir(parents=True)
        for name, values in files.items():
            pd.DataFrame(values).to_csv(
                tmp_path / place / f"{name}.csv.gz", header=False, index=False
            )

    tables = read(tmp_path / given)
    split = np.repeat(["train", "val", "test"], [10, 4, 6])[np.argsort(order)]
    expected = {name.replace("-", "_"): values.tolist() for name, values in own.items()}
    assert tables.nodes.to_pydict() == {"id": [*range(20)], **expected, "split": split.tolist()}
    assert edges_of(tables) == [*zip(*edges.T.tolist(), edge_feat.tolist(), strict=True)]
    assert not tables.left_out


def test_many_graphs_become_one_whose_nodes_know_theirs(tmp_path):
    tables = read(folder(tmp_path, TWO_GRAPHS))
    assert edges_of(tables) == [(0, 1), (2, 4), (4, 3)]
    assert tables.nodes["graph"].to_pylist() == [0, 0, 1, 1, 1]
    assert tables.nodes["split"].to_pylist() == ["test"] * 2 + ["train"] * 3
    assert [*tables.left_out] == ["raw/graph-label.csv"]


def test_types_of_nodes_become_labels(tmp_path):
    files = {
        "raw/num-node-dict.csv": "author,paper\n1,2\n",
        "raw/triplet-type-list.csv": "author,writes,paper\n",
        "raw/nodetype-has-label.csv": "author,paper\nFalse,True\n",
        "raw/relations/author___writes___paper/edge.csv": "0,1\n",
        "raw/relations/author___writes___paper/edge_reltype.csv": "0\n",
        "raw/relations/author___writes___paper/num-edge-list.csv": "1\n",
        "raw/node-feat/paper/node_year.csv": "2001\n2002\n",
        "raw/node-label/paper/node-label.csv": '""\n5\n',
        **{
            f"split/time/paper/{n}.csv": t
            for n, t in {"train": "1\n", "valid": "", "test": ""}.items()
        },
    }
    tables = read(folder(tmp_path, files))
    assert nodes_of(tables) == [
        (("author",), {"id": 0}),
        (("paper",), {"id": 0, "node_year": 2001}),
        (("paper",), {"id": 1, "node_year": 2002, "node_label": 5, "split": "train"}),
    ]
    assert (edges_of(tables), tables.target.tolist()) == ([(0, 1, "writes")], [2])
    assert not tables.left_out


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("raw/edge.csv", "0,2\n0,2\n2,1\n", r"edge\.csv, line 1 has 2, but there are only 2"),
        ("raw/edge.csv", "0,1\n0,1.5\n2,1\n", r"edge\.csv, line 2 has 1\.5"),
        ("raw/edge.csv", "0,1\n", "announces 3 edges"),
        ("raw/node-feat.csv", "1\n2\n", "has 2 rows, for 5 nodes"),
        ("raw/node-feat.csv", "1\nx\n3\n4\n5\n", r"node-feat\.csv.*Row #2.*'x'"),
        ("raw/num-node-list.csv", "4000000000\n", "announces 4,000,000,000 nodes"),
        ("split/scaffold/test.csv", "0\n1\n", r"test\.csv, line 2 has 1, as another set does"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, name, text, message):
    with pytest.raises(UsageError, match=message):
        read(folder(tmp_path, TWO_GRAPHS | {name: text}))
