"""Where the thorough partitioners stop being worth their memory and time."""

GPU_BYTES_PER_EDGE = 220
"""What the multilevel engine needs on its device for each edge, and for each node."""

# Mt-KaHyPar keeps a gain for each node and part.
MOST_GAINS = 150_000_000
_MOST_EDGES = 10_000_000


def is_large(num_nodes: int, num_edges: int, num_parts: int) -> bool:
    return num_nodes * num_parts > MOST_GAINS or num_edges > _MOST_EDGES
