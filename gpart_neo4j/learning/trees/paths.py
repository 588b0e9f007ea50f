"""Choosing the typed paths that lead somewhere from the training nodes."""

from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.trees.walks import ANY_STEP, Step, Walks

_PATHS_BY_LENGTH = [24, 12, 6, 4]
_UNTYPED_LENGTH = 3
_MAX_TYPES = 64
_MIN_SHARE = 0.01
"""At least this share of the walks from training nodes must reach a path's end."""


class Path(NamedTuple):
    """A sequence of steps, with where the walks from the training nodes end."""

    steps: tuple[Step, ...]
    walkers: Matrix
    """For each local node, the share of the walks that end there."""
    share: float
    """The share of the walks that do not get stuck."""
    labelled_share: float
    """The share that end on a training node."""


def steps_of(data: TrainingData) -> list[Step]:
    """A step for each frequent type and each direction."""
    types: list[str | None] = [*data.schema.types[:_MAX_TYPES]] or [None]
    if not data.schema.directed:
        return [Step(name, "both") for name in types]
    return [Step(name, way) for name in types for way in ("out", "in")]


def choose_paths(data: TrainingData, walks: Walks) -> list[Path]:
    """Collective. Of each length the most travelled paths, favouring those that reach labels.

    Where training nodes are adjacent, paths of any type come first. They stand in for the longer
    typed ones, which mostly differ in directions that mean little.
    """
    known, steps = data.known, steps_of(data)

    def extended(path: Path, step: Step) -> Path:
        walkers = walks.advance(path.walkers, step)
        shares = data.comm.sum(np.array([walkers.sum(), walkers[known.nodes].sum()], float))
        return Path((*path.steps, step), walkers, *shares.round(4).tolist())

    def next_steps(path: Path) -> list[Step]:
        """Without the step back, where that can only return to the node before."""
        back = path.steps[-1].reversed() if path.steps else None
        if back and not data.graph.any(walks.degree(back)[path.walkers > 0] > 1):
            return [step for step in steps if step != back]
        return steps

    walkers = np.zeros(data.num_nodes, np.float32)
    walkers[known.nodes] = 1 / known.total
    chosen = level = [Path((), walkers, 1, 1)]
    lengths = _PATHS_BY_LENGTH
    if extended(chosen[0], ANY_STEP).labelled_share >= _MIN_SHARE:
        chosen, lengths = [*chosen], lengths[:1]
        for _ in range(_UNTYPED_LENGTH):
            chosen.append(extended(chosen[-1], ANY_STEP))
        if data.graph.labels and data.graph.any(~data.graph.target_mask):
            lengths = _PATHS_BY_LENGTH
    for count in lengths:
        found = (extended(path, step) for path in level for step in next_steps(path))
        travelled = (path for path in found if path.share >= _MIN_SHARE)
        level = sorted(travelled, key=lambda p: -p.share * (1 + 3 * bool(p.labelled_share)))[:count]
        chosen = [*chosen, *level]
    return list({path.steps: path for path in chosen}.values())
