"""The memory that an operation will need, from counts alone, and the refusal of what cannot fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from gpart_neo4j.errors import GPartError, UsageError
from gpart_neo4j.operations.core.results import Summary
from gpart_neo4j.stores.request import Budget, Size

# Node numbers, and positions among both ends of all relationships, have 31 bits.
MAX_NODES = 2_000_000_000
MAX_RELATIONSHIPS = 1_000_000_000
_SPREAD = 1.5


class Estimate(Summary):
    node_count: int
    """The selected nodes. With a query, all that it could select."""
    relationship_count: int
    """The selected relationships, or a bound on them."""
    required_memory: str
    """The likeliest peak and its range, for people."""
    bytes_expected: int
    """The likeliest peak of gpart's processes together. Under torchrun, of one rank."""
    bytes_min: int
    """The least that it is likely to be. A run is refused if not even this is free."""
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


@dataclass(frozen=True)
class MemoryUsage:
    host: int
    device: int = 0
    advice: str = "Select less with `node_labels` or `relationship_types`"
    """What to change, if that is too much."""


MemoryModel = Callable[[Size], MemoryUsage]


def estimate(size: Size, model: MemoryModel, ranks: int = 1) -> Estimate:
    needs = model(_per_rank(size, ranks))
    low, high = int(needs.host / _SPREAD), int(needs.host * _SPREAD)
    return Estimate(
        node_count=size.nodes,
        relationship_count=size.relationships,
        required_memory=f"{_amount(needs.host)} [{_amount(low)} ... {_amount(high)}]",
        bytes_expected=needs.host,
        bytes_min=low,
        bytes_max=high,
        device_bytes=needs.device,
    )


def budget(model: MemoryModel, ranks: int = 1) -> Budget:
    def refusal(size: Size) -> GPartError | None:
        from gpart_neo4j.runtime import memory

        share = _per_rank(size, ranks)
        needs, free = model(share), memory.available()
        graph = f"{size.nodes:,} nodes and about {size.relationships:,} relationships"
        if size.nodes > MAX_NODES or share.relationships > MAX_RELATIONSHIPS:
            return UsageError(
                f"{graph} are past the limit of {MAX_NODES:,} nodes and {MAX_RELATIONSHIPS:,} "
                f"relationships. {needs.advice}."
            )
        if needs.host / _SPREAD > free:
            return GPartError(
                f"{graph} need about {_amount(needs.host)} of memory, but {_amount(free)} is "
                f"free. {needs.advice}, or set GPART_MEMORY to what may be used."
            )
        return None

    return refusal


def require_memory(size: Size, model: MemoryModel) -> None:
    """Refuse work whose size has only become known since the pull."""
    if refusal := budget(model)(size):
        raise refusal


def _per_rank(size: Size, ranks: int) -> Size:
    return replace(size, nodes=size.nodes // ranks, relationships=size.relationships // ranks)


def _amount(count: int) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count / 2**20:,.0f} MiB"
