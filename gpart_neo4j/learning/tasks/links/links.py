"""Predicted links, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpart_neo4j.graph import Floats, Indices, Mask

MAX_STEPS = 3


class PathStep(NamedTuple):
    """One relationship of a path, and the node that it leads to."""

    type: str
    forward: bool
    """Whether the relationship points the way that the path goes."""
    node: int


@dataclass(frozen=True)
class Links:
    """A row for each link. Each source's rows are consecutive, with the likeliest first."""

    source: Indices
    target: Indices
    type_code: Indices
    """Positions in `type_names`."""
    probability: Floats
    type_names: Sequence[str]
    path_nodes: Indices
    """(links, MAX_STEPS): the node after each step of a supporting path, and then -1."""
    path_types: Indices
    path_forward: Mask
    """(links, MAX_STEPS): each step's position in `type_names`, and its direction."""
    left_out: Sequence[tuple[str, str]] = ()
    """What the model could not use of the graph, or did not find in it, with the reasons."""

    def __len__(self) -> int:
        return len(self.source)

    def path(self, row: int) -> list[PathStep]:
        """The steps from a link's source to its target. Empty if no path supports it."""
        steps = zip(self.path_types[row], self.path_forward[row], self.path_nodes[row], strict=True)
        return [
            PathStep(self.type_names[kind], bool(forward), int(node))
            for kind, forward, node in steps
            if node >= 0
        ]
