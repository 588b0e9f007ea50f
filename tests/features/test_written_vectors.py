"""Lists of numbers that are stored as text are encoded as the lists themselves are."""

from dataclasses import replace

import numpy as np
import pytest

from gpart_neo4j import UsageError
from gpart_neo4j.features import numeric, selection
from gpart_neo4j.features.blocks import dense
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.learning.screening.reasons import no_encoder
from tests.graphs import graph_of

RNG = np.random.default_rng(0)
LISTS = {
    "vectors": RNG.random((60, 4)).round(3).tolist(),
    "series": [RNG.random(2 + row % 9).round(3).tolist() for row in range(60)],
    "tags": [RNG.integers(9, size=row % 4 + 1).tolist() for row in range(60)],
}


def nodes(values):
    return graph_of(len(values), [], x=values)


def fitted(graph):
    return FeatureEncoding.fit(graph, ["x"], [], graph.having(), None)


@pytest.mark.parametrize("kind", LISTS)
def test_text_gives_the_columns_of_its_lists_whichever_was_trained_on(kind):
    lists, texts = nodes([*LISTS[kind], None]), nodes([*map(str, LISTS[kind]), "unknown"])
    expected = dense(fitted(lists)(lists))
    for trained, read in [(texts, texts), (texts, lists), (lists, texts)]:
        np.testing.assert_allclose(dense(fitted(trained)(read)), expected, atol=1e-6)


def test_an_encoder_that_reads_no_text_takes_it_as_missing():
    (encoder,) = fitted(nodes(LISTS["vectors"])).properties["x"]
    text, gap = replace(encoder, reads_text=False)(np.array(["[1.0, 2.0, 3.0, 4.0]", None]))
    assert text.tolist() == gap.tolist()


def test_text_is_a_matrix_and_no_identifier():
    graph = nodes([";".join(f"{number:.3f}" for number in row) for row in LISTS["vectors"]])
    assert numeric.is_matrix(graph.properties["x"])
    np.testing.assert_allclose(numeric.numeric(graph, ["x"]), LISTS["vectors"], rtol=1e-6)
    assert not [*selection.identifier_labels(graph.properties["x"], {}, 1)]


def test_vectors_that_numpy_shortened_are_named_and_not_learnt_as_words():
    graph = nodes([str(row) for row in RNG.random((30, 1001))])
    assert not fitted(graph).properties
    assert "NumPy printed it with `...`" in no_encoder(graph.properties["x"])
    for read in (
        lambda: numeric.numeric(graph, ["x"]),
        lambda: fitted(nodes(LISTS["vectors"]))(graph),
    ):
        with pytest.raises(UsageError, match="NumPy printed it"):
            read()
