"""Finds each answer's strongest reasons, and puts them in the user's own names."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Floats, Integers
from gpart_neo4j.graph.outputs import Reason
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.learning.explain import sketch, variables
from gpart_neo4j.learning.explain.occlusion import Occlusion
from gpart_neo4j.learning.explain.variables import Inputs, Links, Variable
from gpart_neo4j.runtime import progress

MAX_REASONS = 5
_MIN_SHARE = 0.05
"""A reason with less than this share of the first one's strength is not worth reading."""
_MIN_VALUE_SHARE = 0.3
_MIN_STRENGTH = 0.001
_VALUES_PER_CHUNK = 200_000
_MAX_CHARACTERS = 60


class Finding(NamedTuple):
    """An input of one node, or a group like it, that supports the node's answer."""

    strength: float
    is_sure: bool
    variable: Variable
    size: int
    neighbour: int | None
    relationship: int | None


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
    links, wording = Links.of(graph, occlusion.node_hashes), _Wording(graph)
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


def _worth_telling(found: Sequence[Finding], wording: "_Wording") -> list[Finding]:
    """Those that stand out from chance or, if none does, the one that was found first."""
    sure = [each for each in found if each.is_sure] or found[:1]

    def place(each: Finding) -> tuple[str | None, int | None]:
        return wording.type_of(each.relationship), each.neighbour if each.size == 1 else None

    # Removing a relationship also removes the value that matters, which says more.
    for link in [each for each in sure if each.variable.kind == variables.RELATIONSHIP]:
        values = [each for each in sure if each is not link and place(each) == place(link)]
        value = max(values, key=lambda each: each.strength, default=None)
        if value and value.strength >= _MIN_VALUE_SHARE * link.strength:
            sure = [each for each in sure if each is not link and each is not value]
            sure.append(value._replace(strength=max(value.strength, link.strength)))
    kept = sorted(sure, key=lambda each: -each.strength)
    return [each for each in kept if each.strength >= _MIN_SHARE * kept[0].strength][:MAX_REASONS]


class _Wording:
    """Names the nodes and relationships of `graph.neighbourhood()`. Making one is collective."""

    def __init__(self, graph: LocalGraph) -> None:
        self._around, extended = graph.neighbourhood(), graph.neighbourhood_values
        self._labels = {name: extended(graph.labels[name]) for name in sorted(graph.labels)}
        self._keys = extended(cast("Column", graph.keys))

    def type_of(self, relationship: int | None) -> str | None:
        around = self._around
        if relationship is None or around.type_code is None or around.type_code[relationship] < 0:
            return None
        return str(around.type_names[around.type_code[relationship]])

    def reason(self, node: int, found: Finding) -> Reason:
        variable, other = found.variable, found.neighbour
        holder = node if other is None else other if variable.is_on_nodes else found.relationship
        value = _plain(variable.values[holder]) if variable.name else None
        if variable.kind == variables.LABELS:
            value = ":".join(self._labels_of(node)) or None
        text = (
            f"{variable.name} is missing" if value is None else f"{variable.name} = {_spelt(value)}"
        )
        type_, key, kind = self.type_of(found.relationship), None, variable.kind
        if other is not None:
            key = _plain(self._keys[other], None)
            named = f"{':'.join(self._labels_of(other)) or 'node'} {_spelt(key)}"
            link = f"{type_ or 'relationship'} with {named}"
            if variable.is_on_nodes:
                text, kind = (
                    f"{text} on {named}" + (f" ({type_})" if type_ else ""),
                    f"neighbor {kind}",
                )
            else:
                text = f"{text} on {link}" if variable.name else link
            text += f", and {found.size - 1:,} more" if found.size > 1 else ""
        return Reason(
            text=text,
            strength=round(found.strength, 3),
            kind=kind,
            property=variable.name,
            value=value,
            relationshipType=type_,
            neighbor=key,
            count=found.size,
        )

    def _labels_of(self, node: int) -> list[str]:
        return [name for name, has in self._labels.items() if has[node]]


def _plain(value: Any, limit: int | None = _MAX_CHARACTERS) -> Any:
    """A value as JSON can hold it: a number, a boolean, `None`, or a text of at most `limit`."""
    if isinstance(value, np.ndarray):
        value = f"[{', '.join(f'{item:g}' for item in value[:limit].tolist())}]"
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not np.isfinite(value):
        return None
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return text if limit is None or len(text) <= limit else f"{text[: limit - 3]}..."


def _spelt(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e5 else str(value)
