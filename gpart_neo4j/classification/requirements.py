"""The inputs that a classifier cannot do without, and whether a graph still has them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpart_neo4j import columns
from gpart_neo4j.classification.encoding.features import FeatureEncoding
from gpart_neo4j.classification.masking import Masking, RelationshipPattern, having
from gpart_neo4j.classification.screening import used_types
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Floats, Graph, Mask

PROPERTY, LABEL, TYPE, RELATIONSHIPS = (
    "property",
    "node label",
    "relationship type",
    "relationships",
)

# Each costs two passes over the graph.
_MAX_HALVINGS = 7
_MIN_DROP, _LARGE_DROP = 0.02, 0.1
_MIN_RISE = 0.03
_MIN_COVERAGE = 0.2
MIN_NODES = 5
_MAX_CHANCE = 0.01


@dataclass(frozen=True)
class Input:
    """A property, a node label, a relationship type, or the relationships as a whole."""

    kind: str
    name: str

    def holders(self, graph: Graph) -> Mask:
        """Which of this rank's nodes have it."""
        if self.kind == LABEL:
            return having(graph, [self.name])
        has = np.zeros(graph.num_nodes, np.bool_)
        if self.kind == PROPERTY:
            column = graph.properties.get(self.name)
            return has if column is None else columns.present(column)
        around = graph.with_halo()
        own = RelationshipPattern(self.name if self.kind == TYPE else None).matches(graph)
        ends = np.r_[around.source[own], around.target[own]]
        has[ends[ends < graph.num_nodes]] = True
        return has

    def __str__(self) -> str:
        return (
            "any relationships" if self.kind == RELATIONSHIPS else f"the {self.kind} {self.name!r}"
        )


ALL_RELATIONSHIPS = Input(RELATIONSHIPS, RELATIONSHIPS)


@dataclass(frozen=True)
class Requirement:
    """Inputs of which a graph must have at least one. Some of several may matter alone."""

    inputs: Sequence[Input]
    share: float
    """The share of the training graph's nodes that had the commonest of them."""

    def is_broken(self, gone: Sequence[Input], num_nodes: int) -> bool:
        """In a handful of nodes an input may be missing by chance, and relationships often are."""
        if num_nodes < MIN_NODES and self.inputs[0].kind != PROPERTY:
            return False
        return {*self.inputs} <= {*gone} and (1 - self.share) ** num_nodes < _MAX_CHANCE


class Trial(NamedTuple):
    """How the validation nodes fare without some inputs."""

    losses: Floats
    score: float

    def harm(self, full: "Trial") -> float:
        """The rise in loss plus the drop in score. 0 if that is slight, or may well be chance."""
        rise, drop = self.losses - full.losses, full.score - self.score
        is_sure = rise.mean() > 2 * rise.std() / len(rise) ** 0.5
        matters = drop > _LARGE_DROP or (is_sure and (drop > _MIN_DROP or rise.mean() > _MIN_RISE))
        return float(max(rise.mean(), 0) + max(drop, 0)) if matters else 0


def inputs_of(encoding: FeatureEncoding, types: Sequence[str]) -> list[Input]:
    """`types` are those that the classifier tells apart."""
    names = {PROPERTY: encoding.properties, LABEL: encoding.node_labels, TYPE: types}
    return [Input(kind, name) for kind, own in names.items() for name in own]


def find(
    graph: Graph, inputs: Sequence[Input], without: Callable[[Sequence[Input]], Trial]
) -> list[Requirement]:
    """Take away each kind of input whole, and keep halving the group that is missed most.

    A group stays whole if each half can stand in for the other, or when the trials run out.
    """
    team, full = graph.share.team, without([])
    nodes = team.sum(graph.num_nodes)
    share = {i: team.sum(int(i.holders(graph).sum())) / nodes for i in [*inputs, ALL_RELATIONSHIPS]}

    def missed(groups: Iterable[list[Input]]) -> list[tuple[float, list[Input]]]:
        trials = [(without(group), group) for group in groups if group]
        harms = team.first(lambda: [trial.harm(full) for trial, _ in trials])
        return [(harm, group) for harm, (_, group) in zip(harms, trials, strict=True) if harm]

    dense = sorted((i for i in inputs if not _is_sparse(i, graph)), key=lambda i: -share[i])
    groups = [[i for i in dense if i.kind == kind] for kind in (PROPERTY, LABEL, TYPE)]
    groups += [[ALL_RELATIONSHIPS]] if share[ALL_RELATIONSHIPS] else []
    pending, found = missed(groups), []
    for _ in range(_MAX_HALVINGS):
        if not (divisible := [entry for entry in pending if len(entry[1]) > 1]):
            break
        pending.remove(worst := max(divisible, key=lambda entry: entry[0]))
        group, middle = worst[1], len(worst[1]) // 2
        halves = missed([group[:middle], group[middle:]])
        pending += halves
        found += [] if halves else [group]
    found += [group for _, group in pending]
    return [Requirement(group, max(share[i] for i in group)) for group in found]


def without_relationships(graph: Graph, inputs: Sequence[Input]) -> Graph:
    """The graph's structure once `inputs` are gone. A context label takes its nodes with it."""
    context = {name: has & ~graph.answered() for name, has in graph.labels.items()}
    patterns = [RelationshipPattern(i.name) for i in inputs if i.kind == TYPE]
    patterns += [RelationshipPattern(label=i.name) for i in inputs if i.kind == LABEL]
    patterns += [RelationshipPattern()] * (ALL_RELATIONSHIPS in inputs)
    return Masking(relationships=patterns)(replace(graph, labels=context))


def gone_from(graph: Graph, inputs: Sequence[Input]) -> list[Input]:
    """Those that no node on any rank has."""
    types, team = used_types(graph), graph.share.team
    return [
        i
        for i in inputs
        if not (i.name in types if i.kind == TYPE else team.any(i.holders(graph).any()))
    ]


def refusal(gone: Sequence[Input]) -> UsageError:
    return UsageError(
        f"the model relies on inputs that are gone: no selected node has "
        f"{' or '.join(map(str, gone))}. Restore or select what is missing, or run classify again."
    )


def _is_sparse(one: Input, graph: Graph) -> bool:
    """Whether it is a property that is rare among the nodes of every label."""
    if one.kind != PROPERTY:
        return False
    holders, kinds = one.holders(graph), [having(graph, []), *graph.labels.values()]
    counts = np.array([[np.count_nonzero(holders & has), np.count_nonzero(has)] for has in kinds])
    held, size = graph.share.team.sum(counts).T
    return not (held >= _MIN_COVERAGE * size.clip(min=MIN_NODES)).any()
