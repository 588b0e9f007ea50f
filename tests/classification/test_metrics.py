import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from gpart_neo4j.classification import metrics
from gpart_neo4j.classification.splits import split
from gpart_neo4j.errors import UsageError
from tests.graphs import column


@given(st.integers(0, 10**6), st.booleans())
def test_scores_equal_scikit_learns(seed, multi_label):
    rng = np.random.default_rng(seed)
    if multi_label:
        y, decided = rng.random((2, 40, 4)) < 0.4
    else:
        y, decided = rng.integers(-1, 4, 12), rng.integers(4, size=12)

    def ours(metric):
        return pytest.approx(metrics.score(metric, y, decided, np.zeros((1, 4)), None))

    assert ours("ACCURACY") == reference.accuracy_score(y, decided)
    for average in ("micro", "macro", "weighted"):
        expected = reference.f1_score(y, decided, average=average, zero_division=0)
        assert ours(f"F1_{average.upper()}") == expected


@given(st.lists(st.none() | st.sampled_from("abcd"), max_size=200), st.integers(0, 99))
def test_a_drawn_split_covers_the_labelled_nodes_and_trains_on_every_class(values, seed):
    target = column(values)
    sets = split(target, np.ones(len(values), bool), None, seed)
    assert sorted(np.concatenate(sets)) == [i for i, v in enumerate(values) if v]
    assert set(target[sets.train]) == set(values) - {None}


def test_a_drawn_split_is_stratified():
    target = column(["rare"] * 20 + ["common"] * 980)
    sets = split(target, np.ones(1000, bool), None, 0)
    assert [int((target[nodes] == "rare").sum()) for nodes in sets] == [14, 3, 3]


def test_a_given_split_is_read_as_people_spell_it_and_a_gap_takes_no_part():
    given_split = column(["Train", " train", "VALIDATION", "val", "test", None, ""])
    sets = split(column([*"ababaab"]), np.ones(7, bool), given_split, 0)
    assert [nodes.tolist() for nodes in sets] == [[0, 1], [2, 3], [4]]
    with pytest.raises(UsageError, match="'trian'"):
        split(column(["a"]), np.ones(1, bool), column(["trian"]), 0)
