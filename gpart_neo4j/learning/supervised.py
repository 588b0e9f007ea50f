"""A model that has learnt a node property, and its answers on any graph."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Floats, Integers, Mask, Matrix
from gpart_neo4j.learning.data import KnownLabels, TrainingData
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.node_model import NodeModel, Reading
from gpart_neo4j.learning.requirements import checks
from gpart_neo4j.learning.requirements.fall import Fall
from gpart_neo4j.learning.task import SupervisedTask, Targets

_MIN_KNOWN_TO_JUDGE = 20
_NEAR_CHANCE = 0.2
"""As a share of the score in validation."""


class Prediction(NamedTuple):
    estimates: Matrix
    """A row for each node, as `SupervisedModel.estimates` gives it."""
    left_out: dict[str, str]
    """The inputs and targets that the answers do without, each with its reason."""
    data: TrainingData


@dataclass(frozen=True, kw_only=True)
class SupervisedModel(NodeModel, ABC):
    """A kind of target adds the way from its ensemble's outputs to answers."""

    @property
    @abstractmethod
    def task(self) -> SupervisedTask:
        """What its members were trained for."""

    @abstractmethod
    def estimates(
        self, data: TrainingData, budget: DeviceBudget, outputs: Sequence[Matrix]
    ) -> Matrix:
        """Collective. From the candidates' outputs, the rows that the answers are read from."""

    @abstractmethod
    def certainty(self, estimates: Matrix) -> Floats:
        """A number for each row, which is higher where the model is surer."""

    @abstractmethod
    def explain(self, data: TrainingData, estimates: Matrix, device: torch.device) -> Column:
        """Collective. The reasons for the answers that the target nodes' `estimates` give."""

    @abstractmethod
    def unusable_targets(self, graph: LocalGraph) -> dict[str, str]:
        """Collective. Entries for `left_out`: the target values that the model cannot take in."""

    @abstractmethod
    def scores_beside(
        self, old: Self, metric: str, truth: Column, theirs: Matrix, own: Matrix
    ) -> tuple[float, float]:
        """The `old` model's score and this one's, from their estimates for the same nodes."""

    def predict(
        self, graph: LocalGraph, device: torch.device, named_types: Collection[str] = ()
    ) -> Prediction:
        """For any graph that has the inputs that matter. Its known targets are inputs too."""
        reading, budget = self.read(graph, device, named_types), DeviceBudget.of(device)
        data = self.data_of(reading)
        lacking = self.check_surroundings(data)
        estimates = self.estimates(data, budget, self.ensemble.candidate_outputs(data, budget))
        fallen = {} if graph.excerpt else self._check_score(reading, data, estimates)
        left_out = self.left_out(reading) | lacking | fallen | self.unusable_targets(data.graph)
        return Prediction(estimates, left_out, data)

    def data_of(self, reading: Reading, known: Integers | None = None) -> TrainingData:
        """Collective. What the members read, with the `known_labels` of the `known` nodes."""
        graph, x = reading.encoded.graph, reading.encoded.x
        return TrainingData.of(self.task, graph, x, self.schema, self.known_labels(graph, known))

    def known_labels(self, graph: LocalGraph, nodes: Integers | None = None) -> KnownLabels:
        """Collective. The targets of `nodes`. By default all that answers see: not the test's."""
        all_nodes = self.spec.all_nodes(graph)
        nodes = self.spec.known(all_nodes) if nodes is None else nodes
        y = self.task.encode(self.spec.target(all_nodes)[nodes])
        usable = self._usable(y)
        known = KnownLabels.of(self.task, graph, nodes[usable], y[usable], self.spec.seed)
        return self.timeline.ordered(known, graph) if self.timeline else known

    def _usable(self, y: Targets) -> Mask | slice:
        """Which of these targets can be inputs."""
        return slice(None)

    @abstractmethod
    def _fall(self, data: TrainingData, estimates: Matrix) -> Fall | None:
        """Collective. The score of the known nodes' `estimates`, beside that in validation."""

    def _seems_harmed(self, data: TrainingData, estimates: Matrix, is_likely: bool) -> bool:
        """Collective. Whether lost inputs harm the known nodes, where there is no `_fall`."""
        return is_likely

    def _check_score(
        self, reading: Reading, data: TrainingData, estimates: Matrix
    ) -> dict[str, str]:
        """Collective. Refuse if the known nodes' score has fallen with an input, or to chance.

        Any other fall gets an entry for `left_out`. With too few known nodes to tell, it refuses
        if most columns are lost.
        """
        lost, known = self.doubtful_inputs(reading), data.known
        if data.total_nodes < checks.MIN_NODES:
            return {}
        if can_judge := known.total >= _MIN_KNOWN_TO_JUDGE:
            # The requirements were measured on the strongest members only.
            lost = lost or reading.missing
        spans = {one.columns_in(self.encoding) for one in lost if one.is_property}
        is_harmed = 2 * sum(span.stop - span.start for span in spans) > data.x.shape[1]
        if fall := self._fall(data, estimates[known.nodes]) if can_judge else None:
            # Where no ablation has cleared the lost columns, any fall counts against them.
            has_fallen = fall.now < fall.before if self.requirements is None else fall.is_notable
            is_harmed = has_fallen if is_harmed else fall.is_likely
        elif can_judge:
            is_harmed = self._seems_harmed(data, estimates[known.nodes], is_harmed)
        if is_harmed and (doubtful := lost + reading.changed):
            raise self.refusal(doubtful)
        if not (fall and fall.is_certain):
            return {}
        found = (
            f"on the {known.total:,} labelled nodes, the model scores {fall.now:.2f}, and in "
            f"validation it scored {fall.before:.2f}, where 0 is chance and 1 is perfect. An input "
            "or the target may have changed its meaning. Restore them, or run "
            f"{self.trained_by} again"
        )
        if fall.now < _NEAR_CHANCE * fall.before:
            raise UsageError(f"the model no longer fits this graph: {found}.")
        return {"the validation score": found}
