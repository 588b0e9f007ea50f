"""Makes `database.json.gz`: a small database with every kind of result that gpart 0.1 records.

It runs only with gpart 0.1 (commit e1204a2), on an empty database that `GPart.connect` finds.
"""

import base64
import gzip
import json
from pathlib import Path

import neo4j
import numpy as np

from gpart_neo4j import GPart


def plain(value):
    if isinstance(value, neo4j.time.DateTime):
        return {"datetime": value.iso_format()}
    return {"bytes": base64.b64encode(value).decode()}


def main():
    rng = np.random.default_rng(0)
    truth = np.arange(240) % 3
    products = [
        {"sku": i, "x": (2 * np.eye(3)[y] + rng.normal(size=3)).round(3).tolist()}
        | ({"kind": "abc"[y]} if i % 4 else {})
        for i, y in enumerate(truth)
    ]
    source = rng.integers(240, size=700)
    links = np.c_[source, (source + rng.choice([3, 6, 9, 12, 15, 1], 700)) % 240].tolist()
    with GPart.connect() as gp:
        write = gp._store.connection.write
        write("CREATE CONSTRAINT FOR (p:Product) REQUIRE p.sku IS UNIQUE")
        write("UNWIND $rows AS row CREATE (p:Product) SET p = row", rows=products)
        write(
            "UNWIND $links AS l MATCH (a:Product {sku: l[0]}), (b:Product {sku: l[1]})"
            " CREATE (a)-[:WITH]->(b)",
            links=links,
        )
        write(
            "UNWIND range(0, 39) AS i CREATE (s:Shop {n: i}) WITH collect(s) AS all"
            " UNWIND range(0, 39) AS i WITH all[i] AS a, all[(i + 1) % 40] AS b"
            " CREATE (a)-[:NEAR]->(b)"
        )
        gp.partition(node_labels=["Product"], parts=4, write_property="part")
        query = "MATCH (n:Shop) WHERE n.n < 30 RETURN n"
        gp.partition(node_query=query, parts=2, write_property="zone")
        gp.classify(
            node_labels=["Product"],
            target_property="kind",
            quality="fast",
            hidden_size=12,
            write_property="guess",
            predicted_probability_property="p",
            model_name="kinds",
        )
        nodes = write("MATCH (n) RETURN id(n), labels(n), properties(n) ORDER BY id(n)")
        relationships = write("MATCH (a)-[r]->(b) RETURN id(a), type(r), id(b) ORDER BY id(r)")
    content = json.dumps({"nodes": nodes, "relationships": relationships}, default=plain)
    Path(__file__).with_name("database.json.gz").write_bytes(gzip.compress(content.encode()))


if __name__ == "__main__":
    main()
