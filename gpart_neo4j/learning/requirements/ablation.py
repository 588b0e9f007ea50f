"""Finds the inputs that a trained model relies on, by scoring it without them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.masking import Masking, RelationshipPattern
from gpart_neo4j.graph import Floats
from gpart_neo4j.learning.requirements.checks import (
    ALL_RELATIONSHIPS,
    LABEL,
    MIN_NODES,
    PROPERTY,
    RELATIONSHIP_PROPERTY,
    TYPE,
    EncodedGraph,
    Input,
    Requirement,
)

# Each costs two passes over the graph.
_MAX_HALVINGS = 7
_MIN_DROP, _LARGE_DROP = 0.02, 0.1
_MIN_RISE = 0.03
_MIN_COVERAGE = 0.2
_KINDS = (PROPERTY, RELATIONSHIP_PROPERTY, LABEL, TYPE)


class Ablation(NamedTuple):
    """Each validation node's loss, and the validation score, with some inputs taken away."""

    losses: Floats
    score: float

    def harm(self, full: "Ablation") -> float:
        """The rise in loss plus the drop in score. 0 if that is slight, or may well be chance."""
        rise, drop = self.losses - full.losses, full.score - self.score
        is_sure = rise.mean() > 2 * rise.std() / len(rise) ** 0.5
        matters = drop > _LARGE_DROP or (is_sure and (drop > _MIN_DROP or rise.mean() > _MIN_RISE))
        return float(max(rise.mean(), 0) + max(drop, 0)) if matters else 0


def find_requirements(
    encoded: EncodedGraph, inputs: Sequence[Input], without: Callable[[Sequence[Input]], Ablation]
) -> list[Requirement]:
    """The groups of inputs whose removal harms the validation score, found by bisection.

    Each kind of input starts as one group, and the most harmful group is halved repeatedly.
    A group stays whole if each half can stand in for the other, or when the halvings run out.
    """
    graph, full = encoded.graph, without([])
    common = [own for one in inputs for own in _where_common(one, graph)]
    common = [one for one in common if not encoded.is_constant(one)]
    share = {
        one: graph.count(one.present(graph)) / graph.count(one.scope(graph))
        for one in [*common, ALL_RELATIONSHIPS]
    }

    def harmful(groups: Iterable[list[Input]]) -> list[tuple[float, list[Input]]]:
        ablations = [(without(group), group) for group in groups if group]
        harms = graph.decide_once(lambda: [ablation.harm(full) for ablation, _ in ablations])
        return [(harm, group) for harm, (_, group) in zip(harms, ablations, strict=True) if harm]

    common.sort(key=lambda one: -share[one])
    groups = [[one for one in common if one.kind == kind] for kind in _KINDS]
    groups += [[ALL_RELATIONSHIPS]] if share[ALL_RELATIONSHIPS] else []
    pending, found = harmful(groups), []
    for _ in range(_MAX_HALVINGS):
        if not (divisible := [entry for entry in pending if len(entry[1]) > 1]):
            break
        pending.remove(worst := max(divisible, key=lambda entry: entry[0]))
        group, middle = worst[1], len(worst[1]) // 2
        halves = harmful([group[:middle], group[middle:]])
        pending += halves
        found += [] if halves else [group]
    found += [group for _, group in pending]
    return [Requirement(group, max(share[one] for one in group)) for group in found]


def without_relationships(graph: LocalGraph, inputs: Sequence[Input]) -> LocalGraph:
    """The graph without the relationships that `inputs` stand for.

    A node label stands for the relationships at the context nodes that have it.
    """
    context = {name: has & ~graph.target_mask for name, has in graph.labels.items()}
    patterns = [RelationshipPattern(one.name) for one in inputs if one.kind == TYPE]
    patterns += [RelationshipPattern(label=one.name) for one in inputs if one.kind == LABEL]
    patterns += [RelationshipPattern()] * (ALL_RELATIONSHIPS in inputs)
    return Masking(relationships=patterns)(replace(graph, labels=context))


def _where_common(one: Input, graph: LocalGraph) -> Iterator[Input]:
    """Split a property into an input for each label that often has it. Others pass unchanged."""
    if not one.is_property:
        yield one
        return
    rest = one.present(graph)
    size = {name: graph.count(has) for name, has in graph.labels.items()}
    for label in [*sorted(size, key=lambda n: (n not in graph.target_labels, -size[n], n)), None]:
        has = graph.having(label)
        if graph.count(rest & has) >= _MIN_COVERAGE * max(graph.count(has), MIN_NODES):
            rest = rest & ~has
            yield replace(one, label=label)
