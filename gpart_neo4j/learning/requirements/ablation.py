"""Scores a trained model without groups of its inputs, in a bounded number of passes.

Both the inputs' importance and the model's requirements follow from these scores.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.masking import Masking, RelationshipPattern
from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning.requirements.checks import (
    ALL_RELATIONSHIPS,
    LABEL,
    PROPERTY,
    RELATIONSHIP_PROPERTY,
    TYPE,
    EncodedGraph,
    Input,
    Requirement,
    where_common,
)
from gpart_neo4j.learning.requirements.effects import Baseline, Effect
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.runtime import progress

_IDLE_RISE = 0.005
_KINDS = (PROPERTY, RELATIONSHIP_PROPERTY, TYPE, LABEL)

Group = tuple[Input, ...]


class Ablation:
    """A search for the inputs that matter. Making and running one is collective."""

    def __init__(self, encoded: EncodedGraph, inputs: Sequence[Input]) -> None:
        graph = self._graph = encoded.graph
        self._common = {
            one: [own for own in where_common(one, graph) if not encoded.is_constant(own)]
            for one in [*inputs, ALL_RELATIONSHIPS]
        }
        self._share = {
            own: graph.count(own.present(graph)) / graph.count(own.scope(graph))
            for common in self._common.values()
            for own in common
        }
        # What the target nodes have themselves is likeliest to matter.
        held = {one: graph.count(one.present(graph) & graph.target_mask) for one in inputs}
        self._on_targets = {one for one in inputs if held[one]}
        ordered = sorted(inputs, key=lambda one: (-held[one], -self._commonest((one,))))
        kinds = [tuple(one for one in ordered if one.kind == kind) for kind in _KINDS]
        self._kinds = [*filter(None, kinds)]
        self._kinds += [(ALL_RELATIONSHIPS,)] if self._share[ALL_RELATIONSHIPS] else []
        self.effects: dict[Group, Effect] = {}
        self._passes_left = 0

    def run(
        self,
        outputs_without: Callable[[Group], Matrix],
        validation: Validation,
        max_passes: int,
        is_late: Callable[[], bool],
    ) -> None:
        """Fill in the `effects`. A pass is a call for the validation nodes' outputs."""
        graph, self._passes_left = self._graph, max_passes - 1
        all_types = {Input(TYPE, name) for name in graph.used_types()}
        measured: dict[frozenset[Input], Effect] = {}

        def removed(group: Group) -> frozenset[Input]:
            return frozenset([ALL_RELATIONSHIPS] if {*group} == all_types else group)

        with progress.stage("Finding the inputs that matter", max_passes) as advance:
            if graph.decide_once(is_late):
                return
            baseline = Baseline(outputs_without(()), validation)
            for groups in self._steps():
                for group in groups:
                    if removed(group) not in measured:
                        if graph.decide_once(is_late):
                            return
                        effect = baseline.compare(outputs_without(group))
                        # Rounding must not make the ranks disagree.
                        measured[removed(group)] = Effect(*graph.comm.all_gather(effect)[0])
                        self._passes_left -= 1
                        advance(1)
                self.effects |= {group: measured[removed(group)] for group in groups}

    def requirements(self) -> list[Requirement] | None:
        """The smallest groups whose loss is harmful. `None` if there was no time to tell."""
        if self._kinds and not self.effects:
            return None
        harmful = {
            frozenset([*group, *self._scoped(group)]): self._scoped(group)
            for group, effect in self.effects.items()
            if effect.is_harmful
        }
        smallest = [group for own, group in harmful.items() if not any(map(own.__gt__, harmful))]
        return [Requirement(group, self._commonest(group)) for group in smallest if group]

    def idle(self) -> list[Input]:
        """The properties whose loss made next to no difference.

        Others may matter without being required: a few validation nodes cannot prove it.
        """
        quiet = (group for group, effect in self.effects.items() if effect.loss_rise < _IDLE_RISE)
        return [*dict.fromkeys(one for group in quiet for one in group if one.is_property)]

    def _steps(self) -> Iterator[list[Group]]:
        """The groups to measure next: each kind of input, and then ever smaller parts of those.

        A group is split into single inputs if the passes suffice, and is halved otherwise.
        """
        yield self._kinds
        pending, parts = [*self._kinds], list[Group]()
        while self._passes_left > 1 and (pending := [*filter(self._is_worth_splitting, pending)]):
            pending.remove(group := max(pending, key=self._urgency))
            harmful = [other for other in pending if self.effects[other].is_harmful]
            # Enough to halve each of those down to one input.
            reserved = 1 + sum(2 * len(other).bit_length() for other in harmful)
            if self._is_unranked(group) and len(group) + reserved <= self._passes_left:
                parts = [(one,) for one in group]
                yield parts
                # Inputs that can stand in for each other are harmless one by one.
                harmless = [one for one in group if not self.effects[one,].is_harmful]
                if self.effects[group].is_harmful and len(harmless) > 1:
                    rest = tuple(sorted(harmless, key=lambda one: -self.effects[one,].loss_rise))
                    yield [rest]
                    pending.append(rest)
            else:
                whole = group if len(group) > 1 else self._scoped(group)
                near = len([*takewhile(self._on_targets.__contains__, whole)])
                middle = near if 0 < near < len(whole) else len(whole) // 2
                parts = [whole[:middle], whole[middle:]]
                yield parts
            pending += parts

    def _is_unranked(self, group: Group) -> bool:
        """Whether the importance of one of its inputs is still to be measured."""
        return any(one.is_ranked and (one,) not in self.effects for one in group)

    def _is_worth_splitting(self, group: Group) -> bool:
        """A harmful property is split further, by the labels that have it."""
        is_divisible = max(len(group), len(self._scoped(group))) > 1
        return self._is_unranked(group) or (is_divisible and self.effects[group].is_harmful)

    def _urgency(self, group: Group) -> tuple[bool, bool, float]:
        effect = self.effects[group]
        return effect.is_harmful, self._is_unranked(group), effect.loss_rise

    def _scoped(self, group: Group) -> Group:
        """The group with each property on the labels that often have it, where it is required."""
        return tuple(own for one in group for own in self._common.get(one, [one]))

    def _commonest(self, group: Group) -> float:
        return max((self._share[one] for one in self._scoped(group)), default=0)


def without_relationships(graph: LocalGraph, inputs: Sequence[Input]) -> LocalGraph:
    """The graph without the relationships that `inputs` stand for.

    A node label stands for the relationships at the context nodes that have it.
    """
    context = {name: has & ~graph.target_mask for name, has in graph.labels.items()}
    patterns = [RelationshipPattern(one.name) for one in inputs if one.kind == TYPE]
    patterns += [RelationshipPattern(label=one.name) for one in inputs if one.kind == LABEL]
    patterns += [RelationshipPattern()] * (ALL_RELATIONSHIPS in inputs)
    return Masking(relationships=patterns)(replace(graph, labels=context))
