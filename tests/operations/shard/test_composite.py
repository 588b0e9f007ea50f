"""`composite.cypher`, as far as Community can run it."""

import re

import pytest
from neo4j.exceptions import ClientError

from tests.shards import empty

pytestmark = [pytest.mark.lane("shards"), pytest.mark.every_server]


def test_the_statements_parse_and_the_queries_give_the_sources_rows(gp, db, tmp_path):
    db.rows(
        "CREATE (a:`Odd ``one` {`the key`: 1, side: 0})-[:IN]->(:City {`the key`: 2, side: 1}),"
        " (a)<-[:NEAR]-(:`Odd ``one` {`the key`: 3, side: 1})"
    )
    gp.shard_export(tmp_path, partition_property="side", key_property="the key")
    text = re.sub("^//.*\n", "", (tmp_path / "composite.cypher").read_text("utf-8"), flags=re.M)
    statements = text.strip().removesuffix(";").split(";\n")
    for statement in statements[:5]:
        with pytest.raises(ClientError, match=r"Unsupported administration command|not supported"):
            db.rows(statement)
    found = [[] for _ in statements[5:]]
    for number in range(2):
        empty(db)
        gp.shard_load(tmp_path, shard=number)
        for rows, query in zip(found, statements[5:], strict=True):
            here = query.replace("graph.names()", "[0]").replace("USE graph.byName(shard)", "")
            rows += db.rows(here, key=1)
    empty(db)
    cities, _, odd_ones, neighbours = found
    assert (cities, odd_ones) == ([[0], [1]], [[1], [1]])
    assert neighbours[:2] in (neighbours[2:], neighbours[:1:-1])
    assert sorted((kind, labels, node["the key"]) for kind, labels, node in neighbours[:2]) == [
        ("IN", ["City"], 2),
        ("NEAR", ["Odd `one"], 3),
    ]
