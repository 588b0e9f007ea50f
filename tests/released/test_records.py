"""A database that gpart 0.1 wrote to keeps working. `tests/released/records` has it."""

import base64
import gzip
import json
from pathlib import Path

import pytest
from neo4j.time import DateTime

from gpart_neo4j import GPartError

FROZEN = Path(__file__).parent / "records" / "database.json.gz"
VERSIONS = "MATCH (r:GPartResult) RETURN collect(DISTINCT r.formatVersion)"
RIGHT = "MATCH (p:Product) WHERE p.kind IS NULL AND p.sku < 240 AND p.guess = ['a', 'b', 'c'][p.sku % 3] RETURN count(p)"


def typed(value):
    if value.keys() == {"bytes"} and isinstance(value["bytes"], str):
        return base64.b64decode(value["bytes"])
    return DateTime.from_iso_format(value["datetime"]) if value.keys() == {"datetime"} else value


@pytest.fixture
def old(db):
    frozen = json.loads(gzip.decompress(FROZEN.read_bytes()), object_hook=typed)
    db.rows("CREATE CONSTRAINT FOR (p:Product) REQUIRE p.sku IS UNIQUE")
    db.rows(
        "UNWIND $nodes AS row CREATE (n:$(row[1])) SET n = row[2] WITH collect(n) AS made"
        " UNWIND $relationships AS r WITH made[r[0]] AS a, made[r[2]] AS b, r[1] AS type"
        " CREATE (a)-[:$(type)]->(b)",
        **frozen,
    )
    return db


def test_reading_finds_every_result_and_changes_nothing(gp, old):
    before = old.everything()
    assert [(r.property, r.state, r.node_count) for r in gp.results()] == [
        ("part", "finished", 240),
        ("zone", "finished", 30),
        ("guess", "finished", 240),
        ("p", "finished", 240),
    ]
    assert gp.evaluate(partition_property="part").edge_cut == 59
    assert gp.sync(dry_run=True).nodes_edited == 0
    assert [model.name for model in gp.models.list()] == ["kinds"]
    assert old.everything() == before


def test_sync_keeps_every_result_current_and_no_less_accurate(gp, old):
    right = old.value(RIGHT)
    old.rows("MATCH (p:Product {sku: 4}) CREATE (:Product {sku: 1000, x: p.x})-[:WITH]->(p)")
    result = gp.sync()
    assert (result.nodes_added, result.nodes_edited, len(result.results)) == (2, 0, 3)
    assert old.value(RIGHT) >= right > 50
    assert old.value(VERSIONS) == [2]
    assert [gp.remove_result(name) for name in ("part", "zone", "guess")] == [241, 30, 482]
    gp.models.drop("kinds")
    assert old.value("MATCH (n) RETURN count(n)") == 281


def test_the_values_in_range_on_the_selection_are_adopted_once(gp, old):
    old.rows("MATCH (p:Product {sku: 0}) SET p.part = 9")
    old.rows("MATCH (s:Shop) SET s.part = 1")
    assert gp.sync(write_property="part").nodes_edited == 1
    old.rows("MATCH (p:Product {sku: 1}) SET p.part = (p.part + 1) % 4")
    assert gp.remove_result("part") == 238
    assert old.value("MATCH (n) RETURN count(n.part)") == 42


@pytest.mark.every_server
def test_an_unfinished_write_is_still_refused_and_repaired(gp, old):
    old.rows("MATCH (r:GPartResult {property: 'part'}) SET r.state = 'unfinished'")
    old.rows("MATCH (p:Product) WHERE p.sku > 100 SET p.part = 7")
    with pytest.raises(GPartError, match="only partly written"):
        gp.evaluate(partition_property="part")
    result = gp.partition(node_labels=["Product"], parts=4, write_property="part")
    assert (result.node_properties_written, result.nodes_edited) == (240, 0)
