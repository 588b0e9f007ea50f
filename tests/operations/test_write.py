"""`gp.write`: a user's own columns, under the promises of every write."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import UsageError
from gpart_neo4j.stores.neo4j.write.claim import Claim


@pytest.fixture
def shop(db):
    """People and products that share the ids 0 to 5, and cities that go by name."""
    for label, key in [("Person", "id"), ("Product", "id"), ("City", "name")]:
        db.rows(f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.{key} IS UNIQUE")
    db.rows(
        "UNWIND range(0, 5) AS i"
        " CREATE (:City {name: 'c' + i})<-[:IN]-(:Person {id: i})-[:BUYS]->(:Product {id: i})"
    )
    return db


def stored(db, label="Person", name="score"):
    query = f"MATCH (n:{label}) WHERE n.{name} IS NOT NULL RETURN coalesce(n.id, n.name), n.{name}"
    return dict(db.rows(query))


def scores(gp, values, **keys):
    frame = pd.DataFrame({"id": [*values], "score": [*values.values()]})
    return gp.write(frame, properties=["score"], node_labels="Person", **keys)


def test_values_land_by_key_and_what_does_not_is_counted(gp, shop):
    result = scores(gp, {3: 0.3, 99: 9.9, 1: 0.1, 2: np.nan, None: 1.0})
    assert (stored(shop), stored(shop, "Product")) == ({1: 0.1, 3: 0.3}, {})
    assert (result.node_count, result.node_properties_written, result.nodes_missed) == (3, 2, 2)
    assert [each["name"] for each in result.left_out] == ["score", "2 rows"]
    (record,) = gp.results()
    assert (record.property, record.operation, record.state) == ("score", "write", "finished")
    assert "frame" not in record.configuration


@pytest.mark.parametrize(
    "keys", [{}, {"node_labels": "Product"}, {"node_labels": ["City", "Person"]}]
)
def test_a_results_nodes_are_taken_as_they_come(gp, shop, keys):
    frame = gp.partition(parts=2, write_property="part", **keys).nodes
    result = gp.write(frame[::-1], properties={"partitionId": "copy"})
    assert result.node_properties_written == len(frame)
    assert all(part == copy for part, copy in shop.rows("MATCH (n) RETURN n.part, n.copy"))


@pytest.mark.parametrize("keys", [{}, {"key_property": "n"}])
def test_nodes_with_no_constraint_are_found_as_their_result_named_them(gp, cliques, keys):
    gp.write(gp.partition(parts=4, write_property="part", **keys).nodes, properties="partitionId")
    assert cliques.value("MATCH (p:Person) WHERE p.part = p.partitionId RETURN count(p)") == 40


@pytest.mark.every_server
def test_a_node_id_that_is_unknown_or_has_another_key_gets_no_value(gp, shop):
    ids = dict(shop.rows("MATCH (n:Person) RETURN n.id, elementId(n)"))
    frame = pd.DataFrame({"nodeId": [ids[0], ids[1], "nonsense"], "id": [0, 77, None], "score": 1})
    assert gp.write(frame, properties=["score"]).nodes_missed == 2
    assert stored(shop) == {0: 1}


def test_a_label_column_tells_equal_keys_apart_and_the_key_may_be_the_index(gp, shop):
    frame = pd.DataFrame({"id": [1, 1], ":LABEL": ["Person", "Product"], "score": [5, 6]})
    gp.write(frame.set_index("id"), properties=["score"])
    assert (stored(shop), stored(shop, "Product")) == ({1: 5}, {1: 6})


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"id": [1], "score": [1]}, "could name :Person or :Product nodes"),
        ({"name": ["c1", "c1"], "score": [1, 2]}, "same node as an earlier row"),
        ({"name": [1], "score": [1]}, "no row names a node"),
        ({"email": ["a@x"], "name": ["c1"], "score": [1]}, "go by 'email'.*:City"),
        ({"name": [2.0**60], "score": [1]}, "too large to be exact"),
        ({"number": [1], "score": [1]}, "needs a column or an index"),
        ({"name": ["c1"], "scores": [1]}, "Did you mean 'scores'"),
        ({"name": ["c1"], "score": [{"a": 1}]}, "dict"),
        ({"name": ["c1"], "score": [Decimal(1)]}, "Decimal"),
        ({"name": ["c1"], "score": [[1, None]]}, "none may be missing"),
        ({"name": ["c1"], "score": [[1, "a"]]}, "one type"),
        ({"name": ["c1"], "score": [[[1]]]}, "hold a list"),
        ({"name": ["c1"], "score": np.array([2**63], np.uint64)}, "64 bits"),
    ],
)
def test_a_frame_that_cannot_be_written_is_refused_before_any_value(gp, shop, frame, message):
    before = shop.everything()
    with pytest.raises(UsageError, match=message):
        gp.write(pd.DataFrame(frame).assign(fine=1), properties=["fine", "score"])
    assert shop.everything() == before


def test_a_key_that_could_mean_several_labels_is_refused_whatever_its_values(gp, shop):
    shop.rows("MATCH (n:Person {id: 4}) DETACH DELETE n")
    shop.rows("MATCH (n:Person {id: 0}) SET n.name = 'Ann', n.code = 1")
    shop.rows("CREATE (:Shop {code: 2})")
    before = shop.everything()
    for columns, keys, advice in [
        ({"id": [4]}, {}, "`node_labels`"),
        ({"id": [4]}, {"key_property": "id"}, "`node_labels`"),
        ({"id": [4]}, {"node_labels": ["Person", "Product"]}, "`node_labels`"),
        ({"id": [4], ":LABEL": [None]}, {}, "`node_labels`"),
        ({"id": [4], "nodeId": [None]}, {}, "`node_labels`"),
        ({"name": ["c1"]}, {}, ":City or :Person"),
        ({"code": [2]}, {"key_property": "code"}, ":Person or :Shop"),
        ({"id": [1], "name": ["c1"]}, {"node_labels": ["City", "Product"]}, "`key_property`"),
    ]:
        with pytest.raises(UsageError, match=f"could name.*{advice}"):
            gp.write(pd.DataFrame(columns).assign(score=1), properties="score", **keys)
    assert shop.everything() == before

    frame = pd.DataFrame({"id": [4, 1], "name": "c1", "score": 1})
    result = gp.write(frame, properties="score", node_labels="Person")
    assert (result.key_properties, result.node_labels) == (["id"], ["Person"])
    assert (stored(shop), stored(shop, "Product"), result.nodes_missed) == ({1: 1}, {}, 1)
    shop.rows("MATCH (n:Person) DETACH DELETE n")
    with pytest.raises(UsageError, match="could name :Person or :Product"):
        gp.write(frame[["id", "score"]], properties="score")


def test_a_results_key_may_span_labels_only_if_the_run_saw_all_of_their_nodes(gp, shop):
    shop.rows("MATCH (n) SET n.uid = elementId(n)")
    frame = gp.partition(parts=2, key_property="uid").nodes
    assert gp.write(frame, properties="partitionId").node_count == 18
    frame = gp.partition(parts=2, node_query="MATCH (n:Person) RETURN n").nodes
    with pytest.raises(UsageError, match="could name"):
        gp.write(frame, properties="partitionId")


def test_a_users_columns_are_features_and_a_corrected_result_is_not(gp, shop):
    gp.partition(parts=2, node_labels="Person", write_property="part")
    frame = pd.DataFrame({"id": [0, 1], "part": 1, "score": [0.5, 1.5]})
    gp.write(frame, properties=["part", "score"], node_labels="Person", overwrite=True)
    data = gp.to_pyg(node_labels="Person")
    assert data.x.shape == (6, 1)
    assert {"name": "part", "reason": "gpart wrote it"} in data.left_out


@pytest.mark.parametrize("is_rerun", [False, True])
def test_a_correction_outlives_a_rerun_and_the_results_removal(gp, shop, is_rerun):
    gp.partition(parts=2, node_labels="Person", write_property="score")
    corrected = {0: 1 - stored(shop)[0]}
    scores(gp, corrected, overwrite=True)
    if is_rerun:
        assert gp.partition(parts=2, node_labels="Person", write_property="score").nodes_edited == 1
    assert gp.remove_result("score") == 5
    assert stored(shop) == corrected


def test_a_key_is_never_written_but_another_labels_key_is_an_ordinary_name(gp, shop):
    frame = pd.DataFrame({"id": [1], "name": ["Ann"], "other": [7]})
    with pytest.raises(UsageError, match="cannot also write"):
        gp.write(frame, properties={"other": "id"}, node_labels="Person", overwrite=True)
    gp.write(frame, properties=["name"], node_labels="Person")
    assert stored(shop, name="name") == {1: "Ann"}


def test_a_row_may_name_its_node_by_the_key_of_another_of_its_labels(gp, shop):
    shop.rows("MATCH (n:Person {id: 1}) SET n:Customer")
    gp.write(pd.DataFrame({"id": [1], "score": [7]}), properties="score", node_labels="Customer")
    assert (stored(shop), stored(shop, "Product")) == ({1: 7}, {})


@pytest.mark.every_server
def test_every_type_is_stored_as_itself_and_stays_gparts_to_replace_and_remove(gp, shop):
    noon = datetime(2024, 7, 1, 12)
    cases = {
        "small": (np.array([1, 2], np.int8), 1),
        "single": (np.array([0.5, 2], np.float32), 0.5),
        "nullable": (pd.array([2**62 + 1, None], "Int64"), 2**62 + 1),
        "flag": (pd.array([True, None], "boolean"), True),
        "text": (pd.array(["é'`", None], "string"), "é'`"),
        "category": (pd.Categorical([7, None]), 7),
        "vector": ([np.array([0.1, 0.2]), np.array([0.3])], [0.1, 0.2]),
        "numbers": ([(1, 2.5), []], [1.0, 2.5]),
        "tags": ([["a", "b"], None], ["a", "b"]),
        "day": ([date(2024, 2, 29), None], date(2024, 2, 29)),
        "days": ([[date(2024, 2, 29)], None], [date(2024, 2, 29)]),
        "local": (pd.to_datetime([noon, None]), noon),
        "zoned": (
            pd.to_datetime([noon, None]).tz_localize("Europe/Berlin"),
            datetime(2024, 7, 1, 10, tzinfo=UTC),
        ),
        "wait": (pd.to_timedelta([timedelta(days=1, seconds=5), None]), (0, 0, 86_405, 0)),
    }
    frame = pd.DataFrame({"name": ["c0", "c1"]} | {k: given for k, (given, _) in cases.items()})
    count = int(frame.notna().sum().sum()) - 2
    for _ in range(2):
        result = gp.write(frame, properties=[*cases])
        assert (result.node_properties_written, result.nodes_edited) == (count, 0)
    city = shop.value("MATCH (n:City {name: 'c0'}) RETURN properties(n)")
    assert city == {"name": "c0"} | {name: expected for name, (_, expected) in cases.items()}
    assert type(city["category"]) is int
    assert sum(map(gp.remove_result, cases)) == count


def test_a_second_write_leaves_other_nodes_and_edits_and_removal_takes_only_gparts(gp, shop):
    scores(gp, {0: 1, 1: 1, 2: 1, 3: 1})
    scores(gp, {4: 2, 5: 2})
    shop.rows("MATCH (n:Person {id: 0}) SET n.score = 77")
    assert scores(gp, {0: 3, 1: 3}).nodes_edited == 1
    assert stored(shop) == {0: 77, 1: 3, 2: 1, 3: 1, 4: 2, 5: 2}
    assert gp.remove_result("score") == 5
    assert (stored(shop), gp.results()) == ({0: 77}, [])


def test_a_zero_that_changes_its_sign_stays_gparts(gp, shop):
    for value in (0.0, -0.0, 7.5):
        assert not scores(gp, {0: value, 1: 1.0, 2: 2.0}).nodes_edited
    assert stored(shop)[0] == 7.5


def test_values_that_write_did_not_put_there_need_overwrite(gp, shop):
    gp.partition(parts=2, node_labels="Person", write_property="score")
    with pytest.raises(UsageError, match="overwrite"):
        scores(gp, {0: 9})
    scores(gp, {0: 9}, overwrite=True)
    gp.sync()
    assert stored(shop)[0] == 9


def test_an_unfinished_write_stays_unfinished_until_its_own_nodes_are_written(
    gp, shop, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.delattr(Claim, "finish")
        with pytest.raises(AttributeError):
            scores(gp, {0: 1, 1: 1})
    scores(gp, {2: 2})
    assert [record.state for record in gp.results()] == ["unfinished", "finished"]
    scores(gp, {0: 1, 1: 1})
    assert [record.state for record in gp.results()] == ["finished", "finished"]


@pytest.mark.every_server
def test_sync_names_a_written_frame_and_leaves_it_alone(gp, shop):
    scores(gp, {0: 1})
    before = shop.everything()
    assert [each["name"] for each in gp.sync().left_out] == ["score"]
    assert shop.everything() == before


def test_an_empty_frame_writes_nothing(gp, shop):
    assert (scores(gp, {}).node_count, gp.results()) == (0, [])


@pytest.mark.parametrize(
    ("written", "edited"),
    [(1.7e9, 1.7e9 + 30), (52.520008, 52.520009), (1e300, 2e300), (1e-50, 0.0)],
)
def test_the_smallest_edit_of_a_list_stays(gp, cliques, written, edited):
    frame = pd.DataFrame({"n": range(6), "v": [[written]] * 6})
    gp.write(frame, properties=["v"], key_property="n")
    cliques.rows("MATCH (p:Person {n: 1}) SET p.v = [$edited]", edited=edited)
    assert gp.write(frame, properties=["v"], key_property="n").nodes_edited == 1
    assert gp.remove_result("v") == 5
    assert cliques.value("MATCH (p:Person {n: 1}) RETURN p.v") == [edited]


def test_nodes_edited_meanwhile_are_counted_once_over_all_columns(gp, cliques, monkeypatch):
    acquire = Claim.acquire

    def edit_first(*arguments):
        monkeypatch.setattr(Claim, "acquire", acquire)
        cliques.rows(
            "MATCH (a {n: 0}), (b {n: 1}), (c {n: 2}) SET a.u = 9, b.v = 9, c += {u: 9, v: 9}"
        )
        return acquire(*arguments)

    monkeypatch.setattr(Claim, "acquire", edit_first)
    frame = pd.DataFrame({"n": range(10), "u": 1, "v": 2})
    result = gp.write(frame, properties=["u", "v"], key_property="n")
    assert (result.nodes_edited, result.node_properties_written) == (3, 16)
