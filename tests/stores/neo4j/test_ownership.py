"""gpart changes or removes only what it wrote and nobody has changed since."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from gpart_neo4j import DatabaseError, GPartError, UsageError
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from tests.graphs import communities, noisy_features
from tests.stores.neo4j.test_promises import end_guard

FOUR = {"parts": 4, "write_property": "part", "imbalance": 0.25}
TEAM = {"target_property": "team", "quality": "fast", "epochs": 3, "hidden_size": 16}
GUESS = TEAM | {"write_property": "guess", "predicted_probability_property": "p"}


def values(db, name, label="Person"):
    return dict(db.rows(f"MATCH (x:{label}) RETURN x.n, x.{name}"))


def move(db, *numbers):
    """Put people into the next part, by hand, and return where they are now."""
    query = "MATCH (p:Person) WHERE p.n IN $numbers SET p.part = (p.part + 1) % 4"
    return dict(db.rows(f"{query} RETURN p.n, p.part", numbers=numbers))


def reload(db, parts):
    """Delete the people, and load them again with values of the user's own."""
    edges = db.rows("MATCH (a:Person)-->(b) RETURN a.n, b.n")
    db.rows("MATCH (p:Person) DETACH DELETE p")
    db.create(edges, part=parts)


@pytest.fixture
def town(db):
    y, edges = communities(150, 3)
    team = [c if i % 5 else None for i, c in enumerate(y.tolist())]
    db.create(edges, team=team, club=(y % 2).tolist(), x=noisy_features(y, 2).tolist())
    return db


def join(db, number):
    query = "MATCH (p:Person {n: $n % 150}) CREATE (:Person {n: $n, x: p.x})-[:KNOWS]->(p)"
    db.rows(query, n=number)


@pytest.mark.parametrize("again", ["sync", "partition"])
def test_a_part_that_was_set_by_hand_is_pinned_for_good(gp, cliques, again):
    gp.partition(**FOUR)
    pins = move(cliques, 3, 15)
    cliques.rows("MATCH (p {n: 5}) CREATE (:Person {n: 50, part: (p.part + 2) % 4})-[:KNOWS]->(p)")
    pins[50] = values(cliques, "part")[50]
    for _ in range(2):
        result = gp.sync(max_moves=1) if again == "sync" else gp.partition(**FOUR)
        assert result.nodes_edited == 3
        assert values(cliques, "part").items() >= pins.items()
        assert max(gp.evaluate(partition_property="part").part_sizes) <= 1.25 * 11
    assert gp.remove_result("part") == 38
    assert {n: part for n, part in values(cliques, "part").items() if part is not None} == pins


def test_the_reported_cut_counts_pins_where_they_are(gp, cliques):
    gp.partition(**FOUR)
    move(cliques, 3)
    counted = "MATCH (a)-[r]->(b) WHERE a.part <> b.part RETURN count(r)"
    assert gp.partition(**FOUR).edge_cut == cliques.value(counted) == 4 + 9


def test_overwrite_takes_edits_back_and_is_not_remembered(gp, cliques):
    gp.partition(**FOUR, overwrite=True)
    before = values(cliques, "part")
    move(cliques, 3)
    assert gp.sync().nodes_edited == 1
    result = gp.sync(overwrite=True)
    assert (result.nodes_edited, result.nodes_moved, result.nodes_added) == (0, 1, 0)
    assert values(cliques, "part") == before
    assert gp.remove_result("part") == 40


def test_removing_an_edited_value_hands_the_node_back(gp, cliques):
    gp.partition(**FOUR)
    move(cliques, 3)
    gp.sync()
    cliques.rows("MATCH (p {n: 3}) REMOVE p.part")
    result = gp.sync()
    assert (result.nodes_added, result.nodes_edited) == (1, 0)


@pytest.mark.parametrize("value", ["north", 99, -1, 0.5, float("nan"), [1], True])
def test_a_value_that_is_no_part_is_kept_and_named(gp, cliques, value):
    gp.partition(**FOUR)
    cliques.rows("MATCH (p {n: 3}) SET p.part = $value", value=value)
    for result in (gp.sync(), gp.partition(**FOUR)):
        assert result.nodes_edited == 1
        assert "is no part" in result.left_out[0]["reason"]
    assert sum(result.part_sizes) == 39
    assert repr(values(cliques, "part")[3]) == repr(value)


