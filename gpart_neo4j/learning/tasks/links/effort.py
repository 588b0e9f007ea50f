"""How much work each `quality` allows. Importing this does not load torch."""

from dataclasses import dataclass

_MAX_VALUES, _MIN_DIMENSIONS = 32_000_000, 32


@dataclass(frozen=True)
class Effort:
    two_step_paths: int
    three_step_paths: int
    """How many are followed from one source."""
    rule_paths: int
    """How many paths, in all, the rules are counted on."""
    retrieved: int
    """How many candidates each way of retrieving gives for one query."""
    pool: int
    """How many of a relation's commonest targets are compared with every source by vectors."""
    dimensions: int
    negatives: int
    epochs: int
    samples: int
    """The factorisation stops after this many triples, if the `epochs` hold more."""
    queries: int
    """How many queries the ranker is trained on, and how many it is calibrated on."""

    def width(self, num_nodes: int, saving: int = 1) -> int:
        """The length of the factorisation's vectors, which are shorter in a large graph."""
        fitting = _MAX_VALUES // max(1, num_nodes) // 2 * 2
        return max(_MIN_DIMENSIONS, min(self.dimensions // saving, fitting))


EFFORTS = {
    "fast": Effort(1500, 500, 4_000_000, 24, 1024, 128, 256, 10, 2_000_000, 4000),
    "balanced": Effort(3000, 1500, 20_000_000, 40, 2048, 256, 512, 25, 6_000_000, 12_000),
    "best": Effort(8000, 8000, 150_000_000, 64, 8192, 512, 1024, 50, 20_000_000, 30_000),
}
