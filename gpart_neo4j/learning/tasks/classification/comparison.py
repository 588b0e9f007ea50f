"""Scores an earlier classifier and its replacement on the same nodes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.masking import blanked
from gpart_neo4j.graph import Column, Integers, Mask, Matrix, columns
from gpart_neo4j.learning.tasks.classification import metrics
from gpart_neo4j.learning.tasks.classification.classes import Classes
from gpart_neo4j.learning.tasks.classification.classifier import Classifier
from gpart_neo4j.learning.tasks.classification.fit import FitResult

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
    """A new classifier's answers on its test nodes. Nodes go by key, as the graph is read again."""

    classifier: Classifier
    metric: str
    scored: metrics.ScoredNodes
    keys: Integers
    truth: Column
    shown_keys: Integers
    """The nodes whose classes were inputs to those answers."""

    @classmethod
    def of(cls, fitted: FitResult, graph: LocalGraph) -> "Benchmark":
        """Collective."""
        spec = fitted.classifier.spec
        nodes = spec.all_nodes(graph)
        sets, keys = spec.split(nodes), _keys(nodes)
        scored = getattr(sets, fitted.scored.name)
        shown = sets.seen if spec.time_property else sets.train
        return cls(
            fitted.classifier,
            fitted.metric,
            fitted.scored,
            keys[scored],
            spec.target(nodes)[scored],
            np.setdiff1d(keys[shown], keys[sets.test]),
        )

    def compare(self, old: Classifier, graph: LocalGraph, device: torch.device) -> Comparison:
        """Collective. Apply `old` to its own `graph`, with the labels that the new one had."""
        new, scored = self.classifier, self.scored
        if old.spec.target_property != new.spec.target_property:
            raise UsageError(f"it predicts {old.spec.target_property!r}.")
        if old.classes.multi_label != new.classes.multi_label:
            raise UsageError("only one of the two predicts lists.")
        row = self._rows_in(old.spec.all_nodes(graph))
        is_used, caveats = self._usable(old, graph, row)
        shown = blanked(old.spec.stored_target(graph), ~np.isin(_keys(graph), self.shown_keys))
        graph = replace(graph, properties={**graph.properties, old.spec.target_property: shown})
        unsplit = replace(old, spec=replace(old.spec, split_property=None))
        theirs = graph.gather(unsplit.predict(graph, device).probability)[row[is_used]]

        both = {columns.identity(v): v for v in [*old.classes.values, *new.classes.values]}
        classes = Classes([*both.values()], new.classes.multi_label)
        y, positive = classes.encode(self.truth[is_used]), new.positive_or_rarer
        if positive is not None:
            positive = [*both].index(columns.identity(new.classes.values[positive]))
        if metrics.is_ranking(self.metric) and not metrics.has_both(y, positive):
            raise UsageError(f"the {len(y):,} nodes to compare on do not have both classes.")

        def score(model: Classifier, probability: Matrix) -> float:
            decided = classes.encode(model.classes.decode(model.ensemble.decision(probability)))
            wide = np.zeros((len(y), len(classes)), np.float32)
            wide[:, [[*both].index(columns.identity(v)) for v in model.classes.values]] = (
                probability
            )
            return metrics.score(self.metric, y, decided, wide, positive)

        scores = score(old, theirs), score(new, scored.probability[is_used])
        return Comparison(len(y), *scores, caveats, len(is_used) - len(y))

    def _rows_in(self, nodes: LocalGraph) -> Integers:
        """Each scored node's number among the target `nodes`, or -1 if its key does not tell."""
        targets = np.flatnonzero(nodes.target_mask)
        keys, first, count = np.unique(_keys(nodes)[targets], True, return_counts=True)
        place = np.searchsorted(keys, self.keys).clip(max=len(keys) - 1)
        return np.where((keys[place] == self.keys) & (count[place] == 1), targets[first[place]], -1)

    def _usable(self, old: Classifier, graph: LocalGraph, row: Integers) -> tuple[Mask, list[str]]:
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
