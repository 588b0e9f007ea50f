"""The memory that an operation will need, from counts alone."""

from dataclasses import dataclass

from gpart_neo4j.operations.summary import Summary
from gpart_neo4j.stores.base import Size


class Estimate(Summary):
    node_count: int
    """The selected nodes. With a query, all that it could select."""
    relationship_count: int
    """The selected relationships, or a bound on them."""
    required_memory: str
    """The range below, for people."""
    bytes_min: int
    """The least that gpart's processes are likely to need at their peak."""
    bytes_max: int
    """The most."""
    device_bytes: int
    """What a GPU would need, if the work is done on one."""


@dataclass(frozen=True)
class Footprint:
    """Bytes, as a linear function of a graph's size."""

    fixed: float = 0
    per_node: float = 0
    per_relationship: float = 0
    per_value: float = 0

    def of(self, size: Size) -> int:
        per_node = self.per_node + self.per_value * size.values_per_node
        return int(self.fixed + per_node * size.nodes + self.per_relationship * size.relationships)


def estimate(size: Size, host: Footprint, device: Footprint | None = None) -> Estimate:
    low, high = (int(factor * host.of(size)) for factor in (2 / 3, 3 / 2))
    return Estimate(
        node_count=size.nodes,
        relationship_count=size.relationships,
        required_memory=f"[{low / 2**20:,.0f} MiB ... {high / 2**20:,.0f} MiB]",
        bytes_min=low,
        bytes_max=high,
        device_bytes=device.of(size) if device else 0,
    )
