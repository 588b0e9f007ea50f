"""Predicted links as relationships: what is written, kept, hidden and removed."""

import json
from itertools import compress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j import DatabaseError, GPartError, SupersededError, UsageError
from gpart_neo4j.operations import link_results
from gpart_neo4j.stores.neo4j.metadata.results.links import LinkRows, StoredLinks
from gpart_neo4j.stores.neo4j.write import batch_writer, removal
from gpart_neo4j.stores.neo4j.write.link_writer import _Plan
from tests.stores.neo4j.test_promises import end_guard, interrupted_after_twenty_rows

pytestmark = pytest.mark.every_server

KEYS = {"quality": "fast", "top_k": 2, "concurrency": 1, "model_name": "m", "key_property": "n"}
WRITE = KEYS | {"write_relationship_type": "MAYBE"}


@pytest.fixture
def people(db):
    """Four circles of ten people, most of whom know each other."""
    rng = np.random.default_rng(0)
    pairs = [(c + a, c + b) for c in range(0, 40, 10) for a in range(10) for b in range(a)]
    db.create([pair for pair in pairs if rng.random() < 0.7])
    return db


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs a function once, after the next run has found its links and before it writes them."""
    original = link_results.as_output

    def arrange(action):
        def interrupted(*arguments):
            monkeypatch.setattr(link_results, "as_output", original)
            action()
            return original(*arguments)

        monkeypatch.setattr(link_results, "as_output", interrupted)

    return arrange


def stored(db):
    query = "MATCH (a)-[r:MAYBE]->(b) RETURN a.n, b.n, r.type, r.probability, coalesce(r.path, '')"
    return sorted(map(tuple, db.rows(query)), key=repr)


def rows(result):
    return sorted(result.links.fillna("").itertuples(index=False, name=None), key=repr)


def test_a_rerun_replaces_the_links_and_removal_leaves_the_graph_as_it_was(gp, people, cli):
    before = people.rows("MATCH ()-[r]->() RETURN elementId(r) AS id ORDER BY id")
    first = gp.predict_links(**WRITE)
    assert stored(people) == rows(first)
    assert first.relationships_written == len(first.links) > 0
    second = gp.predict_links(**WRITE | {"top_k": 1})
    assert stored(people) == rows(second)
    assert second.relationships_removed == len(first.links) - len(second.links) > 0
    assert [(r.property, r.state) for r in gp.results()] == [("MAYBE", "finished")]
    assert "[:MAYBE]" in cli("results").stdout

    removed = json.loads(cli("results", "remove", "MAYBE", "--json").stdout)
    assert removed == {"relationshipsRemoved": len(second.links)}
    assert people.rows("MATCH ()-[r]->() RETURN elementId(r) AS id ORDER BY id") == before
    gp.models.drop("m")
    assert people.value("MATCH (n) RETURN count(n)") == 40


def test_a_type_with_another_use_is_refused(gp, people):
    with pytest.raises(UsageError, match="relationships already have the type 'KNOWS'"):
        gp.predict_links(write_relationship_type="KNOWS")
    gp.predict_links(**WRITE)
    people.rows("MATCH ()-[r:MAYBE]->() SET r.probability = 1")
    assert [result.state for result in gp.results()] == ["stale"]
    with pytest.raises(UsageError, match="none is as gpart wrote it"):
        gp.predict_links(**WRITE)
    assert gp.remove_result("MAYBE") == 0


def test_relationships_that_someone_added_or_edited_stay(gp, people):
    gp.predict_links(**WRITE)
    edits = ["r.probability = 0.5", "r.checked = true", "r.path = [1]", "r.type = null"]
    for number, edit in enumerate(edits):
        people.rows(f"MATCH ()-[r:MAYBE]->() WITH r SKIP {number} LIMIT 1 SET {edit}")
    people.rows(
        "MATCH ()-[r:MAYBE]->(), (a {n: 0}) WITH a, r SKIP 9 LIMIT 1"
        " CREATE (a)-[copy:MAYBE]->(a) SET copy = properties(r)"
    )
    count = len(stored(people))
    assert gp.predict_links(**WRITE).relationships_edited == 5
    assert gp.sync().relationships_edited == 5
    assert len(stored(people)) == count
    assert gp.remove_result("MAYBE") == count - 5
    assert len(stored(people)) == 5


def test_a_rejected_link_does_not_come_back_reversed(gp, people):
    links = gp.predict_links(**WRITE).links
    mutual = links.merge(links, left_on=["source", "target"], right_on=["target", "source"])
    ends = {"a": int(mutual.source_x[0]), "b": int(mutual.target_x[0])}
    people.rows(
        "MATCH (a {n: $a})-[r:MAYBE]->(b {n: $b})-[back:MAYBE]->(a) SET r.rejected = true DELETE back",
        **ends,
    )
    gp.sync()
    assert people.value("MATCH ({n: $a})-[r:MAYBE]-({n: $b}) RETURN count(r)", **ends) == 1


def test_a_relationship_that_a_query_filters_out_is_not_proposed(gp, people):
    query = "MATCH (a)-[r]->(b) WHERE (a.n + b.n) % 4 > 0 RETURN a AS source, b AS target"
    links = gp.predict_links(**KEYS, relationship_query=query).links
    existing = {*map(tuple, people.rows("MATCH (a)--(b) RETURN a.n, b.n"))}
    assert len(links) > 40
    assert not existing & {*zip(links.source, links.target, strict=True)}


def test_links_stay_gparts_when_their_ends_get_new_keys_or_new_ids(gp, people):
    count = gp.predict_links(**WRITE).relationships_written
    people.rows(
        "MATCH (old:Person) WHERE old.n < 20 CREATE (new:Copy {n: old.n}) WITH count(*) AS _"
        " MATCH (a)-[r:MAYBE]->(b), (c:Copy {n: a.n}), (d:Copy {n: b.n})"
        " CREATE (c)-[s:MAYBE]->(d) SET s = properties(r) DELETE r"
    )
    people.rows("MATCH (p:Person) SET p.n = p.n + 100")
    assert gp.remove_result("MAYBE") == count


def test_later_runs_read_the_links_only_by_name(gp, people, tmp_path):
    known = people.value("MATCH ()-[r]->() RETURN count(r)")
    written = gp.predict_links(**WRITE).relationships_written
    result = gp.partition(parts=2, write_property="MAYBE")
    assert result.relationship_count == gp.partition.estimate(parts=2).relationship_count == known
    assert [each["name"] for each in result.left_out] == ["MAYBE"]
    assert gp.predict_links(**KEYS).relationship_count == known
    assert gp.partition(parts=2, relationship_types=["MAYBE"]).relationship_count == written
    with pytest.raises(UsageError, match="cannot also write it"):
        gp.predict_links(**WRITE, relationship_types=["KNOWS", "MAYBE"])
    query = "MATCH (source)-[{}]->(target) RETURN source, target"
    assert gp.partition(parts=2, relationship_query=query.format(":KNOWS")).left_out == []
    with pytest.raises(UsageError, match="relationships of any type"):
        gp.partition(parts=2, relationship_query=query.format("r"))

    export = gp.shard_export(str(tmp_path / "shards"), partition_property="MAYBE", key_property="n")
    assert export.relationship_count == known + written
    assert [gp.remove_result("MAYBE"), gp.remove_result("MAYBE")] == [40, written]


def test_sync_drops_links_that_now_exist_and_writes_nothing_else_twice(gp, people):
    gp.predict_links(**WRITE)
    gp.models.drop("m")
    before = people.everything(), stored(people)
    assert gp.sync(concurrency=1).relationships_written == 0
    assert (people.everything(), stored(people)) == before

    a, b, *_ = before[1][0]
    people.rows("MATCH (a {n: $a}), (b {n: $b}) CREATE (a)-[:KNOWS]->(b)", a=a, b=b)
    assert gp.sync(dry_run=True).results[0]["relationshipsRemoved"] > 0
    assert stored(people) == before[1]
    result = gp.sync(write_relationship_type="MAYBE")
    assert (a, b) not in [link[:2] for link in stored(people)]
    assert len(stored(people)) == result.results[0]["linkCount"]
    assert len(gp.results()) == 1


def test_a_link_lands_between_its_own_nodes_or_nowhere(gp, people, meanwhile):
    def swap_identities():
        end_guard(people)
        # To the run, this is what a reused id looks like.
        people.rows("MATCH (p:Person) WHERE p.n < 10 SET p.n = p.n + 1000")
        people.rows("MATCH (p:Person {n: 15}) DETACH DELETE p")

    meanwhile(lambda: end_guard(people))
    with pytest.raises(DatabaseError, match="key_property"):
        gp.predict_links(**WRITE | {"key_property": None, "model_name": None})
    meanwhile(swap_identities)
    result = gp.predict_links(**WRITE)
    gone = {*range(10), 15}
    assert stored(people) == [link for link in rows(result) if gone.isdisjoint(link[:2])]
    assert result.relationships_missed == len(result.links) - len(stored(people)) > 0
    assert result.nodes_missed == len(gone & {*result.links.source, *result.links.target})


def test_an_unfinished_write_is_seen_and_running_again_repairs_it(gp, people, monkeypatch):
    with interrupted_after_twenty_rows(monkeypatch):
        gp.predict_links(**WRITE)
    assert len(stored(people)) == 20
    assert [result.state for result in gp.results()] == ["unfinished"]
    with pytest.raises(GPartError, match="only partly written"):
        gp.partition(parts=2, relationship_types=["MAYBE"])
    assert rows(gp.predict_links(**WRITE)) == stored(people)
    assert [result.state for result in gp.results()] == ["finished"]


def test_of_two_runs_the_newer_wins(gp, people, meanwhile):
    newer = []
    meanwhile(lambda: newer.append(gp.predict_links(**WRITE | {"top_k": 1})))
    with pytest.raises(SupersededError):
        gp.predict_links(**WRITE)
    assert stored(people) == rows(newer[0])
    assert [result.state for result in gp.results()] == ["finished"]


def test_the_procedures_stream_and_write_the_same_links(people, start_worker):
    start_worker()
    keys = "quality: 'fast', topK: 2, concurrency: 1, modelName: 'm', keyProperty: 'n'"
    streamed = people.rows(
        f"CALL gpart.predictLinks.stream({{{keys}}}) YIELD source, target, type, probability, path"
        " RETURN gpart.util.asNode(source).n, gpart.util.asNode(target).n, type, probability,"
        " coalesce(path, '')"
    )
    written = people.value(
        f"CALL gpart.predictLinks.write({{{keys}, writeRelationshipType: 'MAYBE'}})"
        " YIELD relationshipsWritten RETURN relationshipsWritten"
    )
    assert sorted(map(tuple, streamed), key=repr) == stored(people)
    assert written == len(streamed) > 0


LINKS = st.lists(st.tuples(*[st.integers(0, 2)] * 2, st.sampled_from([0.25, 0.5])), max_size=8)


def as_rows(links):
    source, target, probability = np.array(links).reshape(-1, 3).T
    texts = np.full(len(links), "", object)
    return LinkRows(source.astype(int), target.astype(int), [probability, texts, texts])


@given(own=LINKS, others=LINKS, wanted=LINKS)
def test_a_write_leaves_each_wanted_link_once_and_all_of_someone_elses(own, others, wanted):
    others, wanted = [link for link in others if link not in own], sorted(set(wanted))
    before = [*own, *others]
    ids = np.arange(len(before))
    plan = _Plan.of(StoredLinks(ids, as_rows(before), ids < len(own)), as_rows(wanted))
    after = [*compress(before, ~plan.is_surplus), *compress(wanted, plan.is_lacking)]
    taken = {frozenset(link[:2]) for link in others}
    expected = [link for link in wanted if link in own or {*link[:2]} not in taken]
    assert sorted(after) == sorted([*others, *expected])


def test_a_batch_that_is_sent_twice_leaves_no_link_twice(gp, people, monkeypatch):
    original = batch_writer.BatchWriter.write

    def repeated(writer, description, *arguments, **options):
        if description == "Writing":  # As when the reply to a commit is lost.
            original(writer, description, *arguments, **options)
        return original(writer, description, *arguments, **options)

    monkeypatch.setattr(batch_writer.BatchWriter, "write", repeated)
    assert rows(gp.predict_links(**WRITE)) == stored(people)


def test_a_link_that_is_edited_during_a_removal_stays(gp, people, monkeypatch):
    count, original = gp.predict_links(**WRITE).relationships_written, removal.delete_links

    def edit_first(*arguments):
        people.rows("MATCH ()-[r:MAYBE]->() WITH r LIMIT 1 SET r.checked = true")
        return original(*arguments)

    monkeypatch.setattr(removal, "delete_links", edit_first)
    assert gp.remove_result("MAYBE") == count - 1
    assert people.rows("MATCH ()-[r:MAYBE]->() RETURN r.checked") == [[True]]
