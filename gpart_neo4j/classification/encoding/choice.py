"""Which properties to learn from, when the user names none."""

from collections.abc import Mapping

import numpy as np

from gpart_neo4j import columns
from gpart_neo4j.graph import Column, Graph, Integers, Mask

_FEWEST_TO_TELL = 20


def usable(
    properties: Mapping[str, Column], target: Column, seen: Integers, stride: int = 1
) -> list[str]:
    """All but identifiers, and what only restates the classes of the `seen` nodes.

    The rows may be a sample, of every `stride`-th node.
    """
    return [
        name
        for name, column in properties.items()
        if not _is_identifier(column, stride) and not restates(column[seen], target[seen])
    ]


def restates(column: Column, target: Column) -> bool:
    """Whether the values match the classes one to one, on the nodes that have a value."""
    given = columns.present(column)
    pairs = set()
    forward: dict[object, object] = {}
    for value, label in zip(column[given], target[given], strict=True):
        pair = (columns.identity(value), columns.identity(label))
        if forward.setdefault(*pair) != pair[1]:
            return False
        pairs.add(pair)
    classes = {columns.identity(label) for label in target}
    # A mark that only one of two classes has gives both away.
    is_mark = (
        len(pairs) == 1 and len(classes) == 2 and len({*map(columns.identity, target[~given])}) == 1
    )
    return is_mark or 1 < len(pairs) == len({label for _, label in pairs})


def _is_identifier(column: Column, stride: int) -> bool:
    """Unique, and either a running number or a single word. A key needs no constraint to be one."""
    values = column[columns.present(column)].tolist()
    kinds = set(map(type, values))
    if len(values) < _FEWEST_TO_TELL or kinds not in ({int}, {str}) or len({*values}) < len(values):
        return False
    if kinds == {int}:
        return bool(max(values) - min(values) < 2 * stride * len(values))
    return len({*map(len, values)}) <= 4 and not np.any([" " in v or "-" in v[4:5] for v in values])


def usable_labels(graph: Graph, target: Column, seen: Integers) -> list[str]:
    """The labels that some nodes lack, except those that stand for a class or for having one."""
    _, classes = np.unique(
        [repr(columns.items(value)) for value in target[seen]], return_inverse=True
    )
    answered = graph.answered()

    def gives_away(has: Mask) -> bool:
        inside, outside = set(classes[has[seen]]), set(classes[~has[seen]])
        marks_labelled = not outside and not has[answered].all()
        return marks_labelled or (len(inside) == 1 and not inside & outside)

    return [name for name, has in graph.labels.items() if not has.all() and not gives_away(has)]
