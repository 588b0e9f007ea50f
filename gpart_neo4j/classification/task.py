"""What is to be predicted, and from what."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpart_neo4j.classification import census
from gpart_neo4j.classification.encoding import choice
from gpart_neo4j.classification.encoding.features import FeatureEncoding
from gpart_neo4j.classification.splits import Split, split
from gpart_neo4j.classification.targets import Classes
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Graph


@dataclass(frozen=True)
class Task:
    target_property: str
    split_property: str | None = None
    feature_properties: Sequence[str] | None = None
    """`None` chooses among the graph's properties, apart from `reserved` and the two above."""
    reserved: Sequence[str] = ()
    text_model: str | None = None
    seed: int = 0

    def roll(self, graph: Graph) -> Graph:
        """All ranks' nodes, with what `target` and `split` need."""
        return census.of(graph, [self.target_property, self.split_property])

    def target(self, graph: Graph) -> Column:
        return graph.properties.get(self.target_property, np.full(graph.num_nodes, None))

    def split(self, graph: Graph) -> Split:
        given = graph.properties.get(self.split_property or "")
        return split(self.target(graph), graph.answered(), given, self.seed)

    def checked_split(self, graph: Graph) -> Split:
        sets = self.split(graph)
        if not len(sets.train):
            marked = f" and a {self.split_property!r} of 'train'" if self.split_property else ""
            raise UsageError(
                f"no target node has a {self.target_property!r}{marked} to learn from."
            )
        return sets

    def classes(self, graph: Graph, sets: Split) -> Classes:
        """From the training nodes alone, so that no test label can shape the network."""
        return Classes.of(self.target(graph)[sets.train], self.target_property)

    def feature_names(self, graph: Graph, sets: Split, stride: int = 1) -> list[str]:
        if self.feature_properties is not None:
            return list(self.feature_properties)
        taken = {self.target_property, self.split_property, *self.reserved}
        others = {name: column for name, column in graph.properties.items() if name not in taken}
        return choice.usable(others, self.target(graph), sets.seen, stride)

    def encoding(self, graph: Graph, sets: Split) -> FeatureEncoding:
        graph, stride = census.sample(graph)
        sets = sets.sampled(stride)
        names = self.feature_names(graph, sets, stride)
        not_held_out = np.ones(graph.num_nodes, np.bool_)
        not_held_out[sets.test] = False
        labels = choice.usable_labels(graph, self.target(graph), sets.seen)
        return FeatureEncoding.fit(graph, names, labels, not_held_out, self.text_model)
