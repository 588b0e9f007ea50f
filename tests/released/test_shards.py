"""What gpart 0.1 exported and loaded must open whole, for ever."""

import json
import shutil
from functools import partial
from pathlib import Path

import pyarrow as pa
import pytest

from gpart_neo4j import UsageError
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.sharding import version1
from tests.shards import empty, schema_names, spelt_contents

pytestmark = pytest.mark.lane("shards")

RELEASED = Path(__file__).parent / "shards"
EXPORT = RELEASED / "export"
LANDED = "MATCH (p:Author) RETURN toString(p.landed)"
NOON = "2024-01-15T12:00:00-03:30[America/St_Johns]"


@pytest.fixture
def restore(db):
    def run(name):
        empty(db)
        for statement in (RELEASED / name).read_text("utf-8").split(";\n")[:-1]:
            db.rows(statement)

    yield run
    empty(db)


def test_the_export_equals_its_source_and_its_shards_hold_the_sources_values(gp, db, restore):
    restore("source.cypher")
    result = gp.shard_verify(folder=EXPORT)
    assert (result.differences, result.node_count, result.relationship_count) == ([], 14, 23)
    source, loaded = spelt_contents(db), set()
    for number in range(2):
        empty(db)
        gp.shard_load(folder=EXPORT, shard=number)
        assert gp.shard_verify(folder=EXPORT, shard=number).differences == []
        assert schema_names(db) == ["event_at", "person_id", "person_name", "tag_name"]
        loaded |= {entity for entity in spelt_contents(db) if "GPart" not in str(entity)}
    # The relationships that end at a proxy or a replica.
    assert loaded <= set(source)
    assert {entity[1] for entity in set(source) - loaded} == {"KNOWS", "LIKES", "ISA"}


@pytest.mark.every_server
def test_a_constraint_that_its_proxies_break_is_weakened_and_named(gp, db, restore, tmp_path):
    """Community has no such constraints, so they are put into the manifest as Enterprise lists them."""
    path = shutil.copytree(EXPORT, tmp_path / "export") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["schema"] += [
        "CREATE CONSTRAINT `has_name` IF NOT EXISTS FOR (n:`Person`) REQUIRE (n.`name`) IS NOT NULL",
        "CREATE CONSTRAINT `pair` IF NOT EXISTS FOR (n:`Person`) REQUIRE (n.`id`, n.`part`) IS NODE KEY",
    ]
    path.write_text(json.dumps(manifest))
    loaded = gp.shard_load(folder=path.parent, shard=0)
    verified = gp.shard_verify(folder=path.parent, shard=0)
    assert [entry["name"] for entry in loaded.left_out] == ["has_name", "pair"]
    assert (verified.differences, verified.left_out) == ([], loaded.left_out)
    assert schema_names(db) == ["event_at", "pair", "person_id", "person_name", "tag_name"]


@pytest.mark.every_server
def test_loading_the_export_again_corrects_the_times_that_were_misread(gp, db, restore):
    restore("loaded.cypher")
    assert not gp.shard_verify(folder=EXPORT, shard=0).identical
    gp.shard_load(folder=EXPORT, shard=0)
    assert db.value(LANDED) == NOON
    assert gp.shard_verify(folder=EXPORT, shard=0).differences == []


def test_keys_that_differ_only_in_their_type_stay_two_nodes():
    table = pa.record_batch({"labels": ["[]"] * 2, "properties": ['{"id":1}', '{"id":1.0}']})
    nodes = version1.nodes(table, KeyRules.from_pairs([("", "id")]), as_misread=False)
    assert len(set(nodes.keys)) == 2


@pytest.fixture
def update(gp, db, restore, tmp_path):
    """Updates the shard that 0.1 loaded, to which the user has added two nodes."""
    restore("source.cypher")
    db.rows("MATCH (p:Person {id: 6}), (q:Person {id: 7}) DETACH DELETE p SET q.name = 'new'")
    gp.shard_export(folder=tmp_path / "new", partition_property="part")
    restore("loaded.cypher")
    db.rows("CALL db.info() YIELD id MATCH (s:GPartShard) SET s.source = id")
    db.rows("MATCH (s:GPartShard) SET s.exportedAt = '2000-01-01T00:00:00+00:00'")
    db.rows("CREATE (:Audit {own: 1, part: 0})-[:BY]->(:Person {own: 2, id: 99})")
    return partial(gp.shard_load, folder=tmp_path / "new", shard=0, update=True)


def assert_updated(gp, db, folder):
    assert db.value("MATCH (a {own: 1})-->(b {own: 2}) DETACH DELETE a, b RETURN count(*)") == 1
    assert gp.shard_verify(folder=folder, shard=0).differences == []
    assert db.value(LANDED) == NOON


def test_an_update_knows_what_was_loaded_from_the_export_beside_it(gp, db, update, tmp_path):
    shutil.copytree(EXPORT, tmp_path / "old")
    db.rows("MATCH (p:Person {id: 4}) SET p.note = 'mine'")
    with pytest.raises(UsageError, match=r"^1 loaded .*mine"):
        update()
    db.rows("MATCH (p:Person {id: 4}) REMOVE p.note")
    update()
    assert_updated(gp, db, tmp_path / "new")


def test_without_that_export_an_update_needs_consent(gp, db, update, tmp_path):
    before = spelt_contents(db)
    with pytest.raises(UsageError, match=r"no record.*id: 6.*`discard_changes`"):
        update()
    assert spelt_contents(db) == before
    update(discard_changes=True)
    assert_updated(gp, db, tmp_path / "new")
