"""An import gives nodes their labels and keys, and a file gives the same answer as its import."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.assembly import assemble, plain_graph
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.write.import_source import Source
from gpart_neo4j.stores.neo4j.write.importer import Loaded, load

CONSTRAINTS = (
    "SHOW CONSTRAINTS YIELD labelsOrTypes AS l, properties AS p"
    " WHERE NOT l[0] STARTS WITH 'GPart' RETURN l[0], p[0]"
)
NODES = "MATCH (n:!GPartImport) RETURN labels(n), properties(n)"


def sheet(**columns):
    return Sheet(pa.table(columns), "file", lambda row: f"line {row + 2}")


def town():
    """People and cities, with ids in common, and a `code` that is text on one and a number on the other."""
    people = sheet(id=[1, 2], code=["a", None], **{":LABEL": ["Thing;Mayor", "Thing"]})
    return assemble(
        [
            NodeSheet(people, "id", "p", ["Person"]),
            NodeSheet(sheet(id=[2, 1], code=[7, 8]), "id", "c", ["City", "Thing"]),
            NodeSheet(sheet(plate=["x"], id=[1]), "plate", "v", ["Car"]),
        ],
        [
            EdgeSheet(
                sheet(a=[1, 2], b=[1, 1], type=["own", None]), "a", "b", None, "IN", "p", "c"
            ),
            EdgeSheet(sheet(a=[2], b=["x"], source=[5]), "a", "b", None, None, "p", "v"),
        ],
    )


def run(db, tables, overwrite=False):
    return load(Connection(db.driver), Source.of(tables, "Town", "TO", True), overwrite)


def stored(db):
    return sorted((sorted(labels), sorted(own.items())) for labels, own in db.rows(NODES))


@pytest.mark.every_server
def test_each_table_keeps_its_labels_keys_and_values(db):
    assert run(db, town()) == Loaded(5, 3)
    assert stored(db) == [
        (["Car"], [("id", 1), ("plate", "x")]),
        (["City", "Thing"], [("code", 7), ("id", 2)]),
        (["City", "Thing"], [("code", 8), ("id", 1)]),
        (["Mayor", "Person", "Thing"], [("code", "a"), ("id", 1)]),
        (["Person", "Thing"], [("id", 2)]),
    ]
    assert db.rows(
        "MATCH (a:Person)-[r]->(b) RETURN a.id, type(r), properties(r), coalesce(b.code, b.plate)"
        " ORDER BY a.id, type(r)"
    ) == [[1, "IN", {"type": "own"}, 8], [2, "IN", {}, 8], [2, "TO", {"source": 5}, "x"]]
    assert sorted(db.rows(CONSTRAINTS)) == [
        *(["Car", "plate"], ["City", "id"], ["Mayor", "id"], ["Person", "id"])
    ]
    left_out = Source.of(town(), "Town", "TO", True).labelling.left_out()
    assert [*left_out] == ["a uniqueness constraint on Thing"]

    db.rows("MATCH (n:City {id: 1}) DETACH DELETE n")
    db.rows("MATCH (n:Mayor) REMOVE n:Mayor SET n.code = 'edited'")
    assert (run(db, town()), run(db, town())) == (Loaded(1, 2), Loaded(0, 0))
    assert (["Person", "Thing"], [("code", "edited"), ("id", 1)]) in stored(db)


def test_a_label_that_holds_other_nodes_is_refused_or_else_updated_by_key(db):
    db.rows("CREATE (:Mayor {id: 1, own: true})")
    with pytest.raises(UsageError, match="already have the label 'Mayor'"):
        run(db, town())
    assert (db.value("MATCH (n) RETURN count(n)"), db.rows(CONSTRAINTS)) == (1, [])
    assert run(db, town(), overwrite=True) == Loaded(4, 3)
    assert (["Mayor", "Person", "Thing"], [("code", "a"), ("id", 1), ("own", True)]) in stored(db)


def test_tables_without_labels_whose_keys_clash_get_a_label_each():
    sheets = [NodeSheet(sheet(id=[1]), "id", space) for space in "ab"]
    edges = [EdgeSheet(sheet(a=[1], b=[1]), "a", "b", None, None, "a", "b")]
    labelling = Source.of(assemble(sheets, edges), "Town", "TO", True).labelling
    assert labelling.constraints == [("Town_1", "id"), ("Town_2", "id")]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"x": [[1], [2, None]]}, "row 2: 'x' holds a list with gaps"),
        ({"x": pa.array([1, 2**63], pa.uint64())}, "row 2: 'x' holds an integer past 64 bits"),
        ({"x": pa.array([0, 4_000_000], pa.date32())}, "row 2: 'x' holds a date outside"),
        ({"x": [[[1]], [[2]]]}, "'x' in nodes holds list"),
        ({"id": ["a", "b" * 9000]}, "row 2: 'id' holds a key of over"),
        ({"": [1, 2]}, "a property with the name ''"),
        ({":LABEL": ["A", "GPartJob"]}, "'GPartJob' is reserved"),
    ],
)
def test_what_neo4j_cannot_store_is_refused_before_a_connection_is_used(column, message):
    edges = pa.table({"source": [], "target": []})
    with pytest.raises(UsageError, match=message):
        Source.of(plain_graph(pa.table({"id": [1, 2]} | column), edges), "Item", "TO")


def test_an_import_of_the_first_release_is_finished_and_gets_its_labels(gp, db, tmp_path):
    (tmp_path / "nodes.csv").write_text("id,:LABEL\n1,A;B\n2,A\n3,B\n")
    (tmp_path / "edges.csv").write_text("Source,Target,Type\n1,2,K\n2,3,L\n")
    db.rows(
        "CREATE (:GPartImport {label: 'Old', formatVersion: 1, fingerprint: $fingerprint}),"
        " (:Old {id: 1, `:LABEL`: 'A;B'}), (:Old {id: 2, `:LABEL`: 'edited'})",
        fingerprint="2aae0f5d93d9dbfd27504b4afe681ff28ddcf9c67b16684b8856004209bc486d",
    )
    result = gp.import_graph(source=tmp_path, label="Old")
    assert (result.nodes_created, result.relationships_created) == (1, 2)
    assert stored(db) == [
        (["A", "B", "Old"], [("id", 1)]),
        (["B", "Old"], [("id", 3)]),
        (["Old"], [(":LABEL", "edited"), ("id", 2)]),
    ]


@pytest.fixture
def shop(tmp_path):
    """Products and services, some with a class, which shops sell. The keys are in no order."""
    rng, count = np.random.default_rng(0), 150
    kind, day = rng.integers(3, size=count), rng.integers(900, size=count).tolist()
    labels = ["Product;Offer"] * 80 + ["Service"] * 50 + ["Shop"] * 20
    nodes = {
        "id": [f"k{i}" for i in rng.permutation(count)],
        ":LABEL": labels,
        "weight": np.where(rng.random(count) < 0.2, np.nan, kind + rng.normal(size=count)),
        "kind": pa.array(kind, mask=(np.arange(count) >= 130) | (rng.random(count) < 0.2)),
        "price": pa.array((kind + rng.random(count)).round(2)).cast(pa.decimal128(6, 2)),
        "day": [
            date(2020, 1, 1) + timedelta(d + 300 * k)
            for d, k in zip(day, kind.tolist(), strict=True)
        ],
        "at": [datetime(2020, 1, 1) + timedelta(hours=d) for d in day],
        "look": (rng.normal(size=(count, 3)) + kind[:, None]).tolist(),
    }
    edges = {
        "source": rng.choice(nodes["id"][130:], 400),
        "target": rng.choice(nodes["id"][:130], 400),
        "type": rng.choice(["SELLS", "LISTS"], 400),
        "amount": pa.array(rng.random(400), mask=rng.random(400) < 0.3),
    }
    pq.write_table(pa.table(nodes), tmp_path / "nodes.parquet")
    pq.write_table(pa.table(edges), tmp_path / "edges.parquet")
    return tmp_path


def test_a_file_gives_the_same_answer_as_its_import(gp, shop):
    gp.import_graph(source=shop, label="Whole")
    keys = {"target_property": "kind", "method": "sage", "epochs": 5, "concurrency": 1}
    for selection in ({}, {"node_labels": ["Offer", "Shop"], "target_node_labels": ["Product"]}):
        own, imported = (g.classify(**keys, **selection) for g in (GPart.from_files(shop), gp))
        assert own.configuration == imported.configuration
        assert own.feature_properties == imported.feature_properties
        assert own.left_out == imported.left_out
        assert selection or [*own.nodes] == [*imported.nodes]
        pd.testing.assert_frame_equal(
            *(
                result.nodes[[*own.nodes]].sort_values("id", ignore_index=True)
                for result in (own, imported)
            )
        )
