"""`balance_by` from the user's side: on files and on Neo4j, and through `evaluate` and `sync`."""

import math

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart, UsageError
from tests.graphs import communities, write_folder

TEAM, EDGES = communities(400, 4, affinity=0.97)
SPLIT = ["train" if team == 0 and n < 360 else None for n, team in enumerate(TEAM.tolist())]
LABELS = [["Person", "Author"] if team == 1 else ["Person"] for team in TEAM.tolist()]
RUN = {"parts": 4, "quality": "fast", "concurrency": 1}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    nodes = {"split": SPLIT, ":LABEL": LABELS, "age": np.arange(400) / 7, "pay": TEAM + 1}
    return GPart.from_files(write_folder(tmp_path_factory.mktemp("graph"), EDGES, **nodes))


def counts(result, is_member):
    return np.bincount(result.nodes["partitionId"][np.array(is_member)], minlength=4)


def test_training_nodes_that_share_a_part_are_spread(files):
    is_train = pd.notna(SPLIT)
    assert counts(files.partition(**RUN), is_train).max() > 80
    result = files.partition(**RUN, balance_by="split")
    found = counts(result, is_train)
    assert result.groups == [
        {"group": "train", "nodes": 90, "fewest": found.min(), "most": 23, "imbalance": 0}
    ]
    assert found.max() == 23
    assert max(result.part_sizes) <= 103
    assert [each["name"] for each in result.left_out] == ["310 nodes"]
    assert "fewest in a part" in result.to_html()


def test_each_of_a_nodes_labels_is_spread_beside_the_weights(files):
    result = files.partition(**RUN, balance_by="labels", node_weight_property="pay")
    assert counts(result, TEAM == 1).max() == 25
    assert max(result.part_sizes) <= 103
    assert max(result.part_weights) <= 1.03 * 250
    assert {each["group"] for each in result.groups} == {"Author", "Person"}


def test_the_estimate_counts_the_engine_that_spreads(files):
    def expected(**keys):
        return files.partition.estimate(**RUN, **keys).bytes_expected

    assert expected(balance_by="split") > expected(method="multilevel") > expected()


def test_replicas_are_in_no_group(files):
    result = files.partition(**RUN, balance_by=":LABEL", replicate_labels=["Author"])
    assert [(each["group"], each["nodes"]) for each in result.groups] == [("Person", 300)]


def test_evaluate_shows_how_uneven_a_group_is(files):
    result = files.evaluate(partition_property="pay", balance_by="split")
    assert result.group_imbalance == pytest.approx(90 / 23 - 1)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("splitt", "Did you mean 'split'"), ("age", "no category")],
)
def test_what_names_no_category_is_refused(files, name, cause):
    with pytest.raises(UsageError, match=cause):
        files.partition(**RUN, balance_by=name)


def test_sync_keeps_the_labels_spread(db, gp):
    def fullest(label):
        parts = [part for (part,) in db.rows(f"MATCH (n:{label}) RETURN n.part")]
        return max(map(parts.count, parts)) / math.ceil(len(parts) / 4)

    db.create(EDGES, team=TEAM.tolist())
    db.rows("MATCH (p:Person {team: 0}) SET p:Author")
    gp.partition(**RUN, balance_by="labels", write_property="part")
    assert fullest("Author") == 1
    assert gp.sync().node_properties_written == 0
    db.rows("MATCH (p:Person {part: 0}) WITH p LIMIT 20 SET p:Editor")
    db.rows(
        "MATCH (p:Person {part: 1}) WITH p LIMIT 12 CREATE (:Person:Author {n: 500 + p.n})-[:KNOWS]->(p)"
    )
    result = gp.sync()
    assert max(map(fullest, ["Author", "Editor", "Person"])) <= 1.03
    assert 15 <= result.nodes_moved <= 40
    scored = gp.evaluate(partition_property="part")
    assert scored.group_imbalance == result.results[0]["groupImbalance"]
    assert {each["group"] for each in scored.groups} == {"Author", "Editor", "Person"}


def test_sync_goes_on_after_a_newer_result_took_every_groups_nodes(db, gp):
    db.create(EDGES)
    db.rows("MATCH (p:Person) WHERE p.n < 40 SET p:Author, p.tier = p.n % 2")
    gp.partition(**RUN, balance_by="tier", write_property="part")
    gp.partition(**RUN, node_labels=["Author"], write_property="part")
    db.rows("MATCH (p:Person {n: 50}) CREATE (:Person {n: 5000})-[:KNOWS]->(p)")
    assert gp.sync().nodes_added == 1


def test_a_point_is_one_value_and_no_list_of_groups(cliques, gp):
    cliques.rows("MATCH (p:Person) SET p.site = point({x: p.n / 20, y: 0.5})")
    groups = gp.partition(**RUN, balance_by="site").groups
    assert {own["group"]: own["nodes"] for own in groups} == {"(0.0, 0.5)": 20, "(1.0, 0.5)": 20}
    with pytest.raises(UsageError, match="holds points"):
        gp.classify(target_property="site")
