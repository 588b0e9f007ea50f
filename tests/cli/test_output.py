"""What `--output` writes besides tables, and what it must not write over."""

import json

import numpy as np
import pytest

# Two triangles, joined by one edge, in which the nodes are numbered alternately.
PAIRS = [(4, 2), (2, 0), (0, 4), (1, 3), (3, 5), (5, 1), (0, 1)]


def edge_list(path, name=str):
    path.write_text("source,target\n" + "".join(f"{name(a)},{name(b)}\n" for a, b in PAIRS))
    return path


@pytest.fixture
def partition(cli):
    return lambda graph, output, *more: cli(
        "partition", "--parts", 2, "--json", "--graph", graph, "--output", output, *more
    )


@pytest.mark.parametrize(("first", "name"), [(0, "g.part"), (1, "g.graph.part.2")])
def test_a_metis_file_has_a_part_for_each_numbered_node(partition, tmp_path, first, name):
    graph = edge_list(tmp_path / "g.csv", lambda node: node + first)
    assert json.loads(partition(graph, tmp_path / name).stdout)["edgeCut"] == 1
    assert (tmp_path / name).read_bytes() in (b"0\n1\n" * 3, b"1\n0\n" * 3)


def test_a_metis_file_follows_the_table_of_nodes(partition, tmp_path):
    edge_list(tmp_path / "edges.csv")
    (tmp_path / "nodes.csv").write_text("id\n4\n0\n2\n5\n1\n3\n")
    for _ in range(2):
        assert partition(tmp_path, tmp_path / "g.part.2").exit_code == 0
    assert np.loadtxt(tmp_path / "g.part.2").tolist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])


@pytest.mark.parametrize(
    ("name", "words", "reason"),
    [
        (lambda node: 2 * node, ["partition", "--parts", 2], "nor keys that count up"),
        (lambda node: f"n{node}", ["partition", "--parts", 2], "nor keys that count up"),
        (str, ["partition", "--parts", 2, "--replicate-hubs", 1], "with --replicate-hubs"),
        (str, ["partition", "--parts", 2, "--node-labels", "A"], "may skip some nodes"),
        (str, ["classify", "--target-property", "y"], "only partition"),
    ],
)
def test_a_metis_file_whose_lines_name_no_nodes_is_refused(cli, tmp_path, name, words, reason):
    graph, output = edge_list(tmp_path / "g.csv", name), tmp_path / "g.part"
    result = cli(*words, "--graph", graph, "--output", output)
    assert (result.exit_code, reason in result.output, output.exists()) == (2, True, False)


def test_a_database_gives_no_metis_file(cli, cliques, tmp_path):
    assert "in no order" in cli("partition", "--parts", 2, "--output", tmp_path / "g.part").output


@pytest.mark.parametrize(
    ("file", "graph"),
    [("g.csv", "g.csv"), ("got-links.csv", "."), ("edges/part-0.csv", "."), ("g.part", "g.part")],
)
def test_an_input_file_is_never_overwritten(partition, tmp_path, file, graph):
    (tmp_path / "in" / file).parent.mkdir(parents=True)
    before = edge_list(tmp_path / "in" / file).read_bytes()
    (tmp_path / "link").symlink_to(tmp_path / "in")
    for folder in ("in", "link"):
        assert (
            "the graph's own" in partition(tmp_path / folder / graph, tmp_path / "in" / file).output
        )
    assert (tmp_path / "in" / file).read_bytes() == before


@pytest.mark.parametrize("name", ["out.csv", "results/out.csv"])
def test_an_earlier_output_in_the_graphs_folder_is_replaced(partition, tmp_path, name):
    edge_list(tmp_path / "edges.csv")
    (tmp_path / "results").mkdir()
    (tmp_path / name).write_text("old")
    assert partition(tmp_path, tmp_path / name).exit_code == 0
    assert (tmp_path / name).read_text().startswith("id,partitionId\n")
