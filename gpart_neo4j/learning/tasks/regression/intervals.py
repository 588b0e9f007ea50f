"""Prediction intervals by split conformal prediction, normalised by each node's expected error."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from gpart_neo4j.features.blocks import side_by_side
from gpart_neo4j.graph import Mask, Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.inputs.builder import InputBuilder
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.inputs.label_propagation import LabelPropagation
from gpart_neo4j.learning.requirements.ablation import without_relationships
from gpart_neo4j.learning.requirements.checks import ALL_RELATIONSHIPS
from gpart_neo4j.learning.tasks.regression.task import Regression
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.learning.trees.boosting import BoostedTrees
from gpart_neo4j.runtime import progress
from gpart_neo4j.runtime.deadline import NEVER

_COVERAGE = 0.9
_MIN_NODES_FOR_TREES = 50
_MIN_ERROR, _MAX_ERROR = 0.1, 5
"""As multiples of the mean error."""
_OWN_COLUMNS = 4


@dataclass(frozen=True)
class Intervals:
    """How far from a node's output its true value may lie, on the transformed scale."""

    trees: BoostedTrees | None
    """They predict a node's error, as a multiple of the mean error."""
    quantile: float
    """Of the validation nodes' errors, each divided by the predicted one."""
    is_calibrated: bool = True
    """Whether there were enough of those for any error to be sure to cover the share."""

    @classmethod
    @progress.stage("Calibrating the intervals")
    def fit(cls, trainer: Trainer, outputs: Matrix, plain: Mask, seed: int) -> "Intervals":
        """Collective. The trees learn from the training nodes, and validation sets the width."""
        data, validation, trees = trainer.data, trainer.validation, None
        errors = np.abs(validation.select(outputs) - data.task.target_matrix(validation.y))[:, 0]
        if len(errors) >= _MIN_NODES_FOR_TREES:
            own = np.abs(outputs[data.known.nodes] - data.known.y)
            relative = _relative(own, data.comm.sum(float(own.sum())) / data.known.total)
            inputs = _inputs(data, outputs)
            inputs = replace(inputs, known=replace(data.known, y=relative))
            held_out = replace(
                validation, task=inputs.task, y=_relative(errors, float(errors.mean()))
            )
            columns = np.r_[np.ones(_OWN_COLUMNS, np.bool_), plain]
            trees = BoostedTrees.fit(InputBuilder(inputs), columns, held_out, "fast", seed, NEVER)
        expected = cls(trees, 1).half_widths(data, trainer.budget, outputs)
        ratios = np.sort(errors / validation.select(expected[:, None])[:, 0])
        rank = math.ceil(_COVERAGE * (len(ratios) + 1))
        quantile = data.comm.broadcast(lambda: float(ratios[:rank][-1]))
        return cls(trees, quantile, rank <= len(ratios))

    def half_widths(self, data: TrainingData, budget: DeviceBudget, outputs: Matrix) -> Matrix:
        """Collective. (nodes,), and right for the wanted nodes."""
        if self.trees is None:
            return np.full(data.num_nodes, self.quantile, np.float32)
        expected = self.trees.outputs(InputBuilder(_inputs(data, outputs)), budget, data.wanted)
        return np.asarray(self.quantile * expected[:, 0].clip(min=_MIN_ERROR))


def _relative(errors: Matrix, mean: float) -> Matrix:
    return np.asarray((errors / (mean or 1)).clip(max=_MAX_ERROR), np.float32)


def _inputs(data: TrainingData, outputs: Matrix) -> TrainingData:
    """Collective. Nodes without relationships, whose features begin with `_OWN_COLUMNS`.

    Those are the output, the degree, its distance from the neighbours' known targets, and how
    many of the neighbours have one.
    """
    adj = data.adjacency(torch.device("cpu"))
    mean, share = LabelPropagation(adj, data.known, data.schema.propagation).adjacent_labels().T
    surprise = np.abs(outputs[:, 0] - mean.numpy()) * (share.numpy() > 0)
    own = np.column_stack([outputs, data.relations.degree_features(False), surprise, share.numpy()])
    alone = data.with_relationships_of(without_relationships(data.graph, [ALL_RELATIONSHIPS]))
    return replace(alone, task=Regression(), x=side_by_side([own, data.x]))
