"""Creating relationships and labelling nodes, for `import` and `shard load` alike.

Labels and types are parameters, since planning a query for each would outlast the writes.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter

SET_LABELS = "SET n:$($labels[i])"
"""Gives the node `n` of each row its list of labels."""


class Properties(Protocol):
    """Cypher that gives the entity of each row `i` its properties, and a batch's parameters."""

    @property
    def clause(self) -> str: ...

    def parameters(self, batch: slice) -> Mapping[str, Any]: ...


def create_relationships(
    writer: BatchWriter,
    description: str,
    ends: tuple[KeyedNodes, KeyedNodes],
    types: Sequence[str],
    properties: Properties,
    batch_size: int | None = None,
) -> int:
    """Create a relationship `r` for each row whose ends are still there, and count them."""
    counts = writer.write(
        description,
        f"CREATE (a)-[r:$($types[i])]->(b) {properties.clause}",
        len(types),
        dict(zip("ab", ends, strict=True)),
        lambda batch: {"types": types[batch], **properties.parameters(batch)},
        threads=1,  # Two batches that share a node would deadlock.
        batch_size=batch_size,
    )
    return sum(count for (count,) in counts)
