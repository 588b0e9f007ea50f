"""GraphML, as each tool writes it."""

import networkx as nx
import numpy as np
import pytest

from gpart_neo4j import UsageError
from tests.graph_files import edges_of, nodes_of, read


def document(body, keys=""):
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}\n<graph>\n{body}</graph></graphml>'


@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
def test_a_graph_that_networkx_writes_reads_back(tmp_path, kind):
    rng, graph = np.random.default_rng(0), kind()
    for node in range(20):
        own = {
            "code": f" {node:03}<&é",
            "big": 2**40 + node,
            "ok": node % 2 == 0,
            "x": rng.random(),
        }
        graph.add_node(node, **{name: value for name, value in own.items() if rng.random() < 0.8})
    for u, v in rng.integers(8, size=(60, 2)).tolist():
        graph.add_edge(u, v, weight=[2, 0.5][u % 2])
    nx.write_graphml(graph, tmp_path / "g.graphml.gz")

    tables = read(tmp_path / "g.graphml.gz")
    assert nodes_of(tables) == [((), {"id": node, **own}) for node, own in graph.nodes(data=True)]
    assert edges_of(tables) == [*graph.edges(data="weight")]


def test_apoc_gives_labels_types_and_lists(tmp_path):
    keys = '<key id="r" for="edge" attr.name="r" attr.type="string" attr.list="long"/>'
    body = """<node id="n0" labels=":B:A"><data key="labels">:B:A</data><data key="id">7</data></node>
        <node id="n1"><data key="labels">:A</data></node>
        <edge source="n0" target="n1" label="R"><data key="label">R</data><data key="r">[1,2]</data></edge>"""
    tables = read(tmp_path / "all.xml", document(body, keys))
    assert nodes_of(tables) == [(("A", "B"), {"_id": "n0", "id": 7}), (("A",), {"_id": "n1"})]
    assert edges_of(tables) == [("n0", "n1", "R", [1, 2])]


@pytest.mark.parametrize(
    ("of_node", "of_edge", "labels", "types"),
    [("labelV", "labelE", ("A",), ("R",)), ("label", "label", (), ())],
    ids=["tinkerpop", "gephi"],
)
def test_a_label_is_a_type_only_in_a_property_graph(tmp_path, of_node, of_edge, labels, types):
    body = f'<node id="1"><data key="{of_node}">A</data></node><edge source="1" target="1"><data key="{of_edge}">R</data></edge>'
    tables = read(tmp_path / "g.graphml", document(body))
    assert (tables.label_sets, tables.type_names, edges_of(tables)) == (
        [labels],
        types,
        [(1, 1, "R")],
    )


def test_yed_gives_captions_defaults_and_the_nodes_of_groups(tmp_path):
    keys = """<key id="d0" for="node" yfiles.type="nodegraphics"/>
        <key id="d1" for="all" attr.name="size" attr.type="int"><default>3</default></key>"""
    body = """<data key="title">Plan</data>
        <node id="a"><data key="d0"><y:Realizers active="1">
          <y:Group><y:NodeLabel>Open</y:NodeLabel></y:Group>
          <y:Group><y:Fill/><y:NodeLabel>Team<y:Model/></y:NodeLabel></y:Group>
          </y:Realizers></data>
          <graph><node id="a::b"><data key="d1"> 4 </data></node></graph></node>
        <edge source="a" target="a::b"/>"""
    tables = read(tmp_path / "g.graphml", document(body, keys))
    assert sorted(nodes_of(tables), key=lambda node: node[1]["id"]) == [
        ((), {"id": "a", "size": 3, "caption": "Team"}),
        ((), {"id": "a::b", "size": 4}),
    ]
    assert edges_of(tables) == [("a", "a::b", 3)]
    assert {*tables.left_out} == {"title", "nodegraphics", "nested graphs"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            '<node id="a"/>\n<node id="b"><data key="n">x</data></node>',
            "line 4 has 'x', which is not of the type int that 'n'",
        ),
        ('<node id="a"/>\n<node id="a"/>', "'a' occurs twice.*line 3.*line 4"),
        ('<node id="a"/>\n<edge source="a" target="b"/>', "line 4.*'b' is no node's"),
        ('<node id="a"><data key="n">1</data><data key="n">2</data></node>', "a second value, '2'"),
        ("<node/>", "line 3 has a <node> without"),
        ("<hyperedge/>", "line 3 has a <hyperedge>"),
        ("</graph><graph>", "line 3 begins a second graph"),
        ("<node>", "cannot be read as XML.*line 3"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line(tmp_path, body, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path / "g.graphml", document(body, '<key id="n" for="node" attr.type="int"/>'))


@pytest.mark.parametrize("definition", ['"ha"', 'SYSTEM "other.txt"'])
def test_no_entity_is_expanded(tmp_path, definition):
    (tmp_path / "other.txt").write_text("ha")
    body = '<node id="a"><data key="n">&e;</data></node>'
    with pytest.raises(UsageError, match="has the XML entity 'e'"):
        read(
            tmp_path / "g.graphml", f"<!DOCTYPE graphml [<!ENTITY e {definition}>]>{document(body)}"
        )


def test_a_long_default_is_not_multiplied_without_end(tmp_path):
    keys = f'<key id="n"><default>{"x" * 10**6}</default></key>'
    body = "".join(f'<node id="{node}"/>' for node in range(1000))
    with pytest.raises(UsageError, match="defaults too long"):
        read(tmp_path / "g.graphml", document(body, keys))
