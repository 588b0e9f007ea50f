"""Tells the graph that a model was trained on, changed or not, from another graph."""

from dataclasses import dataclass

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Integers, hashing
from gpart_neo4j.learning.tasks.links import segments
from gpart_neo4j.learning.tasks.links.multigraph import Multigraph

_SAMPLE = 1000
_MIN_KEPT = 0.5
_MAX_GROWTH = 4


@dataclass(frozen=True)
class Fingerprint:
    """A sample of the relationships, by the keys of their ends, and how many there were."""

    source: Integers
    relation: Integers
    target: Integers
    size: int

    @classmethod
    def of(cls, graph: Multigraph, keys: Integers) -> "Fingerprint":
        rows = np.argsort(hashing.mix(np.arange(graph.triples.size)))[:_SAMPLE]
        source, relation, target = graph.triples.take(rows)
        return cls(keys[source], relation, keys[target], graph.triples.size)

    def require_match(self, graph: Multigraph, keys: Integers) -> None:
        """Refuse a graph of which the model's vectors and probabilities would not be true."""
        source, target = segments.find(keys, self.source), segments.find(keys, self.target)
        kept = ((source >= 0) & (target >= 0) & graph.has(source, self.relation, target)).mean()
        if kept < _MIN_KEPT:
            raise UsageError(
                f"the model was trained on another graph: only {kept:.0%} of its relationships "
                "are in this one, between nodes with the same keys. A new constraint, a renamed "
                "label or another `key_property` can change the keys. Train a model on this graph."
            )
        if (growth := graph.triples.size / self.size) > _MAX_GROWTH:
            raise UsageError(
                f"the graph has {growth:,.1f} times the relationships that the model was trained "
                "on, so its probabilities no longer hold. Train it again."
            )
