"""Northwind, which has several labels with text, dates and gaps; a social network; and a knowledge graph."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.stores.files import layouts
from gpart_neo4j.stores.files.options import FileOptions

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def northwind(gp, db, data):
    gp.import_graph(source=data / "northwind", mapping=EXAMPLES / "northwind.toml")
    return db


def test_a_products_category_is_the_same_from_the_files_and_their_import(gp, northwind, data):
    files = GPart.from_files(data / "northwind", mapping=EXAMPLES / "northwind.toml")
    keys = {"target_node_labels": ["Product"], "target_property": "categoryID", "epochs": 5}
    own, result = (each.classify(**keys, method="sage", concurrency=1) for each in (files, gp))
    assert (len(result.nodes), result.node_count, result.relationship_count) == (77, 1035, 3139)
    assert "productName" in result.feature_properties
    assert "productID" not in result.feature_properties
    assert "PART_OF" not in result.relationship_types
    assert own.left_out[-len(result.left_out) :] == result.left_out
    assert sorted(own.nodes.to_numpy().tolist()) == sorted(result.nodes.to_numpy().tolist())


def test_ldbc_has_every_row_of_its_files(data):
    folder = data / "ldbc-snb"
    tables = layouts.read(folder, FileOptions(mapping=EXAMPLES / "ldbc-snb.toml"))
    rows = {own: len(own.read_bytes().splitlines()) - 1 for own in folder.glob("*/*.csv")}
    assert len(tables.nodes) == sum(n for own, n in rows.items() if own.name.count("_") == 2)
    assert len(tables.nodes) + len(tables.source) == sum(rows.values())
    (person,) = np.flatnonzero(tables.labels["Person"] & (tables.keys == 8796093022220))
    assert tables.nodes["speaks"][person].as_py() == ["es", "en"]
    neighbours = tables.target[tables.source == person]
    assert tables.keys[neighbours[tables.labels["City"][neighbours]]].tolist() == [1073]


def test_a_customers_country_follows_from_where_the_orders_go(gp, northwind):
    result = gp.classify(target_node_labels=["Customer"], target_property="country")
    assert list(result.nodes.columns) == ["customerID", "predictedClass", "predictedProbability"]
    assert result.metrics["test"]["accuracy"] > 0.7 > result.metrics["test"]["baseline_accuracy"]


def across_shards(gp, db, folder, source_key, target_key):
    """Each relationship at its source's home, with its target on the shard that its proxy names."""
    query = f"MATCH (a:!GPartProxy)-[r]->(b) RETURN {source_key}, type(r), {target_key}, coalesce(b.gpartShard, $here)"
    expected = Counter(tuple(row[:3]) for row in db.rows(query, here=0))
    gp.partition(parts=2, write_property="part")
    gp.shard_export(folder=folder, partition_property="part")
    assert gp.shard_verify(folder=folder).differences == []
    steps, owned = [], []
    for shard in range(2):
        db.rows("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS")
        db.clear()
        gp.shard_load(folder=folder, shard=shard)
        assert gp.shard_verify(folder=folder, shard=shard).differences == []
        steps += db.rows(query, here=shard)
        owned.append(
            set(db.value(f"MATCH (b) WHERE NOT b:GPartProxy RETURN collect({target_key})"))
        )
    assert Counter((a, kind, b) for a, kind, b, home in steps if b in owned[home]) == expected


def test_northwind_comes_back_from_its_shards(gp, northwind, tmp_path):
    key = "CASE WHEN {0}:Order THEN 'o' + {0}.orderID WHEN {0}:Product THEN 'p' + {0}.productID WHEN {0}:Category THEN 'c' + {0}.categoryID WHEN {0}:Supplier THEN 's' + {0}.supplierID ELSE {0}.customerID END"
    across_shards(gp, northwind, tmp_path, key.format("a"), key.format("b"))


@pytest.mark.skipif("GPART_SLOW_TESTS" not in os.environ, reason="set GPART_SLOW_TESTS to run it")
def test_fb15k_237_comes_back_from_its_shards(gp, db, data, tmp_path):
    gp.import_graph(source=data / "fb15k-237")
    across_shards(gp, db, tmp_path, "a.id", "b.id")
    db.rows("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS")
