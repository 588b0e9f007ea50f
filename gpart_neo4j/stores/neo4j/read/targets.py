"""Which of the selected nodes get an answer."""

from collections.abc import Mapping

import numpy as np

from gpart_neo4j.distributed.ownership import NodeOwnership
from gpart_neo4j.errors import unknown_name
from gpart_neo4j.graph import Column, Mask, columns
from gpart_neo4j.stores.request import TargetSelection


def choose_targets(
    targets: TargetSelection | None,
    labels: Mapping[str, Mask],
    properties: Mapping[str, Column],
    ownership: NodeOwnership,
) -> tuple[tuple[str, ...], Mask | None]:
    """Return the target labels and the mask of their nodes. No mask means all nodes."""
    if targets is None:
        return (), None
    chosen = targets.labels
    if not chosen and targets.target in properties:
        has_target = ownership.all_gather(columns.present(properties[targets.target]))
        chosen = _covering_labels(
            has_target, {name: ownership.all_gather(has) for name, has in labels.items()}
        )
    if not chosen:
        return (), None
    if labels.keys().isdisjoint(chosen):
        raise unknown_name("no selected node has the label", chosen[0], labels)
    mask = np.logical_or.reduce([labels[name] for name in chosen if name in labels])
    return tuple(sorted(chosen)), mask if ownership.comm.any(not mask.all()) else None


def _covering_labels(has_target: Mask, labels: Mapping[str, Mask]) -> tuple[str, ...]:
    """The narrowest labels that cover all nodes with a target. Empty if one of those has none.

    With `:Entity:Product` and `:Entity:Customer` nodes, a target on products means `Product`. But a
    label that only nodes with a target have, such as `:Reviewed`, gives way to one that leaves
    something to predict.
    """
    foreign = np.zeros_like(has_target)
    for has in labels.values():
        if not (has & has_target).any():
            foreign |= has

    def preference(name: str) -> tuple[int, bool, bool, int]:
        has = labels[name]
        others = has & ~has_target
        return (
            int((has & left).sum()),
            not (has & foreign).any(),
            bool(others.any()),
            -int(has.sum()),
        )

    left, chosen = has_target.copy(), []
    while left.any():
        name = max(labels, key=preference, default=None)
        if name is None or not (labels[name] & left).any():
            return ()
        chosen.append(name)
        left &= ~labels[name]
    return tuple(chosen)
