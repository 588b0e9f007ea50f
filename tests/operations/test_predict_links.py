"""`predict-links` on graphs in memory: its rows, its saved models and its refusals."""

import re

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart, UsageError

FAST = {"quality": "fast", "top_k": 3, "concurrency": 1}


@pytest.fixture(scope="module")
def frames():
    """Six circles of people who know each other, and who like their circle's films."""
    rng = np.random.default_rng(0)
    people, films = [f"p{i}" for i in range(60)], [f"f{i}" for i in range(30)]
    edges = [
        (people[a], people[b], "KNOWS")
        for a in range(60)
        for b in range(a)
        if a // 10 == b // 10 and rng.random() < 0.7
    ]
    edges += [
        (people[a], films[b], "LIKES")
        for a in range(60)
        for b in range(30)
        if a // 10 == b // 5 and rng.random() < 0.7
    ]
    nodes = pd.DataFrame({"id": people + films, ":LABEL": ["Person"] * 60 + ["Film"] * 30})
    return nodes, pd.DataFrame(edges, columns=["source", "target", "type"])


@pytest.fixture
def gp(frames, tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_HOME", str(tmp_path))
    return GPart.from_frames(*frames)


def test_links_are_new_and_join_the_labels_that_their_type_joins(gp, frames):
    result = gp.predict_links(**FAST)
    links = result.links
    assert list(links.columns) == ["source", "target", "type", "probability", "path"]
    assert len(links) == result.link_count > 60
    assert links.groupby("source").size().max() == 3
    assert links.merge(frames[1]).empty
    assert {*zip(links.source.str[0], links.type, links.target.str[0], strict=True)} <= {
        ("p", "KNOWS", "p"),
        ("p", "LIKES", "f"),
    }
    assert links.probability.between(0, 1).all()
    assert result.metrics["test"]["mrr"] > result.metrics["test"]["popularity"]["mrr"]


def test_a_path_leads_from_source_to_target_along_relationships_that_exist(gp, frames):
    links = gp.predict_links(**FAST).links.dropna(subset="path")
    existing = {*frames[1].itertuples(index=False, name=None)}
    assert len(links)
    for link in links.itertuples():
        nodes = re.findall(r"\((\w+)\)", link.path)
        assert (nodes[0], nodes[-1]) == (link.source, link.target)
        arrows = re.findall(r"(<?)-\[(\w+)\]-", link.path)
        for a, b, (is_backward, name) in zip(nodes[:-1], nodes[1:], arrows, strict=True):
            assert ((b, a, name) if is_backward else (a, b, name)) in existing


def test_the_order_of_the_rows_changes_no_link(gp, frames):
    shuffled = GPart.from_frames(*(table.sample(frac=1, random_state=1) for table in frames))
    keys = FAST | {"target_relationship_type": "LIKES"}
    assert shuffled.predict_links(**keys).links.equals(gp.predict_links(**keys).links)


def test_a_saved_model_is_applied_until_it_is_replaced(gp):
    first = gp.predict_links(**FAST, target_relationship_type="LIKES", model_name="m")
    again = gp.predict_links(model_name="m", top_k=3, concurrency=1)
    assert (first.is_trained, again.is_trained) == (True, False)
    assert again.links.equals(first.links)
    assert again.metrics == first.metrics
    other = FAST | {"target_relationship_type": "KNOWS", "model_name": "m"}
    with pytest.raises(UsageError, match=r"trained with `target_relationship_type` 'LIKES'"):
        gp.predict_links(**other)
    assert {*gp.predict_links(**other, replace_model=True).links.type} == {"KNOWS"}
    with pytest.raises(UsageError, match="is a links model"):
        gp.predict(model_name="m")

    least = float(again.links.probability.median())
    fewer = gp.predict_links(model_name="m", min_probability=least)
    assert (fewer.links.probability >= least).all()
    assert any("min_probability" in each["reason"] for each in fewer.left_out)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"target_relationship_type": "LIKE"}, "Did you mean 'LIKES'"),
        ({"source_node_labels": "Persn"}, "Did you mean 'Person'"),
        ({"split_property": "fold"}, "no selected relationship has the property 'fold'"),
        ({"write_relationship_type": "MAYBE"}, "`write_relationship_type` needs a database"),
        ({"target_relationship_type": "A", "write_relationship_type": "A"}, "pass for real"),
        ({"target_relationship_type": "A", "exclude_relationship_types": "A"}, "cannot be among"),
    ],
)
def test_bad_keys_are_refused_with_the_cause(gp, keys, message):
    with pytest.raises(UsageError, match=message):
        gp.predict_links(**keys)


def test_the_command_writes_the_links_and_a_report(cli, frames, tmp_path):
    edges = frames[1][frames[1].type == "KNOWS"].drop(columns="type").replace("p1", "<b>p1")
    edges.to_csv(graph := tmp_path / "edges.csv", index=False)
    output, report = tmp_path / "out" / "links.csv", tmp_path / "out" / "links.html"
    output.parent.mkdir()
    words = ["predict-links", "--graph", graph, "--quality", "fast", "--top-k", 1]
    run = cli(*words, "--output", output, "--report", report)
    assert run.exit_code == 0, run.stderr
    assert "MRR of popularity" in run.stdout
    links = pd.read_csv(output)
    assert {*links.source, *links.target} <= {*edges.source, *edges.target}
    assert links.source.is_unique
    assert "Likeliest links" in report.read_text()
    assert "<b>p1" not in report.read_text()
    assert "required memory" in cli(*words, "--estimate").stdout
