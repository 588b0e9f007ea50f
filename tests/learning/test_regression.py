"""The parts of regression that have exact answers."""

import numpy as np
import pytest

from gpart_neo4j.graph import columns
from gpart_neo4j.graph.numbers import as_numbers, quantile_bins
from gpart_neo4j.learning.fit import fit
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.regression.learner import REGRESSION
from gpart_neo4j.learning.tasks.regression.retransformation import Retransformation
from gpart_neo4j.learning.tasks.regression.transform import Transform
from gpart_neo4j.operations.cuts.batches import cut_into_batches
from tests.graphs import column, communities, graph_of


def heavy_tailed(seed, size=500):
    rng = np.random.default_rng(seed)
    values = rng.choice([-1, 1]) * rng.lognormal(0, rng.uniform(1, 3), size)
    values *= np.where(rng.random(size) < rng.choice([0, 0.5]), -1, 1)
    return values * (rng.random(size) > rng.choice([0, 0.5, 0.95])) * 10.0 ** rng.integers(-9, 9)


@pytest.mark.parametrize("seed", range(20))
def test_every_transform_standardises_keeps_the_order_and_can_be_undone(seed):
    values = np.sort(heavy_tailed(seed))
    for transform in Transform.candidates(values):
        found = transform(values)
        assert (found.mean(), found.std()) == pytest.approx((0, 1), abs=1e-6)
        assert (np.diff(found) >= 0).all()
        kept = np.abs(values - transform.center) < (transform.limit or np.inf)
        undone = transform.inverse(found[kept])
        np.testing.assert_allclose(undone, values[kept], 1e-6, 1e-9 * values.std())


@pytest.mark.parametrize("seed", range(20))
def test_bins_keep_the_order_and_tell_zeros_from_the_rest(seed):
    values = np.sort(heavy_tailed(seed))
    bins = quantile_bins(values)
    assert (np.diff(bins) >= 0).all()
    assert not {*bins[values == 0]} & {*bins[values != 0]}


def test_the_way_back_gives_a_lognormals_mean_and_not_its_median():
    rng = np.random.default_rng(0)
    center = rng.normal(size=20_000)
    values = np.exp(10 + center + rng.normal(size=len(center)))
    transform = Transform.fit(values, 0, 1)
    outputs = transform(np.exp(10 + center))
    found = Retransformation.fit(transform, outputs, values)(transform, outputs)
    np.testing.assert_allclose(found, np.exp(10.5 + center), rtol=0.15)


def test_only_finite_decimals_are_numbers():
    values = column([3, 2.5, " -1e3 ", ".5", True, "1_0", "1,5", "inf", None, [1.0]])
    np.testing.assert_equal(as_numbers(values), [3, 2.5, -1000, 0.5, *[np.nan] * 6])


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_a_change_is_told_from_rounding_in_any_unit(unit):
    old = unit * np.array([1.0, 2, 3])
    assert columns.differ(old, old * [1, 1 + 1e-6, 1.01]).tolist() == [False, False, True]


def test_residuals_propagate_on_any_device(device):
    group, edges = communities(400, classes=8)
    y = group + np.random.default_rng(0).normal(0, 0.3, 400)
    options = TrainingOptions(quality="fast", embeds=False)
    graph = graph_of(400, edges, y=y)
    fitted = fit(REGRESSION, graph, TaskSpec("y"), options, cut_into_batches, device)
    assert {one.name: one.validation_score for one in fitted.candidates}[
        "residual propagation"
    ] > 0.5
    np.testing.assert_allclose(
        fitted.model.predict(graph, device).estimates, fitted.estimates, atol=0.05
    )
