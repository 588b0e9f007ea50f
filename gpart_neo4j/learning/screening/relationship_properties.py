"""Choosing the relationship properties that are safe to learn from."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features import selection
from gpart_neo4j.features.aggregate_fitting import RelationshipSampler, fit_aggregates
from gpart_neo4j.features.aggregates import Aggregate, of_types
from gpart_neo4j.graph import Mask
from gpart_neo4j.learning.screening import reasons
from gpart_neo4j.learning.screening.context_leaks import Neighbours, shuffled_ends
from gpart_neo4j.learning.screening.leak_test import LeakTest
from gpart_neo4j.learning.screening.reasons import Reasons
from gpart_neo4j.learning.splits import is_split, labelled

if TYPE_CHECKING:
    from gpart_neo4j.learning.spec import TaskSpec

_MAX_TYPES_NAMED = 3


@dataclass(frozen=True)
class RelationshipInputs:
    """The relationship properties that passed screening, and why the others did not."""

    types: Mapping[str, Sequence[str]]
    """For each property, the types on which it is used. Empty text stands for having no type."""
    are_named: bool
    left_out: Reasons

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
            left_out += _entries(name, {*types} - used - cut, reasons.NOTHING_TO_LEARN)
            left_out += _entries(name, cut - used, reasons.TOO_WIDE)
            left_out += _entries(name, cut & used, "at one end, " + reasons.TOO_WIDE)
        return kept, left_out


def screen_relationship_properties(
    graph: LocalGraph, task: "TaskSpec", tests: Sequence[LeakTest]
) -> RelationshipInputs:
    """Collective. Leave out identifiers and leaks, type by type, unless the user named them."""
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
    return RelationshipInputs(kept, are_named, left_out)


class _Screener:
    def __init__(self, graph: LocalGraph, task: "TaskSpec", tests: Sequence[LeakTest]) -> None:
        self._graph, self._task = graph, task
        self._at_targets = [(test, shuffled_ends(test, graph)) for test in tests]
        self._sampler = RelationshipSampler(graph)
        self._has_class = graph.neighbourhood_values(labelled(task.target(graph)))

    def verdicts(self, name: str) -> Iterator[tuple[str, str | None]]:
        """Each type that has the property, with the reason to leave it out there, or `None`."""
        around, has = self._sampler.around, self._sampler.having(name)
        types = [""]
        if around.type_code is not None:
            codes = self._graph.unique(around.type_code[has])
            types = [around.type_names[code] for code in codes[codes >= 0]]
        if not self._graph.any(has):
            return
        if self._task.relationship_properties is not None:
            yield from ((kind, None) for kind in types)
            return
        everywhere = self._by_name(name) or self._by_values(name, has)
        for kind in types:
            rows = of_types(around, [kind] if kind else [])
            reason = everywhere or (self._by_values(name, has & rows) if len(types) > 1 else None)
            yield kind, reason or self._by_classes(name, rows)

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

    def _by_classes(self, name: str, rows: Mask) -> str | None:
        column = self._sampler.around.relationship_properties[name]
        for ends in self._ends(rows):
            test, seen = ends.test, ends.seen(column[ends.nodes])
            if test.leaks(seen):
                return reasons.RELATIONSHIP_LEAK
            if selection.restates_target(test.gather(seen)[test.is_labelled], test.target):
                return reasons.RESTATES
        return None

    def _ends(self, rows: Mask) -> Iterator[Neighbours]:
        """The relationships `rows` at each label's target nodes, in each direction."""
        for test, (near, far, relationship) in self._at_targets:
            node = test.rows[near]
            is_outgoing = self._sampler.around.source[relationship] == node
            # An unlabelled node shares what was filled in for a labelled neighbour.
            is_shared = self._has_class[far] & ~self._has_class[node]
            for direction in (is_outgoing, ~is_outgoing):
                own = rows[relationship] & direction
                for keep in [own, own & ~is_shared][: 1 + self._graph.any(own & is_shared)]:
                    ends = Neighbours.of(None, test, near[keep], relationship[keep])
                    if ends.test.is_labelled.any():
                        yield ends


def _entries(name: str, types: Collection[str], reason: str) -> Reasons:
    """The entry for `left_out`, if there are any `types`."""
    named = sorted(f":{kind}" for kind in types if kind)
    where = f"{', '.join(named[:_MAX_TYPES_NAMED])} relationships".strip()
    if len(named) > _MAX_TYPES_NAMED:
        where += f" and {len(named) - _MAX_TYPES_NAMED:,} more types"
    return [(name, f"on {where}, {reason}")] if types else []
