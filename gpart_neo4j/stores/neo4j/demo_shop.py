"""The Cypher of `gpart demo shards`: a generated shop, its application's queries, and a change."""

NUM_CUSTOMERS = 600
SAMPLED = range(1, NUM_CUSTOMERS, 58)
"""The customers in the workload's sample parameters."""
WELL_TRAVELLED = range(14, NUM_CUSTOMERS, 14)
"""Other customers, who know someone in another town."""

# Customers live in 12 towns. They mostly know people, and buy products, from their own town.
# Multiplying by primes scatters the choices, and gives the same graph every time.
SETUP = [
    *(
        f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.id IS UNIQUE"
        for label in ("Category", "Customer", "Order", "Product")
    ),
    """WITH ['books', 'garden', 'kitchen', 'music', 'sport'] AS names
    UNWIND range(0, 4) AS i CREATE (:Category {id: i, name: names[i]})""",
    """UNWIND range(0, 239) AS i MATCH (c:Category {id: i % 5})
    CREATE (:Product {id: i, name: c.name + ' item ' + i, price: 5 + i * 37 % 90})-[:IN]->(c)""",
    f"""WITH ['Ada', 'Bo', 'Cem', 'Dara', 'Eli', 'Fay', 'Gil'] AS names
    UNWIND range(0, {NUM_CUSTOMERS - 1}) AS i
    CREATE (:Customer {{id: i, name: names[i % 7] + ' ' + i, town: i % 12}})""",
    f"""MATCH (a:Customer) UNWIND [1, 2, 3] AS k
    WITH a, CASE WHEN k = 1 AND a.id % 7 = 0 THEN 1 + a.id % 11 ELSE 0 END + 12 * k * k AS step
    MATCH (b:Customer {{id: (a.id + step) % {NUM_CUSTOMERS}}}) CREATE (a)-[:KNOWS]->(b)""",
    """MATCH (c:Customer) UNWIND [0, 1] AS k
    CREATE (c)-[:PLACED]->(:Order {
      id: 2 * c.id + k, day: date('2026-01-01') + duration({days: (c.id * 31 + k * 97) % 365})
    })""",
    """MATCH (c:Customer)-[:PLACED]->(o) UNWIND [1, 2] AS k
    WITH o, k, (c.town + CASE WHEN k = 1 AND o.id % 19 = 0 THEN o.id ELSE 0 END) % 12 AS town
    MATCH (p:Product {id: town + 12 * ((o.id / 24 * 7 + o.id % 2 * 3 + k * 11) % 20)})
    CREATE (o)-[:CONTAINS {quantity: 1 + (o.id + k) % 3}]->(p)""",
]

ORDERS = """\
MATCH (:Customer {id: $id})-[:PLACED]->(o)-[line:CONTAINS]->(p)
RETURN o.day AS day, sum(line.quantity * p.price) AS total ORDER BY day"""

TASTES = """\
MATCH (:Customer {id: $id})-[:PLACED]->()-[:CONTAINS]->()-[:IN]->(c:Category)
RETURN c.name AS category, count(*) AS items ORDER BY items DESC, category LIMIT 2"""

SUGGESTIONS = """\
MATCH (:Customer {id: $id})-[:KNOWS]-()-[:PLACED]->()-[:CONTAINS]->(p)
RETURN p.name AS product, count(*) AS bought ORDER BY bought DESC, product LIMIT 2"""

FREQUENCIES = {ORDERS: 10, TASTES: 3, SUGGESTIONS: 1}

WRITE = "MATCH (c:Customer {id: $id}) SET c.name = 'Zed'"

NEW_ORDER = """\
MATCH (c:Customer {id: $id}), (p:Product {id: c.town})
CREATE (c)-[:PLACED]->(o:Order {id: -1, day: date('2026-12-31')})
CREATE (o)-[:CONTAINS {quantity: 9}]->(p)"""
