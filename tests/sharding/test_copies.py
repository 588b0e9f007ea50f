"""Choosing copies, checked against what the shards then store."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j.graph import Graph
from gpart_neo4j.graph.workload import LOOKUP, Calls
from gpart_neo4j.sharding.copies import plan
from gpart_neo4j.sharding.copies.gaps import Gaps
from gpart_neo4j.sharding.layout import Layout


def layout_of(edges, part, replicas=()):
    source, type_code, target = np.array(edges, np.int32).reshape(-1, 3).T
    graph = Graph(len(part), source, target, type_names=("A", "B"), type_code=type_code)
    is_replica = np.isin(np.arange(len(part)), replicas)
    return Layout(graph, np.array(part, np.int32), is_replica, max(part) + 1)


def calls_of(*calls):
    """Each call is its start, its weight, and rows of node, type and 1 for incoming."""
    start, weight, reads = zip(*calls, strict=True)
    rows = np.array([(i, *row) for i, own in enumerate(reads) for row in own], int).reshape(-1, 4)
    return Calls.of(np.array(start, np.int32), rows, *[np.array(weight, float)] * 2)


def answered_alone(layout, calls):
    graph, answers = layout.graph, [True] * len(calls)
    for call, node, kind, is_incoming in calls.reads.tolist():
        held = layout.shards[layout.part[calls.start[call]]]
        end = graph.target if is_incoming else graph.source
        needed = np.flatnonzero((end == node) & (graph.type_code == kind))
        answers[call] &= (
            node in held.all_nodes if kind == LOOKUP else {*needed} <= {*held.relationships}
        )
    return answers


def stored(layout):
    sizes = [(len(held.all_nodes), len(held.relationships)) for held in layout.shards]
    return np.sum(sizes, axis=0)


NODES, TYPES = st.integers(0, 11), st.integers(0, 1)
READS = st.tuples(NODES, TYPES, st.integers(0, 1)) | st.tuples(NODES, st.just(LOOKUP), st.just(0))


@given(
    edges=st.lists(st.tuples(NODES, TYPES, NODES), max_size=25),
    part=st.lists(st.integers(0, 2), min_size=12, max_size=12),
    reference=st.lists(NODES, max_size=3),
    calls=st.lists(st.tuples(NODES, st.integers(0, 5), st.lists(READS, max_size=4)), min_size=1),
    limit=st.sampled_from([0, 0.25, 0.5, 1, 100]),
)
def test_copies_keep_the_limit_and_make_local_the_calls_that_are_reported(
    edges, part, reference, calls, limit
):
    plain, calls = layout_of(edges, part, reference), calls_of(*calls)
    layout = plan.with_copies(plain, calls, plain.is_replica, limit)
    others = 12 - len({*reference})
    extra = stored(layout)[0] - others - len({*reference}) * plain.num_shards
    assert plan.overhead(layout, plain.is_replica) == pytest.approx(extra / others)
    assert extra <= limit * others or (stored(layout) <= stored(plain)).all()
    assert stored(layout)[1] <= stored(plain)[1] + limit * len(edges)
    is_local = Gaps.find(layout, calls).is_local()
    assert is_local.tolist() == answered_alone(layout, calls)
    assert limit < 100 or is_local[calls.weight > 0].all()


def test_a_large_expansion_that_many_calls_share_goes_before_small_ones_of_single_calls():
    # Shard 1 has node 10 with 6 neighbours, and nodes 20 to 25 with one each.
    edges = [(10, 0, n) for n in range(11, 17)] + [(n, 0, n + 10) for n in range(20, 26)]
    plain = layout_of(edges + [(40, 1, 41)] * 50, [0] * 10 + [1] * 30 + [0] * 10)
    sharing = [(start, 1, [(10, 0, 0)]) for start in range(10)]
    single = [(0, 1.5, [(n, 0, 0)]) for n in range(20, 26)]
    calls = calls_of(*sharing, *single)
    layout = plan.with_copies(plain, calls, plain.is_replica, max_overhead=7.5 / 50)
    assert answered_alone(layout, calls) == [True] * 10 + [False] * 6


def test_a_hub_goes_to_every_shard_where_that_saves_its_proxies():
    plain = layout_of([(n, 0, 0) for n in range(1, 100)], [0] * 50 + [1] * 50)
    calls = calls_of(*[(n, 1, [(n, 0, 0)]) for n in range(1, 100)])
    layout = plan.with_copies(plain, calls, plain.is_replica, max_overhead=0.25)
    assert (stored(plain).tolist(), stored(layout).tolist()) == ([151, 149], [101, 99])
    assert all(answered_alone(layout, calls))


def test_copies_serve_calls_that_were_never_made_but_resemble_known_ones():
    # Each of the nodes 0 to 19 leads by A to the other shard, and on by B.
    edges = [row for n in range(20) for row in [(n, 0, n + 20), (n + 20, 1, n + 40)]]
    plain = layout_of(edges, [0] * 20 + [1] * 40)
    every = [(n, 1, [(n, 0, 0), (n + 20, 1, 0)]) for n in range(20)]
    known = replace(calls_of(*every[:3]), weight=np.array([1.0, 1, 0]))
    layout = plan.with_copies(plain, known, plain.is_replica, max_overhead=2)
    assert all(answered_alone(layout, calls_of(*every)))


def test_a_few_new_relationships_change_few_copies():
    rng = np.random.default_rng(0)
    source = rng.integers(2000, size=4020)
    target = (source + rng.integers(-100, 100, len(source))) % 2000
    edges = np.column_stack([source, 0 * source, target])

    def held(edges):
        plain = layout_of(edges, (np.arange(2000) // 500).tolist())
        reached = [
            (n, 1, [(m, 0, 0) for m in (n, *edges[edges[:, 0] == n, 2])]) for n in range(2000)
        ]
        limit = plan.overhead(plain, plain.is_replica) + 0.05
        layout = plan.with_copies(plain, calls_of(*reached), plain.is_replica, limit)
        return {*map(tuple, layout.copies.expansions.tolist())}

    before, after = held(edges[:4000]), held(edges)
    assert len(before) > 50
    assert len(before ^ after) < 0.15 * len(before)
