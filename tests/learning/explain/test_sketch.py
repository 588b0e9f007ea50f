"""The sketch, on scores that are a known sum of effects."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j.graph.hashing import mix
from gpart_neo4j.learning.explain.sketch import BUCKETS, ROUNDS, bucket_of, strongest_effects


def sure_effects(effects, group, seed):
    """What is found for one node: a size and an effect by input."""
    hashes, node = mix(np.arange(len(effects)) + 1000 * seed), np.zeros(len(effects), int)
    scores = [
        [-effects[bucket_of(hashes, round_) == bucket].sum() for bucket in range(BUCKETS)]
        for round_ in range(ROUNDS)
    ]
    found = strongest_effects(np.array([scores]), node, hashes, np.asarray(group), node - 1)
    rows = [row for row in zip(*found, strict=True) if row[3]]
    return {one: (size, effect) for one, size, effect, _ in reversed(rows)}


@given(st.integers(3, 500), st.integers(0, 10**6))
def test_a_strong_input_is_found_among_any_number_of_weak_ones(count, seed):
    effects = np.random.default_rng(seed).normal(0, 0.5 / count**0.5, count)
    effects[count // 2] = 4
    found = sure_effects(effects, [-1] * count, seed)
    assert max(found, key=lambda one: found[one][1]) == count // 2
    assert found[count // 2] == (1, pytest.approx(4, abs=0.3))


@given(st.integers(0, 10**6))
def test_an_input_against_the_answer_does_not_hide_one_for_it(seed):
    found = sure_effects(np.r_[-20, 1, np.zeros(30)], [-1] * 32, seed)
    assert found[0][1] == pytest.approx(-20, abs=0.5)
    assert found[1][1] == pytest.approx(1, abs=0.5)


@given(st.integers(5, 200), st.integers(0, 10**6))
def test_many_small_effects_of_one_group_are_found_as_their_sum(count, seed):
    found = sure_effects(np.r_[np.full(count, 3 / count), 0, 0], [0] * count + [-1, -1], seed)
    assert max(found.values()) == (count, pytest.approx(3, rel=0.25))
