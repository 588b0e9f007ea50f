"""Export and verify. Community has one database, so each shard is loaded in turn."""

import json
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpart_neo4j import GPartError, UsageError
from gpart_neo4j.sharding import folder as export_folder
from gpart_neo4j.stores.neo4j.driver import cypher
from tests.shards import as_cluster, empty, spelt_contents

pytestmark = pytest.mark.lane("shards")

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5)
NAMES = TEXT.filter(bool) | st.sampled_from(["a", "b", "\\u0060", "`"])
SCALARS = [st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(), TEXT]
VALUES = st.one_of(*SCALARS, st.binary(max_size=3), *(st.lists(s, max_size=2) for s in SCALARS))
PROPERTIES = st.dictionaries(NAMES, VALUES, max_size=3)
ENDS = st.integers(0, 3)
GRAPHS = st.tuples(
    st.lists(st.tuples(st.sets(NAMES, max_size=2), PROPERTIES), min_size=4, max_size=4),
    st.lists(st.tuples(ENDS, NAMES, ENDS, PROPERTIES), max_size=8),
)


def contents(db, key="gpartKey"):
    """Everything but gpart's own, as text that shows the types too."""
    nodes = db.rows(
        "MATCH (n) WHERE none(l IN labels(n) WHERE l STARTS WITH 'GPart') RETURN labels(n), properties(n)"
    )
    links = db.rows(
        "MATCH (a:!GPartProxy)-[r]->(b) RETURN a[$key], type(r), b[$key], properties(r)", key=key
    )
    return Counter(repr((sorted(labels), sorted(p.items()))) for labels, p in nodes) + Counter(
        repr((*rest, sorted(p.items()))) for *rest, p in links
    )


def loaded_in_turn(gp, db, folder, shards):
    for number in range(shards):
        empty(db)
        gp.shard_load(folder=folder, shard=number)
        assert gp.shard_verify(folder=folder, shard=number).differences == []
        yield number


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(graph=GRAPHS)
def test_any_graph_comes_back_from_its_shards(gp, db, tmp_path, graph):
    db.clear()
    for number, (labels, properties) in enumerate(graph[0]):
        text = "".join(f":{cypher.quote(label)}" for label in labels)
        db.rows(
            f"CREATE (n{text}) SET n = $p, n.number = $n, n.`the part` = $n % 2",
            p=properties,
            n=number,
        )
    for a, name, b, properties in graph[1]:
        link = (
            f"MATCH (a {{number: $a}}), (b {{number: $b}}) CREATE (a)-[r:{cypher.quote(name)}]->(b)"
        )
        db.rows(f"{link} SET r = $p", a=a, b=b, p=properties)
    gp.shard_export(folder=tmp_path, partition_property="the part", overwrite=True)
    assert gp.shard_verify(folder=tmp_path).differences == []
    source = contents(db)
    assert sum((contents(db) for _ in loaded_in_turn(gp, db, tmp_path, 2)), Counter()) == source


@pytest.fixture
def keyed(gp, cliques):
    cliques.rows("CREATE CONSTRAINT FOR (p:Person) REQUIRE p.n IS UNIQUE")
    cliques.rows("MATCH (p:Person) SET p.name = 'p' + p.n")
    gp.partition(parts=2, write_property="part")
    return cliques


@pytest.mark.every_server
def test_one_hop_from_an_own_node_gives_the_sources_answer(gp, keyed, tmp_path):
    keyed.rows("MATCH (p:Person {n: 0}) CREATE (:Person {n: 99, name: 'new'})-[:KNOWS]->(p)")
    result = gp.shard_export(folder=tmp_path, partition_property="part")
    assert (result.nodes_placed, result.keys_added) == (1, 0)
    expected = keyed.rows("MATCH (a)-->(b) RETURN a.name, b.name")
    outgoing, incoming = [], []
    for _ in loaded_in_turn(gp, keyed, tmp_path, 2):
        outgoing += keyed.rows("MATCH (a:!GPartProxy)-->(b) RETURN a.name, b.name")
        incoming += keyed.rows("MATCH (a)-->(b:!GPartProxy) RETURN a.name, b.name")
        assert keyed.value("SHOW CONSTRAINTS YIELD properties") == ["n"]
    assert sorted(outgoing) == sorted(incoming) == sorted(expected)