def test_pins_that_make_the_balance_impossible_stop_the_write(gp, cliques):
    gp.partition(**FOUR)
    cliques.rows("MATCH (a {n: 0}), (p:Person) WHERE 10 <= p.n < 24 SET p.part = a.part")
    before = cliques.everything()
    for run in (gp.sync, lambda: gp.partition(**FOUR)):
        with pytest.raises(UsageError, match=r"balance cannot be met around the 14 nodes"):
            run()
    assert cliques.everything() == before


def test_a_part_with_a_pin_is_not_dissolved(gp, cliques):
    gp.partition(**FOUR)
    cliques.rows("MATCH (p:Person {part: 0}) WITH p LIMIT 1 SET p.part = 3")
    with pytest.raises(UsageError, match="1 nodes were put by hand"):
        gp.sync(parts=3)


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("parts", [2, 4])
def test_a_record_that_most_values_no_longer_match_owns_nothing(gp, db, keyed, parts):
    db.create([(i, (i + 1) % 400) for i in range(400)])
    if keyed:
        db.rows("CREATE CONSTRAINT FOR (p:Person) REQUIRE p.n IS UNIQUE")
    keys = FOUR | {"parts": parts}
    gp.partition(**keys)
    own = np.random.default_rng(1).integers(parts, size=400).tolist()
    reload(db, own)
    assert [result.state for result in gp.results()] == ["stale"]
    with pytest.raises(UsageError, match="no longer those that gpart wrote"):
        gp.sync()
    with pytest.raises(UsageError, match="400 nodes already have"):
        gp.partition(**keys)
    assert (gp.remove_result("part"), gp.results()) == (0, [])
    assert values(db, "part") == dict(enumerate(own))


def test_sync_with_overwrite_makes_a_stale_partition_whole_again(gp, cliques):
    gp.partition(**FOUR | {"imbalance": 0.03})
    cliques.rows("MATCH (p:Person) SET p.part = 'mine'")
    assert gp.sync(overwrite=True).results[0]["edgeCut"] == 4
    assert [result.state for result in gp.results()] == ["finished"]


def test_a_result_whose_nodes_were_mostly_deleted_keeps_the_rest(gp, cliques):
    gp.partition(**FOUR)
    cliques.rows("MATCH (p:Person) WHERE p.n % 5 > 0 DETACH DELETE p")
    assert gp.remove_result("part") == 8


def test_a_copy_of_the_database_with_other_ids_is_still_gparts(gp, cliques):
    cliques.rows("CREATE CONSTRAINT FOR (p:Person) REQUIRE p.n IS UNIQUE")
    gp.partition(**FOUR)
    parts = values(cliques, "part")
    with cliques.driver.session() as session, session.begin_transaction() as keeps_ids_from_reuse:
        keeps_ids_from_reuse.run("RETURN 1").consume()
        reload(cliques, [parts[n] for n in range(40)])
    result = gp.sync()
    assert (result.nodes_edited, result.node_properties_written) == (0, 0)
    assert gp.remove_result("part") == 40


@pytest.mark.parametrize("change", ["SET p:Van REMOVE p:Person", "SET p.n = p.n + 100"])
@pytest.mark.every_server
def test_a_new_node_with_an_old_id_and_the_same_value_is_not_gparts(gp, cliques, change):
    cliques.rows("CREATE CONSTRAINT FOR (p:Person) REQUIRE p.n IS UNIQUE")
    gp.partition(**FOUR)
    # To gpart, this is what a reused id looks like.
    cliques.rows(f"MATCH (p:Person) WHERE p.n < 5 {change}")
    assert gp.remove_result("part") == 35


def test_a_node_that_gains_or_swaps_a_label_stays_gparts(gp, cliques):
    cliques.rows("MATCH (p:Person) SET p:Guest")
    gp.partition(**FOUR)
    cliques.rows("MATCH (p:Person) WHERE p.n < 25 SET p:Member REMOVE p:Guest")
    assert gp.partition(**FOUR).nodes_edited == 0
    assert gp.remove_result("part") == 40


