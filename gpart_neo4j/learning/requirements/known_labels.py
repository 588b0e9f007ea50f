"""How much a model relies on the known labels around a node, and whether a graph still has them."""

from dataclasses import dataclass, replace

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph.selection import InconclusiveError
from gpart_neo4j.learning.blend import Blend
from gpart_neo4j.learning.data import KnownLabels, TrainingData
from gpart_neo4j.learning.ensemble import Ensemble
from gpart_neo4j.learning.inputs.device_budget import DeviceBudget
from gpart_neo4j.learning.validation import Validation

_NOTABLE, _VITAL = 0.1, 0.6
_MIN_LEAD = 0.05
"""A model that takes less than this share off the constant answer's loss has nothing to lose."""
_MAX_SHARE_LEFT = 0.05


@dataclass(frozen=True)
class LabelReliance:
    lost: float
    """Without known labels, the share that it loses of its lead over a constant answer."""
    density: float
    """The known labels for each node in training."""

    @classmethod
    def measure(
        cls, ensemble: Ensemble, data: TrainingData, validation: Validation, budget: DeviceBudget
    ) -> "LabelReliance":
        """Collective. By the validation loss, after calibrating again."""

        def loss(known: KnownLabels) -> float:
            found = ensemble.candidate_outputs(replace(data, known=known), budget, (), True)
            outputs = [ensemble.combine([*map(validation.select, found)])]
            return float(validation.losses(Blend.fit(outputs, validation)(outputs)).mean())

        known, task = data.known, data.task
        constant = task.constant_outputs(task.target_matrix(validation.y))
        worst = validation.losses(np.tile(constant, (len(validation.y), 1))).mean()
        full, without = (
            loss(known),
            loss(KnownLabels(known.nodes[:0], known.y[:0], known.hashes[:0], 0)),
        )
        lost = (without - full) / (worst - full) if worst - full > _MIN_LEAD * worst else 0
        return cls(data.comm.broadcast(lambda: float(lost)), known.total / data.total_nodes)

    def check(self, data: TrainingData, target: str) -> dict[str, str]:
        """Refuse if vital labels are gone. For lesser ones, returns an entry for `left_out`."""
        graph, left = data.graph, data.known.total
        if self.lost < _NOTABLE or left > _MAX_SHARE_LEFT * self.density * data.total_nodes:
            return {}
        if self.lost < _VITAL:
            reason = (
                "hardly any node that was read has one, so the answers are worse than the scores"
            )
            return {f"the neighbours' {target!r}": reason}
        if graph.excerpt:
            if left:
                return {}
            raise InconclusiveError(graph.target_labels or [None])
        raise UsageError(
            f"the model relies mainly on the known {target!r} of nearby nodes, but only {left:,} "
            "nodes have one. Restore or select them, or label some nodes."
        )