def test_replicas_are_on_every_shard_and_still_reassemble(gp, keyed, tmp_path):
    keyed.rows(
        "CREATE (c:Tag {n: -1})-[:ISA]->(d:Tag {n: -2}) WITH c, d MATCH (p:Person) CREATE (p)-[:HAS]->(c), (d)-[:FITS]->(p)"
    )
    gp.partition(parts=4, write_property="part", replicate_labels=["Tag"])
    shards = gp.shard_export(folder=tmp_path, partition_property="part").shards
    assert [sum(s[kind] for s in shards) for kind in ("nodes", "replicas", "proxies")] == [42, 6, 8]
    assert gp.shard_verify(folder=tmp_path).differences == []


def test_the_result_and_the_manifest_say_what_a_loaded_shard_holds(gp, keyed, tmp_path):
    keyed.rows("MATCH (p:Person) WHERE p.n % 10 = 0 CREATE (p)-[:IN]->(:City {n: 100 + p.n})")
    keyed.rows("MATCH (p {n: 0}) CREATE (p)-[:OWNS]->()")
    keys = {"node_labels": ["Person", "City"], "key_property": "n", "replicate_labels": ["City"]}
    gp.remove_result("part")
    gp.partition(parts=2, write_property="part", **keys)
    result = gp.shard_export(folder=tmp_path, partition_property="part")
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    fields = ("wholeLabels", "leftOutLabels", "leftOutTypes", "workload")
    assert [manifest[key] for key in fields] == [[["City"], ["City"]], [""], ["OWNS"], None]
    next(loaded_in_turn(gp, keyed, tmp_path, 1))
    counted = keyed.rows(
        "RETURN COUNT { MATCH (n:Person|City) WHERE n.gpartShard IS NULL },"
        " COUNT { (:GPartReplica) }, COUNT { (:GPartProxy) }, COUNT { ()-->() }"
    )
    size = sum(path.stat().st_size for path in (tmp_path / "shard-0").iterdir())
    assert [*result.shards[0].values()] == [*counted[0], size]
    lacking = keyed.rows(
        "MATCH (c:City) RETURN COUNT { (c)--() } AS held, c.gpartMissing ORDER BY held"
    )
    assert lacking == [[0, ["<IN"]]] * 2 + [[1, None]] * 2
    indexed = "SHOW RANGE INDEXES YIELD labelsOrTypes AS l, properties RETURN * ORDER BY l"
    assert keyed.rows(indexed) == [[["City"], ["n"]], [["Person"], ["n"]]]


@pytest.mark.parametrize(
    ("nodes", "error"),
    [
        ("({part: 0, id: 1}), (:GPartProxy)", "'GPartProxy', which gpart reserves"),
        ("({part: 0, id: 1, gpartMissing: 1})", "'gpartMissing', which gpart reserves"),
        ("({part: 0, id: 1, gpartShard: 'a'})", "'gpartShard', which gpart reserves"),
        ("({part: 0, id: 1}), ({part: 1, id: 1.0})", "share their key"),
        ("({part: 0, id: [0.0 / 0.0]})", "'id' is NaN"),
    ],
)
def test_a_source_whose_shards_would_be_ambiguous_is_refused(gp, db, tmp_path, nodes, error):
    db.rows(f"CREATE {nodes}")
    with pytest.raises(UsageError, match=error):
        gp.shard_export(folder=tmp_path / "out", partition_property="part", key_property="id")
    assert list(tmp_path.iterdir()) == []


