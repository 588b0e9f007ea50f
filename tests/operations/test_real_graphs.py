"""Northwind, which has several labels with text, dates and gaps; and a knowledge graph."""

import csv
import os
from collections import Counter
from datetime import date

import pytest


def rows_of(folder, name):
    def typed(text):
        for kind in (int, float, lambda t: date.fromisoformat(t.removesuffix(" 00:00:00.000"))):
            try:
                return kind(text)
            except ValueError:
                continue
        return None if text == "NULL" else text

    with (folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [{k: typed(v) for k, v in row.items() if k and v} for row in csv.DictReader(file)]


@pytest.fixture
def northwind(db, data):
    folder = data / "northwind"
    for label in ("Product", "Customer", "Supplier", "Order"):
        db.rows(f"CREATE CONSTRAINT FOR (n:`{label}`) REQUIRE n.{label.lower()}ID IS UNIQUE")
        rows = rows_of(folder, f"{label.lower()}s")
        db.rows(f"UNWIND $rows AS row CREATE (n:`{label}`) SET n = row", rows=rows)
    db.rows(
        "UNWIND $rows AS row MATCH (p:Product {categoryID: row.categoryID}) SET p.category = row.categoryName",
        rows=[
            {"categoryID": r["categoryID"], "categoryName": r["categoryName"]}
            for r in rows_of(folder, "categories")
        ],
    )
    db.rows(
        "MATCH (p:Product), (s:Supplier {supplierID: p.supplierID}) CREATE (s)-[:SUPPLIES]->(p)"
    )
    db.rows(
        "MATCH (o:`Order`), (c:Customer {customerID: o.customerID}) CREATE (c)-[:PURCHASED]->(o)"
    )
    db.rows(
        "UNWIND $rows AS row MATCH (o:`Order` {orderID: row.orderID}), (p:Product {productID: row.productID})"
        " CREATE (o)-[:ORDERS]->(p)",
        rows=rows_of(folder, "order-details"),
    )
    return db


def test_a_products_category(gp, northwind):
    result = gp.classify(target_node_labels=["Product"], target_property="category", epochs=5)
    assert len(result.nodes) == 77
    assert "productName" in result.feature_properties
    assert not {"categoryID", "productID"} & set(result.feature_properties)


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
    key = "CASE WHEN {0}:Order THEN 'o' + {0}.orderID WHEN {0}:Product THEN 'p' + {0}.productID WHEN {0}:Supplier THEN 's' + {0}.supplierID ELSE {0}.customerID END"
    across_shards(gp, northwind, tmp_path, key.format("a"), key.format("b"))


@pytest.mark.skipif("GPART_SLOW_TESTS" not in os.environ, reason="set GPART_SLOW_TESTS to run it")
def test_fb15k_237_comes_back_from_its_shards(gp, db, data, tmp_path):
    gp.import_graph(source=data / "fb15k-237")
    across_shards(gp, db, tmp_path, "a.id", "b.id")
    db.rows("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS")
