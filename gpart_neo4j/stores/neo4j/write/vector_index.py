"""Neo4j's vector indexes on a written property. A `GPartIndex` node marks each that gpart made."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from neo4j.exceptions import Forbidden, Neo4jError

from gpart_neo4j.errors import DatabaseError, UsageError
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.read.labels import LabelSet
from gpart_neo4j.stores.results import VectorFormat

_LOCK_SECONDS = 30
_POPULATION_SECONDS = 24 * 3600
_MARK = f"(i:{cypher.INDEX_LABEL} {{name: $name, label: $label, property: $property}})"


class VectorIndex(NamedTuple):
    name: str
    label: str
    property: str


class StoredIndex(NamedTuple):
    """A vector index of the database. Recent servers allow several labels."""

    name: str
    labels: Sequence[str]
    dimensions: int | None


def plan(
    connection: Connection, name: str, vectors: VectorFormat, label_sets: Collection[LabelSet]
) -> list[VectorIndex]:
    """The indexes to create on the property `name`, for nodes with these labels.

    It refuses if one cannot be created, or if an index would silently skip the new vectors.
    """
    in_use = set().union(*label_sets)
    stored = [own for own in stored_on(connection, name) if in_use & {*own.labels}]
    for own in stored:
        if own.dimensions not in (None, vectors.dimensions):
            raise UsageError(
                f"the vector index {own.name!r} on {name!r} has {own.dimensions} dimensions, and "
                f"would skip vectors of {vectors.dimensions}. Set `dimensions` to that, choose "
                "another `write_property`, or drop the index."
            )
    if not vectors.index:
        return []
    planned = []
    for index in _wanted(name, vectors, label_sets):
        existing = [own.name for own in stored if index.label in own.labels]
        if not existing:
            _change_schema(connection, _definition(index, vectors.dimensions), commits=False)
            planned.append(index)
        elif vectors.index is not True and index.name not in existing:
            raise UsageError(
                f"{name!r} on :{index.label} already has the vector index {existing[0]!r}, which "
                "will cover the new vectors. Give that name as `vector_index`, or drop it."
            )
    return planned


def create(connection: Connection, indexes: Sequence[VectorIndex], dimensions: int) -> None:
    """Create the indexes, and wait until they answer queries."""
    for index in indexes:
        # First, so that a killed run leaves no index that a removal would not know of.
        connection.write(f"MERGE {_MARK} SET i.formatVersion = 1", **index._asdict())
        try:
            _change_schema(connection, _definition(index, dimensions))
        except DatabaseError:
            connection.write(f"MATCH {_MARK} DETACH DELETE i", **index._asdict())
            raise
    for index in indexes:
        connection.read(
            "CALL db.awaitIndex($name, $seconds)", name=index.name, seconds=_POPULATION_SECONDS
        )


def drop_own(connection: Connection, name: str) -> None:
    """Drop the indexes that gpart created on the property `name`."""
    marks = connection.read(
        f"MATCH (i:{cypher.INDEX_LABEL} {{property: $name}}) RETURN i.name, i.label, i.property",
        name=name,
    )
    for index in map(VectorIndex._make, marks):
        if any(own[:2] == (index.name, [index.label]) for own in stored_on(connection, name)):
            _change_schema(connection, f"DROP INDEX {cypher.quote(index.name)} IF EXISTS")
        connection.write(f"MATCH {_MARK} DETACH DELETE i", **index._asdict())


def _wanted(
    name: str, vectors: VectorFormat, label_sets: Collection[LabelSet]
) -> list[VectorIndex]:
    """One index on a label that all the nodes have, or else one for each of enough labels."""
    if not all(label_sets):
        raise UsageError(
            "a `vector_index` needs a label, and some of the nodes have none. Select the others "
            "with `target_node_labels`."
        )
    left, labels = [*label_sets], []
    while left:
        counts = {label: sum(label in own for own in left) for own in left for label in own}
        labels.append(min(counts, key=lambda own: (-counts[own], own not in vectors.labels, own)))
        left = [own for own in left if labels[-1] not in own]
    if isinstance(vectors.index, bool):
        return [VectorIndex(f"{label}_{name}", label, name) for label in labels]
    if len(labels) > 1:
        raise UsageError(
            f"a vector index covers one label, but the nodes have {', '.join(map(repr, labels))}. "
            "Choose one with `target_node_labels`, or set `vector_index` to true for one on each."
        )
    return [VectorIndex(vectors.index, labels[0], name)]


def stored_on(connection: Connection, name: str) -> list[StoredIndex]:
    """The vector indexes on the node property `name`, whoever made them."""
    try:
        found = connection.read(
            "SHOW VECTOR INDEXES YIELD name, entityType, labelsOrTypes, properties, options"
            " WHERE entityType = 'NODE' AND properties[0] = $property"
            " RETURN name, labelsOrTypes, options.indexConfig['vector.dimensions']",
            property=name,
        )
    except DatabaseError as error:
        if not isinstance(error.__cause__, Forbidden):
            raise
        return []  # An account may be allowed to write data but not to see the schema.
    return [*map(StoredIndex._make, found)]


def _definition(index: VectorIndex, dimensions: int) -> str:
    name, label, stored = map(cypher.quote, index)
    return (
        f"CREATE VECTOR INDEX {name} FOR (n:{label}) ON n.{stored} OPTIONS {{indexConfig:"
        f" {{`vector.dimensions`: {dimensions}, `vector.similarity_function`: 'cosine'}}}}"
    )


def _change_schema(connection: Connection, statement: str, commits: bool = True) -> None:
    """Run a statement, or only try it.

    It waits for every transaction that uses the label, and a procedure's caller may be one that
    waits in turn. So there is a time limit.
    """
    try:
        with connection.session(write=True) as session:
            tx = session.begin_transaction(timeout=_LOCK_SECONDS)
            rows(tx, statement)
            tx.commit() if commits else tx.rollback()
    except DatabaseError as error:
        cause = error.__cause__
        if not isinstance(cause, Neo4jError):
            raise
        hint = (
            " An open transaction uses the label. Make the call in a query of its own."
            if ".Transaction." in str(cause.code)
            else ""
        )
        raise DatabaseError(f"the vector index could not be changed. {error}{hint}") from error
