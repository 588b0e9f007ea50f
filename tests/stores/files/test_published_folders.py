"""Plain tables whose ends may be two kinds of node, and folders as their publishers name them."""

import pandas as pd
import pytest

from gpart_neo4j import GPart, UsageError
from tests.graph_files import edges_of, folder, nodes_of, read


@pytest.mark.parametrize("header", ["user_id,item_id", "userId,itemId", "userid,ITEM ID"])
def test_ids_of_two_kinds_of_thing_are_not_merged_unasked(tmp_path, header):
    path = tmp_path / "ratings.csv"
    with pytest.raises(UsageError, match=r"line 3: the .* 1 is also a .* `bipartite`"):
        read(path, f"{header}\n1,5\n2,1\n")
    assert nodes_of(read(path, bipartite=True)) == [
        ((label,), {"id": key})
        for label, key in [("User", 1), ("User", 2), ("Item", 1), ("Item", 5)]
    ]
    assert read(path, bipartite=False).keys.tolist() == [1, 2, 5]
    assert read(path, f"{header}\n1,5\n2,6\n").keys.tolist() == [1, 2, 5, 6]


@pytest.mark.parametrize(
    "header",
    ["txId1,txId2", "payer,payee", "srcid,dstid", "from_user_id,user_id_b", "parent_id,child_id"],
)
def test_names_of_one_kind_of_thing_need_no_key(tmp_path, header):
    assert read(tmp_path / "g.csv", f"{header}\n1,5\n2,1\n").keys.tolist() == [1, 2, 5]


def test_frames_and_folders_ask_too(tmp_path):
    edges = pd.DataFrame({"user_id": [1, 2], "item_id": [1, 1]})
    with pytest.raises(UsageError, match="`bipartite`"):
        GPart.from_frames(None, edges)
    assert GPart.from_frames(None, edges, bipartite=True).partition(parts=2).node_count == 3
    folder(tmp_path, {"edges.csv": edges.to_csv(index=False), "nodes.csv": "id\n1\n2\n"})
    for keys in ({}, {"bipartite": True}):
        with pytest.raises(UsageError, match="`mapping`"):
            read(tmp_path, **keys)
    assert edges_of(read(tmp_path, bipartite=False)) == [(1, 1), (2, 1)]


def test_konects_folder_loads(tmp_path):
    files = {"out.club": "% bip unweighted\n1 1\n2 1\n", "meta.club": "name: x\n", "out.csv": "a"}
    tables = read(folder(tmp_path, files))
    assert (len(tables.nodes), [*tables.left_out]) == (3, ["meta.club", "out.csv"])


def test_gephis_folder_loads_and_its_directions_are_no_types(tmp_path):
    edges = "Source,Target,Type\n1,0,Undirected\n"
    folder(tmp_path, {"a b [Nodes].csv": "Id,Label\n0,x\n1,y\n2,z\n", "a b [Edges].csv": edges})
    tables = read(tmp_path)
    assert (len(tables.nodes), tables.type_names) == (3, ())
    assert tables.edges.to_pydict() == {"Type": ["Undirected"]}
    assert read(tmp_path, type_column="Type").type_names == ("Undirected",)


@pytest.mark.parametrize("nodes", ["id,y\n1,b\n0,a\n", "id,y,new_id\n70,b,1\n80,a,0\n"])
def test_musaes_table_of_targets_holds_the_nodes(tmp_path, nodes):
    tables = read(folder(tmp_path, {"m_edges.csv": "from,to\n0,1\n", "m_target.csv": nodes}))
    assert tables.nodes["y"].take([*tables.source, *tables.target]).to_pylist() == ["a", "b"]