def test_a_same_named_property_on_another_label_is_never_touched(gp, cliques):
    gp.partition(**FOUR)
    own = [i % 2 if i < 90 else None for i in range(100)]
    cliques.create([(0, 1)], "Machine", part=own)
    cliques.rows("MATCH (p:Person {n: 0}) CREATE (:Pet)-[:OF]->(p)")
    result = gp.sync()
    assert (result.nodes_added, result.left_out[0]["name"]) == (1, "100 nodes")
    with pytest.raises(UsageError, match="90 nodes already have"):
        gp.partition(**FOUR)
    assert gp.remove_result("part") == 41
    assert values(cliques, "part", "Machine") == dict(enumerate(own))


@pytest.mark.parametrize("between", ["nothing", "sync", "partition"])
def test_values_are_removed_from_nodes_that_a_query_no_longer_selects(gp, cliques, between):
    cliques.rows("MATCH (p:Person) SET p.active = p.n < 30")
    keys = FOUR | {"node_query": "MATCH (n:Person {active: true}) RETURN n"}
    gp.partition(**keys)
    cliques.rows("MATCH (p:Person) SET p.active = p.n >= 20")
    {"nothing": gp.results, "sync": gp.sync, "partition": lambda: gp.partition(**keys)}[between]()
    assert len(gp.results()) == 1
    assert gp.remove_result("part") == (30 if between == "nothing" else 40)
    assert cliques.value("MATCH (n) RETURN count(n) + count(n.part)") == 40


def test_a_node_that_moves_between_two_partitions_changes_hands(gp, cliques):
    cliques.rows("MATCH (p:Person) SET p.side = p.n / 20")
    for side in (0, 1):
        gp.partition(**FOUR, node_query=f"MATCH (n:Person {{side: {side}}}) RETURN n")
    cliques.rows("MATCH (p:Person) WHERE p.n IN [0, 39] SET p.side = 1 - p.side")
    result = gp.sync()
    assert (result.nodes_edited, result.left_out) == (0, [])
    assert [(r.state, r.node_count) for r in gp.results()] == [("finished", 20)] * 2


@pytest.mark.parametrize("is_first", [True, False])
def test_a_value_that_is_set_during_the_run_stays(gp, cliques, meanwhile, is_first):
    if not is_first:
        gp.partition(parts=40, write_property="part")
    # A rerun does not touch a value that stays the same, so this must be one that changes.
    n = cliques.value("MATCH (p:Person) WHERE coalesce(p.part, 4) > 3 RETURN max(p.n)")
    session = cliques.driver.session()
    other = session.begin_transaction()
    edit = "MATCH (p {n: $n}) SET p.part = 77"

    def commit_once_gpart_waits():
        cliques.until("SHOW TRANSACTIONS YIELD status WHERE status STARTS WITH 'Blocked' RETURN 1")
        other.commit()

    committer = threading.Thread(target=commit_once_gpart_waits)
    meanwhile(lambda: (other.run(edit, n=n).consume(), committer.start()))
    result = gp.partition(**FOUR)
    committer.join()
    session.close()
    assert (result.nodes_edited, result.node_properties_written) == (1, 39)
    assert (gp.remove_result("part"), values(cliques, "part")[n]) == (39, 77)


def test_a_newer_run_replaces_what_an_older_one_wrote_after_it_had_read(gp, cliques, monkeypatch):
    from gpart_neo4j.partitioning import methods

    original, has_read, may_go_on = methods.partition, threading.Event(), threading.Event()
    results = []
    newer = threading.Thread(target=lambda: results.append(gp.partition(**FOUR)))

    def take_turns(*arguments):
        if threading.current_thread() is newer:
            has_read.set()
            may_go_on.wait()
        else:
            newer.start()
            has_read.wait()
        return original(*arguments)

    monkeypatch.setattr(methods, "partition", take_turns)
    gp.partition(parts=7, write_property="part")
    may_go_on.set()
    newer.join()
    assert (results[0].nodes_edited, results[0].node_properties_written) == (0, 40)
    assert [result.configuration["parts"] for result in gp.results()] == [4]
    assert (gp.remove_result("part"), cliques.value("MATCH (n) RETURN count(n)")) == (40, 40)


