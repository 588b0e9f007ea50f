"""Estimating a run's memory from the graph's size, and refusing a run that cannot fit."""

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
    """The memory that a run is expected to need."""

    node_count: int
    """The number of selected nodes. With a node query, it is an upper bound."""
    relationship_count: int
    """The number of selected relationships, or an upper bound on it."""
    required_memory: str
    """The expected peak memory and its range, as readable text."""
    bytes_expected: int
    """The expected peak memory of all of gpart's processes. Under torchrun, it is per rank."""
    bytes_min: int
    """The low end of the range. A run is refused if less than this is free."""
    bytes_max: int
    """The high end of the range."""
    device_bytes: int
    """The GPU memory needed, if the run uses a GPU."""


@dataclass(frozen=True)
class Footprint:
    """A memory requirement in bytes, as a linear function of the graph's size."""

    fixed: float = 0
    per_node: float = 0
    per_relationship: float = 0
    per_value: float = 0

    def of(self, size: Size) -> int:
        per_node = self.per_node + self.per_value * size.values_per_node
        return int(self.fixed + per_node * size.nodes + self.per_relationship * size.relationships)


@dataclass(frozen=True)
class MemoryUsage:
    """The bytes that a run needs on the host and on a GPU."""

    host: int
    device: int = 0
    advice: str = "Select less with `node_labels` or `relationship_types`"
    """The advice that the error gives if the memory is not available."""


MemoryModel = Callable[[Size], MemoryUsage]


def estimate(size: Size, model: MemoryModel, ranks: int = 1) -> Estimate:
    """Apply a memory model to one rank's share of a graph."""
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
    """Make a check that returns an error for a graph that would not fit in memory."""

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
    """Refuse work that does not fit in memory, where its size is only known after the read."""
    if refusal := budget(model)(size):
        raise refusal


def _per_rank(size: Size, ranks: int) -> Size:
    return replace(size, nodes=size.nodes // ranks, relationships=size.relationships // ranks)


def _amount(count: int) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count / 2**20:,.0f} MiB"
