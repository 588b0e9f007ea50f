"""Finds each answer's strongest reasons."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import count, pairwise

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Floats, Integers
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.explain import sketch, variables
from gpart_neo4j.learning.explain.occlusion import Occlusion
from gpart_neo4j.learning.explain.variables import Inputs, Links, Variable
from gpart_neo4j.learning.explain.wording import Finding, Wording
from gpart_neo4j.runtime import progress

MAX_REASONS = 5
_MIN_SHARE = 0.05
"""A reason with less than this share of the first one's strength is not worth reading."""
_MIN_VALUE_SHARE = 0.3
"""With this share of a relationship's strength, a value on or behind it takes its place."""
_MIN_STRENGTH = 0.001
_VALUES_PER_CHUNK = 200_000


def explain(
    graph: LocalGraph, occlusion: Occlusion, support: Callable[[TrainingData], Floats]
) -> Column:
    """Collective. A list of reasons for each target node, the strongest first.

    `support` says how strongly the model holds each target node's answer, given other data, as
    (copies, target nodes).
    """
    nodes = np.flatnonzero(graph.target_mask)
    scores, copies = np.empty((len(nodes), sketch.PASSES), np.float32), occlusion.copies
    with progress.stage("Finding reasons", sketch.PASSES) as advance:
        for start, data in zip(count(0, copies), occlusion.passes()):
            scores[:, start : start + copies] = support(data).T
            advance(copies)
    links, wording = Links.of(graph, occlusion.node_hashes), Wording(graph)
    starts = np.searchsorted(links.node, np.r_[nodes, graph.num_nodes])
    load = (starts[:-1] + sketch.BUCKETS * np.arange(len(nodes))) * len(occlusion.variables)
    cuts = np.unique(load // _VALUES_PER_CHUNK, return_index=True)[1]
    explanations = []
    for start, stop in pairwise([*cuts, len(nodes)]):
        progress.pulse()
        own = links.at(slice(starts[start], starts[stop]))
        found = _findings(occlusion.variables, nodes[start:stop], own, scores[start:stop])
        explanations += [
            [wording.reason(node, each) for each in _worth_telling(found[node], wording)]
            for node in nodes[start:stop].tolist()
        ]
    return np.fromiter(explanations, object, len(nodes))


def _findings(
    known: Sequence[Variable], nodes: Integers, links: Links, scores: Floats
) -> dict[int, list[Finding]]:
    inputs, found = Inputs.of(known, nodes, links), defaultdict[int, list[Finding]](list)
    if not len(inputs.node):
        return found
    rounds = scores.reshape(len(nodes), sketch.ROUNDS, sketch.BUCKETS).astype(float)
    row = np.searchsorted(nodes, inputs.node)
    effects = sketch.strongest_effects(rounds, row, inputs.hash, inputs.group, inputs.link)
    for i, size, effect, is_sure in zip(*(own.tolist() for own in effects), strict=True):
        if effect >= _MIN_STRENGTH:
            link = inputs.link[i]
            where = (None, None) if link < 0 else (links.neighbour[link], links.relationship[link])
            variable = known[inputs.variable[i]]
            found[int(inputs.node[i])].append(Finding(effect, is_sure, variable, size, *where))
    return found


def _worth_telling(found: Sequence[Finding], wording: Wording) -> list[Finding]:
    """Those that stand out from chance or, if none does, the one that was found first."""
    sure = [each for each in found if each.is_sure] or [*found[:1]]

    def place(each: Finding) -> Hashable:
        """A group is at a relationship type, and a single input at a neighbour too."""
        is_group = each.size > 1
        return wording.type_of(each.relationship), is_group, None if is_group else each.neighbour

    # Removing a relationship also removes the value that matters, which says more.
    for link in [each for each in sure if each.variable.kind == variables.RELATIONSHIP]:
        values = [each for each in sure if each is not link and place(each) == place(link)]
        value = max(values, key=lambda each: each.strength, default=None)
        if value and value.strength >= _MIN_VALUE_SHARE * link.strength:
            sure = [each for each in sure if each is not link and each is not value]
            sure.append(value._replace(strength=max(value.strength, link.strength)))
    # A group and its strongest member would read alike.
    distinct = dict[Hashable, Finding]()
    for each in sorted(sure, key=lambda each: -each.strength):
        distinct.setdefault((each.variable, each.neighbour), each)
    kept = [*distinct.values()][:MAX_REASONS]
    return [each for each in kept if each.strength >= _MIN_SHARE * kept[0].strength]
