"""The inputs that a classifier cannot do without, and whether a graph still has them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.blocks import Features
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.features.masking import Masking, RelationshipPattern
from gpart_neo4j.graph import Floats, Mask, columns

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
_MIN_TO_BE_CONSTANT = 20
_MAX_CHANCE = 0.01
_NEARLY_NONE, _MAX_VARIED = 0.05, 0.01


@dataclass(frozen=True)
class Input:
    """A property, a node label, a relationship type, or the relationships as a whole."""

    kind: str
    name: str
    label: str | None = None
    """For a property, the label whose nodes are meant. Others may use its name otherwise."""

    def place(self, graph: LocalGraph) -> Mask:
        """This rank's nodes with the label, or all if the graph has no such nodes."""
        nodes = graph.having(self.label)
        return nodes if graph.comm.any(nodes.any()) else graph.having()

    def holders(self, graph: LocalGraph) -> Mask:
        """Which of this rank's nodes have it."""
        if self.kind == LABEL:
            return graph.having(self.name)
        has = np.zeros(graph.num_nodes, np.bool_)
        if self.kind == PROPERTY:
            column = graph.properties.get(self.name)
            return has if column is None else columns.present(column) & self.place(graph)
        around = graph.neighbourhood()
        own = RelationshipPattern(self.name if self.kind == TYPE else None).matches(graph)
        ends = np.r_[around.source[own], around.target[own]]
        has[ends[ends < graph.num_nodes]] = True
        return has

    def __str__(self) -> str:
        if self.kind == RELATIONSHIPS:
            return "any relationships"
        return f"the {self.kind} {self.name!r}" + (f" of :{self.label}" if self.label else "")


ALL_RELATIONSHIPS = Input(RELATIONSHIPS, RELATIONSHIPS)


@dataclass(frozen=True)
class Requirement:
    """InputTransform of which a graph must have at least one. Some of several may matter alone."""

    inputs: Sequence[Input]
    share: float
    """How many nodes had the commonest of them in training, as a share of its `place`."""

    def is_unusual(self, holders: int, nodes: int) -> bool:
        """Whether so few holders are no chance."""
        return bool(binom.cdf(holders, nodes, self.share) < _MAX_CHANCE)


