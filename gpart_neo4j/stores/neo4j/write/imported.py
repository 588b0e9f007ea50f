"""How much of an import's tables the database already holds, going by keys, ends and types."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Graph, Indices, Integers, Mask, columns
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import Guard
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.read.reader import Neo4jReader
from gpart_neo4j.stores.neo4j.write.import_source import Source
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import NodeSelection, Request


@dataclass(frozen=True)
class Imported:
    """The stored counterparts of a source's nodes and edges."""

    source: Source
    nodes: KeyedNodes
    """For each row of the nodes, the stored node with its key and label. The id of none is -1."""
    has_edge: Mask
    """For each row of the edges, whether a stored relationship with its ends and type is left."""
    stored_nodes: int
    stored_edges: int
    """How many nodes have the source's labels, and how many relationships join those."""
    partial_types: frozenset[str]
    """The types for which the source has rows for at most half of the stored relationships."""

    @classmethod
    def read(cls, connection: Connection, guard: Guard, source: Source) -> "Imported":
        labels = tuple(dict.fromkeys(label for label, _ in source.labelling.constraints))
        request = Request(NodeSelection(labels), with_types=True, with_labels=labels)
        reader = Neo4jReader.open(connection, guard, request.inheriting())
        graph = materialize(reader)
        stored = KeyedNodes.read(connection, reader.ids, source.labelling.key_rules)
        position = _positions(source, stored, graph)
        found = np.flatnonzero(position >= 0)
        row = np.full(graph.num_nodes, -1)
        row[position[found]] = found
        nodes = replace(stored[position], ids=np.where(position >= 0, reader.ids[position], -1))
        nodes = replace(nodes, is_keyless=np.zeros(len(position), np.bool_))
        has_edge, partial = _stored_edges(source, graph, row)
        return cls(source, nodes, has_edge, graph.num_nodes, graph.num_relationships, partial)

    @classmethod
    def nothing(cls, source: Source) -> "Imported":
        """What a database holds in which no node has the source's labels."""
        ids = np.full(len(source.tables.nodes), -1)
        nodes = KeyedNodes(ids, source.labelling.key_rules, [], np.zeros(len(ids), np.bool_))
        return cls(source, nodes, np.zeros(len(source.type_code), np.bool_), 0, 0, frozenset())

    def ends(self, edges: Integers) -> tuple[KeyedNodes, KeyedNodes]:
        tables = self.source.tables
        return self.nodes[tables.source[edges]], self.nodes[tables.target[edges]]

    @property
    def has_node(self) -> Mask:
        return self.nodes.ids >= 0


def _positions(source: Source, stored: KeyedNodes, graph: Graph) -> Integers:
    """For each of the source's nodes, the stored one with its key under a shared label, or -1."""
    tables, (keys, *rule) = source.tables, stored.values
    if keys.dtype == object:  # Someone else's node may have any value as its key.
        keys = np.fromiter(map(columns.identity, keys), object, len(keys))
    position = np.full(len(tables.nodes), -1)
    for label, name in source.labelling.constraints:
        wanted = np.flatnonzero(
            (position < 0) & tables.is_keyed_by(name) & tables.labels.get(label, False)
        )
        if not len(wanted):
            continue
        has_key = rule[0] == tables.key_names.index(name) if rule else columns.present(keys)
        held = np.flatnonzero(graph.having(label) & has_key)
        row = pd.Index(tables.keys[wanted]).get_indexer(pd.Index(keys[held], tupleize_cols=False))
        position[wanted[row[row >= 0]]] = held[row >= 0]
        _require_same_type(source, label, name, wanted[position[wanted] < 0], keys[held[row < 0]])
    return position


def _require_same_type(
    source: Source, label: str, name: str, rows: Integers, stored: Column
) -> None:
    """Refuse missing `rows` whose keys are among the `stored` ones but for their type."""
    keys = source.tables.keys[rows]
    if not (len(keys) and len(stored)) or object not in (keys.dtype, stored.dtype):
        return
    spelled = {str(key): key for key in stored.tolist()}
    for row, key in zip(rows.tolist(), keys.tolist(), strict=True):
        if (twin := spelled.get(str(key))) is not None:
            target = f"n.{cypher.quote(name)}"
            way_out = (
                "One key that is no number makes all of a file's keys text. Correct it, or run "
                f"MATCH (n:{cypher.quote(label)}) SET {target} = toString({target})"
                if isinstance(key, str)
                else "Convert the stored keys, or give the file's keys their type"
            )
            raise UsageError(
                f"{source.tables.where_node(row)}: {name!r} is {columns.describe(key)}, but the "
                f"stored {label!r} has {columns.describe(twin)}, so the node would be imported "
                f"twice. {way_out}."
            )


def _stored_edges(source: Source, graph: Graph, row: Integers) -> tuple[Mask, frozenset[str]]:
    """`has_edge` and `partial_types` for `graph`. `row` is each of its nodes' row, or -1."""
    tables = source.tables
    has_edge, count = np.zeros(len(tables.source), np.bool_), len(tables.nodes)
    if graph.type_code is None or not graph.num_relationships:
        return has_edge, frozenset()
    pairs = tables.source.astype(np.int64) * count + tables.target
    start, end = row[graph.source], row[graph.target]
    stored_pairs = np.where((start >= 0) & (end >= 0), start * count + end, -1)
    stored, partial = _by_type(graph.type_names, graph.type_code), set()
    for name, wanted in _by_type(source.type_names, source.type_code).items():
        if name in stored:
            has_edge[wanted] = ~columns.surplus(pairs[wanted], stored_pairs[stored[name]])
            if 0 < 2 * has_edge[wanted].sum() <= len(stored[name]):
                partial.add(name)
    return has_edge, frozenset(partial)


def _by_type(names: tuple[str, ...], code: Indices) -> dict[str, Integers]:
    """The positions of each type's edges, ascending."""
    order = np.argsort(code, kind="stable")
    starts = np.searchsorted(code[order], range(len(names)))
    return dict(zip(names, np.split(order, starts)[1:], strict=True))
