"""A database that holds one shard, and the changes that bring it to an export's state."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from neo4j.exceptions import ConstraintError

from gpart_neo4j.errors import DatabaseError, GPartError
from gpart_neo4j.graph import Integers
from gpart_neo4j.graph.batches import Nodes, Relationships
from gpart_neo4j.graph.entities import MARK_LABELS
from gpart_neo4j.graph.keys import GENERATED_KEYS, KeyRules
from gpart_neo4j.stores.neo4j.driver import values
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes, key_expressions
from gpart_neo4j.stores.neo4j.write import creation
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter
from gpart_neo4j.stores.request import NodeSelection


def node_ids(connection: Connection) -> Integers:
    """The ids of a shard's nodes, with its proxies and replicas but without gpart's records."""
    schema = Schema.read(connection)
    own = tuple(set(schema.own_labels) - MARK_LABELS)
    return nodes.select(connection, replace(schema, own_labels=own), NodeSelection())


def read_keys(connection: Connection, ids: Integers, rule_sets: Iterable[KeyRules]) -> KeyedNodes:
    """Read the keys that a write will check, under the rules of any of several exports."""
    keys = reduce(or_, [*rule_sets, GENERATED_KEYS])
    return KeyedNodes.read(connection, ids, keys, as_text=True)


class ShardWriter:
    """Changes a shard's nodes and relationships. Each changes whole, in one transaction.

    A row is a position among the export's nodes. `position` gives the `held` node of each, or -1.
    """

    def __init__(
        self,
        writer: BatchWriter,
        held: KeyedNodes,
        position: Integers,
        require_as_read: Callable[[Transaction, Integers, bool], None],
    ) -> None:
        """`require_as_read` gets the ids that a batch will replace, and whether they are nodes."""
        self._writer, self._held, self._require_as_read = writer, held, require_as_read
        self._nodes = KeyedNodes(
            np.append(held.ids, -1)[position],
            held.keys,
            [np.append(column.astype(object), np.array(None))[position] for column in held.values],
            np.zeros(len(position), np.bool_),
            held.as_text,
        )

    def delete_relationships(self, ids: Integers, sources: Integers, targets: Integers) -> None:
        """Delete relationships by id. Their ends are given as positions among the held nodes."""
        self._write_all(
            "MATCH ()-[r]->() WHERE id(r) = $ids[i] AND startNode(r) = a AND endNode(r) = b"
            " DELETE r",
            {"a": self._held[sources], "b": self._held[targets]},
            lambda batch: {"ids": ids[batch].tolist()},
            check=self._checking(ids, are_nodes=False),
        )

    def delete_nodes(self, positions: Integers) -> None:
        held = self._held[positions]
        # Without DETACH, so that a relationship which someone has just added is not lost.
        self._write_all("DELETE n", {"n": held}, check=self._checking(held.ids, are_nodes=True))

    def put_nodes(self, nodes: Nodes, rows: Integers, are_new: bool) -> None:
        """Create the nodes, or replace the labels and properties of those that are there."""
        # No constraint binds a node without labels, so a batch can swap unique values. The
        # properties go too, since SET skips a value that it takes for equal, as -0.0 is to 0.0.
        strip = (
            "REMOVE n:$(labels(n)) SET n = {} WITH collect({i: i, n: n}) AS bare"
            " UNWIND bare AS row WITH row.i AS i, row.n AS n"
        )
        labels, properties = nodes.label_lists(), values.SetProperties("n", nodes.properties.maps())
        returned = ["$rows[i]", "id(n)", *key_expressions(self._nodes.keys, as_text=True)]
        found = self._writer.write(
            "Writing",
            f"{'CREATE (n)' if are_new else strip} {properties.clause} {creation.SET_LABELS}",
            len(rows),
            {} if are_new else {"n": self._nodes[rows]},
            lambda batch: {
                "rows": rows[batch].tolist(),
                "labels": labels[batch],
                **properties.parameters(batch),
            },
            returns=", ".join(f"collect({value}) AS c{i}" for i, value in enumerate(returned)),
            **({} if are_new else {"check": self._checking(self._nodes.ids[rows], are_nodes=True)}),
        )
        _require_reached(sum(len(written[0]) for written in found), len(rows))
        for written, ids, *keys in found:
            self._nodes.ids[written] = ids
            for column, held in zip(self._nodes.values, keys, strict=True):
                column[written] = np.fromiter(held, object, len(held))

    def create_relationships(
        self, relationships: Relationships, source_rows: Integers, target_rows: Integers
    ) -> None:
        types = relationships.type_list()
        properties = values.SetProperties("r", relationships.properties.maps())
        ends = self._nodes[source_rows], self._nodes[target_rows]
        created = creation.create_relationships(self._writer, "Writing", ends, types, properties)
        _require_reached(created, len(types))

    def _checking(self, ids: Integers, are_nodes: bool) -> Any:
        return lambda tx, batch: self._require_as_read(tx, ids[batch], are_nodes)

    def _write_all(
        self, clause: str, matched: Mapping[str, KeyedNodes], *parameters: Any, **keys: Any
    ) -> None:
        count = len(next(iter(matched.values())).ids)
        found = self._writer.write("Writing", clause, count, matched, *parameters, **keys)
        _require_reached(sum(reached for (reached,) in found), count)


def breaks_a_constraint(error: DatabaseError) -> bool:
    return isinstance(error.__cause__, ConstraintError)


def _require_reached(reached: int, count: int) -> None:
    if reached < count:
        raise GPartError("nodes or relationships were deleted during the load. Run it again.")
