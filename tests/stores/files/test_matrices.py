"""METIS and Matrix Market files."""

import gzip

import networkx as nx
import numpy as np
import pytest
import scipy.io
from scipy import sparse

from gpart_neo4j import GPart, UsageError
from tests.graph_files import edges_of, folder, nodes_of, read

BANNER = "%%MatrixMarket matrix "


@pytest.mark.parametrize("fmt", ["", "0", "1", "10", "011", "11 3", "100", "111 2"])
def test_a_metis_file_reads_back_with_each_edge_once(tmp_path, fmt):
    rng, graph = np.random.default_rng(0), nx.gnm_random_graph(30, 25, seed=1)
    digits, _, ncon = fmt.partition(" ")
    has_size, has_weight, has_edge_weight = (digit == "1" for digit in digits.zfill(3))
    weights = [f"weight{i + 1}" for i in range(int(ncon))] if ncon else ["weight"] * has_weight
    own = [{n: int(rng.integers(9)) for n in ["size"] * has_size + weights} for _ in graph]
    weight = {edge: [int(rng.integers(1, 9))] * has_edge_weight for edge in graph.edges}
    lines = ["% a mesh", "", f" 30 25 {fmt}"]
    for u in graph:
        listed = [n for v in graph[u] for n in (v + 1, *weight[min(u, v), max(u, v)])]
        lines += ["\t ".join(map(str, [*own[u].values(), *listed])), *["% more"] * (u % 7 == 0)]
    (tmp_path / "mesh.graph.gz").write_bytes(gzip.compress("\r\n".join([*lines, "", ""]).encode()))

    tables = read(tmp_path)
    assert nx.number_of_isolates(graph)
    assert nodes_of(tables) == [((), {"id": u + 1, **own[u]}) for u in graph]
    assert sorted(edges_of(tables)) == sorted((u + 1, v + 1, *w) for (u, v), w in weight.items())


def test_a_metis_file_is_cut_by_its_weights(tmp_path):
    (tmp_path / "ring.txt").write_text("4 4 1\n2 9 4 1.5\n1 9 3 1\n2 1 4 9\n3 9 1 1.5\n")
    gp = GPart.from_files(tmp_path / "ring.txt", format="metis")
    result = gp.partition(parts=2, relationship_weight_property="weight")
    parts = result.nodes.iloc[:, -1].tolist()
    assert result.nodes["id"].tolist() == [1, 2, 3, 4]
    assert parts[0] == parts[1] != parts[2] == parts[3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 2\n2\n1 3\n\n", "line 3 gives node 2 the neighbour 3, but line 4 does not"),
        ("2 1 1\n2 5\n1 6\n", "line 2 gives node 1 the neighbour 2 with the weight 5"),
        ("2 2\n2\n1\n", "announces 2 edges, but the file has 1"),
        ("2 1\n2\n1\n1\n", "announces 2 nodes, but 3 lines follow"),
        ("1000000000000 1\n2\n1\n", "announces 1,000,000,000,000 nodes"),
        ("2 1\n1\n0\n", "line 3 has '0', which is not a whole number from 1 to 2"),
        ("2 1\n1\n2\n", "line 2 lists node 1 as its own neighbour"),
        ("2 1 1\n2 x\n1 5\n", "line 2 has 'x', which is not a number"),
        ("2 1 1\n2 5\n%\n1\n", "line 4 has '1', but the header announces each neighbour with"),
        ("2 1 1 2\n2 5\n1 5\n", "has an ncon"),
        ("a b\n", "line 1 has 'a b', but METIS's header"),
    ],
)
def test_a_faulty_metis_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path / "g.graph", text)


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_a_matrix_that_scipy_writes_reads_back(tmp_path, symmetry, is_dense):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(12, 12)) * (rng.random((12, 12)) < 0.2)
    matrix = matrix * (1 + 2j) if symmetry == "hermitian" else matrix
    if symmetry != "general":
        matrix = matrix + matrix.conj().T * (-1 if symmetry == "skew-symmetric" else 1)
    stored = matrix if is_dense else sparse.coo_array(matrix)
    scipy.io.mmwrite(tmp_path / "m.mtx", stored, symmetry=symmetry)

    tables = read(tmp_path / "m.mtx")
    once = matrix if symmetry == "general" else np.tril(matrix)
    assert tables.keys.tolist() == [*range(1, 13)]
    assert sorted((i, j, complex(*value)) for i, j, *value in edges_of(tables)) == [
        (i + 1, j + 1, once[i, j]) for i, j in np.argwhere(once)
    ]


def test_a_rectangular_matrix_joins_rows_to_columns(tmp_path):
    tables = read(
        tmp_path / "m.txt", "%MatrixMarket matrix coordinate pattern general\n2 3 2\n1 1\n2 3\n"
    )
    assert [labels for labels, _ in nodes_of(tables)] == [("Row",)] * 2 + [("Column",)] * 3
    assert (tables.source.tolist(), tables.target.tolist()) == ([0, 1], [2, 4])


def test_a_folder_gives_the_matrix_of_its_own_name_and_names_the_others(tmp_path):
    text = BANNER + "coordinate integer symmetric\n2 2 1\n2 1 -3\n"
    tables = read(folder(tmp_path / "mesh", {"mesh.mtx": text, "mesh_b.mtx": text}))
    assert (edges_of(tables), [*tables.left_out]) == ([(2, 1, -3)], ["mesh_b.mtx"])
    with pytest.raises(UsageError, match=r"has mesh\.mtx and mesh_b\.mtx"):
        read((tmp_path / "mesh").rename(tmp_path / "other"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("real general\n2 2 1\n1 2 1,5\n", "line 3 has '1,5', which is not a number"),
        ("pattern general\n2 2 1\n1 2 7\n", "line 3 has '1 2 7', but by the header"),
        ("pattern general\n2 2 1\n%\n1 3\n", "line 4 has '3', which is not a whole number from 1"),
        ("pattern general\n2 2 2\n1 2\n", "announces 2 entries, but the file has 1"),
        (
            "pattern symmetric\n2 2 2\n2 1\n1 2\n",
            "line 4 has '1 2', and the file also has its mirror",
        ),
        ("pattern general\n1000000000000 1000000000000 0\n", "announces 1,000,000,000,000 nodes"),
        ("pattern sideways\n2 2 0\n", "no Matrix Market header"),
    ],
)
def test_a_faulty_matrix_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path / "m.mtx", f"{BANNER}coordinate {text}")


def test_weights_that_do_not_count_are_named(tmp_path):
    (tmp_path / "path.graph").write_text("3 2 11\n1 2 5\n1 1 5 3 7\n2 2 7\n")

    def left_out(**keys):
        result = GPart.from_files(tmp_path / "path.graph").partition(parts=2, **keys)
        return [entry["name"] for entry in result.left_out]

    assert left_out() == ["the relationships' 'weight'", "the nodes' 'weight'"]
    assert left_out(relationship_weight_property="weight", node_weight_property="weight") == []
