"""Link prediction where the graph restates its relationships, or changes after training."""

from dataclasses import replace

import numpy as np
import pytest

from gpart_neo4j.errors import UsageError
from gpart_neo4j.learning.tasks.links.fit import fit
from tests.learning.links.test_link_model import CPU, FAST, graph_of, rows_of

USERS, FILMS = 120, 80
SIZE = USERS + FILMS
TYPES = ("RATED", "WROTE", "ABOUT")
SPEC = replace(FAST, target_type="RATED")
RNG = np.random.default_rng(0)
RATED = [
    (user, 0, USERS + film)
    for user in range(USERS)
    for film in range(FILMS)
    if user % 2 == film % 2 and RNG.random() < 0.2
]
RESTATED = {
    "a review for each": [
        step for i, (a, _, b) in enumerate(RATED) for step in [(a, 1, SIZE + i), (SIZE + i, 2, b)]
    ],
    "a list for each user": [
        *((user, 1, SIZE + user) for user in range(USERS)),
        *((SIZE + a, 2, b) for a, _, b in RATED),
    ],
    "a second type on half": [(a, 1, b) for a, _, b in RATED[::2]],
}


def shop(more=(), size=SIZE):
    triples = [*RATED, *more]
    node = np.arange(max(size, np.max(triples) + 1))
    labels = {"User": node < USERS, "Film": (node >= USERS) & (node < SIZE), "Other": node >= SIZE}
    return graph_of(len(node), triples, TYPES, labels=labels)


@pytest.fixture(scope="module")
def plain():
    return fit(shop(), SPEC, CPU)


@pytest.mark.parametrize("name", RESTATED)
def test_a_path_that_restates_a_relationship_is_held_out_with_it(plain, name):
    result = fit(shop(RESTATED[name]), SPEC, CPU)
    for own in ("validation", "test"):
        assert result.metrics[own]["mrr"] < plain.metrics[own]["mrr"] + 0.08
    assert "WROTE" in dict(result.left_out)["paths that restate a relationship"]
    assert "paths that restate a relationship" not in dict(plain.left_out)


def test_a_new_path_of_that_kind_still_speaks_for_its_link():
    reviews = RESTATED["a review for each"]
    model, new = fit(shop(reviews), SPEC, CPU).model, SIZE + len(RATED)
    links = model.predict(shop([*reviews, (0, 1, new), (new, 2, USERS + 1)]), 1, CPU)
    assert rows_of(links)[0] == (0, "RATED", USERS + 1)


def test_a_node_that_takes_a_deleted_nodes_key_does_not_take_its_tastes(plain):
    film = USERS + 1  # User 0 had rated only even films.
    triples = [own for own in RATED if own[0] != 0] + [(0, 0, film)]
    reused = graph_of(SIZE, triples, TYPES, labels=shop().labels)
    fresh = replace(reused, key_digest=np.r_[-1, 1:SIZE])
    first, second = (
        plain.model.predict(own, 5, CPU, np.arange(SIZE) == 0) for own in (reused, fresh)
    )
    assert np.isin(first.target, second.target).sum() >= 4
    assert (first.target % 2 == film % 2).all()
    assert first.probability == pytest.approx(second.probability, rel=0.1)


def test_an_unrelated_node_changes_no_link():
    x = np.random.default_rng(1).normal(size=SIZE + 1)
    graph, grown = replace(shop(), properties={"x": x[:SIZE]}), shop(size=SIZE + 1)
    grown = replace(grown, properties={"x": x}, key_digest=np.r_[:SIZE, -1])
    model = fit(graph, SPEC, CPU).model
    # So few paths that the walks must choose among them.
    model = replace(model, effort=replace(model.effort, two_step_paths=20, three_step_paths=20))
    before, after = model.predict(graph, 3, CPU), model.predict(grown, 3, CPU)
    assert rows_of(before) == rows_of(after)
    assert before.probability == pytest.approx(after.probability, rel=1e-4)


def test_a_type_that_is_gone_is_named():
    model = fit(shop([(0, 1, 1)]), SPEC, CPU).model
    assert model.predict(shop(), 1, CPU).left_out == [
        ("WROTE", "the model had this type, but it is gone")
    ]


def test_a_property_that_nodes_have_lost_is_named_or_refused():
    x = np.random.default_rng(1).normal(size=SIZE)
    model = fit(replace(shop(), properties={"x": x}), SPEC, CPU).model

    def left_out(is_kept):
        graph = replace(shop(), properties={"x": np.where(is_kept, x, np.nan)})
        return dict(model.predict(graph, 1, CPU).left_out)

    assert not left_out(True)
    assert "nodes were answered without it" in left_out(np.arange(SIZE) % 2)["x"]
    with pytest.raises(UsageError, match=r"unreadable or gone: .*'x'"):
        left_out(np.arange(SIZE) <= USERS)
