"""`explain` and `importance`, on graphs with a planted cause."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import explanations
from benchmarks.explanations import opened, planted
from gpart_neo4j import GPart
from gpart_neo4j.operations.predict import PREDICT
from tests.graphs import communities, write_folder
from tests.ranks import run_on_threads

pytestmark = pytest.mark.xdist_group("explain")  # The tests share a trained model.

KEYS = {"target_property": "risky", "split_property": "split", "quality": "fast"}


@pytest.fixture(scope="module")
def married(tmp_path_factory):
    graph = planted("neighbour's class", 200)
    gp = opened(tmp_path_factory.mktemp("married"), graph.nodes, graph.edges)
    return graph, gp.classify(**KEYS, model_name="married", explain=True)


def assert_same_reasons(these, those):
    """Rounding may tip a reason that is at a threshold."""
    these, those = (own.set_index("id").explanation.sort_index() for own in (these, those))
    texts = [[[reason["text"] for reason in row] for row in own] for own in (these, those)]
    assert np.mean([a == b for a, b in zip(*texts, strict=True)]) > 0.97


@pytest.mark.parametrize(
    ("cause", "name"), [("own property", "age"), ("relationship property", "amount")]
)
def test_the_planted_cause_ranks_first_and_removing_it_moves_the_answer(cause, name, tmp_path):
    found = explanations.measure(cause, tmp_path, people=200, quality="fast", trials=3)
    assert found["most important property"] == name
    assert found["ranked first"] > 0.9
    assert found["fall without the top reasons"] > max(0.2, 3 * found["without random ones"])


def test_a_neighbours_class_is_named_by_key_unless_it_is_marked_as_test(married):
    graph, result = married
    assert explanations.ranked_first(graph, result.nodes) > 0.9
    assert (result.importance[0]["name"], result.importance[0]["kind"]) == (
        "MARRIED",
        "relationship type",
    )
    named = [r for own in result.nodes.explanation for r in own if r["property"] == "risky"]
    neighbours = graph.nodes.loc[[reason["neighbor"] for reason in named]]
    assert set(neighbours.split) == {"train", "val"}
    assert neighbours.risky.tolist() == [reason["value"] for reason in named]


def test_a_saved_model_gives_the_same_reasons_in_any_order_as_json(married, cli, tmp_path):
    graph, result = married
    shuffled = (table.sample(frac=1, random_state=0) for table in (graph.nodes, graph.edges))
    opened(tmp_path / "graph", *shuffled)
    words = ("predict", "--graph", tmp_path / "graph", "--model-name", "married", "--explain")
    assert "nothing would show it" in cli(*words).output
    cli(*words, "--output", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", converters={"explanation": json.loads})
    assert_same_reasons(written, result.nodes)


def test_a_node_that_is_asked_for_by_key_gets_the_same_reasons(married, cli, tmp_path):
    graph, result = married
    gp = opened(tmp_path, graph.nodes, graph.edges)
    (asked,) = gp.predict(model_name="married", keys=[7], explain=True).nodes.explanation
    assert asked[0] == pytest.approx(result.nodes.explanation[7][0], abs=0.05)
    words = ("--graph", tmp_path, "--model-name", "married", "--keys", 7, "--explain")
    assert cli("predict", *words).stdout.splitlines()[-len(asked)].endswith(asked[0]["text"])


def test_ranks_give_the_reasons_of_one_process(tmp_path):
    graph = planted("neighbour's class", 40)
    gp = opened(tmp_path, graph.nodes.assign(part=graph.nodes.id % 2), graph.edges)
    keys = {"target_property": "risky", "method": "sage", "epochs": 3, "layers": 1}
    alone = gp.classify(**keys, exclude_properties=["part"], model_name="why", explain=True)
    shared = run_on_threads(PREDICT, gp, model_name="why", explain=True, partition_property="part")
    assert_same_reasons(shared.nodes, alone.nodes)


def test_no_later_class_is_a_reason(tmp_path):
    y, edges = communities(90)
    gp = GPart.from_files(write_folder(tmp_path, edges, y=y, day=np.arange(90)))
    keys = {"time_property": "day", "quality": "fast", "epochs": 5}
    reasons = gp.classify(target_property="y", explain=True, **keys).nodes.explanation.explode()
    named = reasons.dropna()[lambda own: own.str["kind"] == "neighbor target"].str["neighbor"]
    assert len(named) > 30
    assert (named < named.index).all()


def test_a_gap_and_a_word_are_reasons_for_a_list_of_classes(tmp_path):
    rng = np.random.default_rng(0)
    has_phone, is_urgent = rng.random((2, 300)) < 0.5
    words = rng.integers(300, size=(300, 8))
    notes = [
        " ".join(f"word{w}" for w in own) + " urgent" * int(u)
        for own, u in zip(words, is_urgent, strict=True)
    ]
    y = [
        ["urgent"] * int(u) + ["hidden"] * (not p)
        for u, p in zip(is_urgent, has_phone, strict=True)
    ]
    phone = np.where(has_phone, rng.random(300), None)
    folder = write_folder(tmp_path, [(0, 1)], y=y, note=notes, phone=phone)
    nodes = (
        GPart.from_files(folder).classify(target_property="y", quality="fast", explain=True).nodes
    )
    first = nodes.explanation.map(lambda own: own[0]["text"] if own else "")
    assert (first[~has_phone & ~is_urgent] == "phone is missing").mean() > 0.9
    assert first[has_phone & is_urgent].str.startswith("note = word").mean() > 0.9
