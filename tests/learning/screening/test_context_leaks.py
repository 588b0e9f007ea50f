"""Leaks on the neighbours of the labelled nodes."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from tests.graphs import graph_of
from tests.learning.screening.test_screening import TASK, left_out, screened
from tests.training import fit

CUSTOMERS, ORDERS, PRODUCTS = 600, 1200, 60
RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=CUSTOMERS)
SCORE, TOTAL = Y + RNG.normal(size=CUSTOMERS), RNG.random(ORDERS)
BUYER = np.arange(ORDERS) // 2
BOUGHT = 3 * RNG.integers(20, size=ORDERS) + np.where(TOTAL < 0.4, Y[BUYER], BUYER % 3)
IS_KNOWN = BUYER < 300
IS_SECOND = np.arange(ORDERS) % 2 == 1
TAX_FREE = IS_KNOWN & (Y[BUYER] == 2)
KIND = np.repeat(["Customer", "Order", "Product"], [CUSTOMERS, ORDERS, PRODUCTS])


def orders(marks=None, placed=slice(None), **properties):
    """Customers with two orders each, which have the `marks` as labels, and the `properties`."""
    order = CUSTOMERS + np.arange(ORDERS)
    edges = [np.c_[BUYER, order][placed], np.c_[order, CUSTOMERS + ORDERS + BOUGHT]]

    def on(label, values, blank=None):
        whole = np.full(len(KIND), blank)
        whole[label == KIND] = values
        return whole

    graph = graph_of(
        len(KIND),
        np.vstack(edges),
        y=on("Customer", np.where(np.arange(CUSTOMERS) < 300, Y, None)),
        score=on("Customer", SCORE),
        kind=on("Product", [*"abc"] * 20),
        **{name: on("Order", values) for name, values in properties.items()},
    )
    labels = {name: name == KIND for name in ("Customer", "Order", "Product")}
    return replace(
        graph,
        type_names=("PLACED", "HAS"),
        type_code=np.repeat(np.arange(2, dtype=np.int32), [*map(len, edges)]),
        labels=labels | {name: on("Order", has, False) for name, has in (marks or {}).items()},
        targets=labels["Customer"],
        target_labels=("Customer",),
    )


def price_list(filled=IS_KNOWN, blank=None):
    return [f"PL-{y}" if is_set else blank for y, is_set in zip(Y[BUYER], filled, strict=True)]


@pytest.mark.parametrize("marked", [TAX_FREE, TAX_FREE & IS_SECOND], ids=["all", "one each"])
def test_a_mark_on_the_labelled_nodes_neighbours_goes_and_the_relationships_stay(marked):
    found = screened(orders({"TaxFree": marked}))
    assert found.masking.relationships == []
    assert found.node_labels == ["Customer", "Order", "Product"]
    assert "neighbours" in dict(found.left_out)["TaxFree"]


def test_neighbours_that_only_labelled_nodes_have_in_addition_are_cut_off():
    graph = orders({"Refund": TAX_FREE & IS_SECOND}, placed=TAX_FREE | ~IS_SECOND)
    found = screened(graph)
    assert (found.masking(graph).degree()[:CUSTOMERS] == 1).all()
    assert dict(found.left_out)["PLACED"].startswith("between :Customer and :Refund nodes")


@pytest.mark.parametrize("blank", [None, "standard"])
@pytest.mark.parametrize("filled", [IS_KNOWN, IS_KNOWN & IS_SECOND, TAX_FREE])
def test_a_property_of_the_labelled_nodes_neighbours_is_left_out(filled, blank):
    found = screened(orders(price_list=price_list(filled, blank)))
    assert found.properties == ["score", "kind"]
    assert "neighbours" in dict(found.left_out)["price_list"]


def test_a_leak_on_neighbours_hides_nothing_on_other_labels():
    graph = orders(code=price_list())
    honest = graph.properties["kind"]
    code = np.where(KIND == "Order", graph.properties["code"], honest)
    graph = replace(graph, properties={**graph.properties, "code": code})
    assert screened(graph).masking(graph).properties["code"].tolist() == honest.tolist()


def test_a_leak_on_neighbours_is_found_in_a_graph_without_labels():
    flat = replace(orders(code=price_list()), labels={}, targets=None, target_labels=())
    assert left_out(flat) == ["code"]


def test_honest_inputs_of_neighbours_stay():
    graph = orders(
        {"Export": (Y[BUYER] == 2) & (TOTAL < 0.5)},
        price_list=price_list(TOTAL < 0.8),
        sparse=price_list(TOTAL < 0.03),
        amount=1000 * IS_KNOWN + 100 * (Y[BUYER] + TOTAL),
        reviewed_at=np.where(IS_KNOWN, TOTAL, None),
    )
    assert not left_out(graph)


def test_a_named_property_of_neighbours_is_used():
    found = screened(orders(code=price_list()), TaskSpec("y", feature_properties=["code"]))
    assert (found.properties, found.left_out) == (["code"], [])


def test_with_leaks_on_neighbours_the_answers_and_the_scores_are_those_without_them():
    graphs = [orders(), orders({"TaxFree": TAX_FREE}, price_list=price_list())]
    options = TrainingOptions(quality="fast", overrides={"epochs": 5})
    clean, leaky = (fit(graph, TASK, options, torch.device("cpu")) for graph in graphs)
    assert leaky.scores == clean.scores
    np.testing.assert_allclose(leaky.estimates, clean.estimates, atol=1e-5)
