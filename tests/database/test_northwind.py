"""A graph of several labels, with text, dates and gaps, and nothing but the target named."""

import csv
from datetime import date

import pytest

pytestmark = pytest.mark.one_server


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
    result = gp.classify(target_node_labels=["Product"], target_property="category")
    assert len(result.nodes) == 77
    assert "productName" in result.feature_properties
    assert not {"categoryID", "productID"} & set(result.feature_properties)


def test_a_customers_country_follows_from_where_the_orders_go(gp, northwind):
    result = gp.classify(target_node_labels=["Customer"], target_property="country")
    assert list(result.nodes.columns) == ["customerID", "predictedClass", "predictedProbability"]
    assert result.metrics["test"]["accuracy"] > 0.7 > result.metrics["test"]["baseline_accuracy"]
