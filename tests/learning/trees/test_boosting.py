"""Boosted trees in `auto`, on payments whose fraud depends on their payer and their payee."""

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations.classify import CLASSIFY
from tests.graphs import write_folder
from tests.ranks import run_on_threads

pytestmark = pytest.mark.xdist_group("boosting")  # The tests share a trained model.

PAYMENTS, PAYERS, PAYEES = 1500, 300, 40
rng = np.random.default_rng(0)
PAYER, PAYEE = rng.integers(PAYERS, size=PAYMENTS), rng.integers(PAYEES, size=PAYMENTS)
AGE, AMOUNT = rng.uniform(18, 80, PAYERS), rng.lognormal(size=PAYMENTS)
BY_RULE = (AGE[PAYER] > 60) & (AMOUNT > 0.8)
FRAUD = BY_RULE | (PAYEE < 4)
KEYS = {"target_property": "fraud", "quality": "fast", "concurrency": 1}


def payments(folder, fraud):
    own, others = np.arange(PAYMENTS), [None] * (PAYERS + PAYEES)
    edges = np.r_[np.c_[PAYMENTS + PAYER, own], np.c_[own, PAYMENTS + PAYERS + PAYEE]]
    nodes = {
        ":LABEL": np.repeat(["Payment", "Payer", "Payee"], [PAYMENTS, PAYERS, PAYEES]),
        "fraud": [*fraud, *others],
        "amount": [*AMOUNT, *others],
        "age": [*[None] * PAYMENTS, *AGE, *[None] * PAYEES],
        "part": np.arange(PAYMENTS + len(others)) % 2,
    }
    types = {"type": np.repeat(["MADE", "TO"], PAYMENTS)}
    return GPart.from_files(write_folder(folder, edges, types, **nodes))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("payments")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPART_HOME", str(folder / "home"))
        gp = payments(folder, FRAUD.tolist())
        result = gp.classify(**KEYS, exclude_properties=["part"], model_name="m")
        return result, folder / "home" / "models" / "m.safetensors"


def predicted(gp, trained):
    gp.models.import_file(trained[1], replace_model=True)
    return gp.predict(model_name="m", positive_class=True).nodes


def test_trees_find_a_rule_across_a_relationship_and_labels_two_hops_away(trained):
    trees, *_ = trained[0].candidates
    assert (trees["name"], trees["weight"] > 0.5) == ("boosted trees", True)
    assert trained[0].metrics["test"]["accuracy"] > 0.97


def test_a_model_holds_only_the_members_that_have_a_weight(trained):
    ensemble = SavedModel.from_bytes(trained[1].read_bytes(), "m").architecture["ensemble"]
    propagated = ("label propagation", "correct and smooth")
    trainable = [c for c in trained[0].candidates if c["name"] not in propagated]
    assert len(ensemble["members"]) == sum(c["weight"] > 0 for c in trainable)
    assert min(ensemble["blend"]["weights"][: len(ensemble["members"])]) > 0


def test_no_answer_depends_on_the_nodes_own_label(trained, tmp_path):
    before = predicted(payments(tmp_path / "a", FRAUD.tolist()), trained).predictedProbability
    for node in (0, 1):
        flipped = (FRAUD ^ (np.arange(PAYMENTS) == node)).tolist()
        after = predicted(payments(tmp_path / str(node), flipped), trained).predictedProbability
        assert after[node] == before[node]
        assert (after != before).any()


def test_a_graph_without_labels_still_gets_what_the_properties_tell(trained, tmp_path):
    gp = payments(tmp_path, [None] * PAYMENTS)
    assert (predicted(gp, trained).predictedClass == BY_RULE)[PAYEE >= 4].mean() > 0.93


def test_ranks_train_trees_that_one_process_applies_alike(tmp_path):
    gp = payments(tmp_path, FRAUD.tolist())
    result = run_on_threads(CLASSIFY, gp, **KEYS, partition_property="part", model_name="ranks")
    assert result.metrics["test"]["accuracy"] > 0.97
    pd.testing.assert_frame_equal(result.nodes, gp.predict(model_name="ranks").nodes, atol=1e-4)


def test_a_time_limit_that_has_passed_still_gives_answers_and_says_what_it_cut(tmp_path):
    gp = payments(tmp_path, FRAUD.tolist())
    result = gp.classify(target_property="fraud", time_limit=1e-6, model_name="late")
    assert result.history == []  # No network has begun.
    assert any("time limit" in entry["reason"] for entry in result.left_out)
    pd.testing.assert_frame_equal(result.nodes, gp.predict(model_name="late").nodes)


@pytest.mark.parametrize("edges", [np.empty((0, 2), int), [(0, 1)]], ids=["none", "one"])
def test_with_nothing_to_split_on_the_answer_is_the_commonest_class(tmp_path, edges):
    gp = GPart.from_files(write_folder(tmp_path, edges, fraud=[0, 0, 1] * 30, amount=[1.0] * 90))
    assert set(gp.classify(**KEYS, epochs=1).nodes.predictedClass[2:]) == {0}
