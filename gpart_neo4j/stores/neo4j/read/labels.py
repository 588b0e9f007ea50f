"""Which labels nodes have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from gpart_neo4j.graph import Indices, Integers, Mask
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes

LabelSet = tuple[str, ...]
"""The labels of one node, sorted."""


@dataclass(frozen=True)
class NodeLabels:
    """The combinations of labels that occur, and which of them each node has."""

    sets: Sequence[LabelSet]
    code: Indices

    @classmethod
    def read(
        cls, connection: Connection, schema: Schema, ids: Integers, threads: int
    ) -> "NodeLabels":
        """Read the labels of ascending `ids`. A deleted node has none."""
        code = np.zeros(len(ids), np.int32)
        if len(schema.labels) == 1 and _labels_every_node(connection, schema):
            return cls([schema.labels], code)

        def pull(tx: Transaction, chunk: Span) -> list[tuple[LabelSet, Integers]]:
            listed, parameters = nodes.id_list(ids[chunk.rows])
            query = f"MATCH (n) WHERE id(n) IN {listed} RETURN labels(n), collect(id(n))"
            found = rows(tx, query, **parameters)
            return [(tuple(sorted(names)), np.array(held, np.int64)) for names, held in found]

        chunks = Span.covering(0, len(ids), nodes.VALUES_PER_CHUNK)
        number: dict[LabelSet, int] = {(): 0}
        for groups in connection.in_chunks("Reading labels", pull, chunks, threads):
            for names, members in groups:
                code[np.searchsorted(ids, members)] = number.setdefault(names, len(number))
        return cls(list(number), code)

    def __getitem__(self, rows: Mask | Integers) -> "NodeLabels":
        return NodeLabels(self.sets, self.code[rows])

    def in_use(self) -> list[LabelSet]:
        """The combinations that at least one of the nodes has."""
        return sorted(self.sets[code] for code in np.flatnonzero(np.bincount(self.code)).tolist())

    def compacted(self) -> "NodeLabels":
        """The same labels in a form that does not depend on how they were read."""
        number = {own: i for i, own in enumerate(self.in_use())}
        codes = np.array([number.get(own, -1) for own in self.sets], np.int32)
        return NodeLabels(list(number), codes[self.code])

    def alike(self, others: Sequence[LabelSet]) -> Mask:
        """The nodes that have a label in common with any of `others`."""
        names, has_bare = {*chain(*others)}, () in others
        return self.where(lambda own: not names.isdisjoint(own) if own else has_bare)

    def alike_by_row(self, others: "NodeLabels") -> Mask:
        """The nodes that have a label in common with the one in the same row of `others`."""
        table = np.zeros((len(self.sets), len(others.sets)), np.bool_)
        table[self.code, others.code] = True
        for own, other in np.argwhere(table).tolist():  # Only the pairs that occur.
            table[own, other] = are_alike(self.sets[own], others.sets[other])
        return table[self.code, others.code]

    def having(self, label: str) -> Mask:
        return self.where(lambda own: label in own)

    def where(self, test: Callable[[LabelSet], bool]) -> Mask:
        """The nodes whose labels pass `test`."""
        return np.array([*map(test, self.sets)], np.bool_)[self.code]


def are_alike(own: LabelSet, other: LabelSet) -> bool:
    """Whether two label sets are equal or overlap, and so could be one node's at two times."""
    return own == other or not {*own}.isdisjoint(other)


def singletons(labels: Sequence[str]) -> list[LabelSet]:
    """Turn "any of `labels`" into one label set per label. No labels gives the empty set."""
    return [(name,) for name in labels] or [()]


def _labels_every_node(connection: Connection, schema: Schema) -> bool:
    """Whether all of the user's nodes have the only label. The count store answers at once."""
    counts = [f"COUNT {{ ({cypher.any_of([name])}) }}" for name in schema.labels]
    own = [f"COUNT {{ ({cypher.any_of([name])}) }}" for name in schema.own_labels]
    return bool(connection.value(f"RETURN COUNT {{ () }} = {' + '.join([*counts, *own])}"))
