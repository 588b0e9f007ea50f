"""The checks of a model's inputs where only the neighbourhoods of a few nodes were read.

Neighbours are alike, so an input that they all lack, or have the same value of, may be sound
everywhere else. An excerpt can therefore show that the inputs are sound, but never that they are
gone. Where it shows neither, more of the graph must be read.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from gpart_neo4j.graph import Mask
from gpart_neo4j.graph.selection import Excerpt, InconclusiveError
from gpart_neo4j.learning.requirements import checks
from gpart_neo4j.learning.requirements.checks import EncodedGraph, Input, Requirement

_NEARLY_ALL = 0.9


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
    changed: Sequence[Input],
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
    if doubts or changed:
        raise InconclusiveError(one.label for one in [*doubts, *changed])


def lacking(
    encoded: EncodedGraph, needed: Sequence[Requirement], coverage: Sequence[Requirement]
) -> dict[str, Mask]:
    """Each needed property that some target nodes have no readable value of, and which.

    A gap on one relationship is enough, unless such gaps were common in training.
    """
    found = dict[str, Mask]()
    for requirement in needed:
        if all(one.kind == checks.PROPERTY for one in requirement.inputs):
            scopes, has, _ = zip(*map(encoded.coverage, requirement.inputs), strict=True)
            for one, should in zip(requirement.inputs, scopes, strict=True):
                found[one.name] = found.get(one.name, False) | should & ~np.any(has, axis=0)
    for usual in coverage:
        should, has_some, has_all = encoded.coverage(one := usual.inputs[0])
        if (is_complete := usual.share > _NEARLY_ALL) or one.kind == checks.RELATIONSHIP_PROPERTY:
            lacks = should & ~(has_all if is_complete else has_some)
            found[one.name] = found.get(one.name, False) | lacks
    targets = encoded.graph.target_mask
    return {name: lacks[targets] for name, lacks in found.items() if lacks[targets].any()}
