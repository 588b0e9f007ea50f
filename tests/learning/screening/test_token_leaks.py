"""Leaks inside an otherwise honest property."""

import numpy as np
import pytest
from scipy import sparse

from gpart_neo4j import GPart
from gpart_neo4j.learning.screening.screen import fit_encoding
from gpart_neo4j.learning.spec import TaskSpec
from tests.graphs import write_folder
from tests.learning.screening.test_screening import (
    NODES,
    NOISE,
    TASK,
    UNLABELLED,
    Y,
    screened,
    shop,
)

RNG = np.random.default_rng(0)
TEAM = np.array(["retail", "pro", "gov"])[Y]
CHANNEL = [[["web", "shop", "phone"][int(3 * noise)]] for noise in NOISE]
OPENED = [f"Account {i} opened online." for i in range(NODES)]


def essays(y):
    """Words by Zipf's law, of which three in ten are the class's own."""
    rank, is_own = RNG.zipf(1.3, (NODES, 30)) % 3000, RNG.random((NODES, 30)) < 0.3
    return [" ".join(f"w{w}" for w in row) for row in rank + 3000 * is_own * (1 + y[:, None])]


ESSAYS = essays(Y)


def appended(values, addition, where=~UNLABELLED):
    rows = zip(values, TEAM.tolist(), where, strict=True)
    return [value + addition(team) if is_added else value for value, team, is_added in rows]


def encoded(graph, task=TASK):
    """The feature matrix, the encoders, and the reasons."""
    found = screened(graph, task)
    masked = found.masking(graph)
    encoding, left_out = fit_encoding(masked, found, task.split(graph), task.text_model)
    return sparse.csr_array(encoding(masked)).toarray(), encoding.properties, dict(left_out)


@pytest.mark.parametrize(
    ("honest", "addition", "where"),
    [
        (CHANNEL, lambda team: [f"seg:{team}"], ~UNLABELLED),
        (CHANNEL, lambda team: [f"seg:{team}"], ~UNLABELLED | (NOISE < 0.02)),
        (CHANNEL, lambda _: ["tax free"], ~UNLABELLED & (Y == 2)),
        (ESSAYS, lambda team: f" Reviewed and moved to {team} team", ~UNLABELLED),
    ],
    ids=["a tag", "a tag that a few unlabelled nodes have", "a tag of one class", "a sentence"],
)
def test_what_was_appended_at_labelling_leaves_no_trace_in_the_features(honest, addition, where):
    x, _, reasons = encoded(shop(note=appended(honest, addition, where)))
    np.testing.assert_allclose(x, encoded(shop(note=honest))[0], atol=1e-6)
    assert reasons.keys() == {"note"}
    assert reasons["note"].startswith("part of it is a leak")


def test_a_sentence_appended_to_a_short_text_changes_no_row():
    notes = appended(OPENED, lambda team: f" Moved to {team}")
    _, encoders, _ = encoded(shop(note=notes))
    (text,) = encoders["note"]
    assert text.by_letters
    assert (text(np.array(notes, object)) != text(np.array(OPENED, object))).nnz == 0


def test_the_length_of_a_list_does_not_carry_the_leak():
    codes = [[1 + i % 7, 11 + i % 5][: 1 + i % 2] for i in range(NODES)]
    x, encoders, reasons = encoded(
        shop(codes=appended(codes, lambda _: [99], ~UNLABELLED & (Y == 2)))
    )
    assert "'99'" in reasons["codes"]
    assert len(encoders["codes"]) == 1
    # Nodes 2 and 72 differ in the appended code only. The three node labels come first.
    np.testing.assert_array_equal(x[2, 3:15], x[72, 3:15])


def test_a_text_model_gives_way_to_the_honest_words():
    graph = shop(note=appended(ESSAYS, lambda team: f" {team}"))
    (text,) = encoded(graph, TaskSpec("y", text_model="never loaded"))[1]["note"]
    assert "w1" in text.vocabulary
    assert not {*TEAM} & {*text.vocabulary}


@pytest.mark.parametrize("subcategories", [3, 60])
def test_a_subcategory_with_two_placeholders_is_left_out(subcategories):
    plan = [f"{team}{int(subcategories * noise)}" for team, noise in zip(TEAM, NOISE, strict=True)]
    _, encoders, reasons = encoded(shop(plan=np.where(UNLABELLED, ["pending", "new"] * 450, plan)))
    assert list(encoders) == ["x"]
    assert "leak" in reasons["plan"]


def test_a_category_that_replaced_the_honest_one_takes_its_property_out():
    status = np.where(~UNLABELLED & (Y == 2), "closed", np.ravel(CHANNEL))
    _, encoders, reasons = encoded(shop(status=status))
    assert list(encoders) == ["x"]
    assert reasons["status"].startswith("it is a leak: labelled target nodes have 'closed'")


def test_honest_tags_and_words_stay():
    graph = shop(
        essay=ESSAYS,
        tags=[essay.split() for essay in ESSAYS],
        stamped=appended(ESSAYS, lambda _: " Reviewed"),
        tier=np.where(UNLABELLED, NOISE < 0.5, 2 + Y + (NOISE < 0.5)),
    )
    assert not encoded(graph)[2]


def test_the_words_of_a_class_stay_where_it_is_rare_among_the_unlabelled_nodes():
    fraud = np.arange(NODES) % np.where(UNLABELLED, 100, 2) == 0
    assert not encoded(shop(y=fraud, essay=essays(fraud)))[2]


def test_a_named_property_keeps_all_its_tags():
    graph = shop(tags=appended(CHANNEL, lambda team: [team]))
    _, encoders, reasons = encoded(graph, TaskSpec("y", feature_properties=["tags"]))
    assert (len(encoders["tags"][0].vocabulary), reasons) == (6, {})


def test_neither_to_pyg_nor_the_returned_configuration_brings_a_tag_back(tmp_path):
    tags = appended(CHANNEL, lambda team: [f"seg:{team}"])
    y = np.where(UNLABELLED, None, TEAM)
    gp = GPart.from_files(write_folder(tmp_path, [(0, 1)], y=y, x=Y + NOISE, tags=tags))
    assert gp.to_pyg(target_property="y").x.shape == (NODES, 1)
    first = gp.classify(target_property="y", method="gcn", epochs=1)
    assert "tags" in first.feature_properties
    assert gp.classify(**first.configuration).left_out == first.left_out
