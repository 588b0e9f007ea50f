"""Recognising identifiers, and the properties and labels that merely restate the target."""

from collections.abc import Iterator, Mapping

import numpy as np

from gpart_neo4j.features import dates, written_vectors
from gpart_neo4j.graph import Column, Floats, Integers, Mask, SelectedGraph, columns
from gpart_neo4j.graph.numbers import as_numbers

_MIN_IDENTIFIER_VALUES = 20
_FEW_VALUES = 12
"""So few values can be in the same order by chance."""
_MIN_REPEATS = 3


def restates_target(column: Column, target: Column) -> bool:
    """Whether the values match the classes one to one, on the nodes that have a value.

    Numbers that hardly repeat restate a numeric target if they put the nodes in the same order.
    """
    given = columns.present(column)
    if target.dtype.kind == "f" and len(np.unique(target)) > _FEW_VALUES:
        if _has_same_order(column[given], target[given]):
            return True
        if 2 * len(np.unique(target[given])) > given.sum():
            return False  # Any two columns of distinct values match one to one.
    if column.dtype != object and 2 * len(np.unique(column[given])) > max(100, len(column)):
        return False  # Too many to be classes, which the loop below would be slow to find.
    pairs = set()
    forward: dict[object, object] = {}
    for value, label in zip(column[given], target[given], strict=True):
        pair = (columns.identity(value), columns.identity(label))
        if forward.setdefault(*pair) != pair[1]:
            return False
        pairs.add(pair)
    classes = {columns.identity(label) for label in target}
    # A mark that only one of two classes has gives both away.
    if len(pairs) == 1 and len(classes) == 2:
        return len({*map(columns.identity, target[~given])}) == 1
    # The few values of a sparse property can fall on different classes by chance.
    is_no_chance = given.all() or given.sum() >= _MIN_REPEATS * len(pairs)
    return bool(is_no_chance) and 1 < len(pairs) == len({label for _, label in pairs})


def _has_same_order(column: Column, target: Floats) -> bool:
    """Whether the values only rise with the target, or only fall, and are about as fine."""
    values = as_numbers(column)
    distinct = len(np.unique(values))
    if np.isnan(values).any() or distinct <= max(_FEW_VALUES, len(np.unique(target)) // 2):
        return False
    signed = (sign * values for sign in (1, -1))
    return any((np.diff(own[np.lexsort((own, target))]) >= 0).all() for own in signed)


def identifier_labels(
    column: Column, labels: Mapping[str, Mask], stride: int
) -> Iterator[list[str]]:
    """The sets of labels on whose nodes the column is an identifier. `[]` means all nodes.

    The rows may be a sample, of every `stride`-th node.
    """
    if column.dtype.kind in "fb":
        return
    rows = np.flatnonzero(columns.present(column))
    if _is_identifier(column[rows], stride):
        yield []
        return
    for name, has in labels.items():
        if not has[rows].all() and _is_identifier(column[rows[has[rows]]], stride):
            yield [name]


def _is_identifier(column: Column, stride: int) -> bool:
    """Whether the values are unique, and either running numbers or codes of few lengths."""
    values = column.tolist()
    kinds = set(map(type, values))
    if (
        len(values) < _MIN_IDENTIFIER_VALUES
        or kinds not in ({int}, {str})
        or len({*values}) < len(values)
    ):
        return False
    if kinds == {int}:
        return bool(max(values) - min(values) < 2 * stride * len(values))
    has_breaks = any(" " in value or "-" in value[4:5] for value in values)
    are_codes = len({*map(len, values)}) <= 4 and not has_breaks
    return are_codes and not dates.are_dates(values) and not written_vectors.are_in(column)


def giveaway_labels(graph: SelectedGraph, target: Column, seen: Integers) -> list[str]:
    """The node labels that mark exactly one class, or exactly the nodes that have a class.

    `seen` are the training and validation nodes, and `target` has a value for each of them.
    """
    _, classes = np.unique([repr(columns.items(value)) for value in target], return_inverse=True)

    def gives_away(has: Mask) -> bool:
        inside, outside = set(classes[has[seen]]), set(classes[~has[seen]])
        marks_labelled = not outside and not has[graph.target_mask].all()
        return marks_labelled or (len(inside) == 1 and not inside & outside)

    return [name for name, has in graph.labels.items() if len(seen) and gives_away(has)]
