"""What other editions of Neo4j need, as far as a Community server can show it."""

import pytest

from gpart_neo4j import DatabaseError, GPart
from gpart_neo4j.partitioning import methods
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.read.relationships import match_by_source


@pytest.mark.every_server
def test_a_database_keeps_the_name_that_the_user_gave(db):
    """An alias answers with another name than its own, and so does a name in capitals."""
    connection = Connection(db.driver, "NEO4J")
    assert (connection.database, connection.stored_name) == ("NEO4J", "neo4j")
    assert Connection(db.driver).database == "neo4j"


@pytest.mark.every_server
@pytest.mark.parametrize("relationship", ["r", "r:KNOWS"])
def test_relationships_are_read_from_their_sources_even_where_there_are_few(db, relationship):
    db.create([(0, 1)], age=range(100))
    query = f"EXPLAIN {match_by_source(relationship)} RETURN collect(id(b))"
    summary = db.driver.execute_query(query, ids=[*range(100)], stride=1, offset=0).summary
    plan = summary.plan["args"]["string-representation"]
    assert "NodeByIdSeek" in plan
    assert "Scan" not in plan


def test_a_connection_is_renewed_before_aura_would_close_it(gp):
    assert gp._store.connection._driver._pool.pool_config.max_connection_lifetime <= 50 * 60


@pytest.mark.lane("restarts")
def test_a_write_that_is_not_allowed_is_refused_before_computing(cliques, monkeypatch):
    cliques.restart("server.databases.read_only=neo4j\n")
    gp = GPart(cliques.driver)
    assert gp.partition(parts=4).edge_cut == 4
    monkeypatch.delattr(methods, "partition")
    with pytest.raises(DatabaseError, match="the run did not start"):
        gp.partition(parts=4, write_property="part")
    with pytest.raises(DatabaseError, match="the run did not start"):
        gp.train_gap(parts=2, model_name="cuts")
