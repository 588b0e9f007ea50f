"""Words and categories that predict nothing are left out, and the others are kept."""

from dataclasses import replace

import numpy as np
import torch

from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from tests.graphs import graph_of
from tests.training import fit

CASES = 1500


def cases():
    """A case's class follows from its `office`, its owner's `street`, and having a car."""
    rng, none = np.random.default_rng(0), [None] * CASES
    office, street = rng.integers(100, size=(2, CASES))
    has_car = np.flatnonzero(rng.random(CASES) < 0.2)
    y = (office % 2 + street % 2 + np.isin(np.arange(CASES), has_car)) % 4

    def words(count=CASES):
        return [f"{n:03x} {m:03x}" for n, m in rng.integers(300, size=(count, 2))]

    cars = [None] * len(has_car)
    owned = np.c_[np.arange(CASES), CASES + np.arange(CASES)]
    graph = graph_of(
        2 * CASES + len(cars),
        np.r_[owned, np.c_[has_car, 2 * CASES + np.arange(len(cars))]],
        y=[*y.tolist(), *none, *cars],
        office=[*(f"o{n}" for n in office), *none, *cars],
        street=[*none, *(f"s{n}" for n in street), *cars],
        surname=[*none, *words(), *cars],
        plate=[*none, *none, *words(len(cars))],
    )
    kind = np.repeat(["Case", "Owner", "Car"], [CASES, CASES, len(cars)])
    labels = {name: kind == name for name in ("Case", "Owner", "Car")}
    return replace(graph, labels=labels, targets=labels["Case"], target_labels=("Case",))


def used(named=None):
    options = TrainingOptions("sage", "fast", overrides={"epochs": 1, "hidden_size": 4})
    fitted = fit(cases(), TaskSpec("y", feature_properties=named), options, torch.device("cpu"))
    useless = [name for name, reason in fitted.left_out if "adds nothing" in reason]
    return list(fitted.model.encoding.properties), useless


def test_text_that_only_shows_a_nodes_label_or_nothing_at_all_is_left_out():
    assert used() == (["office", "street"], ["surname", "plate"])


def test_a_named_property_is_used_all_the_same():
    assert used(["surname"]) == (["surname"], [])
