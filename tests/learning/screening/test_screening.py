"""Which inputs are left out, and which stay."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Bookkeeping
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.pyg_export import export
from gpart_neo4j.learning.screening.screen import screen
from gpart_neo4j.learning.spec import TaskSpec
from tests.graphs import column, communities, graph_of, noisy_features
from tests.training import fit

NODES, OTHERS = 900, 12
Y, EDGES = communities(NODES, affinity=0.6)
NOISE = np.random.default_rng(1).random(NODES)
UNLABELLED = np.arange(NODES) >= 600
IS_PRODUCT = np.arange(NODES + OTHERS) < NODES
CATEGORY, WAREHOUSE = NODES + np.arange(6), NODES + 6 + np.arange(6)
TASK = TaskSpec("y")
LEAKS = {
    "a number that is 0.0": (lambda y, noise: 10.0 * y + 5 + noise, 0.0),
    "a number that is absent": (lambda y, noise: 10.0 * y + noise, None),
    "a number that is 0.0 for one class too": (lambda y, noise: y * (10 + noise), 0.0),
    "a subcategory": (lambda y, noise: f"{y}.{int(4 * noise)}", "pending"),
    "text": (lambda y, noise: f"filed under {['toys', 'food', 'tools'][y]} at {noise}", ""),
    "a vector": (lambda y, noise: [*map(float, np.eye(3)[y]), noise], [0.0] * 4),
}


def shop(unlabelled=UNLABELLED, y=Y, relationships=(), **properties):
    """Products, categories and warehouses. `relationships` are IN, beside the products' SIMILAR."""
    properties |= {"y": [None if u else c for u, c in zip(unlabelled, column(y), strict=True)]}
    properties |= {"x": noisy_features(Y, 1)}
    padded = {name: [*column(v).tolist(), *[None] * OTHERS] for name, v in properties.items()}
    edges = np.vstack([EDGES, *relationships])
    node = np.arange(NODES + OTHERS)
    kinds = {"Category": np.isin(node, CATEGORY), "Warehouse": np.isin(node, WAREHOUSE)}
    return replace(
        graph_of(len(node), edges, **padded),
        type_names=("SIMILAR", "IN"),
        type_code=(np.arange(len(edges)) >= len(EDGES)).astype(np.int32),
        labels={"Product": IS_PRODUCT, **kinds},
        targets=IS_PRODUCT,
        target_labels=("Product",),
    )


def leak(kind, unlabelled=UNLABELLED):
    value, blank = LEAKS[kind]
    rows = zip(unlabelled, Y.tolist(), NOISE.tolist(), strict=True)
    return [blank if u else value(y, noise) for u, y, noise in rows]


def filed(nodes=~UNLABELLED):
    return np.c_[np.arange(NODES), CATEGORY[2 * Y + (NOISE < 0.5)]][nodes]


def screened(graph, task=TASK):
    return screen(graph, task, task.split(graph))


def left_out(graph, task=TASK):
    return [name for name, _ in screened(graph, task).left_out]


@pytest.mark.parametrize("count", [4, 300])
@pytest.mark.parametrize("kind", LEAKS)
def test_a_property_that_only_labelled_nodes_have_is_left_out(kind, count):
    if count == 4 and "one class" in kind:
        count = 8  # Four blanks are no surprise where a third of the labelled nodes are blank.
    unlabelled = np.arange(NODES) >= NODES - count
    found = screened(shop(unlabelled, fee=leak(kind, unlabelled)))
    assert found.properties == ["x"]
    assert "leak" in dict(found.left_out)["fee"]


def test_a_leak_is_found_although_a_few_unlabelled_nodes_have_it_and_blanks_differ():
    fee = leak("a number that is 0.0", UNLABELLED & (NOISE > 0.05))
    fee = [None if value == 0 and i % 2 else value for i, value in enumerate(fee)]
    assert left_out(shop(fee=fee)) == ["fee"]


