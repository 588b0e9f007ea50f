"""`partition` on several ranks, played by threads."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.graph import Graph
from gpart_neo4j.operations.partition import PARTITION
from gpart_neo4j.partitioning import methods, metrics, on_ranks, problem_share
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.groups import Groups
from gpart_neo4j.partitioning.multilevel import engine, tensor_graph
from gpart_neo4j.partitioning.multilevel.presets import Preset
from gpart_neo4j.partitioning.problem import Problem
from tests.graphs import communities, graph_of, write_folder
from tests.ranks import on_threads, run_on_threads

MEASURED = {"pre_processing_millis", "compute_millis", "write_millis", "configuration"}


def share_of(graph, comm):
    return Graph(graph.num_nodes, **graph.relationships(slice(comm.rank, None, comm.size)))


@pytest.mark.parametrize(
    ("ranks", "parts", "degree", "v_cycles"),
    [(2, 4, 4, 1), (2, 40, 3, 0), (3, 3, 120, 0)],
    ids=["v-cycles", "many parts", "dense"],
)
def test_ranks_with_small_batches_find_the_partition_of_one_process(
    monkeypatch, ranks, parts, degree, v_cycles
):
    monkeypatch.setattr(engine, "_MIN_COARSEST_NODES", 200)
    monkeypatch.setattr(engine, "_NODES_PER_PART", 5)
    monkeypatch.setitem(engine.PRESETS, "fast", Preset(1, 0.05, v_cycles))
    _, edges = communities(900, degree=degree)
    graph = graph_of(1000, edges, np.random.default_rng(0).integers(4, size=len(edges)) + 1)
    goal = Goal(parts, 0.03, np.ones(1000))
    options = methods.PartitionOptions("multilevel", "fast", "cpu")
    alone = methods.partition(graph, goal, options).part
    monkeypatch.setattr(tensor_graph, "_CPU_BATCH_ARCS", len(edges) // 4)
    monkeypatch.setattr(problem_share, "_ARCS_PER_ROUND", len(edges) // 4)
    assert methods.partition(graph, goal, options).part.tolist() == alone.tolist()
    shared = on_threads(lambda c: on_ranks.partition(share_of(graph, c), goal, options, c), ranks)
    assert [own.part.tolist() for own in shared] == [alone.tolist()] * ranks


@settings(max_examples=4)
@given(st.integers(0, 10**6), st.sampled_from([2, 40]), st.sampled_from([0, 1, 4]))
def test_ranks_spread_groups_around_pins_as_one_process_does(seed, parts, degree):
    rng = np.random.default_rng(seed)
    graph = graph_of(200, rng.integers(200, size=(100 * degree, 2)))
    groups = Groups.of_values(rng.integers(3, size=200), "kind", np.ones(200, bool))
    pinned = np.where(np.arange(200) < 2, 0, -1).astype(np.int32)
    goal = Goal(parts, 0.03, np.ones(200), pinned=pinned, groups=groups)
    start, options = (
        np.arange(200, dtype=np.int32) * parts // 200,
        methods.PartitionOptions(quality="fast"),
    )

    def spread(comm):
        problem = problem_share.ProblemShare.exchanged(share_of(graph, comm), goal, comm)
        return methods.spread(problem, goal, start, options).tolist()

    alone = methods.spread(Problem.from_graph(graph, parts), goal, start, options)
    assert goal.spreads_groups(alone)
    assert alone[:2].tolist() == [0, 0]
    assert on_threads(spread, 2) == [alone.tolist()] * 2


@pytest.mark.parametrize("copies", [127, 128, 2**15])
def test_parallel_relationships_add_up_on_ranks_past_a_narrow_type(copies):
    graph = graph_of(9, [*[(0, 1)] * copies, *((n, n + 1) for n in range(1, 8))])
    goal = Goal(2, 0.03, np.ones(9))
    shares = on_threads(
        lambda comm: problem_share.ProblemShare.exchanged(share_of(graph, comm), goal, comm), 2
    )
    assert np.concatenate([own.edge_weight for own in shares]).tolist() == [copies] * 2 + [1] * 14


def test_each_rank_holds_its_share_of_the_arcs():
    graph, goal = graph_of(600, communities()[1]), Goal(2, 0.03, np.ones(600))
    whole = Problem.from_graph(graph, 2)
    shares = on_threads(
        lambda comm: problem_share.ProblemShare.exchanged(share_of(graph, comm), goal, comm), 3
    )
    assert np.concatenate([own.neighbors for own in shares]).tolist() == whole.neighbors.tolist()
    assert max(len(own.neighbors) for own in shares) < 0.35 * len(whole.neighbors)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(2, 3))
def test_a_partition_on_ranks_is_valid_and_keeps_its_pins(seed, ranks):
    rng = np.random.default_rng(seed)
    nodes, parts = int(rng.integers(20, 60)), int(rng.integers(1, 6))
    edges = rng.integers(rng.integers(1, nodes), size=(rng.integers(3 * nodes), 2))
    graph = graph_of(nodes, edges, rng.random(len(edges)).round(1))
    pinned = np.where(np.arange(nodes) < 2, parts - 1, -1).astype(np.int32)
    goal = Goal(parts, 0.2, rng.random(nodes), pinned=pinned)
    options = methods.PartitionOptions(quality="fast", device="cpu")
    first, *others = on_threads(
        lambda comm: on_ranks.partition(share_of(graph, comm), goal, options, comm).part, ranks
    )
    assert all(own.tolist() == first.tolist() for own in others)
    assert {*first.tolist()} == {*range(parts)}
    assert np.bincount(first, goal.node_weight).max() <= goal.capacity
    assert first[:2].tolist() == [parts - 1] * 2


@pytest.mark.parametrize(
    "keys",
    [
        {"balance": "relationships", "relationship_type_weights": {"A": 3}},
        {"node_weight_property": "size", "relationship_weight_property": "w"},
        {"replicate_hubs": 5, "relationship_types": ["B"]},
        {"balance_by": "tier", "quality": "fast"},
    ],
    ids=["degrees", "weights", "replicas", "groups"],
)
def test_the_result_on_ranks_is_that_of_one_process(tmp_path, monkeypatch, keys):
    monkeypatch.setattr(metrics, "_RELATIONSHIPS_PER_STEP", 250)
    rng, (_, edges) = np.random.default_rng(0), communities()
    values = {"type": rng.choice(["A", "B"], len(edges)), "w": rng.integers(5, size=len(edges))}
    nodes = {"size": rng.integers(1, 4, 600), "tier": rng.choice(["gold", "iron", None], 600)}
    gp = GPart.from_files(write_folder(tmp_path, edges, values, **nodes))
    alone = gp.partition(parts=4, method="multilevel", device="cpu", concurrency=1, **keys)
    shared = run_on_threads(PARTITION, gp, ranks=3, parts=4, **keys)
    assert shared.nodes.equals(alone.nodes)
    assert shared.model_dump(exclude=MEASURED) == alone.model_dump(exclude=MEASURED)


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "gap"},
        {"method": "metis"},
        {"workload": ["MATCH p = () RETURN p"]},
    ],
)
def test_what_needs_all_relationships_in_one_place_is_refused(folder, keys):
    with pytest.raises(UsageError, match=f"{next(iter(keys))}.* needs one process"):
        run_on_threads(PARTITION, GPart.from_files(folder), parts=2, **keys)
