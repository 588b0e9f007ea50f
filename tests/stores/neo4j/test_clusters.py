"""On a cluster a node's id can pass to another node at any time, so every write checks its key."""

import pytest

from gpart_neo4j import DatabaseError
from tests.shards import as_cluster

FOUR = {"parts": 4, "write_property": "part"}
UNIQUE = "CREATE CONSTRAINT FOR (p:Person) REQUIRE p.n IS UNIQUE"
# To a writer, these are new nodes with the ids of old ones.
REUSE_IDS = "MATCH (p:Person) WHERE p.n < 10 SET p.n = p.n + 1000"


@pytest.fixture
def cluster(cliques, monkeypatch):
    as_cluster(monkeypatch)
    return cliques


def without_a_part(db):
    return db.value("MATCH (p:Person) WHERE p.part IS NULL WITH p ORDER BY p.n RETURN collect(p.n)")


@pytest.mark.parametrize("keyless", [40, 1])
@pytest.mark.every_server
def test_a_write_to_nodes_without_keys_is_refused_before_computing(gp, cluster, meanwhile, keyless):
    cluster.rows(UNIQUE)
    cluster.rows("MATCH (p:Person) WHERE p.n < $count REMOVE p.n", count=keyless)
    before = cluster.everything()
    meanwhile(lambda: pytest.fail("the computation began"))
    with pytest.raises(DatabaseError, match=r"on a cluster.*uniqueness constraint.*key_property"):
        gp.partition(**FOUR)
    assert cluster.everything() == before


def test_a_run_that_writes_nothing_needs_no_keys(gp, cluster):
    assert gp.partition(parts=4).edge_cut == 4


@pytest.mark.parametrize("keys", [{}, {"key_property": "n"}], ids=["constraint", "key_property"])
def test_a_node_whose_id_changed_hands_gets_no_value(gp, cluster, meanwhile, keys):
    if not keys:
        cluster.rows(UNIQUE)
    meanwhile(lambda: cluster.rows(REUSE_IDS))
    result = gp.partition(**FOUR, **keys)
    assert (result.node_properties_written, result.nodes_missed) == (30, 10)
    assert without_a_part(cluster) == list(range(1000, 1010))


def test_the_same_key_under_another_label_is_another_node(gp, cluster, meanwhile):
    cluster.rows(UNIQUE)
    cluster.rows("CREATE CONSTRAINT FOR (c:City) REQUIRE c.n IS UNIQUE")
    cluster.rows("CREATE (:City {n: 99})")
    meanwhile(lambda: cluster.rows("MATCH (p:Person {n: 7}) REMOVE p:Person SET p:City"))
    assert gp.partition(**FOUR).nodes_missed == 1
    assert cluster.rows("MATCH (c:City) WHERE c.part IS NULL RETURN c.n") == [[7]]


def test_a_result_is_synced_and_removed_by_its_keys(gp, cluster):
    gp.partition(**FOUR, key_property="n")
    cluster.rows("MATCH (p:Person {n: 0}) CREATE (:Person {n: 40})-[:KNOWS]->(p)")
    assert gp.sync().nodes_added == 1
    assert without_a_part(cluster) == []
    assert gp.remove_result("part") == 41
    assert without_a_part(cluster) == list(range(41))
