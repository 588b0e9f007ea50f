"""Our layers, which multiply by a sparse matrix, against PyG's message passing."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric import nn as pyg

from gpart_neo4j.learning.data import KnownLabels
from gpart_neo4j.learning.inputs.label_propagation import LabelPropagation
from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.batch import to_device
from gpart_neo4j.nn.models.cluster_gcn import ClusterLayer
from gpart_neo4j.nn.models.gcn import GcnLayer
from gpart_neo4j.nn.models.graph_inception import PaperBlock
from gpart_neo4j.nn.models.layers import InputLayer
from gpart_neo4j.nn.models.rgcn import RgcnLayer
from gpart_neo4j.nn.models.sage import SageLayer
from gpart_neo4j.nn.optimizers import Adam
from gpart_neo4j.nn.propagation_settings import PropagationSettings
from gpart_neo4j.nn.relations import EdgeSchema, Relations
from tests.graphs import communities, graph_of


@pytest.fixture
def data(device):
    graph = graph_of(62, communities(60)[1])
    relations = Relations(graph, EdgeSchema.of(graph))
    with device, torch.no_grad():
        edge_index = torch.tensor(np.stack(relations.undirected.nonzero()), dtype=torch.int64)
        yield torch.randn(62, 5), GraphAdjacency(relations.undirected, [], device), edge_index


def test_sage(data):
    x, adj, edge_index = data
    ours, theirs = SageLayer(5, 5), pyg.SAGEConv(5, 5)
    theirs.lin_r.weight[:], theirs.lin_l.weight[:] = ours.linear.weight.chunk(2, dim=1)
    theirs.lin_l.bias[:] = ours.linear.bias
    torch.testing.assert_close(ours(x, adj), theirs(x, edge_index))


def test_rgcn(data):
    x, whole, _ = data
    relations = [sparse.csr_array(half(whole.undirected)) for half in (sparse.triu, sparse.tril)]
    adj, ours = GraphAdjacency(whole.undirected, relations, whole.device), RgcnLayer(5, 2)
    theirs = ours.conv(x, adj.edges.edge_index, adj.edges.edge_type)
    torch.testing.assert_close(ours(x, adj), theirs)


def test_gcn(data):
    x, adj, edge_index = data
    ours, theirs = GcnLayer(5, 5), pyg.GCNConv(5, 5)
    theirs.lin.weight[:], theirs.bias[:] = ours.linear.weight, ours.linear.bias
    torch.testing.assert_close(ours(x, adj), theirs(x, edge_index))


def test_cluster_gcn(data):
    x, adj, edge_index = data
    ours, theirs = ClusterLayer(5, 4), pyg.ClusterGCNConv(5, 4, diag_lambda=1, bias=False)
    theirs.lin_out.weight[:], theirs.lin_root.weight[:] = ours.linear.weight.chunk(2)
    ours.linear.bias.zero_()
    torch.testing.assert_close(ours(x, adj), theirs(x, edge_index))


def test_the_papers_branches_are_chebyshev_convolutions_of_size_one_to_four(data):
    x, adj, edge_index = data
    ours = PaperBlock(5, 4, Hyperparameters("graph-inception"))
    for size, (branch, found) in enumerate(
        zip(ours.branches, ours.scales(ours.terms(x, adj)), strict=True), 1
    ):
        theirs = pyg.ChebConv(5, 4, K=size)
        for linear, weight in zip(theirs.lins, branch.weight.chunk(size, dim=1), strict=True):
            linear.weight[:] = weight
        theirs.bias[:] = branch.bias
        torch.testing.assert_close(found, theirs(x, edge_index, lambda_max=2.0))


def test_sparse_input_gives_the_dense_output_and_gradient(device):
    x = sparse.random_array((30, 12), density=0.2, format="csr", dtype=np.float32, rng=0)
    with device:
        layer = InputLayer(12, 3)
    outputs = [layer(to_device(form, device)) for form in (x, x.toarray())]
    gradients = [torch.autograd.grad(out.square().sum(), layer.weight) for out in outputs]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*gradients)


def test_a_node_never_sees_its_own_label_even_echoed(data):
    _, adj, _ = data
    nodes = np.arange(60)

    def distant_labels(y):
        known = KnownLabels(nodes, np.eye(3, dtype=np.float32)[y % 3], nodes, len(nodes))
        return LabelPropagation(adj, known, PropagationSettings()).distant_labels()

    before = distant_labels(nodes)
    for node in range(0, 60, 7):
        after = distant_labels(nodes + (nodes == node))
        assert torch.equal(after[node], before[node])
        assert not torch.equal(after, before)


@pytest.mark.parametrize("decoupled", [False, True])
def test_adam_takes_the_steps_of_torchs_own(device, decoupled):
    ours, theirs = (torch.arange(6.0, device=device).requires_grad_() for _ in range(2))
    reference = torch.optim.Adam(
        [theirs], 0.1, weight_decay=0.3, decoupled_weight_decay=decoupled, fused=True
    )
    for weights, optimizer in [(ours, Adam([ours], 0.1, 0.3, decoupled)), (theirs, reference)] * 5:
        weights.sin().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(ours, theirs)
