"""Which of the selected nodes get an answer."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.errors import unknown_name
from gpart_neo4j.graph import Mask, columns
from gpart_neo4j.graph.missing_values import blanked_out
from gpart_neo4j.stores.request import TargetSelection


def with_targets(
    nodes: LocalGraph,
    wanted: TargetSelection | None,
    is_context: Mask,
    extra_labels: Collection[str] = (),
) -> LocalGraph:
    """Collective. Mark the target nodes. `is_context` has a value for the nodes of all ranks.

    `extra_labels` are not the data's own, so they are chosen only if the others will not do.
    """
    labels, targets = _choose(wanted, nodes, extra_labels)
    if is_context.any():
        is_named = ~nodes.local_rows(is_context)
        targets = is_named if targets is None else is_named & targets
    return replace(nodes, targets=targets, target_labels=labels)


def _choose(
    targets: TargetSelection | None, nodes: LocalGraph, extra_labels: Collection[str]
) -> tuple[tuple[str, ...], Mask | None]:
    """Return the target labels and the mask of their nodes. No mask means all nodes."""
    if targets is None:
        return (), None
    chosen, labels, properties = targets.labels, nodes.labels, nodes.properties
    if not chosen and targets.target in properties:
        column = blanked_out(properties[targets.target], targets.missing_values)
        has_target = nodes.gather(columns.present(column))
        every = {name: nodes.gather(has) for name, has in labels.items()}
        own = {name: has for name, has in every.items() if name not in extra_labels}
        chosen = _covering_labels(has_target, own) or _covering_labels(has_target, every)
    if not chosen:
        return (), None
    if labels.keys().isdisjoint(chosen):
        raise unknown_name("no selected node has the label", chosen[0], labels)
    mask = np.logical_or.reduce([labels[name] for name in chosen if name in labels])
    return tuple(sorted(chosen)), None if nodes.all(mask) else mask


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
