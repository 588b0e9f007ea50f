"""The queries of a run do not multiply with the results, labels or types in the database."""

from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.neo4j.read.counts import Counts
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels, are_alike


@pytest.fixture
def cost(monkeypatch):
    """Counts the transactions of a call, and the nodes whose values it reads."""
    counts, evaluate = [0, 0], nodes.evaluate

    def counted(method):
        def call(*arguments, **keys):
            counts[0] += 1
            return method(*arguments, **keys)

        return call

    def counted_evaluate(connection, ids, *arguments, **keys):
        counts[1] += len(ids)
        return evaluate(connection, ids, *arguments, **keys)

    def of(call):
        counts[:] = 0, 0
        call()
        return tuple(counts)

    for name in ("transact", "read"):
        monkeypatch.setattr(Connection, name, counted(getattr(Connection, name)))
    monkeypatch.setattr(nodes, "evaluate", counted_evaluate)
    return of


def test_an_idle_sync_costs_the_same_for_each_result_on_a_shared_property(gp, db, cost):
    db.create([(n, n + 1) for n in range(35)])
    costs = []
    for tenants in ([0, 1], [2, 3], [4, 5]):
        for tenant in tenants:
            query = f"MATCH (n:Person) WHERE n.n / 6 = {tenant} RETURN n"
            gp.partition(parts=2, node_query=query, write_property="part")
        costs.append(cost(gp.sync))
    for two, four, six in zip(*costs, strict=True):
        assert six - four == four - two
    assert costs[-1][0] <= 6 * 21
    assert cost(gp.results)[0] <= 15


def add_kinds(db, numbers):
    db.rows(
        "UNWIND $numbers AS i CREATE (a:$('L' + i)), (b:$('L' + i / 2)), (a)-[:$('T' + i)]->(b)"
        " CREATE (b)-[:T0]->(a)",
        numbers=[*numbers],
    )


def test_an_estimate_takes_the_same_queries_for_many_labels_and_types(gp, db, cost):
    add_kinds(db, range(20))

    def estimate(count):
        labels, types = ([f"{letter}{i}" for i in range(count)] for letter in "LT")
        return gp.partition.estimate(parts=2, node_labels=labels, relationship_types=types)

    assert cost(lambda: estimate(2)) == cost(lambda: estimate(20))
    assert (estimate(20).node_count, estimate(20).relationship_count) == (40, 40)


@pytest.mark.every_server
def test_the_whole_count_store_agrees_with_a_query_for_each_count(db):
    add_kinds(db, range(4))
    counts = Counts.read(Connection(db.driver))
    assert counts.store
    slow = replace(counts, store=None)
    for label, types in product([None, "L1"], [(), ("T0", "T1", "Absent")]):
        assert counts.nodes(label) == slow.nodes(label) > 0
        for end in ({"start": label}, {"end": label}):
            assert counts.relationships(types, **end) == slow.relationships(types, **end) > 0


LABEL_SETS = st.sets(st.sampled_from("ABCD"), max_size=2).map(lambda own: tuple(sorted(own)))


@given(st.lists(st.tuples(LABEL_SETS, LABEL_SETS), min_size=1, max_size=8))
def test_labels_are_compared_as_one_pair_at_a_time_would_be(pairs):
    own, others = zip(*pairs, strict=True)
    left, right = (NodeLabels(sets, [*map(sets.index, sets)]) for sets in (own, others))
    assert left.alike_by_row(right).tolist() == [are_alike(*pair) for pair in pairs]
    assert left.alike(others).tolist() == [any(are_alike(a, b) for b in others) for a in own]
