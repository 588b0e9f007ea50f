"""What `predict` says when an input is still there, but no longer means what it did."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j import GPart
from gpart_neo4j.errors import UsageError
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification.informedness import Informedness
from tests.graphs import graph_of, write_folder
from tests.training import fit, saved_and_loaded

pytestmark = pytest.mark.xdist_group("changed inputs")  # The tests share a trained model.

ACCOUNTS, SHOPS = 1200, 100
RNG = np.random.default_rng(0)
CAUSE = RNG.choice(["none", "big", "crypto", "risk"], ACCOUNTS, p=[0.88, 0.04, 0.04, 0.04])
IS_LABELLED = RNG.random(ACCOUNTS) < 0.75
FRAUD = np.where(IS_LABELLED, CAUSE != "none", None)
PAYER = np.arange(3 * ACCOUNTS) % ACCOUNTS
EDGES = np.c_[PAYER, ACCOUNTS + RNG.integers(SHOPS, size=len(PAYER))]
FIRST = np.r_[CAUSE, ["none"] * 2 * ACCOUNTS]
AMOUNT = RNG.uniform(5, 300, len(PAYER)) + 1000 * (FIRST == "big")
CHANNEL = np.where(FIRST == "crypto", "crypto", RNG.choice(["card", "wire"], len(PAYER)))
RISK = RNG.random(ACCOUNTS) + 2 * (CAUSE == "risk")
NEW_FRAUD = int(np.flatnonzero((CAUSE == "big") & ~IS_LABELLED)[0])
CPU = torch.device("cpu")


def bank(folder, edges=EDGES, amount=AMOUNT, channel=CHANNEL, risk=RISK, fraud=FRAUD):
    """Fraud is rare, and follows from a large payment, one in crypto, or the account's risk."""
    nodes = {
        ":LABEL": ["Account"] * ACCOUNTS + ["Shop"] * SHOPS,
        "risk": [*risk.tolist(), *[None] * SHOPS],
        "fraud": [*fraud.tolist(), *[None] * SHOPS],
    }
    payments = {"type": "PAID", "amount": amount, "channel": channel}
    return GPart.from_files(write_folder(folder, edges, payments, **nodes))


@pytest.fixture(scope="module")
def predict(tmp_path_factory):
    """Applies one model to the bank with some changes, and returns `left_out` and the nodes."""
    keys = {"model_name": "bank", "concurrency": 1}
    bank(tmp_path_factory.mktemp("bank")).classify(
        target_property="fraud", quality="fast", replace_model=True, **keys
    )

    def run(ids=None, **changes):
        result = bank(tmp_path_factory.mktemp("bank"), **changes).predict(**keys, keys=ids)
        return {each["name"]: each["reason"] for each in result.left_out}, result

    return run


@pytest.mark.parametrize("ids", [None, [NEW_FRAUD]], ids=["all", "by key"])
@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"amount": AMOUNT * 100}, "the relationship property 'amount' of :PAID"),
        ({"amount": AMOUNT / 1000}, "the relationship property 'amount' of :PAID"),
        ({"amount": None}, "the relationship property 'amount' of :PAID"),
        ({"risk": RISK * 100}, "the property 'risk' of :Account"),
        ({"edges": EDGES[:, ::-1]}, "the relationship type 'PAID'"),
    ],
)
def test_a_change_that_harms_the_answers_is_refused(predict, change, name, ids):
    with pytest.raises(UsageError, match=rf": {name}\. "):
        predict(ids, **change)


def test_a_renamed_category_is_refused_or_named_where_no_label_can_tell(predict):
    channel = np.where(CHANNEL == "crypto", "coin", CHANNEL)
    with pytest.raises(UsageError, match="'channel' of :PAID"):
        predict(channel=channel)
    left_out, _ = predict(channel=channel, fraud=np.full(ACCOUNTS, None))
    assert "categories is gone" in left_out["the relationship property 'channel' of :PAID"]


def test_a_fall_with_no_input_to_blame_is_named_and_a_fall_to_chance_is_refused(predict):
    left_out, _ = predict(amount=AMOUNT[::-1], risk=RISK[::-1])
    assert "labelled nodes" in left_out["the validation score"]
    with pytest.raises(UsageError, match="no longer fits"):
        predict(fraud=FRAUD[::-1])


def test_another_class_rate_and_more_payments_are_no_change(predict):
    usual, _ = predict()
    fewer = np.where((CAUSE == "none") & (np.arange(ACCOUNTS) % 10 > 0), None, FRAUD)
    assert predict(fraud=fewer)[0] == usual
    rows = np.r_[0 : len(PAYER), ACCOUNTS : ACCOUNTS + 600]
    assert predict(edges=EDGES[rows], amount=AMOUNT[rows], channel=CHANNEL[rows])[0] == usual
    left_out, result = predict([NEW_FRAUD])
    assert result.nodes.missingInputs.tolist() == [[]]
    assert left_out.keys() <= usual.keys()


@pytest.mark.parametrize("value", [None, "1,500.00"])
def test_a_node_whose_payment_has_no_readable_amount_is_counted_and_named(predict, value):
    is_lost = (FIRST == "big") & ~IS_LABELLED[PAYER]
    amount = np.where(is_lost, np.array(value, object), AMOUNT.astype(str))
    assert f"{is_lost.sum()} nodes were answered without it" in predict(amount=amount)[0]["amount"]
    left_out, result = predict([NEW_FRAUD], amount=amount)
    assert result.nodes.missingInputs.tolist() == [["amount"]]
    assert "1 of the 1 keys" in left_out["amount"]


def test_a_model_that_had_no_time_to_measure_its_inputs_guards_a_rare_class():
    graph = graph_of(ACCOUNTS, [], y=CAUSE == "risk", risk=RISK, a=AMOUNT[-ACCOUNTS:])
    model = fit(graph, TaskSpec("y"), TrainingOptions(quality="fast"), CPU).model
    model = saved_and_loaded(replace(model, requirements=None, idle=[]))
    for value in (None, "high"):
        changed = {**graph.properties, "risk": np.full(ACCOUNTS, value, object)}
        with pytest.raises(UsageError, match="the property 'risk'"):
            model.predict(replace(graph, properties=changed), CPU)


@settings(max_examples=30, derandomize=True)
@given(st.integers(1, 9), st.integers(1, 9))
def test_the_classes_shares_do_not_change_the_informedness(positives, negatives):
    y, decided = np.array([[1, 1, 1, 0, 0], [1, 1, 0, 1, 0]], bool)[:, :, None]
    repeats = np.where(y[:, 0], positives, negatives)
    repeated = Informedness.of(y.repeat(repeats, axis=0), decided.repeat(repeats, axis=0))
    fall = repeated.fall_from(Informedness.of(y, decided))
    assert fall.now == pytest.approx(2 / 3 - 1 / 2) == fall.before
    assert not fall.is_likely
