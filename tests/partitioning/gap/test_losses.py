import numpy as np
import pytest
import torch

from gpart_neo4j.nn.loaders.neighbors import NeighborLoader
from gpart_neo4j.partitioning import metrics
from gpart_neo4j.partitioning.gap.losses import AnnealedLoss, PaperLoss, RunningAssignment
from gpart_neo4j.partitioning.gap.soft_graph import SoftGraph
from gpart_neo4j.partitioning.problem import Problem
from tests.graphs import grid

GRAPH = grid(6)


def totals(soft, logits):
    nodes = torch.arange(36, device=soft.device)
    return RunningAssignment(soft, logits.detach().softmax(dim=1)).update(nodes, logits)


def test_for_a_hard_assignment_the_losses_are_the_ordinary_cuts(device):
    soft = SoftGraph.from_problem(Problem.from_graph(GRAPH, 3), device)
    part = np.random.default_rng(0).permutation(36) % 3
    logits = torch.tensor(50.0 * np.eye(3, dtype=np.float32)[part].T[None], device=device)
    scores = metrics.score(GRAPH, part, 3, np.ones(36))
    found = totals(soft, logits)
    assert PaperLoss()(found, soft, 0).item() == pytest.approx(scores.normalized_cut, abs=1e-4)
    assert AnnealedLoss()(found, soft, 0).item() == pytest.approx(scores.cut_fraction, abs=1e-4)


def test_the_papers_loss_has_the_gradient_of_its_formula(device):
    problem = Problem.from_graph(GRAPH, 3)
    soft = SoftGraph.from_problem(problem, device)
    logits = torch.randn(1, 3, 36, device=device, requires_grad=True)
    a = torch.tensor(problem.adjacency().toarray(), dtype=torch.float32, device=device)
    y = logits[0].softmax(dim=0)
    formula = 3 - (((y @ a) * y).sum(1) / (y @ a.sum(1))).sum() + ((y.sum(1) - 12) ** 2).sum()
    ours = PaperLoss()(totals(soft, logits), soft, 0)
    torch.testing.assert_close(
        torch.autograd.grad(ours, logits),
        torch.autograd.grad(formula, logits),
        atol=1e-4,
        rtol=1e-3,
    )


def test_mini_batches_cover_each_node_once_and_sample_only_its_neighbours(device):
    problem = Problem.from_graph(GRAPH, 3)
    adj, x = SoftGraph.from_problem(problem, device).adj, torch.eye(36, device=device)
    adjacency, seen = problem.adjacency().toarray(), []
    for batch in NeighborLoader(x, adj, 10, 1, 4, torch.Generator(device)):
        nodes = batch.input_id.tolist()
        sampled = batch.hop(0).sum(batch.x).cpu().numpy()
        assert np.array_equal(sampled > 0, adjacency[nodes] > 0)
        np.testing.assert_allclose(sampled.sum(axis=1), adjacency[nodes].sum(axis=1))
        seen += nodes
    assert sorted(seen) == list(range(36))
