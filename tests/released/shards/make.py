"""Made the files beside it. It runs only with gpart 0.1 (commit e1204a2), on an empty database.

export/             the export, in two shards
source.cypher       the graph that it was made from, with the keys that the export added
loaded.cypher       shard 0 as 0.1 loaded it, with its `GPartShard` record
"""

from pathlib import Path

from gpart_neo4j import GPart
from gpart_neo4j.stores.neo4j.driver.address import Address
from gpart_neo4j.stores.neo4j.driver.connection import Connection

HERE = Path(__file__).parent
SCHEMA = [
    "CREATE CONSTRAINT person_id FOR (n:Person) REQUIRE n.id IS UNIQUE",
    "CREATE CONSTRAINT tag_name FOR (n:Tag) REQUIRE n.name IS UNIQUE",
    "CREATE CONSTRAINT event_at FOR (n:Event) REQUIRE n.at IS UNIQUE",
    "CREATE INDEX person_name FOR (n:Person) ON (n.name)",
]
GRAPH = """
UNWIND range(0, 7) AS i CREATE (p:Person {id: i, name: 'p' + i}) WITH collect(p) AS people
CREATE (x:Tag {name: 'x', rank: 1.0})-[:ISA]->(:Tag {name: 'y'})
FOREACH (pair IN [[0, 1], [1, 2], [2, 3], [3, 0], [4, 5], [5, 6], [6, 7], [7, 4], [3, 4], [7, 0]] |
  FOREACH (a IN [people[pair[0]]] | FOREACH (b IN [people[pair[1]]] | CREATE (a)-[:KNOWS]->(b))))
FOREACH (p IN people | CREATE (p)-[:LIKES]->(x))
FOREACH (p IN [people[1], people[5]] |
  SET p:Author, p.born = date('0987-03-02'), p.wakes = time('06:30:00.000000007-03:30'),
    p.sleeps = localtime('00:00'), p.joined = localdatetime('2024-02-29T01:02:03.12'),
    p.waited = duration({months: 14, days: -3, seconds: -1, nanoseconds: 5}),
    p.home = point({latitude: 50.1, longitude: 8.6}), p.desk = point({x: 1.5, y: -2, z: 1e-9}),
    p.seen = [datetime('2024-01-01T00:00Z'), datetime('2024-01-01T00:00Z[UTC]'),
      datetime('2024-01-01T00:00+05:45'), datetime('2024-01-01T00:00-03:30'),
      datetime('2023-10-29T02:30+01:00[Europe/Berlin]'), datetime('2050-07-01T12:00[Europe/Berlin]'),
      datetime('1880-01-01T12:00[America/New_York]')],
    p.landed = datetime('2024-01-15T12:00[America/St_Johns]')
  CREATE (p)-[:WROTE {at: datetime('2024-07-15T12:00[America/St_Johns]')}]->(:Note {text: 'a "b"'})
  CREATE (p)-[:ATTENDED]->(:Event {at: datetime({year: 2020 + p.id, timezone: 'America/St_Johns'})}))
"""  # noqa: E501  A query reads best unbroken.
FUNCTIONS = {
    "DATE": "date",
    "ZONED TIME": "time",
    "LOCAL TIME": "localtime",
    "ZONED DATETIME": "datetime",
    "LOCAL DATETIME": "localdatetime",
    "DURATION": "duration",
}
SPELT = "[k IN keys(e) | [k, valueType(e[k]), toStringList([] + e[k])]]"


def literal(value_type, texts):
    kind = value_type.removeprefix("LIST<").partition(" NOT NULL")[0]
    if kind in FUNCTIONS:
        # Cypher reads no offset that has seconds, and the zone implies it.
        texts = [f"{FUNCTIONS[kind]}({text.replace('-04:56:02', '')!r})" for text in texts]
    elif kind == "STRING":
        texts = list(map(repr, texts))
    return f"[{', '.join(texts)}]" if value_type.startswith("LIST") else texts[0]


def properties(spelt):
    return "{" + ", ".join(f"{name}: {literal(*rest)}" for name, *rest in sorted(spelt)) + "}"


def dump(db, name):
    nodes = db.read(f"MATCH (e) WHERE NOT e:GPartResult RETURN id(e), labels(e), {SPELT}")
    links = db.read(f"MATCH (a)-[e]->(b) RETURN id(a), type(e), id(b), {SPELT}")
    lines = [f"CREATE (n{i}:{':'.join(labels)} {properties(p)})" for i, labels, p in nodes]
    lines += [f"CREATE (n{a})-[:{kind} {properties(p)}]->(n{b})" for a, kind, b, p in links]
    (HERE / name).write_text(";\n".join([*SCHEMA, "\n".join(lines)]) + ";\n", "utf-8")


def clear(db):
    db.write("MATCH (n) DETACH DELETE n")
    for statement in SCHEMA:
        db.write("DROP {1} {2}".format(*statement.split()))


if __name__ == "__main__":
    db = Connection.open(Address.resolve(None))
    for statement in [*SCHEMA, GRAPH]:
        db.write(statement)
    with GPart.connect() as gp:
        gp.partition(parts=2, replicate_labels=["Tag"], write_property="part", concurrency=1)
        gp.shard_export(folder=HERE / "export", partition_property="part")
        dump(db, "source.cypher")
        clear(db)
        gp.shard_load(folder=HERE / "export", shard=0)
        dump(db, "loaded.cypher")
    clear(db)
    db.close()