def test_one_result_that_is_gone_or_fails_stops_no_other(gp, cliques):
    for label in ("Early", "Late"):
        cliques.create([(i, i + 1) for i in range(7)], label)
    gp.partition(parts=2, node_labels=["Early"], write_property="early")
    gp.partition(**FOUR, node_labels=["Person", "Early"])
    gp.partition(parts=2, node_labels=["Late"], write_property="late")
    cliques.rows("MATCH (n:Early) DETACH DELETE n")
    cliques.rows("CREATE (:Person {n: 40})")
    result = gp.sync()
    assert [own["property"] for own in result.results] == ["part", "late"]
    assert result.left_out == [{"name": "early", "reason": "no node has the label 'Early'"}]

    cliques.rows("MATCH (n:Late) WHERE n.n > 0 DETACH DELETE n")
    cliques.rows("CREATE (:Person {n: 41})")
    with pytest.raises(UsageError, match=r"'late' was not synced: 1 nodes cannot fill 2"):
        gp.sync()
    assert None not in values(cliques, "part").values()


@pytest.fixture
def cluster(monkeypatch):
    """gpart takes the server for one of several."""
    read = Schema.read
    monkeypatch.setattr(Schema, "read", lambda own: replace(read(own), clustered=True))


def test_on_a_cluster_a_removal_needs_keys(gp, cliques, request):
    gp.partition(**FOUR)
    gp.partition(parts=2, write_property="side", key_property="n")
    request.getfixturevalue("cluster")
    with pytest.raises(DatabaseError, match="on a cluster"):
        gp.remove_result("part")
    assert [result.state for result in gp.results()] == ["finished", "finished"]
    assert gp.remove_result("side") == 40


def test_a_batch_whose_guard_is_lost_is_repeated_with_keys(gp, cliques, monkeypatch):
    from gpart_neo4j.stores.neo4j.write import batch_writer

    original, batches = batch_writer.rows, iter(range(99))

    def swap_identities_before_the_second(*arguments, **parameters):
        if next(batches) == 1:
            end_guard(cliques)
            cliques.rows("MATCH (p:Person) WHERE p.part IS NULL AND p.n % 2 = 0 SET p.n = -1 - p.n")
        return original(*arguments, **parameters)

    monkeypatch.setattr(batch_writer, "ROWS_PER_BATCH", 20)
    monkeypatch.setattr(batch_writer, "rows", swap_identities_before_the_second)
    result = gp.partition(**FOUR, key_property="n", concurrency=1)
    assert result.nodes_missed == cliques.value("MATCH (p) WHERE p.n < 0 RETURN count(p)") > 0
    assert cliques.value("MATCH (p) WHERE p.n < 0 RETURN count(p.part)") == 0


def test_corrected_classes_stay_and_a_probability_never_locks_sync_out(gp, town):
    gp.classify(**GUESS)
    town.rows("MATCH (p:Person) WHERE p.n < 23 SET p.guess = (p.guess + 1) % 3")
    corrected = {n: guess for n, guess in values(town, "guess").items() if n < 23}
    for number in range(150, 158):
        join(town, number)
        result = gp.sync()
        assert (result.nodes_added, result.nodes_edited) == (1, 23)
    assert gp.classify(**GUESS).nodes_edited == 23
    assert gp.remove_result("guess") == 2 * 158 - 23
    assert {
        n: guess for n, guess in values(town, "guess").items() if guess is not None
    } == corrected


def test_a_corrected_class_never_gets_the_probability_of_another(gp, town):
    gp.classify(**GUESS)
    town.rows("MATCH (p:Person {n: 0}) SET p.guess = (p.guess + 1) % 3, p.x = [v IN p.x | -v]")
    before = values(town, "p")[0]
    for run in (gp.sync, lambda: gp.classify(**GUESS, random_seed=1)):
        assert (run().nodes_edited, values(town, "p")[0]) == (1, before)


def test_predictions_are_no_features_after_their_label_is_renamed(gp, town):
    gp.classify(**GUESS)
    town.rows("MATCH (p:Person) REMOVE p:Person SET p:Resident")
    assert gp.classify(**TEAM).feature_properties == ["club", "x"]


