"""The inputs that a classifier cannot do without, and whether a graph still has them."""

from collections import deque
from collections.abc import Callable, Sequence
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

# Each trial is one more pass of the networks over the graph.
_MAX_TRIALS = 16
_MIN_COVERAGE = 0.2
_MIN_NODES = 5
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
    """Inputs of which a graph must have at least one."""

    inputs: Sequence[Input]
    share: float
    """The share of the training graph's nodes that had the commonest of them."""

    def is_broken(self, gone: Sequence[Input], num_nodes: int) -> bool:
        """In a handful of nodes an input may be missing by chance, and relationships often are."""
        if num_nodes < _MIN_NODES and self.inputs[0].kind != PROPERTY:
            return False
        return {*self.inputs} <= {*gone} and (1 - self.share) ** num_nodes < _MAX_CHANCE


class Trial(NamedTuple):
    """How the validation nodes fare without some inputs."""

    losses: Floats
    score: float

    def is_worse_than(self, full: "Trial") -> bool:
        """By a lot, or by enough to notice and more than two standard errors of the loss."""
        rise, drop = self.losses - full.losses, full.score - self.score
        is_sure = rise.mean() > 2 * rise.std() / len(rise) ** 0.5
        return bool(drop > 0.1 or (is_sure and (drop > 0.02 or rise.mean() > 0.03)))


def inputs_of(encoding: FeatureEncoding, types: Sequence[str]) -> list[Input]:
    """`types` are those that the classifier tells apart."""
    names = {PROPERTY: encoding.properties, LABEL: encoding.node_labels, TYPE: types}
    return [Input(kind, name) for kind, own in names.items() for name in own]


def find(
    graph: Graph, inputs: Sequence[Input], without: Callable[[Sequence[Input]], Trial]
) -> list[Requirement]:
    """Take away whole groups of inputs, and halve those that are missed.

    Where the trials run out, each input of a group that is missed counts as required.
    """
    team, full = graph.share.team, without([])
    nodes = team.sum(graph.num_nodes)
    share = {i: team.sum(int(i.holders(graph).sum())) / nodes for i in [*inputs, ALL_RELATIONSHIPS]}

    def is_missed(group: Sequence[Input]) -> bool:
        trial = without(group)
        return bool(team.first(lambda: trial.is_worse_than(full)))

    dense = sorted((i for i in inputs if not _is_sparse(i, graph)), key=lambda i: -share[i])
    groups = [[i for i in dense if i.kind == kind] for kind in (PROPERTY, LABEL, TYPE)]
    groups += [[ALL_RELATIONSHIPS]] if share[ALL_RELATIONSHIPS] else []
    missed = deque(group for group in groups if group and is_missed(group))
    found: list[Sequence[Input]] = []
    trials = 0
    while missed:
        group = missed.popleft()
        if len(group) == 1 or trials >= _MAX_TRIALS:
            found += [[one] for one in group]
            continue
        halves = [*filter(is_missed, (group[: len(group) // 2], group[len(group) // 2 :]))]
        trials += 2
        missed += halves
        # Each half can stand in for the other.
        found += [] if halves else [group]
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
        f"the model relies on what no selected node has any more: it cannot find "
        f"{', '.join(map(str, gone))}. Restore or select what is missing, or run classify again."
    )


def _is_sparse(one: Input, graph: Graph) -> bool:
    """Whether it is a property that is rare among the nodes of every label."""
    if one.kind != PROPERTY:
        return False
    holders, kinds = one.holders(graph), [having(graph, []), *graph.labels.values()]
    counts = np.array([[np.count_nonzero(holders & has), np.count_nonzero(has)] for has in kinds])
    held, size = graph.share.team.sum(counts).T
    return not (held >= _MIN_COVERAGE * size.clip(min=_MIN_NODES)).any()