def test_many_batches_with_sparse_names_and_mixed_types_come_back(gp, db, tmp_path):
    db.rows(
        "UNWIND range(0, 1599) AS i CREATE (n:$('L' + i % 2) {part: 0, id: i})-[r:$('T' + i % 30)]->(n)"
        " SET n['p' + i % 150] = [i, 0.5, 'a', [], [-0.0], [true]][i / 150 % 6], r['p' + i % 9] = i,"
        " n.late = CASE WHEN i > 1590 THEN date('2024-01-31') END"
    )
    gp.shard_export(folder=tmp_path, partition_property="part", key_property="id")
    source = spelt_contents(db)
    next(loaded_in_turn(gp, db, tmp_path, 1))
    assert spelt_contents(db) == source


def test_verify_shows_a_changed_type_and_a_repeated_relationship(cli, keyed, tmp_path):
    cli("shard", "export", tmp_path, "--partition-property", "part")
    assert cli("shard", "verify", tmp_path).exit_code == 0
    keyed.rows("MATCH (a {n: 1})-->(b {n: 0}) CREATE (a)-[:KNOWS]->(b) SET a.part = 1.0 * a.part")
    result = cli("shard", "verify", tmp_path, "--json")
    assert (result.exit_code, json.loads(result.stdout)["differenceCount"]) == (1, 3)
    assert "only in the database: (n: 1)-[KNOWS {}]->(n: 0)" in result.stdout


@pytest.mark.every_server
def test_verify_compares_a_shards_constraints_and_indexes(gp, keyed, tmp_path):
    keyed.rows("CREATE INDEX by_name FOR (p:Person) ON (p.name)")
    gp.shard_export(folder=tmp_path, partition_property="part")
    next(loaded_in_turn(gp, keyed, tmp_path, 1))
    keyed.rows("DROP INDEX by_name")
    keyed.rows("CREATE CONSTRAINT mine FOR (p:Person) REQUIRE p.name IS UNIQUE")
    result = gp.shard_verify(folder=tmp_path, shard=0)
    assert [text.split(" IF ")[0] for text in result.differences] == [
        "only in the database: CREATE CONSTRAINT `mine`",
        "only in the export: CREATE RANGE INDEX `by_name`",
    ]
    assert not result.identical


def test_export_and_verify_count_what_was_left_out(gp, keyed, tmp_path):
    keyed.rows(
        "MATCH (p:Person) WHERE p.n < 3 CREATE (p)-[:OWNS]->(:Car:Red)-[:KNOWS]->(:Car), (p)-[:MET]->()"
    )
    expected = [("(no label)", 3), ("Car", 6), ("Red", 3), ("KNOWS", 3), ("MET", 3), ("OWNS", 3)]
    results = [
        gp.shard_export(folder=tmp_path, partition_property="part", node_labels=["Person"]),
        gp.shard_verify(folder=tmp_path),
    ]
    empty(keyed)
    results += [gp.shard_load(folder=tmp_path, shard=1), gp.shard_verify(folder=tmp_path, shard=1)]
    for result in results:
        assert [(e["name"], int(e["reason"].split()[0])) for e in result.left_out] == expected


def test_an_export_takes_the_replicas_of_the_partition_on_its_own_labels(gp, keyed, tmp_path):
    keyed.create([(i, i + 1) for i in range(9)], label="Town", type="ROAD")
    gp.remove_result("part")
    gp.partition(node_labels=["Person"], parts=2, replicate_hubs=3, write_property="part")
    gp.partition(node_labels=["Town"], parts=3, write_property="part")
    keys = {"folder": tmp_path, "partition_property": "part", "overwrite": True}
    with pytest.raises(UsageError, match="several results"):
        gp.shard_export(**keys)
    for label, replicas in [("Person", 3), ("Town", 0)]:
        result = gp.shard_export(node_labels=[label], **keys)
        assert sum(shard["replicas"] for shard in result.shards) == replicas


@pytest.mark.parametrize("value", [7, -1, 0.5, True, "0"])
def test_a_value_that_is_no_part_is_not_taken_for_one(gp, keyed, tmp_path, value):
    keyed.rows("MATCH (p {n: 5}) SET p.part = $value", value=value)
    result = gp.shard_export(folder=tmp_path, partition_property="part")
    assert [shard["nodes"] for shard in result.shards] == [20, 20]
    assert f"1 values such as {value!r}" in result.left_out[0]["reason"]
    assert result.nodes_placed == 1