@dataclass(frozen=True)
class Supply:
    """What a graph offers a classifier, once it is masked and encoded."""

    graph: LocalGraph
    encoding: FeatureEncoding
    x: Features
    target_labels: Sequence[str]
    """Those of training."""

    def breaks(self, requirement: Requirement, absent: Sequence[Input]) -> bool:
        """`absent` are the inputs that no node has at all."""
        return all(
            (one.kind == PROPERTY or one in absent) and self._is_gone(one, requirement)
            for one in requirement.inputs
        )

    def is_constant(self, one: Input) -> bool:
        """Whether the model sees the same in a property on nearly all that should have it."""
        if one.kind != PROPERTY:
            return False
        seen = self.encoding.fingerprints(self.x, one.name)[self._place(one)]
        comm = self.graph.comm
        # A value that nearly all nodes have is their median.
        usual = np.median(np.concatenate(comm.all_gather(np.sort(seen)[len(seen) // 2 :][:1])))
        varied, nodes = comm.sum(np.array([(seen != usual).sum(), len(seen)]))
        return bool(nodes >= _MIN_TO_BE_CONSTANT and varied <= _MAX_VARIED * nodes)

    def _is_gone(self, one: Input, requirement: Requirement) -> bool:
        """In a handful of nodes an input may be missing by chance, and relationships often are."""
        graph, comm, place = self.graph, self.graph.comm, self._place(one)
        nodes = comm.sum(int(place.sum()))
        is_whole = one.kind == PROPERTY and nodes == comm.sum(graph.num_nodes)
        if nodes < MIN_NODES and not is_whole:
            return False
        if one.kind != PROPERTY:
            return requirement.is_unusual(0, nodes)
        # A value that the model cannot read, such as text for a number, is as good as none.
        holders = comm.sum(int((self.encoding.fingerprints(self.x, one.name)[place] != 0).sum()))
        # Under another name, the nodes that should have it may be a small share of the graph.
        is_renamed = one.label is not None and one.label not in graph.labels
        is_few = holders <= (0 if is_renamed else _NEARLY_NONE * requirement.share * nodes)
        return bool(is_few) and requirement.is_unusual(holders, nodes)

    def _place(self, one: Input) -> Mask:
        """Nodes of another kind that get an answer need what the target nodes had."""
        graph, answered = self.graph, self.graph.target_mask
        if one.label in self.target_labels:
            usual = np.logical_or.reduce([graph.having(name) for name in self.target_labels])
            if not graph.comm.any((usual & answered).any()):
                return answered
        return one.place(graph)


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
    supply: Supply, inputs: Sequence[Input], without: Callable[[Sequence[Input]], Trial]
) -> list[Requirement]:
    """Take away each kind of input whole, and keep halving the group that is missed most.

    A group stays whole if each half can stand in for the other, or when the trials run out.
    """
    graph, comm, full = supply.graph, supply.graph.comm, without([])
    dense = [own for one in inputs for own in _where_common(one, graph)]
    dense = [one for one in dense if not supply.is_constant(one)]
    share = {
        one: comm.sum(int(one.holders(graph).sum())) / comm.sum(int(one.place(graph).sum()))
        for one in [*dense, ALL_RELATIONSHIPS]
    }

    def missed(groups: Iterable[list[Input]]) -> list[tuple[float, list[Input]]]:
        trials = [(without(group), group) for group in groups if group]
        harms = comm.broadcast(lambda: [trial.harm(full) for trial, _ in trials])
        return [(harm, group) for harm, (_, group) in zip(harms, trials, strict=True) if harm]

    dense.sort(key=lambda one: -share[one])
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


def without_relationships(graph: LocalGraph, inputs: Sequence[Input]) -> LocalGraph:
    """The graph's structure once `inputs` are gone. A context label takes its nodes with it."""
    context = {name: has & ~graph.target_mask for name, has in graph.labels.items()}
    patterns = [RelationshipPattern(i.name) for i in inputs if i.kind == TYPE]
    patterns += [RelationshipPattern(label=i.name) for i in inputs if i.kind == LABEL]
    patterns += [RelationshipPattern()] * (ALL_RELATIONSHIPS in inputs)
    return Masking(relationships=patterns)(replace(graph, labels=context))


def gone_from(graph: LocalGraph, inputs: Sequence[Input]) -> list[Input]:
    """Those that no node on any rank has."""
    types, comm = graph.used_types(), graph.comm
    return [
        i
        for i in inputs
        if not (i.name in types if i.kind == TYPE else comm.any(i.holders(graph).any()))
    ]


def thinned(graph: LocalGraph, needed: Sequence[Requirement]) -> Iterator[tuple[str, int]]:
    """Each needed property that unusually many of the answered nodes lack, and how many do."""
    for requirement in needed:
        one, *others = requirement.inputs
        if one.kind == PROPERTY and not others:
            answered = graph.target_mask & graph.having(one.label)
            counts = np.array([(one.holders(graph) & answered).sum(), answered.sum()])
            holders, nodes = graph.comm.sum(counts).tolist()
            if requirement.is_unusual(holders, nodes):
                yield one.name, nodes - holders


def refusal(gone: Sequence[Input]) -> UsageError:
    return UsageError(
        f"the model relies on inputs that are gone, constant or unreadable: "
        f"{' or '.join(map(str, gone))}. Restore or select what is missing, or run classify again."
    )


def _where_common(one: Input, graph: LocalGraph) -> Iterator[Input]:
    """A property once for each kind of node that often has it. Any other input as it is."""
    if one.kind != PROPERTY:
        yield one
        return
    comm, rest = graph.comm, one.holders(graph)
    size = {name: comm.sum(int(has.sum())) for name, has in graph.labels.items()}
    for label in [*sorted(size, key=lambda n: (n not in graph.target_labels, -size[n], n)), None]:
        has = graph.having(label)
        held, nodes = comm.sum(np.array([np.count_nonzero(rest & has), np.count_nonzero(has)]))
        if held >= _MIN_COVERAGE * max(nodes, MIN_NODES):
            rest = rest & ~has
            yield replace(one, label=label)
