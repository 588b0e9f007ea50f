"""Validation decides whether a wide network is tried, and whether it is kept."""

import numpy as np
import torch

from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from tests.graphs import graph_of
from tests.training import fit


def wide_candidates(x, has_label, **overrides):
    y = [np.flatnonzero(row).tolist() for row in has_label]
    options = TrainingOptions("auto", "fast", overrides=overrides)
    fitted = fit(graph_of(len(x), [], y=y, x=x), TaskSpec("y"), options, torch.device("cpu"))
    is_kept = any(network.hparams.periodic for network in fitted.model.ensemble.networks)
    return [own for own in fitted.candidates if "sine" in own.name], is_kept


def test_a_wide_network_wins_where_a_small_one_underfits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 4))
    (wide,), is_kept = wide_candidates(
        x, np.sin(x @ rng.normal(size=(4, 24))) > 0, batch_size=100, epochs=10
    )
    assert (is_kept, wide.weight > 0.5) == (True, True)


def test_one_that_loses_is_reported_and_not_kept():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 40))
    (wide,), is_kept = wide_candidates(x, x[:, :4] > 0, epochs=5)
    assert (is_kept, wide.weight) == (False, 0)


def test_none_is_tried_where_a_small_one_overfits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 60))
    assert wide_candidates(x, rng.random((200, 4)) < 0.5) == ([], False)
