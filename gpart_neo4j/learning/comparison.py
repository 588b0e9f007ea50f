"""Scores an earlier model and its replacement on the same nodes."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.masking import blanked
from gpart_neo4j.graph import Integers, Mask
from gpart_neo4j.learning.fit import FitResult, ScoredSet
from gpart_neo4j.learning.supervised import SupervisedModel

_MIN_NODES = 10


class Comparison(NamedTuple):
    node_count: int
    old_score: float
    new_score: float
    caveats: list[str]
    """Why the scores may favour one of the models. Empty if the comparison is fair."""
    unused_count: int
    """The scored nodes that were left out, since the old model lacks them or learnt from them."""


@dataclass(frozen=True)
class Benchmark:
    """A new model's answers on its test nodes. Nodes go by key, as the graph is read again."""

    model: SupervisedModel
    metric: str
    scored: ScoredSet
    keys: Integers
    shown_keys: Integers
    """The nodes whose targets were inputs to those answers."""

    @classmethod
    def of(cls, fitted: FitResult[Any], graph: LocalGraph) -> "Benchmark":
        """Collective."""
        spec = fitted.model.spec
        nodes = spec.all_nodes(graph)
        sets, keys = spec.split(nodes), _keys(nodes)
        scored = getattr(sets, fitted.scored.name)
        shown = sets.seen if spec.time_property else sets.train
        return cls(
            fitted.model,
            fitted.metric,
            fitted.scored,
            keys[scored],
            np.setdiff1d(keys[shown], keys[sets.test]),
        )

    def compare(self, old: SupervisedModel, graph: LocalGraph, device: torch.device) -> Comparison:
        """Collective. Apply `old` to its own `graph`, with the labels that the new one had."""
        new, scored = self.model, self.scored
        if old.spec.target_property != new.spec.target_property:
            raise UsageError(f"it predicts {old.spec.target_property!r}.")
        row = self._rows_in(old.spec.all_nodes(graph))
        is_used, caveats = self._usable(old, graph, row)
        shown = blanked(old.spec.stored_target(graph), ~np.isin(_keys(graph), self.shown_keys))
        graph = replace(graph, properties={**graph.properties, old.spec.target_property: shown})
        unsplit = replace(old, spec=replace(old.spec, split_property=None))
        theirs = graph.gather(unsplit.predict(graph, device).estimates)[row[is_used]]
        truth, own = scored.truth[is_used], scored.estimates[is_used]
        scores = new.scores_beside(old, self.metric, truth, theirs, own)
        return Comparison(len(truth), *scores, caveats, len(is_used) - len(truth))

    def _rows_in(self, nodes: LocalGraph) -> Integers:
        """Each scored node's number among the target `nodes`, or -1 if its key does not tell."""
        targets = np.flatnonzero(nodes.target_mask)
        keys, first, count = np.unique(_keys(nodes)[targets], True, return_counts=True)
        place = np.searchsorted(keys, self.keys).clip(max=len(keys) - 1)
        return np.where((keys[place] == self.keys) & (count[place] == 1), targets[first[place]], -1)

    def _usable(
        self, old: SupervisedModel, graph: LocalGraph, row: Integers
    ) -> tuple[Mask, list[str]]:
        """Which scored nodes to compare on, and what is unfair about them."""
        is_found, name = row >= 0, self.scored.name
        if not is_found.any():
            raise UsageError(f"it answers none of the {name} nodes.")
        caveats = (
            [] if name == "test" else ["the new model was fitted to them, having no test nodes"]
        )
        if old.seen is None:
            doubt = (
                "the old model does not record its training nodes, and may have learnt from these"
            )
            return is_found, [*caveats, doubt]
        is_seen = graph.gather(old.seen.among(old.spec.keyed(graph)))
        if not is_seen.any():
            doubt = "the old model knows none of the keys, and may have learnt under others"
            return is_found, [*caveats, doubt]
        is_new = is_found & ~is_seen[row]
        if is_new.sum() >= min(_MIN_NODES, int(is_found.sum())):
            return is_new, caveats
        known = int((is_found & ~is_new).sum())
        return is_found, [*caveats, f"the old model learnt from {known:,} of these nodes"]


def _keys(graph: LocalGraph) -> Integers:
    return np.arange(graph.num_nodes) if graph.key_digest is None else graph.key_digest
