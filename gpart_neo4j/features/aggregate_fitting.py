"""Choosing and fitting the aggregates of relationship properties, within a bounded width."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features import MAX_AGGREGATE_COLUMNS
from gpart_neo4j.features.aggregates import Aggregate, of_types
from gpart_neo4j.features.encoders.words import Tags, Text
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.features.type_detection import Encoder, encoders_for
from gpart_neo4j.graph import Column, Indices, Mask, columns

_SEPARATE_TYPES = 6
"""For each property. The other types that have it count as one."""
_MAX_TOKENS = 32
_SAMPLE_SIZE = 20_000


class RelationshipSampler:
    """Draws the same relationships in any order and on any number of ranks. Collective."""

    def __init__(self, graph: LocalGraph) -> None:
        self.graph, self.around = graph, graph.neighbourhood()
        self._hashes = graph.neighbourhood_values(node_hashes(graph))

    def having(self, name: str) -> Mask:
        """The relationships of `around` that have a property. One rank lists each."""
        has = columns.present(self.around.relationship_properties[name])
        return has & (self.around.source < self.graph.num_nodes)

    def sample(self, name: str, among: Mask) -> tuple[Column, int]:
        """A property's values on about every n-th relationship of `among`, and that n."""
        around, comm, rows = self.around, self.graph.comm, np.flatnonzero(among)
        rank = (self._hashes[around.source[rows]] | 1) * (self._hashes[around.target[rows]] | 3)
        first = (
            np.argpartition(rank, _SAMPLE_SIZE)[:_SAMPLE_SIZE]
            if len(rows) > _SAMPLE_SIZE
            else slice(None)
        )
        pieces = comm.all_gather([rank[first], around.relationship_properties[name][rows[first]]])
        order = np.argsort(np.concatenate([own for own, _ in pieces]), kind="stable")
        values = columns.concatenate([own for _, own in pieces])[order[:_SAMPLE_SIZE]]
        return values, -(-comm.sum(len(rows)) // max(1, len(values)))


class Fitted(NamedTuple):
    aggregates: list[Aggregate]
    """Those of one property are next to each other."""
    too_wide: list[Aggregate]
    """Those for which `MAX_AGGREGATE_COLUMNS` left no room."""


def fit_aggregates(
    graph: LocalGraph,
    types: Mapping[str, Sequence[str]],
    nodes: Mask,
    text_model: str | None,
    is_bounded: bool = True,
) -> Fitted:
    """Collective. Fit each property of `types` on those types' relationships among `nodes`.

    What reaches the most target nodes comes first. A property with nothing to learn gets none.
    """
    sampler, has_one_type = RelationshipSampler(graph), len(graph.used_types()) < 2
    around, is_given = sampler.around, graph.neighbourhood_values(nodes)
    inside = is_given[around.source] & is_given[around.target]
    is_target = graph.neighbourhood_values(graph.target_mask)

    def reach(rows: Mask, ends: Indices) -> tuple[int, int]:
        return graph.count(is_target[ends[rows]]), graph.count(rows)

    at_target = is_target[around.source] | is_target[around.target]
    candidates = []
    for name, own in types.items():
        has = sampler.having(name)
        masks = ((kind, has & of_types(around, [kind])) for kind in own)
        size = {kind: (graph.count(rows & at_target), graph.count(rows)) for kind, rows in masks}
        ranked = sorted(sorted(own), key=size.__getitem__, reverse=True)
        groups = [[kind] for kind in ranked[:_SEPARATE_TYPES]] + [ranked[_SEPARATE_TYPES:]]
        for group in [[]] if has_one_type else filter(None, groups):
            rows = has & of_types(around, group)
            values, _ = sampler.sample(name, rows & inside)
            if encoders := [_narrowed(one, values) for one in encoders_for(values, text_model)]:
                candidates += [
                    (reach(rows, ends), Aggregate(name, group, ends is around.source, encoders))
                    for ends in (around.source, around.target)
                ]
    found, width = Fitted([], []), 0
    for _, aggregate in sorted(candidates, key=lambda entry: entry[0], reverse=True):
        if is_bounded and width >= MAX_AGGREGATE_COLUMNS:
            found.too_wide.append(aggregate)
            continue
        sums = graph.gather(np.where(nodes, aggregate.sums_in(graph)[:, 0], np.nan))
        found.aggregates.append(aggregate.with_sums(sums[np.isfinite(sums), None]))
        width += len(found.aggregates[-1].plain_columns)
    found.aggregates.sort(key=lambda one: (one.name, one.types, not one.outgoing))
    return found


def _narrowed(encoder: Encoder, values: Column) -> Encoder:
    """Keep the commonest categories or words only, since a mean of them is a dense block."""
    if not isinstance(encoder, Tags | Text) or len(encoder.vocabulary) <= _MAX_TOKENS:
        return encoder
    frequency = (encoder(values) > 0).sum(axis=0)
    commonest = np.argsort(-frequency, kind="stable")[:_MAX_TOKENS]
    return encoder.among(np.isin(np.arange(len(frequency)), commonest))
