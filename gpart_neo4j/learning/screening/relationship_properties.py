"""Choosing the relationship properties that are safe to learn from."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features import selection
from gpart_neo4j.features.aggregate_fitting import RelationshipSampler, fit_aggregates
from gpart_neo4j.features.aggregates import Aggregate, of_types
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.features.type_detection import encoders_for
from gpart_neo4j.graph import Column, Mask, columns
from gpart_neo4j.learning.screening import reasons
from gpart_neo4j.learning.screening.context_leaks import Neighbours, shuffled_ends
from gpart_neo4j.learning.screening.leak_test import LeakTest
from gpart_neo4j.learning.screening.range_leaks import have_more_values, marked_by_range
from gpart_neo4j.learning.screening.reasons import Reasons
from gpart_neo4j.learning.screening.token_leaks import has_tokens, without_leaking_tokens
from gpart_neo4j.learning.splits import is_split, labelled

if TYPE_CHECKING:
    from gpart_neo4j.learning.spec import TaskSpec

_MIN_NODES_TO_RESTATE = 20
"""On the few nodes of a rare type, any values may match the classes."""
_MAX_VALUES_PER_NODE = 20
_VOCABULARY_SAMPLE = 5_000
_NODES_TESTED, _MIN_NODES_TESTED = 80_000, 3_000
"""A property's types share the former, but each gets at least the latter."""


@dataclass(frozen=True)
class RelationshipInputs:
    """The relationship properties that passed screening, and why the others did not."""

    types: Mapping[str, Sequence[str]]
    """For each property, the types on which it is used. An empty text stands for no type."""
    are_named: bool
    left_out: Reasons
    added: Mapping[str, str] = field(default_factory=dict)
    """The types that got relationships along with the class, and the property that shows it."""

    def without_leaks_of(self, larger: "RelationshipInputs") -> "RelationshipInputs":
        """Also leave out the leaks that the screening of a `larger` graph has found."""
        leaks = [entry for entry in larger.left_out if reasons.is_leak(entry[1])]
        types = dict(self.types)
        for name in types.keys() & dict(leaks):
            types[name] = [kind for kind in types[name] if kind in larger.types.get(name, ())]
        kept = {name: own for name, own in types.items() if own}
        return RelationshipInputs(kept, self.are_named, [*dict.fromkeys(self.left_out + leaks)])

    def fit(
        self, graph: LocalGraph, nodes: Mask, text_model: str | None
    ) -> tuple[list[Aggregate], Reasons]:
        """Collective. Fit their aggregates among `nodes`. Also returns all that is left out."""
        if not self.types:
            return [], self.left_out
        kept, too_wide = fit_aggregates(graph, self.types, nodes, text_model, not self.are_named)
        left_out = [*self.left_out]
        for name, types in self.types.items():
            used, cut = (
                {kind for one in found if one.name == name for kind in one.types or types}
                for found in (kept, too_wide)
            )
            if unfit := {*types} - used - cut:
                sampler = RelationshipSampler(graph)
                rows = sampler.having(name) & of_types(sampler.around, [*filter(None, unfit)])
                left_out += _entries(name, unfit, reasons.no_encoder(sampler.sample(name, rows)[0]))
            left_out += _entries(name, cut - used, reasons.TOO_WIDE)
            left_out += _entries(name, cut & used, f"at one end {reasons.TOO_WIDE}")
        return kept, left_out


def screen_relationship_properties(
    graph: LocalGraph, task: "TaskSpec", tests: Sequence[LeakTest]
) -> RelationshipInputs:
    """Collective. Leave out keys, identifiers and leaks, type by type, unless they were named."""
    are_named = task.relationship_properties is not None
    if not graph.relationship_properties:
        return RelationshipInputs({}, are_named, [])
    screener, kept, left_out = _Screener(graph, task, tests), {}, []
    for name in sorted(graph.relationship_properties):
        verdicts: dict[str | None, list[str]] = defaultdict(list)
        for kind, reason in screener.verdicts(name):
            verdicts[reason].append(kind)
        if not verdicts:
            left_out += _entries(name, [""], "only those that are left out have it")
        for reason, types in verdicts.items():
            if reason is None:
                kept[name] = types
            else:
                left_out += _entries(name, types, reason)
    return RelationshipInputs(kept, are_named, left_out, screener.added)


