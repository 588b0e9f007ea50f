"""The checks of a model's inputs where only the neighbourhoods of a few nodes were read.

Neighbours are alike, so an input that they all lack, or have the same value of, may be sound
everywhere else. An excerpt can therefore show that the inputs are sound, but never that they are
gone. Where it shows neither, more of the graph must be read.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.graph import Mask
from gpart_neo4j.graph.selection import Excerpt, InconclusiveError
from gpart_neo4j.learning.requirements import checks
from gpart_neo4j.learning.requirements.checks import EncodedGraph, Input, Requirement


def missing_from_whole(excerpt: Excerpt, missing: Iterable[Input]) -> list[Input]:
    """Of the inputs that an excerpt lacks, those that the whole graph is not known to have."""
    held = {
        checks.LABEL: excerpt.labels,
        checks.TYPE: excerpt.types,
        checks.RELATIONSHIPS: [checks.RELATIONSHIPS] if excerpt.types else [],
    }
    return [one for one in missing if one.name not in held.get(one.kind, ())]


def require_sound(
    excerpt: Excerpt,
    encoded: EncodedGraph,
    needed: Sequence[Requirement],
    missing: Sequence[Input],
    changed_weights: Sequence[Input],
) -> None:
    """Raise `InconclusiveError` unless each needed input is there, readable and varied."""

    def is_sound(one: Input, requirement: Requirement) -> bool:
        if not one.is_property:
            return one not in missing
        if one.label in excerpt.labels and one.label not in encoded.graph.labels:
            return True  # No such node is near enough to change an answer.
        share, values = np.mean(encoded.fingerprints(one) != 0), encoded.values(one)
        return bool(share > checks.MAX_SHARE_LEFT * requirement.share and np.ptp(values))

    doubts = [one for own in needed for one in own.inputs if not is_sound(one, own)]
    if doubts or changed_weights:
        raise InconclusiveError(one.label for one in [*doubts, *changed_weights])


def lacking(
    nodes: LocalGraph, encoding: FeatureEncoding, needed: Sequence[Requirement]
) -> dict[str, Mask]:
    """Each needed property that some of the masked `nodes` have no readable value of, and which."""
    x, found = encoding(nodes), dict[str, Mask]()
    for requirement in needed:
        if all(one.kind == checks.PROPERTY for one in requirement.inputs):
            has = [encoding.fingerprints(x, one.name) != 0 for one in requirement.inputs]
            for one in requirement.inputs:
                lacks = nodes.having(one.label) & ~np.any(has, axis=0)
                found[one.name] = found.get(one.name, False) | lacks
    return {name: lacks for name, lacks in found.items() if lacks.any()}
