"""How a target's stored values become classes."""

import numpy as np
import pytest

from gpart_neo4j import UsageError
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification.target_checks import settled
from tests.graphs import graph_of

NAN = float("nan")


def read(values, missing_values=None):
    graph = graph_of(len(values), [], y=values)
    spec = settled(TaskSpec("y", missing_values=missing_values), graph)
    return [v.tolist() if isinstance(v, np.ndarray) else v for v in spec.target(graph).tolist()]


@pytest.mark.parametrize(
    "spell",
    [list, lambda row: [*map(float, row)], lambda row: [*map(bool, row)], str],
    ids=["integers", "floats", "booleans", "text"],
)
def test_one_hot_lists_are_classes_by_position(spell):
    one, two, none = spell([0, 1, 0]), spell([1, 0, 1]), spell([0, 0, 0])
    assert read([one, spell([1, 0, 0]), none, None]) == [1, 0, None, None]
    assert read([one, two, none, None]) == [[1], [0, 2], [], None]


def test_a_one_hot_list_of_missing_values_is_unlabelled():
    rows = [[0, 1, 0], [1, 0, 0], [NAN] * 3, [-1, -1, -1]]
    assert read(rows, [-1]) == [1, 0, None, None]
    with pytest.raises(UsageError, match="`missing_values`"):
        read(rows)


@pytest.mark.parametrize("rows", [[[0], [1], [0, 1]], [[0, 1, 2], [1, 2, 3]], [["a"], []]])
def test_other_lists_name_their_classes(rows):
    assert read(rows) == rows


@pytest.mark.parametrize(
    ("rows", "shown"),
    [([[0, 1], [1, 0]], "[0, 1]"), ([[0, 1, 0], [1, 0, 0], [0, 0, 0, 1]], "[0, 0, 0, 1]")],
)
def test_lists_that_are_nearly_one_hot_are_refused(rows, shown):
    with pytest.raises(UsageError, match="seems to be one-hot") as refusal:
        read(rows)
    assert shown in str(refusal.value)


@pytest.mark.parametrize(
    "values", [[-1, 0, 1, 2], [-1.0, 1.0, 2.0], ["-1", "cat", "dog"], [[0, 2], [1, -1], [-1]]]
)
def test_minus_one_beside_other_classes_needs_a_decision(values):
    for missing_values in (None, ["[-1]"]):
        with pytest.raises(UsageError, match="set `missing_values` to -1"):
            read(values, missing_values)
    assert read(values, []) == values


@pytest.mark.parametrize("values", [[-1, 1], [-1, 0, 1], [-2, -1, 0, 1, 2]])
def test_minus_one_on_a_scale_is_a_class(values):
    assert read(values) == values


@pytest.mark.parametrize("missing", [-1, "-1", -1.0])
def test_a_missing_value_matches_as_a_number_and_as_text(missing):
    assert str(read([-1, 0, 1], [missing])) == "[None, 0, 1]"
    assert read(["-1", -1.0, "a", "b"], [missing]) == [None, None, "a", "b"]
    assert read([[0, 2], [1, -1], [-1, -1]], [missing]) == [[0, 2], [1], None]
    assert read([[0, 2], [1, -1]], [missing]) == [[0, 2], [1]]


@pytest.mark.parametrize(
    "pair", [(0, "0"), (2, "2.0"), ("Yes", "yes "), (True, "true"), (True, 1), ("a", "a ")]
)
def test_one_class_in_two_spellings_is_refused(pair):
    for values in ([*pair, "other"], [[pair[0]], [pair[1]], ["other"]]):
        with pytest.raises(UsageError, match=f"both {pair[0]!r} and {pair[1]!r}"):
            read(values)


@pytest.mark.parametrize("values", [["a", "A"], ["1", "01"], ["3.1", "3.10"], [1, 1.0, "one"]])
def test_classes_that_differ_are_kept(values):
    assert read(values) == values