class _Screener:
    """Judges a property on each type. Its methods are collective."""

    def __init__(self, graph: LocalGraph, task: "TaskSpec", tests: Sequence[LeakTest]) -> None:
        self.added: dict[str, str] = {}
        self._graph, self._task = graph, task
        self._at_targets = [(test, shuffled_ends(test, graph)) for test in tests]
        self._sampler = RelationshipSampler(graph)
        self._hashes = node_hashes(graph, seed=2)
        self._around = self._sampler.around
        self._has_class = graph.neighbourhood_values(labelled(task.target(graph)))

    def verdicts(self, name: str) -> Iterator[tuple[str, str | None]]:
        """Each type that has the property, with the reason to leave it out there, or `None`."""
        around, has = self._around, self._sampler.having(name)
        if not self._graph.any(has):
            return
        types = [""]
        if around.type_code is not None:
            codes = self._graph.unique(around.type_code[has])
            types = [around.type_names[code] for code in codes[codes >= 0]]
        if self._task.relationship_properties is not None:
            yield from ((kind, None) for kind in types)
            return
        is_given = columns.present(around.relationship_properties[name])
        everywhere = self._by_name(name) or self._by_values(name, has)
        for kind in types:
            rows = of_types(around, [kind] if kind else [])
            reason = (
                "it is their key" if (kind, name) in self._graph.relationship_keys else everywhere
            )
            if not reason and len(types) > 1:
                reason = self._by_values(name, has & rows)
            limit = max(_MIN_NODES_TESTED, _NODES_TESTED // len(types))
            reason = reason or self._by_classes(name, kind, self._ends(rows, limit))
            yield (
                kind,
                reason or self._by_tokens(name, self._ends(rows & is_given, limit), rows & has),
            )

    def _by_name(self, name: str) -> str | None:
        if name == self._task.target_property:
            return "it has the target's name, so it may be a copy of the target"
        return reasons.SPLIT if name == self._task.split_property else None

    def _by_values(self, name: str, rows: Mask) -> str | None:
        values, stride = self._sampler.sample(name, rows)
        if is_split(values):
            return reasons.SPLIT
        is_identifier = [] in selection.identifier_labels(values, {}, stride)
        return "it is an identifier, with a value of its own for each" if is_identifier else None

    def _by_classes(self, name: str, kind: str, groups: Iterable[Neighbours]) -> str | None:
        column = self._around.relationship_properties[name]
        for ends in groups:
            test, seen = ends.test, ends.seen(column[ends.nodes])
            if test.leaks(seen):
                return reasons.RELATIONSHIP_LEAK
            if len(test.target) >= _MIN_NODES_TO_RESTATE and selection.restates_target(
                test.gather(seen)[test.is_labelled], test.target
            ):
                return reasons.RESTATES
            if (marked := marked_by_range(test, column[ends.nodes[ends.far]], ends.near)).any():
                if have_more_values(test, marked, ends.near):
                    self.added.setdefault(kind, name)
                return reasons.RANGE_LEAK
        return None

    def _by_tokens(self, name: str, groups: Iterable[Neighbours], rows: Mask) -> str | None:
        """Test the categories or words on each target node's relationships as if it had them.

        One that leaks takes the whole property out, since the gaps that it left would leak too.
        """
        column = self._around.relationship_properties[name]
        if not (comparable := [ends for ends in groups if ends.test.can_compare]):
            return None
        encoders = encoders_for(self._sampler.sample(name, rows)[0][:_VOCABULARY_SAMPLE], None)
        for ends in comparable if has_tokens(encoders) else ():
            _, tokens = without_leaking_tokens(encoders, self._pooled(ends, column), [ends.test])
            if tokens:
                return reasons.leaking_tokens(tokens, is_rest_used=False)
        return None

    def _pooled(self, ends: Neighbours, column: Column) -> Column:
        """For each local node that is tested, a list of the items on some of its relationships."""
        pooled, values = np.full(self._graph.num_nodes, None), column[ends.nodes[ends.far]]
        bounds = np.searchsorted(ends.near, np.arange(len(ends.test.rows) + 1))
        for node, start, stop in zip(ends.test.rows, bounds, bounds[1:], strict=False):
            own = values[start:stop][:_MAX_VALUES_PER_NODE]
            pooled[node] = [item for value in own for item in columns.items(value)]
        return pooled

    def _ends(self, rows: Mask, limit: int) -> Iterator[Neighbours]:
        """The relationships `rows` at about `limit` target nodes of each label, each way."""
        for test, ends in self._at_targets:
            near, far, relationship = (own[rows[ends[2]]] for own in ends)
            stride = self._graph.comm.sum(len(np.unique(near))) // (limit + 1) + 1
            is_drawn = self._hashes[test.rows[near]] % stride == 0
            near, far, relationship = near[is_drawn], far[is_drawn], relationship[is_drawn]
            node = test.rows[near]
            is_outgoing = self._around.source[relationship] == node
            # An unlabelled node shares what was filled in for a labelled neighbour, and would hide
            # that leak. So the test runs without such relationships too.
            is_shared = self._has_class[far] & ~self._has_class[node]
            for own in (is_outgoing, ~is_outgoing):
                for keep in [own, own & ~is_shared] if self._graph.any(own & is_shared) else [own]:
                    found = Neighbours.of(None, test, near[keep], relationship[keep])
                    if found.test.is_labelled.any():
                        yield found


def _entries(name: str, types: Collection[str], reason: str) -> Reasons:
    """The entry for `left_out`, if there are any `types`."""
    return [(name, f"on {reasons.relationships_of(types)}, {reason}")] if types else []
