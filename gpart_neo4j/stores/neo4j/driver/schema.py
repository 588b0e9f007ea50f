"""A database's labels, relationship types, property keys and uniqueness constraints."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from neo4j.exceptions import Forbidden

from gpart_neo4j.errors import DatabaseError, unknown_name
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.checks import require_known
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection

_SEARCHED_FOR_HINTS = 1_000_000


class Uniqueness(NamedTuple):
    """A uniqueness constraint on a label of a NODE, or on a type of a RELATIONSHIP."""

    entity: str
    label: str
    properties: tuple[str, ...]


@dataclass(frozen=True)
class Schema:
    labels: tuple[str, ...]
    own_labels: tuple[str, ...]
    types: tuple[str, ...]
    property_keys: tuple[str, ...]
    """Every name that a property has ever had, on a node or a relationship."""
    unique_keys: tuple[tuple[str, str], ...]
    """The label and property of each uniqueness constraint on one node property."""
    relationship_keys: tuple[tuple[str, str], ...]
    """Likewise for relationships, with the type for the label."""
    relationship_count: int
    clustered: bool
    extra_labels: tuple[str, ...] = ()
    """The labels that `import` added to graphs that had labels of their own."""
    constraints: tuple[Uniqueness, ...] = ()
    """Every uniqueness constraint, with those on several properties."""
    node_count: int = 0
    """With gpart's own nodes."""

    @classmethod
    def read(cls, connection: Connection) -> "Schema":
        ((labels, types, property_keys, node_count, relationship_count, extra, editions),) = (
            connection.read(
                "RETURN COLLECT { CALL db.labels() YIELD label RETURN label },"
                " COLLECT { CALL db.relationshipTypes() YIELD relationshipType AS t RETURN t },"
                " COLLECT { CALL db.propertyKeys() YIELD propertyKey RETURN propertyKey },"
                " COUNT { () }, COUNT { ()-[]->() },"
                f" COLLECT {{ MATCH (r:{cypher.IMPORT_LABEL} {{isExtra: true}}) RETURN r.label }},"
                " COLLECT { CALL dbms.components() YIELD edition RETURN edition }"
            )
        )
        own = {*cypher.OWN_LABELS, *filter(cypher.is_own_label, labels)}
        constraints = _constraints(connection)
        keys = [(on, label, names[0]) for on, label, names in constraints if len(names) == 1]
        return cls(
            labels=tuple(sorted(set(labels) - own)),
            own_labels=tuple(sorted(own)),
            types=tuple(sorted(types)),
            property_keys=tuple(property_keys),
            unique_keys=tuple((a, b) for on, a, b in keys if on == "NODE" and a not in own),
            relationship_keys=tuple((a, b) for on, a, b in keys if on == "RELATIONSHIP"),
            relationship_count=relationship_count,
            clustered="community" not in editions and _hosts(connection) > 1,
            extra_labels=tuple(extra),
            constraints=tuple(constraints),
            node_count=node_count,
        )

    def key_rules(self, labels: tuple[str, ...] = (), key_property: str | None = None) -> KeyRules:
        """The key rules for nodes with `labels`: `key_property` if given, else the constraints."""
        if key_property:
            return KeyRules(((labels, key_property),))
        # An import's own label covers all of its nodes, so that one rule tells them apart.
        pairs = sorted(self.unique_keys, key=lambda pair: pair[0] not in self.extra_labels)
        return KeyRules.from_pairs(pair for pair in pairs if pair[0] in (labels or self.labels))

    def require_labels(self, names: Iterable[str]) -> None:
        require_known(names, self.labels, "no node has the label")

    def require_properties(self, names: Iterable[str], holder: str, hints: Iterable[str]) -> None:
        for name in names:
            if name not in self.property_keys:
                raise unknown_name(f"no {holder} has the property", name, hints)

    def property_hints(self, connection: Connection, *holders: str) -> Iterator[str]:
        """Names for a spelling hint, which are read only when one is made.

        `property_keys` would not do: it has those of gpart's own nodes too.
        """
        patterns = {
            "node": f"(n:!({cypher.any_of(self.own_labels)[1:]}))",
            "relationship": "()-[n]->()",
        }
        for holder in holders:
            yield from connection.value(
                f"MATCH {patterns[holder]} WITH n LIMIT {_SEARCHED_FOR_HINTS}"
                " UNWIND keys(n) AS name RETURN collect(DISTINCT name)"
            )


def _hosts(connection: Connection) -> int:
    query = "SHOW DATABASES YIELD name WHERE name = $name RETURN count(*)"
    return int(connection.value(query, name=connection.stored_name))


def _constraints(connection: Connection) -> list[Uniqueness]:
    try:
        found = connection.read(
            "SHOW CONSTRAINTS YIELD type, entityType, labelsOrTypes, properties"
            " WHERE type CONTAINS 'UNIQUENESS' OR type CONTAINS 'KEY'"
            " RETURN entityType, labelsOrTypes[0], properties"
        )
    except DatabaseError as error:
        if not isinstance(error.__cause__, Forbidden):
            raise
        return []  # An account may be allowed to read data but not the schema.
    return sorted(Uniqueness(entity, label, tuple(names)) for entity, label, names in found)
