from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Graph
from gpart_neo4j.learning.tasks.links import direction, metrics, segments
from gpart_neo4j.learning.tasks.links.effort import EFFORTS
from gpart_neo4j.learning.tasks.links.multigraph import KeyedGraph, Multigraph
from gpart_neo4j.learning.tasks.links.schema import Schema
from gpart_neo4j.learning.tasks.links.spec import LinkSpec
from gpart_neo4j.learning.tasks.links.splits import split
from gpart_neo4j.learning.tasks.links.walks import Walker

seeds = given(st.integers(0, 2**31))
quick = settings(max_examples=15, derandomize=True, deadline=None)


def indexed(size, source, target, kind, **fields):
    graph = Graph(size, source, target, type_names=("A", "B"), type_code=kind, **fields)
    keyed = KeyedGraph.of(graph, graph.type_names)
    return keyed, Multigraph(size, keyed.triples, np.zeros(2, bool))


def random_graph(seed, size, count):
    rng = np.random.default_rng(seed)
    labels = {"Odd": np.arange(size) % 2 == 1}
    return indexed(
        size, *rng.integers(size, size=(2, count)), rng.integers(2, size=count), labels=labels
    )


def as_set(triples):
    return set(zip(*(column.tolist() for column in triples), strict=True))


@quick
@seeds
def test_walks_find_the_two_step_paths_of_an_exhaustive_search_and_only_real_ones(seed):
    _, graph = random_graph(seed, 12, 25)
    edges, walker = (
        as_set(graph.triples),
        Walker(graph, np.arange(graph.num_nodes), EFFORTS["fast"]),
    )
    paths = walker(np.arange(12))
    relations, nodes = walker.spelled_out(paths.body, paths.via, paths.end)
    expected = Counter((a, r, s, d) for a, r, b in edges for c, s, d in edges if b == c and a != d)
    found = {}
    for origin, number, steps, visited in zip(
        paths.origin, paths.number, relations, nodes, strict=True
    ):
        route = [origin, *visited[visited >= 0]]
        assert len(set(route)) == len(route)
        assert set(zip(route, steps, route[1:], strict=False)) <= edges
        if len(route) == 3:
            found[origin, *steps[:2], route[-1]] = number
    assert found == expected


def test_a_hub_costs_no_more_than_the_budget():
    leaves = np.arange(1, 20_000)
    _, graph = indexed(20_000, leaves, 0 * leaves, 0 * leaves)
    assert len(Walker(graph, np.arange(graph.num_nodes), EFFORTS["fast"])(np.arange(10)).end) < 5000


@quick
@seeds
def test_a_drawn_split_keeps_copies_and_reverses_from_the_input(seed):
    keyed, whole = random_graph(seed, 15, 120)
    sets = split(keyed, whole, np.ones(keyed.triples.size, bool), None, seed)
    train, validation, test = (
        {(r, frozenset([a, b])) for a, r, b in as_set(own)} for own in sets[:3]
    )
    assert min(len(validation), len(test)) > 5
    assert not train & validation | train & test | validation & test
    assert set().union(*map(as_set, sets[:3])) == as_set(keyed.triples)


def test_a_given_split_holds_out_the_reverse_where_all_is_stored_in_both_directions():
    ring = np.arange(30)
    keyed, whole = indexed(
        30, np.r_[ring, np.roll(ring, 1)], np.r_[np.roll(ring, 1), ring], np.zeros(60, int)
    )
    marks = np.array(["test", "val", *["train"] * 58], object)
    sets = split(keyed, whole, np.ones(60, bool), marks, 0)
    assert as_set(sets.test) == {(0, 0, 29), (29, 0, 0)}
    assert sets.train.size == 56


def test_a_given_split_that_trains_on_some_reverses_is_followed_and_says_so():
    ring = np.arange(30)
    keyed, whole = indexed(30, np.r_[ring, 29], np.r_[np.roll(ring, 1), 0], np.zeros(31, int))
    marks = np.array(["test", "val", *["train"] * 29], object)
    sets = split(keyed, whole, np.ones(31, bool), marks, 0)
    assert (29, 0, 0) in as_set(sets.train)
    assert "reverses of 1 held-out" in dict(sets.left_out)["holding out reverses"]


@pytest.mark.parametrize(
    ("order", "expected"), [("nearly ascending", True), ("random", True), ("to older", False)]
)
def test_a_type_is_undirected_if_its_directions_mean_nothing(order, expected):
    rng, rank = np.random.default_rng(0), np.roll(np.arange(40), -1)
    low, high = np.nonzero(np.triu(rng.random((40, 40)) < 0.4, 1))
    flips = {"nearly ascending": rank[low] > rank[high], "random": rng.random(len(low)) < 0.5}
    is_flipped = flips.get(order, True)
    ends = np.where(is_flipped, high, low), np.where(is_flipped, low, high)
    assert direction.undirected_types(indexed(40, *ends, 0 * low)[1])[0] == expected


def test_too_few_relationships_are_refused():
    keyed, whole = random_graph(0, 10, 5)
    with pytest.raises(UsageError, match="needs at least 8"):
        split(keyed, whole, np.ones(keyed.triples.size, bool), None, 0)


@quick
@seeds
def test_ranks_are_those_of_sorting_every_node(seed):
    keyed, whole = random_graph(seed, 20, 150)
    sets = split(keyed, whole, np.ones(keyed.triples.size, bool), None, seed)
    train, rng = Multigraph(20, sets.train, np.zeros(2, bool)), np.random.default_rng(seed)
    links, edges = sets.test.both_ways(whole.inverse), as_set(whole.triples)
    popular = metrics.popularity_ranks(links, train, whole, Schema(keyed.nodes, train, LinkSpec()))
    counts = Counter((relation, node) for _, relation, node in as_set(train.triples))
    for row, (source, relation, target) in enumerate(zip(*links, strict=True)):
        is_false = np.array([n != source and (source, relation, n) not in edges for n in range(20)])
        popularity = np.array([counts[relation, node] for node in range(20)])
        score, is_retrieved = rng.integers(3, size=20), rng.random(20) < 0.4
        arrays = score, np.arange(20) == target, is_false, popularity - popularity[target]
        own = metrics.Ranks(popular.above[[row]], popular.tied[[row]])
        ranks = (
            metrics.model_ranks(*(array[None, is_retrieved] for array in arrays), own)
            if is_retrieved.any()
            else own
        )
        order = np.where(is_retrieved, 100 + score, popularity)
        assert ranks.above[0] == (order[is_false] > order[target]).sum()
        assert ranks.tied[0] == (order[is_false] == order[target]).sum()


def test_ties_count_as_the_mean_over_all_their_orders():
    ranks = np.array([2 + order.index(0) for order in permutations(range(4))])
    expected = {"mrr": (1 / ranks).mean(), "hitsAt1": 0, "hitsAt3": 0.5, "hitsAt10": 1}
    assert metrics.Ranks(np.array([1]), np.array([3])).summary() == pytest.approx(expected)


@quick
@seeds
def test_the_best_columns_are_those_of_a_stable_sort(seed):
    score = np.random.default_rng(seed).choice([-np.inf, -2.5, -1, 0.5, 3], (6, 9))
    for row, found in zip(score, segments.best_columns(score, 4), strict=True):
        best = np.argsort(-row, kind="stable")[:4]
        assert set(found) - {-1} == set(best[row[best] > -np.inf])
