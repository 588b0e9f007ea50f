"""Screening: choosing the properties, labels and relationships that are safe to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features import selection
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking, RelationshipPattern, blanked
from gpart_neo4j.graph import LABEL_COLUMN, Column, columns
from gpart_neo4j.graph.missing_values import unmatched
from gpart_neo4j.learning.screening.aggregate_leaks import aggregate_leaks
from gpart_neo4j.learning.screening.context_leaks import Neighbours
from gpart_neo4j.learning.screening.leak_test import LeakTest
from gpart_neo4j.learning.screening.range_leaks import marked_by_range
from gpart_neo4j.learning.screening.reasons import (
    AGGREGATE_LEAK,
    CONTEXT_LEAK,
    LEAK,
    RANGE_LEAK,
    RESTATES,
    Reasons,
    added_relationships,
    is_leak,
    leaking_tokens,
    no_encoder,
)
from gpart_neo4j.learning.screening.relationship_leaks import leaking_relationships
from gpart_neo4j.learning.screening.relationship_properties import (
    RelationshipInputs,
    screen_relationship_properties,
)
from gpart_neo4j.learning.screening.token_leaks import without_leaking_tokens
from gpart_neo4j.learning.splits import Split, labelled

if TYPE_CHECKING:
    from gpart_neo4j.learning.spec import TaskSpec


__all__ = ["Reasons", "SelectedInputs", "fit_encoding", "screen"]


@dataclass(frozen=True)
class SelectedInputs:
    """The inputs that passed screening, and why the others did not."""

    properties: list[str]
    node_labels: list[str]
    relationship_properties: RelationshipInputs
    masking: Masking
    left_out: Reasons
    token_tests: list[LeakTest]
    """The tests for tags and words, which can run only once the encoders are fitted."""
    tested: LocalGraph
    """The graph that those tests are of."""

    def without_leaks_of(self, larger: "SelectedInputs") -> "SelectedInputs":
        """Also leave out the leaks that the screening of a `larger` graph has found."""
        leaks = [entry for entry in larger.left_out if is_leak(entry[1])]
        names, hidden = dict(leaks), dict(self.masking.properties)
        for name in names.keys() & larger.masking.properties:
            hidden[name] = [*hidden.get(name, ()), *larger.masking.properties[name]]
        patterns = [own for own in larger.masking.relationships if own.type in names]

        def safe(own: list[str], theirs: list[str]) -> list[str]:
            return [name for name in own if name in theirs or name not in names]

        return SelectedInputs(
            safe(self.properties, larger.properties),
            safe(self.node_labels, larger.node_labels),
            self.relationship_properties.without_leaks_of(larger.relationship_properties),
            Masking(hidden, list(dict.fromkeys([*self.masking.relationships, *patterns]))),
            list(dict.fromkeys([*self.left_out, *leaks])),
            larger.token_tests,
            larger.tested,
        )


def screen(graph: LocalGraph, task: "TaskSpec", sets: Split) -> SelectedInputs:
    """Select the inputs, leaving out identifiers and leaks unless the user named them.

    Only `aggregate_leaks` reads a test node's class, to keep it out of the inputs.
    """
    screener = _Screener(graph, task, sets)
    masks = screener.properties()
    labels, patterns = screener.node_labels(), screener.relationships()
    if not task.time_property:  # There, `graph` has only some of the nodes.
        screener.left_out += unused_classes(task.all_nodes(graph), task, sets)
    token_tests = screener.tests if task.feature_properties is None else []
    on_edges = screen_relationship_properties(Masking({}, patterns)(graph), task, screener.tests)
    # Their count and their other properties would tell the class just as well.
    if not task.relationship_types and (added := [kind for kind in on_edges.added if kind]):
        patterns += map(RelationshipPattern, added)
        screener.left_out += [(kind, added_relationships(on_edges.added[kind])) for kind in added]
        honest = Masking({}, patterns)(graph)
        on_edges = screen_relationship_properties(honest, task, screener.tests)
    masking = Masking({name: found for name, found in masks.items() if found}, patterns)
    return SelectedInputs(
        list(masks), labels, on_edges, masking, screener.left_out, token_tests, masking(graph)
    )


def fit_encoding(
    graph: LocalGraph, selected: SelectedInputs, sets: Split, text_model: str | None
) -> tuple[FeatureEncoding, Reasons]:
    """Fit encoders on a masked graph, without leaking tokens. Also returns all that is left out."""
    sample, stride = graph.sample()
    rows = ~np.isin(np.arange(sample.num_nodes), sets.sampled(stride).test)
    names = selected.properties
    encoding = FeatureEncoding.fit(sample, names, selected.node_labels, rows, text_model)
    unfit = [name for name in names if name not in encoding.properties]
    left_out = [(name, no_encoder(sample.properties[name][rows])) for name in unfit]
    kept = {}
    for name, fitted in encoding.properties.items():
        column = selected.tested.properties[name]
        encoders, tokens = without_leaking_tokens(fitted, column, selected.token_tests)
        if encoders:
            kept[name] = encoders
        if tokens:
            left_out.append((name, leaking_tokens(tokens, is_rest_used=bool(encoders))))
    is_fitted_on = np.ones(graph.num_nodes, np.bool_)
    is_fitted_on[graph.local_index(sets.test)] = False
    aggregates, unused = selected.relationship_properties.fit(graph, is_fitted_on, text_model)
    encoding = replace(encoding, properties=kept, aggregates=aggregates)
    return encoding, selected.left_out + left_out + unused


def unused_classes(all_nodes: LocalGraph, task: "TaskSpec", sets: Split) -> Reasons:
    """Report the nodes that have a target value, and neither train nor are scored."""
    has_class, targets, found = labelled(task.target(all_nodes)), all_nodes.target_mask, []
    if count := np.count_nonzero(labelled(task.stored_target(all_nodes)) & ~has_class & targets):
        held = "one of `missing_values`" if task.missing_values else ""
        held = " or ".join(filter(None, [held, "a list with no 1" if task.one_hot else ""]))
        reason = f"{count:,} nodes have {held} in it, and count as unlabelled"
        found.append((f"some nodes' {task.target_property!r}", reason))
    stored = task.stored_target(all_nodes)[targets]
    for value, match in unmatched(stored, task.missing_values or ()).items():
        hint = f". Did you mean {match!r}?" if match else ""
        reason = (
            f"`missing_values` has it, but no target node's {task.target_property!r} does{hint}"
        )
        found.append((f"the value {value!r}", reason))
    if count := np.count_nonzero(has_class & targets) - sum(map(len, sets)):
        reason = f"{count:,} labelled nodes have none, so they neither train nor are scored"
        found.append((f"nodes without {task.split_property!r}", reason))
    if count := np.count_nonzero(has_class & ~targets):
        reason = f"{count:,} nodes have one, but none of the target node labels"
        found.append((f"other nodes' {task.target_property!r}", reason))
    return found


class _Screener:
    """Judges one kind of input in each method, and collects the reasons in `left_out`."""

    def __init__(self, graph: LocalGraph, task: "TaskSpec", sets: Split) -> None:
        self.left_out: Reasons = []
        self._graph, self._task = graph, task
        self._all_nodes = task.all_nodes(graph)
        self.tests = LeakTest.per_label(
            graph, self._all_nodes, task.target(self._all_nodes), sets.seen, task.classes_of
        )
        self._sample, self._stride = graph.sample()
        self._seen = sets.sampled(self._stride).seen
        self._target = task.target(self._sample)[self._seen]
        self._leaking = [(p, test) for test in self.tests for p in leaking_relationships(test)]
        # What lies beyond a leaking relationship is not to blame for it.
        self._honest = Masking(relationships=[p for p, _ in self._leaking])(graph)
        self._context = [
            kind for test in self.tests for kind in Neighbours.per_label(test, self._honest)
        ]

    def properties(self) -> dict[str, list[list[str]]]:
        """The properties to use, each with the sets of labels on which it is hidden."""
        graph, task, names = self._graph, self._task, self._task.feature_properties
        if names is None:
            taken = {task.target_property, task.split_property, task.time_property, *task.reserved}
            names = [name for name in graph.properties if name not in taken]
            for name, uses in graph.bookkeeping.items():
                if name not in graph.properties and name not in taken:
                    self.left_out.append((name, "; ".join({use.reason: 0 for use in uses})))
            target = task.target(self._all_nodes)
            aggregates = aggregate_leaks(graph, self._all_nodes, target, task.is_numeric, names)
        else:
            self._require_no_embedded_target(names)
            aggregates = {}
        masks = {name: self._masks(name, aggregates.get(name, [])) for name in names}
        return {name: found for name, found in masks.items() if found is not None}

    def _require_no_embedded_target(self, names: Sequence[str]) -> None:
        target = self._task.target_property
        for name in names:
            if any(target in use.embedded for use in self._graph.bookkeeping.get(name, ())):
                raise UsageError(
                    f"{name!r} is an embedding of {target!r}, so it would give the answer away on "
                    f"the labelled nodes. Run embed again with {target!r} in `exclude_properties`."
                )

    def _masks(self, name: str, aggregates: list[list[str]]) -> list[list[str]] | None:
        """The sets of labels on which to hide a property, or `None` to leave it out.

        On the sets in `aggregates`, it is known to be an aggregate of the target.
        """
        graph, sample = self._graph, self._sample
        column, sampled = graph.properties[name], sample.properties[name]
        is_named = self._task.feature_properties is not None
        hidden: list[tuple[list[str], str]] = []

        def hide(labels: list[str], reason: str) -> None:
            nonlocal column, sampled
            if self._has_values(column[graph.having(*labels)]):
                column = blanked(column, graph.having(*labels))
                sampled = blanked(sampled, sample.having(*labels))
                hidden.append((labels, reason))

        for use in graph.bookkeeping.get(name, ()):
            hide(list(use.labels), use.reason)
        if not is_named:
            for labels in selection.identifier_labels(sampled, sample.labels, self._stride):
                hide(labels, "it is an identifier, with a value of its own for each node")
            if selection.restates_target(sampled[self._seen], self._target):
                for labels in [[label] for label in graph.target_labels] or [[]]:
                    hide(labels, RESTATES)
            for test in self.tests:
                if test.is_leak(column):
                    hide([test.label] if test.label else [], LEAK)
                elif marked_by_range(test, column[test.rows]).any():
                    hide([test.label] if test.label else [], RANGE_LEAK)
            for neighbours in self._context:
                if neighbours.is_leak(column):
                    hide([neighbours.label] if neighbours.label else [], CONTEXT_LEAK)
            for labels in aggregates:
                hide(labels, AGGREGATE_LEAK)
        if self._has_values(column):
            self.left_out += [(name, f"on :{':'.join(on)} nodes, {why}") for on, why in hidden]
            return [labels for labels, _ in hidden]
        if is_named:
            return []
        self.left_out.append((name, "; ".join({reason: 0 for _, reason in hidden})))
        return None

    def node_labels(self) -> list[str]:
        """The node labels to use. One that every node has is skipped, and not reported."""
        if LABEL_COLUMN in self._task.reserved:
            return []
        graph, sample, kept = self._graph, self._sample, []
        giveaways = selection.giveaway_labels(sample, self._target, self._seen)
        for name, has in graph.distinguishing_labels().items():
            column = np.where(has, 1.0, np.nan)
            if name in giveaways:
                self.left_out.append((name, "this label gives away the class, or having one"))
            elif any(test.is_leak(column) for test in self.tests):
                self.left_out.append((name, LEAK))
            elif any(neighbours.is_leak(column) for neighbours in self._context):
                self.left_out.append((name, CONTEXT_LEAK))
            else:
                kept.append(name)
        return kept

    def relationships(self) -> list[RelationshipPattern]:
        """The relationships to hide."""
        if self._task.relationship_types:
            return []
        remaining = self._honest.used_types()
        patterns: dict[RelationshipPattern, str] = {}
        for pattern, test in self._leaking:
            reason = LEAK if test.can_compare else RESTATES
            if pattern.type in remaining:
                far = f":{pattern.other_label}" if pattern.other_label else "any other"
                near = f":{pattern.label}" if pattern.label else "target"
                patterns[pattern] = f"between {near} and {far} nodes, {reason}"
            else:
                # With no labels in it, the pattern also holds in a graph that names them otherwise.
                patterns[RelationshipPattern(pattern.type)] = reason
        self.left_out += [(str(pattern.type), reason) for pattern, reason in patterns.items()]
        return list(patterns)

    def _has_values(self, column: Column) -> bool:
        return self._graph.any(columns.present(column))
