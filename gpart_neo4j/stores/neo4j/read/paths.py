"""The paths that a workload's queries return."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Indices, Integers, Paths
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.user_query import UserQuery


def pull(
    connection: Connection,
    workload: Sequence[tuple[str, float]],
    number: Callable[[Integers], Indices],
) -> Paths:
    """Run the workload's queries. `number` maps ids to nodes, with -1 for those to drop."""
    found = [UserQuery(connection, "workload", text, []).paths() for text, _ in workload]
    lengths = np.fromiter(map(len, chain(*found)), np.int64)
    node = number(np.fromiter(chain.from_iterable(chain(*found)), np.int64))
    if not (node >= 0).any():
        raise UsageError("the `workload` returns no path through the selected nodes.")
    path = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    frequency = np.repeat([times for _, times in workload], [*map(len, found)]).astype(float)
    return Paths(path[node >= 0], node[node >= 0], frequency)
