"""What a query can reach, as worked out from the plans of each server."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j import RefusedError
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.reach import footprints, reach_of, text
from gpart_neo4j.stores.neo4j.reach.plan import reach_of_plan
from gpart_neo4j.stores.neo4j.reach.query_text import QueryText, with_parameters

START = "MATCH (a:Person {n: $n})"
# On a path of twenty people, from number 3: the nodes that are looked up, and those expanded.
REACHES = {
    f"{START} RETURN a.name": ({3}, set()),
    "MATCH (a:Person {n: 5})-->(b) RETURN b": ({5}, {5}),
    "MATCH (b)<-[:KNOWS]-(a) WHERE a.name = 'p3' RETURN b": ({3}, {3}),
    "UNWIND [$n, 9] AS n MATCH (a:Person {n: n + 1}) RETURN a": ({4, 10}, set()),
    f"{START}-[:KNOWS*1..3]->(b) RETURN b.name": ({3}, {3, 4, 5}),
    f"{START}--(b WHERE b.n > $n)--(c) RETURN c": ({3}, {3, 4}),
    f"{START}--(b) WITH b ORDER BY b.n LIMIT 1 MATCH (b)--(c) RETURN c": ({3}, {2, 3}),
    f"{START}-->(b) WITH collect({{of: b}})[0].of AS c MATCH (c)-->(d) RETURN d": ({3}, {3, 4}),
    f"{START}-->(`b c`) RETURN COUNT {{ (`b c`)-[:`no such`]->() }}": ({3}, {3, 4}),
    f"{START} RETURN CASE WHEN a.n > 0 THEN [(a)<--()<--(c) | c.n] END": ({3}, {2, 3}),
    f"{START}(()-->()-->()){{1,2}}(b) RETURN b": ({3}, {3, 4, 5, 6}),
    f"{START}, (b:Person {{n: 6}}) RETURN shortestPath((a)-[*..2]->(b))": ({3, 6}, {3, 6}),
    f"{START}, (b:Person {{n: 9}}), p = shortestPath((a)-[*]->(b)) RETURN p": (
        {3, 9},
        {3, 4, 5, 7, 8, 9},
    ),
}


@pytest.mark.every_server
@pytest.mark.lane("shards")
def test_a_call_s_footprint_is_what_it_looks_up_and_expands(db):
    db.create([(i, i + 1) for i in range(19)], name=[f"p{i}" for i in range(20)])
    db.rows("CREATE CONSTRAINT FOR (p:Person) REQUIRE p.n IS UNIQUE")
    connection, number = Connection(db.driver), dict(db.rows("MATCH (p) RETURN id(p), p.n"))
    for query, expected in REACHES.items():
        (found,) = footprints(connection, reach_of(connection, query, {"n": 3}), [{"n": 3}])
        expanded = {number[node] for _, nodes in found.expansions for node in nodes}
        assert ({number[node] for node in found.nodes}, expanded) == expected, query


PATH = "MATCH p = (a:Person)-[r:KNOWS]->(b)"
BY_ID = [
    "RETURN a.n ORDER BY p",
    "WHERE startNode(r) < endNode(r) RETURN a.n",
    "RETURN a.n ORDER BY CASE WHEN a.n > 1 THEN [a] ELSE nodes(p) END",
    "WITH {of: a} AS m RETURN m ORDER BY m.of",
    "WITH collect(a) AS all UNWIND all AS one RETURN max(one)",
    "RETURN [x IN nodes(p) WHERE x > a | x.n]",
    "RETURN CASE WHEN a.n > 0 THEN COLLECT { MATCH (a)--(y) RETURN y.n ORDER BY y LIMIT 1 } END",
]
ITERATED = [
    "RETURN reduce(seen = [a], i IN [1, 2] | reduce(s = [], x IN seen | s + [(x)--(y) | y]))",
    "RETURN reduce(last = a, i IN [1, 2] | head([(last)-->(y) | y]))",
]
HARMLESS = [
    "RETURN a.n ORDER BY a[$key], length(p), startNode(r).n, [x IN nodes(p) | x.n], a = b",
    "WITH head(collect({of: a, at: r.at})) AS m RETURN m ORDER BY m.at, m.of.n",
    "RETURN a.n AS a ORDER BY a",
    "RETURN reduce(sum = 0, x IN nodes(p) | sum + x.n + COUNT { (x)-->() })",
    "WHERE a.n IN COLLECT { MATCH (c:Person) RETURN c.n } UNWIND [1, 2] AS unused RETURN a.n",
]


@pytest.mark.every_server
def test_an_order_by_id_and_a_pattern_that_feeds_itself_are_refused_and_their_likes_are_not(db):
    connection = Connection(db.driver)
    for endings, reason in [(BY_ID, "by their ids"), (ITERATED, "each round")]:
        for ending in endings:
            with pytest.raises(RefusedError, match=reason):
                reach_of(connection, f"{PATH} {ending}", {})
    for ending in HARMLESS:
        assert reach_of(connection, f"{PATH} {ending}", {"key": "n"}).scans


def test_an_interpolated_string_may_only_name_values():
    assert QueryText("""RETURN s"{a.name}", '{id(a)}'""").parameters == frozenset()
    with pytest.raises(RefusedError, match="interpolated"):
        QueryText('RETURN s"{COUNT { (a)--() }}"')


def test_an_unknown_operator_is_refused():
    plan = {"operatorType": "Teleport@neo4j", "identifiers": [], "args": {}}
    with pytest.raises(RefusedError, match="Teleport"):
        reach_of_plan(plan, QueryText("RETURN 1"))


@given(st.text(min_size=1).filter(lambda name: "\\" not in name))
def test_a_masked_name_is_one_word_and_comes_back_whole(name):
    masked = text.mask(f"(n:{cypher.quote(name)}) // {name!r}")
    assert text.unmask_name(text.parse(r"\(n:(\w+)\)", masked)[1]) == name


@given(st.text(), st.integers(0, 10**17))
def test_literals_become_parameters_but_bounds_names_and_comments_do_not(string, number):
    spelt = string.replace("\\", "\\\\").replace("'", "\\'")
    fixed = "MATCH (`n 1`)-[*1..3]-(m2)(()--()){1,2} /* '4' */ RETURN $5 LIMIT 6"
    general, literals = with_parameters(f"WITH '{spelt}' AS a, {number} AS b {fixed}")
    assert list(literals.values()) == [string, number]
    assert general.endswith(fixed)
