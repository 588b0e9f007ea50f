"""A run sends no query and no value that it can do without."""

import datetime
from zoneinfo import ZoneInfo

import neo4j
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j import UsageError
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.partition import PARTITION
from gpart_neo4j.stores.neo4j.driver.chunks import Span
from tests.shards import as_cluster

FOUR = {"parts": 4, "write_property": "part", "concurrency": 1}
UNIQUE = "CREATE CONSTRAINT FOR (p:Person) REQUIRE p.n IS UNIQUE"


@pytest.fixture
def sent(monkeypatch):
    """Every query that reaches the driver, with its parameters."""
    queries = []
    for owner in (neo4j.Session, neo4j.Transaction, neo4j.ManagedTransaction):

        def run(self, query, parameters=None, original=owner.run, **more):
            queries.append((getattr(query, "text", query), parameters or {}))
            return original(self, query, parameters, **more)

        monkeypatch.setattr(owner, "run", run)
    return queries


def nodes_sent(sent):
    return sum(parameters.get("rowCount", 0) for _, parameters in sent)


def test_a_new_property_takes_few_queries_and_is_not_read(gp, cliques, sent):
    gp.partition(parts=4, write_property="neverSeenBefore")
    assert len(sent) <= 23
    # A query that names it would also have to be planned anew.
    assert not [query for query, _ in sent if "neverSeenBefore" in query]


def test_a_run_that_names_no_node_reads_no_keys(gp, cliques, sent):
    cliques.rows(UNIQUE)
    assert PARTITION(Context(gp._store, identify="ids"), {"parts": 4}).edge_cut == 4
    assert not [query for query, _ in sent if "`n`" in query]


def test_a_refusal_still_comes_before_the_computation(gp, cliques, meanwhile):
    cliques.rows("MATCH (p:Person {n: 1}) SET p.part = 1")
    meanwhile(lambda: pytest.fail("the computation began"))
    with pytest.raises(UsageError, match="already have a 'part'"):
        gp.partition(**FOUR)


def test_a_rerun_sends_only_the_values_that_change(gp, cliques, sent):
    gp.partition(**FOUR)
    cliques.rows("MATCH (p:Person) WHERE p.n < 3 REMOVE p.part")
    sent.clear()
    result = gp.partition(**FOUR)
    assert (result.node_properties_written, result.node_properties_unchanged) == (40, 37)
    assert nodes_sent(sent) == 3
    assert gp.remove_result("part") == 40


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_rerun_notices_what_happens_meanwhile_to_unchanged_values(
    gp, cliques, meanwhile, overwrite
):
    gp.partition(**FOUR)
    meanwhile(
        lambda: cliques.rows(
            "MATCH (a {n: 1}), (b {n: 2}), (c {n: 3}) DETACH DELETE a REMOVE b.part SET c.part = 99"
        )
    )
    result = gp.partition(**FOUR, overwrite=overwrite)
    assert (result.nodes_missed, result.nodes_edited) == (1, 1 - overwrite)
    assert (result.node_properties_written, result.node_properties_unchanged) == (
        38 + overwrite,
        37,
    )
    assert cliques.value("MATCH (p) WHERE p.part < 4 RETURN count(p)") == 38 + overwrite


def test_on_a_cluster_an_unchanged_value_on_another_node_is_a_miss(
    gp, cliques, meanwhile, monkeypatch
):
    as_cluster(monkeypatch)
    gp.partition(**FOUR, key_property="n")
    meanwhile(lambda: cliques.rows("MATCH (p:Person {n: 7}) SET p.n = 1007"))
    assert gp.partition(**FOUR, key_property="n").nodes_missed == 1


def test_a_value_that_differs_only_slightly_is_written(gp, cliques):
    paris, berlin = (
        datetime.datetime(2024, 1, 1, tzinfo=ZoneInfo(f"Europe/{city}"))
        for city in ("Paris", "Berlin")
    )
    pairs = [([0.1], [0.1 + 1e-12]), (1, 1.0), (1, True), ([1], [1.0]), (paris, berlin)]
    pairs += [(own, own) for own in ([0.1], "a", paris)]
    for values in zip(*pairs, strict=True):
        frame = pd.DataFrame({"n": range(len(pairs)), "value": pd.Series(values, dtype=object)})
        result = gp.write(frame, properties=["value"], key_property="n")
    assert (result.node_properties_written, result.node_properties_unchanged) == (8, 3)


@given(st.integers(0, 500), st.integers(1, 40), st.integers(1, 8))
def test_even_spans_cover_every_row_once_and_keep_their_limit(count, max_size, threads):
    spans = [range(span.start, span.stop) for span in Span.evenly(count, max_size, threads)]
    assert [row for span in spans for row in span] == [*range(count)]
    assert all(0 < len(span) <= max_size for span in spans)


def test_no_thread_idles_in_the_last_turn_of_a_write():
    assert [len(Span.evenly(count, 100, threads=2)) for count in (90, 150, 210)] == [1, 2, 4]