def test_a_prediction_for_a_few_nodes_leaves_the_larger_result_alive(gp, town):
    gp.classify(**GUESS)
    gp.classify(**TEAM | {"target_property": "club"}, model_name="clubs", exclude_properties="team")
    few = "MATCH (n:Person) WHERE n.n < 10 RETURN n"
    gp.predict(model_name="clubs", node_query=few, write_property="guess")
    newer = {n: guess for n, guess in values(town, "guess").items() if n < 10}
    join(town, 200)
    result = gp.sync()
    assert (result.nodes_added, result.nodes_edited, len(result.results)) == (1, 0, 2)
    assert values(town, "guess").items() >= newer.items()
    assert sorted(r.node_count for r in gp.results() if r.property == "guess") == [10, 141]
    gp.remove_result("guess")
    assert town.value("MATCH (p:Person) RETURN count(p.guess) + count(p.p)") == 0


def test_a_probability_is_kept_current_where_a_newer_result_has_taken_the_class(gp, town):
    # By key and on one thread, the model is the same whichever ids the nodes have.
    gp.classify(**GUESS, model_name="teams", key_property="n", concurrency=1)
    gp.predict(model_name="teams", keys=[5], key_property="n", write_property="guess")
    for step in (3, -5):
        before = values(town, "p")[5]
        town.rows("MATCH (p {n: 5}) SET p.x = [x IN p.x | $step - x]", step=step)
        result = gp.sync()
        (now,) = gp.predict(model_name="teams", keys=[5], key_property="n").predictions
        assert values(town, "p")[5] == pytest.approx(now["predictedProbability"], abs=1e-4)
        assert values(town, "p")[5] != pytest.approx(before, abs=1e-3)
        assert result.nodes_edited == 0
        assert not any("Remove" in own["reason"] for own in result.left_out)
    assert gp.sync().node_properties_written == 0
    gp.remove_result("guess")
    assert town.value("MATCH (p:Person) RETURN count(p.guess) + count(p.p)") == 0


def test_two_results_that_share_a_probability_property_are_both_kept_current(gp, town):
    gp.classify(**GUESS)
    gp.classify(**GUESS | {"target_property": "club", "write_property": "other"})
    join(town, 200)
    assert gp.sync().nodes_added == 2
    assert town.value("MATCH (p {n: 200}) RETURN size(keys(p))") == len(
        ["n", "x", "guess", "other", "p"]
    )
    assert gp.remove_result("guess") == 151
    assert town.value("MATCH (p:Person) RETURN count(p.p)") == 151


def test_a_probability_whose_class_was_replaced_is_no_longer_kept_current(gp, town):
    gp.classify(**GUESS)
    gp.classify(**TEAM, write_property="guess")
    assert {r.property: r.state for r in gp.results()} == {"p": "superseded", "guess": "finished"}
    result = gp.sync()
    assert [own["property"] for own in result.results] == ["guess"]
    assert "not kept current" in {own["name"]: own["reason"] for own in result.left_out}["p"]
    assert gp.remove_result("p") + gp.remove_result("guess") == 300
    assert town.value("MATCH (n) RETURN count(n)") == 150


@pytest.mark.every_server
def test_a_classify_whose_write_failed_can_be_repeated_as_it_is(gp, town, monkeypatch):
    from gpart_neo4j.stores.neo4j.write.claim import Claim

    def fail(claim):
        raise GPartError("interrupted")

    with monkeypatch.context() as patch:
        patch.setattr(Claim, "finish", fail)
        with pytest.raises(GPartError, match="interrupted"):
            gp.classify(**GUESS, model_name="teams")
    assert gp.classify(**GUESS, model_name="teams").nodes_edited == 0
    assert [model.name for model in gp.models.list()] == ["teams"]
    assert [result.state for result in gp.results()] == ["finished", "finished"]


def test_a_result_is_no_feature_even_on_nodes_whose_labels_have_changed(gp, town):
    town.rows("MATCH (p:Person) SET p:Guest")
    gp.partition(**FOUR)
    town.rows("MATCH (p:Person) WHERE p.n > 9 SET p:Member REMOVE p:Guest")
    result = gp.classify(**TEAM)
    assert "part" not in result.feature_properties
    assert "part" in [each["name"] for each in result.left_out]