def test_a_leak_that_tells_the_class_only_in_part_is_left_out():
    assert left_out(shop(fee=np.where(UNLABELLED, 0, 5 + NOISE + Y / 8))) == ["fee"]


def test_a_leak_of_a_rare_class_or_of_a_list_is_left_out():
    fraud = np.arange(NODES) % 100 == 0
    refund = np.where(fraud & ~UNLABELLED, 50 + NOISE, 0.0)
    assert left_out(shop(y=fraud, refund=refund)) == ["refund"]
    lists = [[f"c{y}", f"n{int(2 * noise)}"] for y, noise in zip(Y, NOISE, strict=True)]
    assert left_out(shop(y=lists, fee=leak("a number that is 0.0"))) == ["fee"]


def test_a_label_that_only_labelled_nodes_have_is_left_out():
    graph = shop()
    audited = np.r_[~UNLABELLED & (NOISE < 0.2 + 0.3 * Y), [False] * OTHERS]
    assert left_out(replace(graph, labels={**graph.labels, "Audited": audited})) == ["Audited"]


def test_honest_inputs_stay():
    graph = shop(
        amount=np.where(UNLABELLED, 0, 1000) + 100 * (Y + NOISE),
        sparse=[y + noise if noise < 0.04 else None for y, noise in zip(Y, NOISE, strict=True)],
        rare=[i / 2 if i in (0, 1, 2) else None for i in range(NODES)],
        patchy=np.where(np.where(UNLABELLED, 0.3, 0.9) > NOISE, Y + NOISE, np.nan),
        reviewed_at=np.where(UNLABELLED, np.nan, NOISE),
        relationships=[filed(slice(None))],
    )
    assert not left_out(graph)


def test_a_flag_stays_where_its_class_is_rarer_among_the_unlabelled_nodes():
    fraud = np.arange(NODES) % np.where(UNLABELLED, 30, 2) == 0
    assert not left_out(shop(y=fraud, flag=np.where(fraud, 0.8, 0.02) > NOISE))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_few_bare_new_nodes_cost_no_honest_input(count):
    graph = graph_of(
        NODES + count,
        EDGES,
        y=[*Y.tolist(), *[None] * count],
        x=[*noisy_features(Y, 1).tolist(), *[None] * count],
    )
    typed = replace(graph, type_names=("SIMILAR",), type_code=np.zeros(len(EDGES), np.int32))
    assert not left_out(typed)


def test_nodes_of_another_kind_in_a_graph_without_labels_make_no_leak():
    links = [filed(slice(None)), np.c_[CATEGORY, WAREHOUSE]]
    graph = shop(np.zeros(NODES, bool), relationships=links, fee=10 * Y + NOISE)
    flat = replace(graph, labels={}, targets=None, target_labels=())
    assert not left_out(flat)


@pytest.mark.parametrize("direction", [1, -1], ids=["outgoing", "incoming"])
def test_a_leaking_type_stays_wherever_it_is_honest(direction):
    honest = [np.c_[np.arange(NODES), WAREHOUSE[np.arange(NODES) % 5]], np.c_[CATEGORY, WAREHOUSE]]
    graph = shop(relationships=[*honest, filed()[:, ::direction]])
    found, clean = screened(graph), shop(relationships=honest)
    masked = found.masking(graph)
    assert np.array_equal(np.c_[masked.source, masked.target], np.c_[clean.source, clean.target])
    assert dict(found.left_out)["IN"].startswith("between :Product and :Category nodes")


def test_a_relationship_to_the_class_is_found_by_a_few_unlabelled_nodes():
    unlabelled = np.arange(NODES) >= NODES - 4
    assert left_out(shop(unlabelled, relationships=[filed(~unlabelled)])) == ["IN"]


def test_a_relationship_to_a_placeholder_is_as_good_as_none():
    placeholder = np.c_[np.flatnonzero(UNLABELLED), np.full(300, WAREHOUSE[0])]
    assert set(left_out(shop(relationships=[filed(), placeholder]))) == {"IN"}


