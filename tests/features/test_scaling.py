import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import StandardScaler

from gpart_neo4j.features.scaling import Standardization


@given(st.integers(0, 99), st.sampled_from([1e-20, 1, 1e25]))
def test_standardization_equals_scikit_learns_at_any_magnitude(seed, unit):
    values = (unit * np.random.default_rng(seed).normal(3, size=(30, 4))).astype(np.float32)
    values[:, 0], values[::7, 1] = 0.1, np.nan
    ours, theirs = Standardization.of(values), StandardScaler().fit(values.astype(float))
    np.testing.assert_allclose(ours.center, theirs.mean_, 1e-12)
    np.testing.assert_allclose(ours.scale, [1, *np.sqrt(theirs.var_[1:])], 1e-12)
