"""Describing nodes by what a trained model makes of them before it answers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.scaling import Scaling
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.ensemble import Ensemble
from gpart_neo4j.learning.inputs.builder import InputBuilder
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.supervised import SupervisedModel
from gpart_neo4j.learning.tasks.embedding.description import Description, sample_of
from gpart_neo4j.learning.tasks.embedding.node_labels import lost_labels, new_labels
from gpart_neo4j.learning.tasks.embedding.projection import Block
from gpart_neo4j.learning.trained_network import TrainedNetwork

_MEMBERS = 3
_TABLE_WEIGHT = 0.7
"""Of the trees' input, beside their outputs."""


@dataclass(frozen=True)
class HiddenLayers:
    """The last hidden layers of a model's strongest members, weighted as in its blend.

    Boosted trees have none, so their outputs and the table that they read stand in.
    """

    model: SupervisedModel
    scalings: Sequence[Scaling]
    """One for each block."""

    @classmethod
    def fit(
        cls,
        graph: LocalGraph,
        model: SupervisedModel,
        device: torch.device,
        named_types: Collection[str],
    ) -> tuple["HiddenLayers", Description]:
        if not any(model.ensemble.blend.weights[: len(model.ensemble.members)]):
            raise UsageError(
                "the model only spreads the known classes along the relationships, so it has no "
                "embeddings. Train one with a `method` such as sage, or leave `model_name` out."
            )
        described = _unscaled(model, graph, device, named_types)
        rows = sample_of(described.graph, described.graph.target_mask, model.spec.seed)
        source = cls(model, [Scaling.fit(block.values[rows]) for block in described.blocks()])
        return source, source._scaled(described)

    @property
    def spec(self) -> TaskSpec:
        return self.model.spec

    @property
    def encoding(self) -> FeatureEncoding:
        return self.model.encoding

    @property
    def hops(self) -> int:
        """From how far away a change can reach a node's vector."""
        members = Ensemble(self.model.ensemble.members, self.model.ensemble.blend)
        return members.hops(self.model.schema.propagation)

    def describe(
        self, graph: LocalGraph, device: torch.device, named_types: Collection[str] = ()
    ) -> Description:
        """Describe the graph as it is now. Refuses if an input that the model needs is gone."""
        return self._scaled(_unscaled(self.model, graph, device, named_types))

    def _scaled(self, described: Description) -> Description:
        pairs = zip(self.scalings, described.blocks(), strict=True)
        blocks = [Block(scaling(values), weight) for scaling, (values, weight) in pairs]
        return described._replace(blocks=lambda: blocks)


def _unscaled(
    model: SupervisedModel, graph: LocalGraph, device: torch.device, named_types: Collection[str]
) -> Description:
    reading = model.read(graph, device, named_types)
    # A prediction goes on if its score holds. Vectors have no score to tell by.
    labels = lost_labels(reading.missing, model.coverage, model.spec.target_node_labels)
    if gone := model.doubtful_inputs(reading) + labels:
        raise model.refusal(gone)
    data = model.data_of(reading)
    left_out = model.left_out(reading) | model.check_surroundings(data)
    left_out.update(new_labels(data.graph, model.spec, model.encoding))
    blocks = [*_blocks(model.ensemble.strongest(_MEMBERS), data, DeviceBudget.of(device))]
    return Description(data.graph, lambda: blocks, [*left_out.items()])


def _blocks(ensemble: Ensemble, data: TrainingData, budget: DeviceBudget) -> Iterator[Block]:
    inputs, targets = InputBuilder(data), data.graph.target_mask
    for member, share in zip(ensemble.members, ensemble.blend.weights, strict=False):
        if share <= 0:
            continue
        weight = (share / max(ensemble.blend.weights[: len(ensemble.members)])) ** 0.5
        if isinstance(member, TrainedNetwork):
            yield Block(member.outputs(inputs, budget, targets, headless=True), weight)
        else:
            yield Block(member.outputs(inputs, budget, targets), weight)
            yield Block(member.table(data, data.graph.having()), _TABLE_WEIGHT * weight)
