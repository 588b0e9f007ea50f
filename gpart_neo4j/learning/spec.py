"""What is to be predicted, and from what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import Column, Graph, Integers, Mask, SelectedGraph, columns
from gpart_neo4j.graph.missing_values import MissingValue, blanked_out, without_items
from gpart_neo4j.graph.numbers import as_numbers, quantile_bins
from gpart_neo4j.learning.one_hot import OneHot
from gpart_neo4j.learning.splits import Split, labelled, marked_test, split, split_by_time
from gpart_neo4j.learning.timeline import Clock, require_time_order


@dataclass(frozen=True)
class TaskSpec:
    """The user's choice of target, split and inputs. It is saved with the model."""

    target_property: str
    split_property: str | None = None
    feature_properties: Sequence[str] | None = None
    """`None` chooses among the graph's properties, apart from `reserved` and the two above."""
    reserved: Sequence[str] = ()
    """Properties that are never chosen as features."""
    text_model: str | None = None
    seed: int = 0
    target_node_labels: Sequence[str] = ()
    """The target labels that the user named or, in a trained model, those that it learnt on."""
    relationship_types: Sequence[str] = ()
    """The relationship types that the user named, which are used even if they leak."""
    key_property: str | None = None
    relationship_properties: Sequence[str] | None = None
    """`None` chooses among those that the graph has."""
    time_property: str | None = None
    missing_values: Sequence[MissingValue] | None = None
    """The values of the target that mark a node as unlabelled. `None` if the user has not said."""
    one_hot: OneHot | None = None
    """Set once the target is found to have that form."""
    is_numeric: bool = False
    """Whether the target is a quantity, and not a class."""

    def all_nodes(self, graph: LocalGraph) -> LocalGraph:
        """Every node of the whole graph. The methods below that read the target take this."""
        return graph.all_nodes([self.target_property, self.split_property, self.time_property])

    def keyed(self, graph: LocalGraph) -> LocalGraph:
        """The graph keyed by training's `key_property`, so that nodes keep their random folds."""
        column = graph.properties.get(self.key_property or "")
        if column is None or graph.key_digest is None:
            return graph
        digests = np.where(columns.present(column), columns.digests(column), graph.key_digest)
        return replace(graph, key_digest=digests)

    def target(self, graph: Graph) -> Column:
        """What each node is labelled with: its `stored_target`, decoded, less `missing_values`."""
        missing = self.missing_values or ()
        column = blanked_out(self.stored_target(graph), missing)
        if self.is_numeric:
            return as_numbers(column)
        return self.one_hot.positions(column) if self.one_hot else without_items(column, missing)

    def stored_target(self, graph: Graph) -> Column:
        """Each node's value of the target property."""
        return graph.properties.get(self.target_property, np.full(graph.num_nodes, None))

    def split(self, graph: SelectedGraph) -> Split:
        """The labelled target nodes, divided by `split_property`, by time or else at random."""
        given = graph.properties.get(self.split_property or "")
        if self.time_property:
            times = Clock.of(graph, self.time_property).nodes(graph)
            return split_by_time(self.target(graph), graph.target_mask, given, times)
        hashes = node_hashes(graph, self.seed)
        return split(self.target(graph), graph.target_mask, given, hashes, self.classes_of)

    def classes_of(self, values: Column) -> Column:
        """Some labelled nodes' targets as classes: for numbers, their quantile bins."""
        return quantile_bins(values) if self.is_numeric else values

    def checked_split(self, graph: SelectedGraph) -> Split:
        """The split, or an error if there is nothing sensible to train on."""
        sets = self.split(graph)
        if not len(sets.train):
            marked = f" and a {self.split_property!r} of 'train'" if self.split_property else ""
            raise UsageError(
                f"no target node has a {self.target_property!r}{marked} to learn from."
            )
        self.require_one_target(graph, sets)
        if self.time_property:
            require_time_order(graph, self.time_property, sets, bool(self.split_property))
        return sets

    def require_one_target(self, graph: SelectedGraph, sets: Split) -> None:
        """Refuse a target property that seems to mean different things on different labels.

        That is so if the labels have neither a node nor a class in common.
        """
        labels, target = graph.target_labels, self.target(graph)
        if self.target_node_labels or len(labels) < 2:
            return
        target = columns.scattered(self.classes_of(target[sets.seen]), sets.seen, len(target))
        classes = {
            name: {
                columns.identity(item) for value in target[seen] for item in columns.items(value)
            }
            for name in labels
            if len(seen := sets.seen[graph.labels[name][sets.seen]])
        }
        related = [
            [bool(classes[a] & classes[b]) or graph.having(a, b).any() for a in classes]
            for b in classes
        ]
        if len(classes) > 1 and connected_components(np.array(related))[0] > 1:
            kind = "values" if self.is_numeric else "classes"
            raise UsageError(
                f"{self.target_property!r} has different {kind} on the labels "
                f"{', '.join(map(repr, classes))}, so it may mean different things. Choose with "
                f"`target_node_labels`, or name them all there to learn one set of {kind}."
            )

    def target_nodes(self, graph: SelectedGraph) -> Mask:
        """The nodes that get an answer, and all others that have one of `target_node_labels`."""
        kinds = [graph.having(name) for name in self.target_node_labels] or [graph.having()]
        if graph.key_order is not None:
            kinds += map(graph.having, graph.target_labels)
        return np.asarray(np.logical_or.reduce([graph.target_mask, *kinds]))

    def known(self, graph: SelectedGraph) -> Integers:
        """The labelled nodes whose targets a prediction may use: all but those marked as test."""
        nodes = np.flatnonzero(self.target_nodes(graph) & labelled(self.target(graph)))
        given = graph.properties.get(self.split_property or "")
        return nodes if given is None else nodes[~marked_test(given[nodes])]
