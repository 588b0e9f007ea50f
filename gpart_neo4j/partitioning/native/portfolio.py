"""What `auto` does on a CPU at each quality."""

from gpart_neo4j.graph import Indices
from gpart_neo4j.partitioning.native.libraries import Libraries


def solve(libraries: Libraries, quality: str, seed: int) -> tuple[Indices, str]:
    return libraries.kaminpar("default" if quality == "fast" else "eco", seed), "kaminpar"
