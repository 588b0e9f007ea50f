import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.learning.splits import split
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Classes
from tests.graphs import column, graph_of


def hashes(count, seed=0):
    return node_hashes(graph_of(count, []), seed)


@given(st.integers(0, 10**6), st.booleans())
def test_the_scores_of_training_and_of_a_result_equal_scikit_learns(seed, multi_label):
    rng = np.random.default_rng(seed)
    if multi_label:
        y, decided = rng.random((2, 40, 4)) < 0.4
    else:
        y, decided = rng.integers(-1, 4, 12), rng.integers(4, size=12)

    probability = np.zeros((len(y), 4))
    scored = metrics.ScoredNodes("test", y, decided, probability)
    reported = metrics.report(Classes("abcd", multi_label), scored, None, decided)

    def ours(metric):
        return pytest.approx(metrics.score(metric, y, decided, probability, None))

    assert ours("ACCURACY") == reported["accuracy"] == reference.accuracy_score(y, decided)
    assert ours("F1_MACRO") == reported["f1_macro"]
    table = reference.precision_recall_fscore_support(
        y, decided, labels=range(4), average=None, zero_division=0
    )
    for name, expected in zip(("precision", "recall", "f1", "support"), table, strict=True):
        assert [own[name] for own in reported["per_class"]] == pytest.approx(expected)
    for average in ("micro", "macro", "weighted"):
        expected = reference.f1_score(y, decided, average=average, zero_division=0)
        assert ours(f"F1_{average.upper()}") == expected


@given(st.lists(st.none() | st.sampled_from("abcd"), max_size=200), st.integers(0, 99))
def test_a_drawn_split_covers_the_labelled_nodes_and_trains_on_every_class(values, seed):
    target = column(values)
    sets = split(target, np.ones(len(values), bool), None, hashes(len(values), seed))
    assert sorted(np.concatenate(sets)) == [i for i, v in enumerate(values) if v]
    assert set(target[sets.train]) == set(values) - {None}


def test_a_drawn_split_is_stratified():
    target = column(["rare"] * 20 + ["common"] * 980)
    sets = split(target, np.ones(1000, bool), None, hashes(1000))
    assert [int((target[nodes] == "rare").sum()) for nodes in sets] == [14, 3, 3]


def test_a_given_split_is_read_as_people_spell_it_and_a_gap_takes_no_part():
    given_split = column(["Train", " train", "VALIDATION", "val", "test", None, ""])
    sets = split(column([*"ababaab"]), np.ones(7, bool), given_split, hashes(7))
    assert [nodes.tolist() for nodes in sets] == [[0, 1], [2, 3], [4]]
    with pytest.raises(UsageError, match="'trian'"):
        split(column(["a"]), np.ones(1, bool), column(["trian"]), hashes(1))


@given(st.lists(st.lists(st.sampled_from("abcdefgh"), max_size=3), min_size=1, max_size=60))
def test_every_class_of_a_list_trains(values):
    target = column(values)
    sets = split(target, np.ones(len(values), bool), None, hashes(len(values)))
    assert {c for row in target[sets.train] for c in row} == {c for row in values for c in row}


@given(st.integers(0, 999), st.integers(0, 99))
def test_deleting_a_node_and_shuffling_the_rest_moves_only_a_few_between_sets(deleted, seed):
    rng = np.random.default_rng(seed)
    target, drawn = column(rng.integers(7, size=1000)), hashes(1000, seed)
    kept = rng.permutation(np.delete(np.arange(1000), deleted))
    before = split(target, np.ones(1000, bool), None, drawn)
    after = split(target[kept], np.ones(999, bool), None, drawn[kept])
    assert sum(len({*kept[new]} - {*old}) for old, new in zip(before, after, strict=True)) <= 4
