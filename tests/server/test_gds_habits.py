"""What a user of Graph Data Science will type."""

import json

import pytest
from neo4j.exceptions import Neo4jError

from gpart_neo4j import UsageError


def test_a_star_selects_everything_in_each_interface(gp, cli, cliques, start_worker):
    start_worker()
    assert gp.partition(parts=4, node_labels="*", relationship_types=["*"]).edge_cut == 4
    printed = cli("partition", "--parts", 4, "--node-labels", "*", "--json").stdout
    assert json.loads(printed)["nodeCount"] == 40
    call = "CALL gpart.partition.stats({parts: 4, nodeLabels: ['*'], relationshipTypes: '*'})"
    assert cliques.value(f"{call} YIELD relationshipCount RETURN relationshipCount") == 184


def test_every_mode_has_an_estimate(cliques, start_worker):
    start_worker()
    for mode in ("write", "stats", "stream"):
        call = f"CALL gpart.partition.{mode}.estimate({{parts: 4}})"
        assert cliques.value(f"{call} YIELD nodeCount RETURN nodeCount") == 40


@pytest.mark.every_server
def test_a_streamed_node_id_leads_back_to_its_node(cliques, start_worker):
    start_worker()
    groups = cliques.rows(
        "CALL gpart.partition.stream({parts: 4}) YIELD nodeId, partitionId"
        " RETURN DISTINCT gpart.util.asNode(nodeId).n / 10, partitionId"
    )
    assert len(groups) == len({part for _, part in groups}) == 4
    kept, gone = cliques.value("MATCH (p:Person WHERE p.n < 2) RETURN collect(elementId(p))")
    cliques.rows("MATCH (p) WHERE elementId(p) = $gone DETACH DELETE p", gone=gone)
    query = "RETURN [n IN gpart.util.asNodes($ids) | elementId(n)]"
    assert cliques.value(query, ids=[kept, gone, None]) == [kept, None, None]


def test_a_projected_graph_is_refused_with_the_way_out(gp, db):
    with pytest.raises(Neo4jError, match="takes no graph name"):
        db.rows("CALL gpart.partition.stream('myGraph', {parts: 4})")
    with pytest.raises(TypeError, match="node_labels"):
        gp.partition("myGraph", parts=4)
    with pytest.raises(UsageError, match="write_property"):
        gp.partition(parts=4, mutateProperty="part")
    with pytest.raises(UsageError, match=r"key of GDS.*sync"):
        gp.partition(parts=4, seedProperty="part")