def test_with_no_unlabelled_nodes_a_relationship_to_the_class_is_left_out():
    graph = shop(np.zeros(NODES, bool), relationships=[np.c_[np.arange(NODES), CATEGORY[Y]]])
    assert screened(graph).left_out == [("IN", "it restates the target")]


def test_what_the_user_names_is_used():
    graph = shop(fee=leak("text"), relationships=[filed()])
    found = screened(graph, TaskSpec("y", feature_properties=["fee"], relationship_types=["IN"]))
    assert (found.properties, found.left_out) == (["fee"], [])


def test_with_leaks_the_answers_and_the_scores_are_those_without_them():
    graphs = [shop(), shop(fee=leak("a number that is 0.0"), relationships=[filed()])]
    clean, leaky = (
        fit(g, TASK, TrainingOptions(quality="fast"), torch.device("cpu")) for g in graphs
    )
    assert (leaky.relationship_types, leaky.scores) == (["SIMILAR"], clean.scores)
    again = leaky.model.predict(graphs[1], torch.device("cpu")).estimates
    np.testing.assert_allclose(again, clean.estimates, atol=1e-5)


def test_to_pyg_leaves_out_a_leaking_property():
    assert (
        export.to_data(*export.screened(shop(fee=leak("a vector")), TASK)[:2], {}, False).x.shape[1]
        == 8
    )


def two_kinds(**properties):
    first = np.arange(200) < 100
    graph = graph_of(200, [], **{"y": np.arange(200) % 2} | properties)
    return replace(graph, labels={"A": first, "B": ~first}, target_labels=("A", "B"))


@pytest.mark.parametrize("is_declared", [True, False], ids=["a key", "an identifier"])
def test_a_key_on_one_label_hides_nothing_on_another(is_declared):
    graph = two_kinds(code=[*range(100), *[i % 7 for i in range(100)]])
    if is_declared:
        graph = replace(graph, bookkeeping={"code": [Bookkeeping(("A",), "it is a key")]})
    found = screened(graph)
    visible = found.masking(graph).properties["code"].tolist()
    assert visible == [None] * 100 + [i % 7 for i in range(100)]
    assert dict(found.left_out)["code"].startswith("on :A nodes, it is a")


def test_a_named_key_is_used_if_nothing_else_has_its_name():
    keys = {name: [Bookkeeping(("A",), "it is a key")] for name in ("own", "shared")}
    graph = two_kinds(own=[*range(100), *[None] * 100], shared=[1] * 200)
    found = screened(replace(graph, bookkeeping=keys), TaskSpec("y", None, ["own", "shared"]))
    assert (found.properties, found.masking.properties) == (["own", "shared"], {"shared": [["A"]]})


def test_targets_that_share_only_their_name_are_refused_unless_both_labels_are_named():
    graph = two_kinds(y=["gold", "silver"] * 50 + ["open", "closed"] * 50)
    with pytest.raises(UsageError, match=r"'A', 'B'.*target_node_labels"):
        TASK.checked_split(graph)
    assert len(TaskSpec("y", target_node_labels=["A", "B"]).checked_split(graph).train) == 140
    assert len(TASK.checked_split(two_kinds()).train) == 140


def test_unusable_features_and_nodes_outside_the_split_are_named():
    graph = graph_of(
        60, [], y=[0, 1] * 30, x=NOISE[:60], raw=[b"a"] * 60, split=["train"] * 50 + [None] * 10
    )
    options = TrainingOptions(quality="fast", overrides={"epochs": 1})
    reasons = dict(
        fit(graph, TaskSpec("y", "split", ["x", "raw"]), options, torch.device("cpu")).left_out
    )
    assert reasons.keys() == {"raw", "nodes without 'split'"}
    assert reasons["nodes without 'split'"].startswith("10 labelled nodes")
