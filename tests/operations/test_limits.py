"""What cannot fit is refused before the pull."""

import pytest

from gpart_neo4j import GPart, GPartError, UsageError
from gpart_neo4j.operations.core import estimates, footprints
from gpart_neo4j.operations.core.estimates import Footprint
from gpart_neo4j.partitioning import limits
from gpart_neo4j.stores.neo4j.read import relationships
from tests.graphs import write_folder

pytestmark = pytest.mark.every_server


@pytest.fixture
def no_pull(monkeypatch):
    monkeypatch.setattr(relationships, "pull", lambda *_: pytest.fail("the graph was pulled"))


@pytest.mark.usefixtures("no_pull")
def test_a_job_that_cannot_fit_is_told_what_to_change(gp, cliques, monkeypatch):
    monkeypatch.setenv("GPART_MEMORY", "50MiB")
    with pytest.raises(GPartError, match=r"184 relationships need about .* 50 MiB is free.*fast"):
        gp.partition(parts=2)
    with pytest.raises(GPartError, match="feature_properties"):
        gp.classify(target_property="n")


@pytest.mark.usefixtures("no_pull")
def test_a_job_past_a_limit_is_refused(gp, cliques, monkeypatch):
    with pytest.raises(UsageError, match="40 nodes cannot fill 41 parts"):
        gp.partition(parts=41)
    monkeypatch.setattr(limits, "_MAX_PROBABILITIES", 79)
    with pytest.raises(UsageError, match="GAP keeps a probability"):
        gp.partition(parts=2, method="gap")
    monkeypatch.setattr(estimates, "MAX_RELATIONSHIPS", 100)
    with pytest.raises(UsageError, match="past the limit"):
        gp.partition(parts=2)


def test_a_small_selection_in_a_large_database_is_not_refused(gp, cliques, monkeypatch):
    monkeypatch.setattr(footprints, "_THOROUGH", Footprint(per_relationship=1_000_000))
    monkeypatch.setenv("GPART_MEMORY", "50MB")
    one_clique = "MATCH (n) WHERE n.n < 10 RETURN n"
    assert gp.partition(parts=2, node_query=one_clique).relationship_count == 45
    with pytest.raises(GPartError, match="need about"):
        gp.partition(parts=2)


@pytest.mark.usefixtures("no_pull")
def test_an_estimate_counts_the_selection_and_the_width_of_its_features(gp, cliques):
    cliques.rows("MATCH (p) SET p.wide = range(1, 1000), p.narrow = 1 CREATE (p)-[:IN]->(:Place)")
    wide, narrow = (
        gp.classify.estimate(node_labels="Person", target_property="n", feature_properties=name)
        for name in ("wide", "narrow")
    )
    assert (wide.node_count, wide.relationship_count) == (40, 184)
    assert wide.bytes_expected - narrow.bytes_expected >= 40 * 999 * 4


def test_an_estimate_counts_the_classes(gp, db, tmp_path):
    targets = {"few": [i % 2 for i in range(3000)], "many": [i % 1500 for i in range(3000)]}
    db.create([(0, 1)], x=[0.5] * 3000, **targets)
    files = GPart.from_files(write_folder(tmp_path, [(0, 1)], x=[0.5] * 3000, **targets))
    for source in (gp, files):
        few, many = (source.classify.estimate(target_property=name) for name in targets)
        assert many.bytes_expected > few.bytes_expected + 3000 * 1500 * 4
