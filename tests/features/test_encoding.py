from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.learning.screening.screen import screen
from gpart_neo4j.learning.spec import TaskSpec
from tests.graphs import graph_of

Y = np.random.default_rng(0).integers(2, size=300).tolist()
KINDS = {
    "numbers": lambda y, i: 10 * y + i % 7,
    "integers among floats": lambda y, i: 10 * y + (i % 7 if i % 2 else i % 7 + 0.5),
    "a stray string": lambda y, i: "n/a" if i == 5 else 10.0 * y + i % 7,
    "gaps and NaN": lambda y, i: i / 9 if y else [None, float("nan")][i % 2],
    "a heavy tail": lambda y, i: 1e30 if i == 3 else 10.0 * y + i % 7,
    "numbers as text": lambda y, i: str(1000.5 * y + i),
    "codes": lambda y, i: 2 * (i % 9) + y,
    "booleans": lambda y, i: bool(y),
    "categories": lambda y, i: ["red", "Red ", "green", "blue"][2 * y + i % 2],
    "tags": lambda y, i: [f"t{i % 11}", f"c{y}"],
    "integer tags": lambda y, i: [1000 + y, *range(i % 9)],
    "vectors": lambda y, i: [y + 0.1, i / 300] * 20,
    "vectors of two lengths": lambda y, i: [y + 0.1, i / 300] * (2 + i % 2),
    "series": lambda y, i: [5.0 * y] * (1 + i % 12),
    "text": lambda y, i: (
        f"Number {i} was, all in all and after much thought, {['bad', 'good'][y]}!"
    ),
    "names": lambda y, i: f"{['Müller', 'Smith'][y]}{i}",
    "dates": lambda y, i: date(2000 + 9 * y, 1, 1) + timedelta(i),
    "weekdays": lambda y, i: datetime(2020, 1, 6, tzinfo=UTC) + timedelta(7 * i + 3 * y),
    "dates as text": lambda y, i: f"{date(2000 + 9 * y, 1, 1) + timedelta(i)} 00:00:00.000",
    "dates with the day first": lambda y, i: f"{date(2000 + 9 * y, 1, 1) + timedelta(i):%d/%m/%Y}",
    "times": lambda y, i: time(3 + 12 * y, i % 60),
    "durations": lambda y, i: timedelta(days=9 * y, minutes=i),
}


def encoding_of(values, text_model=None):
    graph = graph_of(len(values), [], p=values)
    return FeatureEncoding.fit(graph, ["p"], [], np.ones(len(values), bool), text_model)


def encode(encoding, values):
    return encoding(graph_of(len(values), [], p=values))


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_that_a_property_carries_survives_its_encoding(kind):
    values = [KINDS[kind](y, i) for i, y in enumerate(Y)]
    encoding = encoding_of(values[:200])
    model = LogisticRegression(C=100, max_iter=500).fit(encode(encoding, values[:200]), Y[:200])
    assert model.score(encode(encoding, values[200:]), Y[200:]) > 0.95


ANY_VALUE = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(),
    st.text(max_size=8),
    st.dates(),
    st.binary(max_size=3),
    st.lists(st.floats(width=32), max_size=3),
    st.lists(st.integers(-9, 9), max_size=3),
    st.lists(st.text(max_size=2), max_size=3),
)


@pytest.mark.filterwarnings("error")
@given(st.lists(ANY_VALUE, min_size=1, max_size=30), st.lists(ANY_VALUE, max_size=10))
def test_any_values_give_finite_features_of_one_width(seen, unseen):
    encoding = encoding_of(seen)
    before, after = encode(encoding, seen), encode(encoding, seen + unseen)
    assert np.isfinite(after).all()
    assert np.array_equal(after[: len(seen)], before)


@pytest.mark.parametrize("odd", [b"\x80", np.nan])
def test_one_odd_value_does_not_cost_a_property_its_tags(odd):
    values = [odd, *[["a"], ["b"]] * 5]
    assert sparse.csr_array(encode(encoding_of(values), values))[1:].sum(axis=0).tolist() == [5, 5]


def test_many_tags_stay_sparse():
    values = [[f"t{i // 2}"] for i in range(4000)]
    x = encode(encoding_of(values), values)
    assert sparse.issparse(x)
    assert (x.shape, x.nnz) == ((4000, 2000), 4000)


def test_embeddings_of_another_length_are_refused():
    with pytest.raises(UsageError, match=r"lists of 3 numbers.*lists of 4"):
        encode(encoding_of([[0.5, 1.0, float(i)] for i in range(9)]), [[0.5] * 4])


def test_the_default_features_leave_out_what_gives_the_answer_away():
    graph = graph_of(
        300,
        [],
        y=Y,
        split=["train"] * 300,
        twin=[["no", "yes"][y] for y in Y],
        mark=[True if y else None for y in Y],
        row=range(300),
        uuid=[f"{hash((i, 1)) % 16**12:012x}" for i in range(300)],
        price=[y + i / 100 for i, y in enumerate(Y)],
        city=[f"{y}{i % 5}" for i, y in enumerate(Y)],
    )
    labels = {"Fraud": np.array(Y) == 1, "Shop": np.arange(300) % 2 == 0, "All": np.ones(300, bool)}
    task, graph = TaskSpec("y", "split"), replace(graph, labels=labels)
    screened = screen(graph, task, task.split(graph))
    assert [*screened.properties, *screened.node_labels] == ["price", "city", "Shop"]
    assert [name for name, _ in screened.left_out] == ["twin", "mark", "row", "uuid", "Fraud"]


def test_a_text_model_knows_words_that_training_never_met(missing):
    if not find_spec("sentence_transformers"):
        missing("the text extra is not installed")
    seen = ["a ripe banana", "a sweet apple", "a fast truck", "an old bus", "a pear", "a car"]
    encoding = encoding_of(seen, "sentence-transformers/all-MiniLM-L6-v2")
    model = LogisticRegression().fit(encode(encoding, seen), [0, 0, 1, 1, 0, 1])
    assert model.predict(encode(encoding, ["mango", "van"])).tolist() == [0, 1]
