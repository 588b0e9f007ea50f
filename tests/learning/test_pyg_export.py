"""`HeteroData` feeds PyG's `to_hetero`, whatever the labels and types are called."""

from collections import Counter

import numpy as np
import pytest
from torch_geometric.nn import GraphConv, to_hetero

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.learning.pyg_export.export import to_hetero_data
from gpart_neo4j.learning.spec import TaskSpec
from tests.hetero import Network


class WeightedNetwork(Network):
    def forward(self, x, edge_index, edge_weight):
        return self.second(self.first(x, edge_index, edge_weight), edge_index, edge_weight)


def export(labels, edges, types, undirected=False, weight=None):
    names, code = np.unique(types, return_inverse=True)
    every_label = sorted({name for own in labels for name in own})
    graph = LocalGraph(
        len(labels),
        *np.array(edges, np.int32).T,
        labels={name: np.array([name in own for own in labels]) for name in every_label},
        type_names=tuple(names.tolist()),
        type_code=code,
        weight=weight,
    )
    return to_hetero_data(graph, TaskSpec(""), {"id": np.arange(len(labels))}, undirected)


@pytest.mark.filterwarnings("ignore:.*(invalid characters|double underscores)")
@pytest.mark.parametrize("undirected", [False, True])
def test_odd_names_stay_apart_and_those_that_pyg_accepts_are_kept(undirected):
    kept = ["A", "A_B", "A7", "A_node", "__Entity__", "2024", "Node", "Societe"]
    odd = [
        "A1",
        "A_1",
        "A_",
        "X-Y",
        "X Y",
        "Société",
        "人",
        "物",
        'a.b"\\',
        "type",
        "class",
        "empty",
    ]
    labels = [*([name] for name in kept + odd), ["A", "B"], [], ["node_labels"]]
    types = ["R", "rev_R", "A", "has.part", "has/part", "IS IN", "知る", "empty"]
    # Three edge types end at `A`, and a path runs through all nodes.
    edges = [(i, 0) for i in (1, 2, 3)] + [(i, i + 1) for i in range(len(labels) - 1)]
    edge_types = [types[i % len(types)] for i in range(len(edges))]
    data = export(labels, edges, edge_types, undirected)

    assert all(data.node_labels[name] == [name] for name in kept)
    assert data.relationship_types["IS IN"] == "IS IN"
    found = {data[name].id.item(): data.node_labels[name] for name in data.node_types}
    assert found == dict(enumerate(labels))
    exported = Counter(
        ((data[source].id.item(), data[target].id.item()), data.relationship_types[relation])
        for source, relation, target in data.edge_types
        if relation in data.relationship_types
    )
    assert exported == Counter(zip(edges, edge_types, strict=True))

    # If `to_hetero` took one type for another, some layer would be left out of the outputs.
    model = to_hetero(Network(2), data.metadata())
    sum(out.sum() for out in model(data.x_dict, data.edge_index_dict).values()).backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


def test_every_edge_type_has_weights_if_they_are_asked_for():
    data = export([["A"], ["B"]], [(0, 1)], ["R"], weight=np.array([2.5]))
    assert data["R"].edge_weight.tolist() == [2.5]
    model = to_hetero(WeightedNetwork(2, GraphConv), data.metadata())
    assert model(data.x_dict, data.edge_index_dict, data.edge_weight_dict).keys() == {"A", "B"}
