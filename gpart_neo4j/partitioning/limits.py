"""The sizes past which a partitioner is not used."""

from gpart_neo4j.errors import UsageError

GPU_BYTES_PER_EDGE = 220
"""What the multilevel engine needs on its device for each edge, and for each node."""
MAX_GAINS = 150_000_000
"""Mt-KaHyPar keeps a gain for each node and part."""
_MAX_EDGES = 10_000_000
# About eight tables of this size are alive at once: 6 GB.
_MAX_PROBABILITIES = 200_000_000


def is_large(num_nodes: int, num_edges: int, num_parts: int) -> bool:
    """Whether the thorough libraries are no longer worth their memory and time."""
    return num_nodes * num_parts > MAX_GAINS or num_edges > _MAX_EDGES


def require_room_for_gap(num_nodes: int, num_parts: int) -> None:
    if num_nodes * num_parts > _MAX_PROBABILITIES:
        raise UsageError(
            f"GAP keeps a probability for each node and part, and {num_nodes:,} nodes times "
            f"{num_parts:,} parts is past its limit of {_MAX_PROBABILITIES:,}. "
            "Ask for fewer `parts`, or choose another `method`."
        )
