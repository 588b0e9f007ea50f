"""Refusing a target property that does not hold numbers, or that may hide a placeholder."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Floats, SelectedGraph, columns
from gpart_neo4j.graph.missing_values import blanked_out
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.splits import labelled

_PLACEHOLDERS = (-1, -9, -99, -999, -9999, -99999)
_MAX_NAMED = 3
_MAX_SIZE = 1e150
"""The square of a larger number overflows."""


def settled(spec: TaskSpec, all_nodes: SelectedGraph) -> TaskSpec:
    """The spec that reads the target nodes' numbers. Refuses any other value."""
    spec = replace(spec, is_numeric=True)
    name, values = spec.target_property, spec.target(all_nodes)[all_nodes.target_mask]
    if len(others := other_values(spec, all_nodes)):
        named = [*dict.fromkeys(map(columns.describe, others[:1000].tolist()))][:_MAX_NAMED]
        raise UsageError(
            f"{len(others):,} nodes have a {name!r} that is not a finite number, such as "
            f"{' or '.join(named)}. Correct them, or list those that mean unlabelled in "
            "`missing_values`. To predict a class, use classify."
        )
    if (np.abs(values) > _MAX_SIZE).any():
        raise UsageError(
            f"{name!r} holds {values[np.nanargmax(np.abs(values))]:g}, which is too large to learn "
            "from. If it means unlabelled, list it in `missing_values`."
        )
    if spec.missing_values is None:
        _require_no_placeholder(values, name)
    return spec


def other_values(spec: TaskSpec, all_nodes: SelectedGraph) -> Column:
    """The target nodes' values that are neither numbers nor marks of having none."""
    stored = blanked_out(spec.stored_target(all_nodes), spec.missing_values or ())
    is_other = all_nodes.target_mask & labelled(stored) & np.isnan(spec.target(all_nodes))
    return np.asarray(stored[is_other])


def _require_no_placeholder(values: Floats, name: str) -> None:
    """Refuse a repeated -1 or -999 that is the only negative value, unless it mirrors the top."""
    negative = values[values < 0]
    if len(negative) < 2 or np.ptp(negative) or negative[0] not in _PLACEHOLDERS:
        return
    if np.nanmax(values) != -negative[0]:
        value = int(negative[0])
        raise UsageError(
            f"{len(negative):,} nodes have a {name!r} of {value}, and none has another negative "
            f"value. If it marks a node as unlabelled, set `missing_values` to {value}. If it is a "
            "real value, set it to []."
        )
