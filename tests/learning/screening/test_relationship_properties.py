"""Which relationship properties are left out, and which stay."""

from dataclasses import replace

import numpy as np
import pytest

from gpart_neo4j.learning.screening.screen import fit_encoding, screen
from tests.graphs import column
from tests.learning.screening.test_screening import (
    EDGES,
    LEAKS,
    NODES,
    NOISE,
    TASK,
    UNLABELLED,
    WAREHOUSE,
    Y,
    leak,
    shop,
)
from tests.ranks import on_threads, piece_of

STOCKED = np.c_[np.arange(NODES), WAREHOUSE[np.arange(NODES) % 6]]
SOURCE, TARGET = EDGES.T


def graph_with(on_similar=None, on_in=None, name="p", unlabelled=UNLABELLED):
    """Every product is IN a warehouse, and SIMILAR to others."""
    parts = ((on_similar, len(EDGES)), (on_in, NODES))
    values = [v for own, n in parts for v in ([None] * n if own is None else column(own).tolist())]
    graph = shop(unlabelled, relationships=[STOCKED])
    return replace(graph, relationship_properties={name: column(values)})


def decisions(graph, task=TASK):
    """The types on which the property is used, and why it is not on others."""
    sets = task.split(task.all_nodes(graph))
    found = screen(graph, task, sets)
    encoding, left_out = fit_encoding(found.masking(graph), found, sets, None)
    used = {kind for one in encoding.aggregates for kind in one.types}
    return used, " ".join(why for name, why in left_out if name in graph.relationship_properties)


@pytest.mark.parametrize("kind", LEAKS)
def test_what_was_filled_in_at_labelling_is_left_out_on_its_type_only(kind):
    used, reason = decisions(graph_with(NOISE[SOURCE], leak(kind)))
    assert used == {"SIMILAR"}
    assert reason.startswith("on :IN relationships, it is a leak")


@pytest.mark.parametrize(
    "filled",
    [
        ~UNLABELLED[SOURCE],
        ~UNLABELLED[SOURCE] & ~UNLABELLED[TARGET],
        ~(UNLABELLED[SOURCE] & UNLABELLED[TARGET]),
    ],
    ids=["by the source", "between labelled nodes", "by either end"],
)
def test_a_leak_between_target_nodes_is_found_on_any_number_of_ranks(filled):
    told = np.where(UNLABELLED[SOURCE], Y[TARGET], Y[SOURCE]) + NOISE[SOURCE]
    graph = graph_with(np.where(filled, told, np.nan))
    used, reason = decisions(graph)
    assert not used
    assert "it is a leak" in reason
    owner = np.arange(graph.num_nodes) % 2
    assert on_threads(lambda comm: decisions(piece_of(graph, owner, comm))) == [(used, reason)] * 2


@pytest.mark.parametrize(
    "values",
    [Y + NOISE, np.where(NOISE < 0.1, Y + NOISE, np.nan), Y + NOISE + 5 * UNLABELLED],
    ids=["telling", "sparse", "shifted"],
)
def test_an_honest_property_stays(values):
    assert decisions(graph_with(values[SOURCE], values)) == ({"SIMILAR", "IN"}, "")


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("p", np.arange(NODES), "identifier"),
        ("p", [f"TX{n * 7919:08}" for n in range(NODES)], "identifier"),
        ("p", [["train", "val", "test"][n % 3] for n in range(NODES)], "split"),
        ("p", [f"shelf {y}" for y in Y], "restates the target"),
        ("y", Y + NOISE, "the target's name"),
        ("p", [b"\x00"] * NODES, "nothing to learn"),
    ],
)
def test_what_is_not_data_is_left_out_even_where_all_nodes_are_labelled(name, values, reason):
    graph = graph_with(None, values, name, unlabelled=np.zeros(NODES, bool))
    used, why = decisions(graph)
    assert not used
    assert reason in why


def test_a_named_leak_is_used():
    graph = graph_with(None, leak("a number that is absent"))
    assert decisions(graph, replace(TASK, relationship_properties=["p"])) == ({"IN"}, "")


def test_a_category_that_only_labelled_nodes_relationships_have_takes_its_property_out():
    usual = np.random.default_rng(2).choice(["card", "cash", "voucher"], NODES)
    graph = graph_with(None, np.where(~UNLABELLED & (Y == 0), "disputed", usual))
    used, reason = decisions(graph)
    assert not used
    assert "it is a leak: labelled target nodes have 'disputed'" in reason
    owner = np.arange(graph.num_nodes) % 2
    assert on_threads(lambda comm: decisions(piece_of(graph, owner, comm))) == [(used, reason)] * 2
    assert decisions(graph_with(None, np.where(Y == 0, "disputed", usual))) == ({"IN"}, "")
