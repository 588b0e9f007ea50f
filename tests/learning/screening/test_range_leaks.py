"""Leaks in a range of a number, and the honest numbers that resemble them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j.learning.screening.leak_test import LeakTest
from gpart_neo4j.learning.screening.range_leaks import marked_by_range
from tests.graphs import column
from tests.learning.screening.test_relationship_properties import STOCKED, decisions
from tests.learning.screening.test_screening import (
    EDGES,
    NODES,
    NOISE,
    TASK,
    UNLABELLED,
    screened,
    shop,
)
from tests.ranks import on_threads, piece_of

FRAUD = np.arange(NODES) % 10 == 0
MARKED = FRAUD & ~UNLABELLED


def test_an_amount_that_was_overwritten_for_one_class_leaves_its_relationships_in():
    amounts = np.r_[NOISE[EDGES[:, 0]], np.where(MARKED, -50, NOISE)]
    graph = shop(y=FRAUD, relationships=[STOCKED])
    graph = replace(graph, relationship_properties={"amount": amounts})
    used, reason = decisions(graph)
    assert (used, screened(graph).masking.relationships) == ({"SIMILAR"}, [])
    assert "lie beyond" in reason


def test_a_refund_to_each_labelled_fraud_takes_its_type_out_on_any_number_of_ranks():
    graph = shop(y=FRAUD, relationships=[STOCKED, STOCKED, STOCKED[MARKED]])
    amounts = [*NOISE[EDGES[:, 0]], *(5 + NOISE), *(9 - NOISE), *[-50.0] * MARKED.sum()]
    graph = replace(graph, relationship_properties={"amount": column(np.array(amounts))})
    found = screened(graph)
    assert found.masking(graph).used_types() == ["SIMILAR"]
    assert "'amount' lies beyond" in dict(found.left_out)["IN"]
    owner, alone = np.arange(graph.num_nodes) % 2, decisions(graph)
    assert on_threads(lambda comm: decisions(piece_of(graph, owner, comm))) == [alone] * 2


@pytest.mark.parametrize("step", [-5, 5])
def test_a_number_that_was_moved_for_one_class_is_left_out(step):
    found = screened(shop(y=FRAUD, balance=NOISE + step * MARKED))
    assert "lie beyond" in dict(found.left_out)["balance"]


def test_honest_numbers_stay():
    shown = np.flatnonzero(UNLABELLED)[np.abs(NOISE[UNLABELLED] - 0.3).argmin()]
    graph = shop(
        y=FRAUD,
        strong=NOISE + 5 * FRAUD,
        shown_once=NOISE + 5 * (MARKED | (np.arange(NODES) == shown)),
        only_large=NOISE + 5 * FRAUD + 9 * ~UNLABELLED,
        mostly_large=NOISE + 5 * MARKED + 0.3 * ~UNLABELLED,
    )
    assert not screened(graph).left_out


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.floats(0.02, 0.5), st.floats(0, 10))
def test_a_number_that_labelling_did_not_change_stays(seed, share, strength):
    rng = np.random.default_rng(seed)
    y = rng.random(NODES) < share
    graph = shop(y=y)
    (test,) = LeakTest.per_label(graph, graph, TASK.target(graph), np.flatnonzero(~UNLABELLED))
    assert not marked_by_range(test, (rng.normal(size=NODES) + strength * y)[test.rows]).any()
