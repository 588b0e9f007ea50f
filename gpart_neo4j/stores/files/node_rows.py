"""Nodes' properties while each rank holds only the rows that it has read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.graph import Integers


@dataclass(frozen=True)
class NodeRows:
    """This rank's consecutive rows of the table of nodes."""

    table: pa.Table
    starts: Integers
    """Each rank's first row, and then the number of all rows."""
    comm: Communicator

    @classmethod
    def of(cls, table: pa.Table, comm: Communicator) -> Self:
        """Collective."""
        return cls(table, np.cumsum([0, *comm.all_gather(len(table))]), comm)

    def fetch(self, name: str, rows: Integers | None) -> pa.ChunkedArray:
        """Collective. A column's values in `rows`, which ascend, or in all rows."""
        comm, own = self.comm, self.table[name]
        if rows is None:
            return all_gather(own, comm)
        bounds = pairwise(np.searchsorted(rows, self.starts))
        asked = comm.all_to_all([rows[start:stop] for start, stop in bounds])
        first = self.starts[comm.rank]
        return _joined(comm.all_to_all([_packed(own.take(each - first)) for each in asked]))


def all_gather(values: pa.ChunkedArray, comm: Communicator) -> pa.ChunkedArray:
    """Collective. All ranks' values, which have one type, in the order of the ranks."""
    return values if comm.size == 1 else _joined(comm.all_gather(_packed(values)))


def _packed(values: pa.ChunkedArray) -> bytes:
    table, sink = pa.table({"values": values}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _joined(pieces: Sequence[bytes]) -> pa.ChunkedArray:
    return pa.concat_tables(pa.ipc.open_stream(own).read_all() for own in pieces)["values"]
