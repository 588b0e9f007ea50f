"""The held-out nodes on which epochs are selected and the ensemble is weighed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpart_neo4j.distributed.ownership import ALL_NODES, NodeOwnership
from gpart_neo4j.graph import Floats, Integers, Matrix
from gpart_neo4j.learning.task import Targets, Task


class Evaluation(NamedTuple):
    """The mean loss and the score of some outputs."""

    loss: float
    score: float

    @property
    def merit(self) -> float:
        """The score, steadied by the loss: on a few hundred nodes a score is mostly luck."""
        return self.score - 0.05 * self.loss


@dataclass(frozen=True)
class Validation:
    """The validation nodes of the whole graph, with their true values."""

    task: Task
    nodes: Integers
    y: Targets
    ownership: NodeOwnership = ALL_NODES

    @cached_property
    def local_nodes(self) -> Integers:
        """Those of `nodes` that this rank has, by its own numbers."""
        return self.ownership.local_index(self.nodes)

    def among(self, rows: Integers) -> "Validation":
        """Only those at these positions in `nodes`."""
        return replace(self, nodes=self.nodes[rows], y=self.y[rows])

    def gather(self, local_outputs: Matrix) -> Matrix:
        """Collective. From a row for each of `local_nodes`, a row for each of `nodes`."""
        return self.ownership.all_gather(local_outputs, self.nodes)

    def select(self, outputs: Matrix) -> Matrix:
        """Collective. From a row for each local node of the graph, a row for each of `nodes`."""
        return self.gather(outputs[self.local_nodes])

    def losses(self, outputs: Matrix) -> Floats:
        """Each node's loss. With several labels for a node, their mean."""
        labels = self.task.num_outputs if self.task.multi_label else 1
        return self.task.node_losses(outputs, self.y) / labels

    def evaluate(self, outputs: Matrix) -> Evaluation:
        outputs = np.nan_to_num(outputs)
        return Evaluation(float(self.losses(outputs).mean()), self.task.score(outputs, self.y))
