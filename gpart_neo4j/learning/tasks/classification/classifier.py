"""A trained classifier, and its answers on any graph."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Floats, Integers, Matrix, columns
from gpart_neo4j.graph.selection import InconclusiveError
from gpart_neo4j.learning.data import KnownLabels, TrainingData
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.node_model import NodeModel, Reading
from gpart_neo4j.learning.requirements import checks
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Classes, indicators
from gpart_neo4j.learning.tasks.classification.ensemble import ClassifierEnsemble
from gpart_neo4j.learning.tasks.classification.informedness import Informedness
from gpart_neo4j.learning.tasks.classification.target_checks import readings
from gpart_neo4j.learning.tasks.classification.task import Classification, log_odds

_MIN_KNOWN_TO_JUDGE = 20
_MAX_ACCURACY_DROP = 0.05
_NEAR_CHANCE = 0.2
"""As a share of the informedness in validation."""
_CLOSE_CALL = 1.5
"""Between two classes within this factor, a small sample of a neighbourhood may decide wrongly."""


class Prediction(NamedTuple):
    probability: Matrix
    """(nodes, classes)"""
    left_out: dict[str, str]
    """The inputs and classes that the answers do without, each with its reason."""
    data: TrainingData


@dataclass(frozen=True, kw_only=True)
class Classifier(NodeModel):
    ensemble: ClassifierEnsemble
    classes: Classes
    positive: int | None
    """The class whose probability is reported, if the user named one."""
    validation_accuracy: float | None = None
    validation_informedness: Informedness | None = None
    """`None` in format 1, and without validation nodes."""

    @property
    def positive_or_rarer(self) -> int | None:
        """The class that the user named or, of two, the rarer in training if that is known."""
        prior = self.ensemble.prior
        if self.positive is None and prior and len(prior) == 2 and not self.classes.multi_label:
            return int(prior[1] <= prior[0])
        return self.positive

    @property
    def has_rare_class(self) -> bool:
        return metrics.is_imbalanced(self.ensemble.prior or [0])

    def reporting(self, positive_class: Any) -> Self:
        """The classifier whose reported probability is that of this class, if one is given."""
        if positive_class is None:
            return self
        return replace(self, positive=self.classes.position(positive_class))

    def predict(
        self, graph: LocalGraph, device: torch.device, named_types: Collection[str] = ()
    ) -> Prediction:
        """For any graph that has the inputs that matter. Its known classes are inputs too."""
        reading = self.read(graph, device, named_types)
        data = self.data_of(reading)
        lacking = self.check_surroundings(data)
        logits = self.ensemble.candidate_outputs(data, DeviceBudget.of(device))
        probability = self.ensemble.probabilities(logits)
        if graph.excerpt:
            is_close = self.ensemble.decision.is_close(probability[graph.target_mask], _CLOSE_CALL)
            if len(close_calls := np.flatnonzero(is_close & graph.excerpt.can_grow)):
                raise InconclusiveError(close_calls=close_calls.tolist())
        fallen = {} if graph.excerpt else self._check_score(reading, data, probability)
        return Prediction(
            probability,
            self.left_out(reading) | lacking | fallen | self.new_classes(data.graph),
            data,
        )

    def explain(self, data: TrainingData, probability: Matrix, device: torch.device) -> Column:
        """Collective. The reasons for the answers that the target nodes' `probability` gives."""
        answers = indicators(self.ensemble.decision(probability), len(self.classes))
        return self.reasons(data, device, partial(log_odds, answers, self.classes.multi_label))

    def data_of(self, reading: Reading, known: Integers | None = None) -> TrainingData:
        """Collective. What the members read, with the `known_labels` of the `known` nodes."""
        graph, x = reading.encoded.graph, reading.encoded.x
        labels = self.known_labels(graph, known)
        return TrainingData.of(Classification(self.classes), graph, x, self.schema, labels)

    def known_labels(self, graph: LocalGraph, nodes: Integers | None = None) -> KnownLabels:
        """Collective. The classes of `nodes`. By default all that answers see: not the test's."""
        all_nodes = self.spec.all_nodes(graph)
        nodes = self.spec.known(all_nodes) if nodes is None else nodes
        y = self.classes.encode(self.spec.target(all_nodes)[nodes])
        usable = slice(None) if self.classes.multi_label else y >= 0
        task = Classification(self.classes)
        known = KnownLabels.of(task, graph, nodes[usable], y[usable], self.spec.seed)
        return self.timeline.ordered(known, graph) if self.timeline else known

    def answer(self, probability: Matrix, all_classes: bool = False) -> dict[str, Column]:
        """The columns of a result: each node's class and its probability, and maybe all."""
        decided = self.ensemble.decision(probability)
        exact = probability.astype(float)
        if self.positive is not None:
            confidence = exact[:, self.positive]
        elif self.classes.multi_label:
            lists = (row[chosen].tolist() for row, chosen in zip(exact, decided, strict=True))
            confidence = np.fromiter(lists, object, len(exact))
        else:
            confidence = self.certainty(probability)
        found = {"predictedClass": self.classes.decode(decided), "predictedProbability": confidence}
        if all_classes:
            found["predictedProbabilities"] = np.fromiter(exact.tolist(), object, len(exact))
        return found

    def certainty(self, probability: Matrix) -> Floats:
        """The probability of each node's answer or, for a list, of its most doubtful label."""
        decided = self.ensemble.decision(probability)
        if self.classes.multi_label:
            return np.asarray(np.where(decided, probability, 1 - probability).min(axis=1), float)
        return np.take_along_axis(probability, decided[:, None], axis=1)[:, 0].astype(float)

    def new_classes(self, graph: LocalGraph) -> dict[str, str]:
        """Entries for `left_out`: the classes of target nodes that training did not meet."""
        all_nodes = self.spec.all_nodes(graph)
        held = self.spec.target(all_nodes)[self.spec.known(all_nodes)].tolist()
        found = {columns.identity(item): item for value in held for item in columns.items(value)}
        known = {*map(columns.identity, self.classes.values)}
        new = [item for identity, item in found.items() if identity not in known]
        reason = "training did not meet it, so it is never predicted. Run classify again"
        usual = {reading: value for value in self.classes.values for reading in readings(value)}

        def explained(value: Any) -> str:
            for reading in readings(value) & usual.keys():
                return f"training had {columns.describe(usual[reading])}, so spell it that way"
            return reason

        return {f"the class {columns.describe(value)}": explained(value) for value in new}

    def _check_score(
        self, reading: Reading, data: TrainingData, probability: Matrix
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
        y, fall = known.y > 0, None
        decided = indicators(self.ensemble.decision(probability[known.nodes]), len(self.classes))
        if can_judge and self.validation_informedness:
            counts = data.comm.sum(Informedness.of(y, decided).counts)
            fall = Informedness(counts).fall_from(self.validation_informedness)
        if fall:
            # Where no ablation has cleared the lost columns, any fall counts against them.
            has_fallen = fall.now < fall.before if self.requirements is None else fall.is_notable
            is_harmed = has_fallen if is_harmed else fall.is_likely
        elif can_judge and (usual := self.validation_accuracy) is not None:
            accuracy = data.comm.sum(int((decided == y).all(axis=1).sum())) / known.total
            chance = 2 * (usual * (1 - usual) / known.total) ** 0.5
            is_harmed = accuracy < usual - (0 if is_harmed else _MAX_ACCURACY_DROP + chance)
        if is_harmed and (doubtful := lost + reading.changed):
            raise self.refusal(doubtful)
        if not (fall and fall.is_certain):
            return {}
        found = (
            f"on the {known.total:,} labelled nodes, the model scores {fall.now:.2f}, and in "
            f"validation it scored {fall.before:.2f}, where 0 is chance and 1 is perfect. An input "
            "or the classes may have changed their meaning. Restore them, or run classify again"
        )
        if fall.now < _NEAR_CHANCE * fall.before:
            raise UsageError(f"the model no longer fits this graph: {found}.")
        return {"the validation score": found}
