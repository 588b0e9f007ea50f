from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.common import load_graph, metis
from benchmarks.waits import as_on_a_gpu
from gpart_neo4j.partitioning import multilevel
from gpart_neo4j.partitioning.multilevel import partitioned_graph
from gpart_neo4j.partitioning.multilevel.coarsening import coarsen
from gpart_neo4j.partitioning.multilevel.segments import admit
from gpart_neo4j.partitioning.multilevel.tensor_graph import TensorGraph
from gpart_neo4j.partitioning.problem import Problem
from tests.graphs import graph_of, grid, star

SEEDS = st.integers(0, 10**6)


def random_problem(seed, nodes=60, parts=4):
    rng = np.random.default_rng(seed)
    graph = graph_of(nodes, rng.integers(nodes, size=(3 * nodes, 2)), rng.integers(1, 9, 3 * nodes))
    return Problem.from_graph(graph, parts), (rng.permutation(nodes) % parts).astype(np.int32)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-9, 9), st.integers(1, 5)), min_size=1))
def test_admit_takes_each_groups_cheapest_prefix(device, items):
    group, cost, weight = (torch.tensor(v, device=device) for v in zip(*items, strict=True))
    queued, expected = Counter(), {}
    for index in sorted(range(len(items)), key=lambda i: items[i][1]):
        queued[items[index][0]] += items[index][2]
        expected[index] = queued[items[index][0]] <= 7
    admitted = admit(group, cost.float(), weight, torch.full((4,), 7, device=device))
    assert admitted.tolist() == [expected[index] for index in range(len(items))]


@given(SEEDS)
def test_a_coarse_cut_weighs_what_it_weighs_on_the_fine_graph(device, seed):
    problem, _ = random_problem(seed)
    rng = torch.Generator(device).manual_seed(seed)
    level, *_ = coarsen(TensorGraph.from_problem(problem, device), 12, rng)
    coarse, cluster = level.coarse.to_problem(4, 0.03), level.cluster.cpu().numpy()
    part = np.random.default_rng(seed).integers(4, size=coarse.num_nodes)
    assert coarse.cut(part) == problem.cut(part[cluster])
    assert coarse.node_weight.tolist() == np.bincount(cluster).tolist()
    assert coarse.node_weight.max() <= 4 * 60 // 12


@pytest.mark.parametrize("parts", [3, 70], ids=["with a table", "without"])
@settings(max_examples=5)
@given(seed=SEEDS)
def test_the_masked_work_of_a_gpu_gives_the_same_partition(parts, seed):
    problem, start = random_problem(seed, nodes=300, parts=parts)
    cpu = torch.device("cpu")

    def run():
        graph, rng = TensorGraph.from_problem(problem, cpu), torch.Generator().manual_seed(seed)
        clusters = [level.cluster.tolist() for level in coarsen(graph, 20, rng)]
        return clusters, multilevel.refine(problem, start // 2, cpu, seed).tolist()

    with as_on_a_gpu():
        masked = run()
    assert masked == run()


def test_a_star_and_isolated_nodes_still_shrink(device):
    for graph in (star(5000), graph_of(5000, [(0, 1)])):
        tensors = TensorGraph.from_problem(Problem.from_graph(graph, 2), device)
        assert coarsen(tensors, 100, torch.Generator(device))[-1].coarse.num_nodes < 200


@pytest.mark.parametrize("cells_per_arc", [0, 1000], ids=["sorted", "table"])
@given(SEEDS)
def test_cached_connectivity_stays_true_through_moves(device, cells_per_arc, seed):
    problem, part = random_problem(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(partitioned_graph, "_MAX_CELLS_PER_ARC", cells_per_arc)
        graph = TensorGraph.from_problem(problem, device)
        state = partitioned_graph.PartitionedGraph(
            graph, torch.tensor(part, device=device).long(), 4
        )
    rng = np.random.default_rng(seed)
    for _ in range(3):
        nodes, destination = rng.permutation(60)[:15], rng.integers(4, size=15)
        part[nodes] = destination
        state.move(torch.tensor(nodes, device=device), torch.tensor(destination, device=device))
    own = np.eye(4, dtype=int)[part]
    conn = problem.adjacency() @ own
    assert state.cut() == problem.cut(part)
    assert state.part_weight.tolist() == own.sum(0).tolist()
    assert state.external_conn.tolist() == (conn * (1 - own)).max(1).tolist()


@given(SEEDS)
def test_refinement_never_makes_a_valid_partition_worse(device, seed):
    problem, start = random_problem(seed)
    assert problem.fitness(multilevel.refine(problem, start, device, seed)) <= problem.fitness(
        start
    )


@given(SEEDS, st.sampled_from([0, 1, 5, 20]))
def test_adapting_a_valid_partition_keeps_to_the_budget_and_cuts_no_more(device, seed, budget):
    problem, old = random_problem(seed, nodes=200)
    part = multilevel.adapt(problem, old, old, old < 0, budget, device, seed)
    assert np.count_nonzero(part != old) <= budget
    assert problem.fitness(part) <= problem.fitness(old)


def test_refinement_balances_a_partition_that_has_everything_in_one_part(device):
    problem = Problem.from_graph(grid(30), 5)
    part = multilevel.refine(problem, np.zeros(900, np.int32), device, 1)
    assert np.bincount(part).max() <= problem.capacity


def test_a_grid_is_cut_nearly_straight(device):
    problem = Problem.from_graph(grid(120), 4)
    assert problem.fitness(multilevel.partition(problem, "best", device, 1, 1)) < (0, 1.25 * 240)


@pytest.mark.parametrize("name", ["amazon-computers", "mdual"])
def test_real_graphs_are_cut_about_as_well_as_by_metis_or_better(data, device, name):
    problem = Problem.from_graph(load_graph(data / name), 16)
    part = multilevel.partition(problem, "balanced", device, 1, 1)
    assert problem.fitness(part) < (0, 1.03 * problem.cut(metis(problem, 1)))
