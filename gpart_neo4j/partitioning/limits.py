"""The graph sizes at which gpart changes to another partitioner, or refuses."""

from gpart_neo4j.errors import UsageError

GPU_BYTES_PER_EDGE = 220
"""What the multilevel engine needs on its device for each edge, and for each node."""
MIN_GPU_EDGES = 10_000_000
"""On a smaller graph, a CPU has finished before torch has loaded and reached the GPU."""
_MAX_GAINS = 150_000_000
_MAX_EDGES = 10_000_000
# About eight tables of this size are alive at once: 6 GB.
_MAX_PROBABILITIES = 200_000_000


def gain_table_fits(num_nodes: int, num_parts: int) -> bool:
    """Whether Mt-KaHyPar can afford the gain that it keeps for each node and part."""
    return num_nodes * num_parts <= _MAX_GAINS


def is_large(num_nodes: int, num_edges: int, num_parts: int) -> bool:
    """Whether Mt-KaHyPar's smaller cuts are no longer worth its memory and time."""
    return num_edges > _MAX_EDGES or not gain_table_fits(num_nodes, num_parts)


def require_gap_fits(num_nodes: int, num_parts: int) -> None:
    """Refuse a graph whose table of nodes by parts is too large for GAP."""
    if num_nodes * num_parts > _MAX_PROBABILITIES:
        raise UsageError(
            f"GAP keeps a probability for each node and part, and {num_nodes:,} nodes times "
            f"{num_parts:,} parts is past its limit of {_MAX_PROBABILITIES:,}. "
            "Ask for fewer `parts`, or choose another `method`."
        )
