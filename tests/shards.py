"""What the tests of shards share."""

from collections import Counter
from dataclasses import replace

from gpart_neo4j.stores.neo4j.driver.commits import last_commit
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema

_IS_DATA = (
    "none(l IN labels(e) WHERE l STARTS WITH 'GPart' AND NOT l IN ['GPartProxy', 'GPartReplica'])"
)
_SPELT = "[k IN keys(e) | [k, valueType(e[k]), toStringList([] + e[k])]]"


def spelt_contents(db):
    """All but gpart's records, with each value's type and text as the server gives them."""
    found = db.rows(f"MATCH (e) WHERE {_IS_DATA} RETURN id(e), labels(e), {_SPELT}")
    nodes = {n: repr((sorted(labels), sorted(spelt))) for n, labels, spelt in found}
    links = db.rows(f"MATCH (a)-[e]->(b) RETURN id(a), type(e), id(b), {_SPELT}")
    return Counter(nodes.values()) + Counter(
        (nodes[a], name, nodes[b], repr(sorted(spelt))) for a, name, b, spelt in links
    )


def schema_names(db):
    query = "SHOW INDEXES YIELD name, type WHERE type <> 'LOOKUP' RETURN name ORDER BY name"
    return [name for (name,) in db.rows(query)]


def commits(databases):
    return [last_commit(Connection(each.driver)) for each in databases]


def empty(db):
    db.clear()
    for name in schema_names(db):
        db.rows(f"DROP INDEX `{name}`")


def as_cluster(monkeypatch):
    read = Schema.read
    monkeypatch.setattr(
        Schema, "read", lambda connection: replace(read(connection), clustered=True)
    )