def test_parts_that_gpart_did_not_write_must_all_be_usable(gp, keyed, tmp_path):
    keyed.rows("MATCH (p:Person) SET p.part = 2 + p.n % 2")
    assert len(gp.shard_export(folder=tmp_path / "a", partition_property="part").shards) == 4
    keyed.rows("MATCH (p {n: 5}) SET p.part = 'none'")
    with pytest.raises(UsageError, match="but holds 'none'"):
        gp.shard_export(folder=tmp_path / "b", partition_property="part")


@pytest.fixture
def keyless(db):
    db.rows("CREATE ({part: 0, gpartKey: randomUUID()})-[:R]->({part: 1})-[:R]->({part: 0})")
    return db


@pytest.mark.parametrize("failure", [OSError(28, "full"), KeyboardInterrupt()])
def test_an_export_that_fails_at_its_last_step_leaves_no_key(
    gp, keyless, tmp_path, monkeypatch, failure
):
    def fail(*arguments):
        assert keyless.value("MATCH (n) RETURN count(n.gpartKey)") == 3
        raise failure

    before = keyless.everything()
    monkeypatch.setattr(export_folder, "commit", fail)
    with pytest.raises((GPartError, KeyboardInterrupt)):
        gp.shard_export(folder=tmp_path / "out", partition_property="part")
    assert (keyless.everything(), list(tmp_path.iterdir())) == (before, [])


@pytest.mark.every_server
def test_generated_keys_last_until_they_are_removed_and_a_users_own_stay(gp, keyless, tmp_path):
    before = keyless.everything()
    keys = {"folder": tmp_path, "partition_property": "part", "overwrite": True}
    assert [gp.shard_export(**keys).keys_added for _ in range(2)] == [2, 0]
    assert gp.remove_result("gpartKey") == 2
    assert keyless.everything() == before
    next(loaded_in_turn(gp, keyless, tmp_path, 1))
    with pytest.raises(UsageError, match="is a shard"):
        gp.remove_result("gpartKey")


def test_on_a_cluster_no_key_is_written_by_id(gp, keyless, tmp_path, monkeypatch):
    as_cluster(monkeypatch)
    before = keyless.everything()
    with pytest.raises(GPartError, match="on a cluster"):
        gp.shard_export(folder=tmp_path, partition_property="part")
    assert keyless.everything() == before


def test_an_export_never_replaces_other_files(gp, keyed, tmp_path):
    keys = {"folder": tmp_path, "partition_property": "part", "overwrite": True}
    gp.shard_export(**keys, format="csv")
    mine = [tmp_path / name for name in ("shard-0.env", "shard-0/notes.md", "thesis.txt")]
    for path in mine:
        path.write_text("mine")
    gp.shard_export(**keys)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert not list(tmp_path.rglob("*.csv"))
    assert gp.shard_verify(folder=tmp_path).identical
    (tmp_path / "manifest.json").unlink()
    with pytest.raises(UsageError, match="not empty"):
        gp.shard_export(**keys)


def test_more_shards_than_files_can_be_open(gp, db, tmp_path):
    resource = pytest.importorskip("resource")
    db.create([(i, i + 1) for i in range(299)], part=range(300))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        gp.shard_export(folder=tmp_path / "csv", partition_property="part", format="csv")
        assert (
            len(gp.shard_export(folder=tmp_path / "out", partition_property="part").shards) == 300
        )
        assert gp.shard_verify(folder=tmp_path / "out").identical
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_copied_key_is_named(gp, keyless, tmp_path):
    keyless.rows("CREATE ({part: 0, gpartKey: 'twin'}), ({part: 1, gpartKey: 'twin'})")
    with pytest.raises(UsageError, match="such as 'gpartKey' = 'twin'"):
        gp.shard_export(folder=tmp_path / "shards", partition_property="part")
