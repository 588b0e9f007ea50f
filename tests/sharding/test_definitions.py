"""Constraints that only Enterprise has, in the form in which it lists them."""

import pytest

from gpart_neo4j import GPartError
from gpart_neo4j.stores.neo4j.write import definitions
from gpart_neo4j.stores.neo4j.write.definitions import Definition


def owned_by_a_graph_type(name, kind, properties, entity="NODE"):
    return {
        "name": name,
        "type": kind,
        "entityType": entity,
        "labelsOrTypes": ["A`"],
        "properties": properties,
        "propertyType": "INTEGER",
        "createStatement": None,
    }


def test_a_constraint_without_a_statement_gets_one_or_is_named():
    found, left_out = definitions.from_rows(
        [
            owned_by_a_graph_type("a", "NODE_PROPERTY_EXISTENCE", ["x"]),
            owned_by_a_graph_type("b", "RELATIONSHIP_PROPERTY_TYPE", ["x"], "RELATIONSHIP"),
            owned_by_a_graph_type("c", "NODE_KEY", ["x", "y"]),
            owned_by_a_graph_type("d", "NODE_LABEL_EXISTENCE", None),
        ]
    )
    assert [each.create.removeprefix("CREATE CONSTRAINT ") for each in found] == [
        "`a` IF NOT EXISTS FOR (n:`A```) REQUIRE (n.`x`) IS NOT NULL",
        "`b` IF NOT EXISTS FOR ()-[r:`A```]-() REQUIRE (r.`x`) IS :: INTEGER",
        "`c` IF NOT EXISTS FOR (n:`A```) REQUIRE (n.`x`, n.`y`) IS KEY",
    ]
    assert list(left_out) == ["d"]


@pytest.mark.parametrize(
    ("label", "demand", "kept"),
    [
        ("A", "(n.`id`) IS NODE KEY", "(n.`id`) IS KEY"),
        ("A", "(n.`id`) IS NOT NULL", "(n.`id`) IS NOT NULL"),
        ("A", "(n.`name`) IS NOT NULL", None),
        ("B", "(n.`name`) IS NOT NULL", "(n.`name`) IS NOT NULL"),
        ("A", "(n.`id`, n.`name`) IS KEY", "(n.`id`, n.`name`) IS UNIQUE"),
        ("A", "(n.`name`) IS :: STRING", "(n.`name`) IS :: STRING"),
    ],
)
def test_only_what_a_proxy_breaks_is_weakened(label, demand, kept):
    source = Definition.parse(f"CREATE CONSTRAINT `c` FOR (n:`{label}`) REQUIRE {demand}")
    found, left_out = definitions.compatible_with_proxies([source], {("A", "id")})
    assert [each.body.partition("REQUIRE ")[2] for each in found] == [kept] * bool(kept)
    assert bool(left_out) == (found != [source])


def test_indexes_differ_only_in_the_options_that_both_list():
    def index(options):
        return Definition.parse(
            f"CREATE VECTOR INDEX `v` FOR (n:`A`) ON (n.`v`) OPTIONS {{indexConfig: {{{options}}}}}"
        )

    ours = index("`vector.dimensions`: 3,`vector.quantization.enabled`: true")
    assert ours.is_among([index("`vector.dimensions`: 3,`vector.quantization.type`: 'BINARY'")])
    assert not ours.is_among([index("`vector.dimensions`: 4")])


def test_a_manifest_cannot_hold_other_cypher():
    with pytest.raises(GPartError, match="no constraint or index"):
        Definition.parse("MATCH (n) DETACH DELETE n")
