"""Settling how a target property spells its classes, and refusing one that has two readings."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, SelectedGraph, columns
from gpart_neo4j.graph.missing_values import blanked_out, spelling, without_items
from gpart_neo4j.learning.one_hot import MIN_LENGTH, OneHot
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.splits import labelled


def settled(spec: TaskSpec, all_nodes: SelectedGraph) -> TaskSpec:
    """The spec that reads the target nodes' classes. Refuses where that would be a guess."""
    name, stored = spec.target_property, spec.stored_target(all_nodes)[all_nodes.target_mask]
    stored = stored[labelled(stored)]
    if stored.dtype == object and any(map(columns.is_point, stored)):
        raise UsageError(f"{name!r} holds points, which are no classes.")
    given = blanked_out(stored, spec.missing_values or ())
    given = given[columns.present(given)]
    spec = replace(spec, one_hot=OneHot.of(given))
    if spec.one_hot:
        return spec
    classes = _distinct(without_items(given, spec.missing_values or ()))
    # A list of values that no node has is likelier a slip than a way to say that there are none.
    if spec.missing_values is None or (spec.missing_values and len(given) == len(stored)):
        _require_no_placeholder(classes, name)
    if {*map(spelling, classes)} <= {"-1", "0", "1", "true", "false", "nan"}:
        _require_sets(given, name)
    _require_one_spelling(classes, name)
    return spec


def readings(value: Any) -> set[Hashable]:
    """What a class may have been meant as. Two classes that share a reading look like one."""
    text = spelling(value)
    # Single letters may be the classes of handwriting, in which case matters.
    folded = text if len(text) == 1 else text.casefold()
    return {folded, str(int(value))} if isinstance(value, bool) else {folded}


def _distinct(column: Column) -> list[Any]:
    values = column.tolist()
    if {*map(type, values)} in ({str}, {int}, {float}, {bool}):
        return [*dict.fromkeys(values)]
    items = (item for value in values for item in columns.items(value))
    return [*{columns.identity(item): item for item in items}.values()]


def _require_no_placeholder(classes: Iterable[Any], name: str) -> None:
    """Refuse -1, unless it is the opposite of 1 or lies on a scale that goes further down."""
    spelt = {*map(spelling, classes)}
    if "-1" in spelt and "-2" not in spelt and spelt not in ({"-1", "1"}, {"-1", "0", "1"}):
        raise UsageError(
            f"{name!r} holds -1 beside other classes, which often marks a node as unlabelled. If "
            "it does here, set `missing_values` to -1. If -1 is a class, set it to []."
        )


def _require_sets(column: Column, name: str) -> None:
    """Refuse lists whose meaning is in their positions. As sets, they would score 100%."""
    lists = [columns.items(value) for value in column if isinstance(value, list | np.ndarray)]
    sets = [{*map(spelling, own)} for own in lists]
    if not lists:
        return
    repeating = sum(len(own) > len(distinct) for own, distinct in zip(lists, sets, strict=True))
    are_alike = len(sets[0]) > 1 and all(own == sets[0] for own in sets)
    if are_alike or 2 * repeating > len(column):
        odd = next(
            (
                value
                for value in column
                if len(own := columns.items(value)) != len(lists[0]) or not {*own} <= {0, 1}
            ),
            lists[0],
        )
        raise UsageError(
            f"{name!r} seems to be one-hot, but holds {columns.describe(odd)}. One-hot lists must "
            f"hold only 0 and 1, and all have one length of {MIN_LENGTH} or more. Store each "
            "node's class instead, or name a value that means unlabelled in `missing_values`."
        )


def _require_one_spelling(classes: Iterable[Any], name: str) -> None:
    first: dict[Hashable, Any] = {}
    for value in classes:
        for reading in readings(value):
            if (other := first.setdefault(reading, value)) is not value:
                raise UsageError(
                    f"{name!r} holds both {columns.describe(other)} and {columns.describe(value)}, "
                    "which would be two classes. Store each class with one type and spelling."
                )
