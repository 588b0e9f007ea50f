"""Puts a reason in the user's own names: properties, values, labels, types and keys."""

from typing import Any, NamedTuple, cast

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column
from gpart_neo4j.graph.outputs import Reason
from gpart_neo4j.learning.explain.variables import LABELS, Variable

_MAX_CHARACTERS = 60


class Finding(NamedTuple):
    """An input of one node, or a group of them, that supports the node's answer."""

    strength: float
    is_sure: bool
    variable: Variable
    size: int
    neighbour: int | None
    relationship: int | None
    """These two are `None` for a node's own value. For a group, they are its strongest member's."""


class Wording:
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
        variable, neighbour = found.variable, found.neighbour
        value, is_own = self._value(node, found), neighbour is None
        return Reason(
            text=self._text(found, value),
            strength=round(found.strength, 3),
            kind=variable.kind
            if is_own or not variable.is_on_nodes
            else f"neighbor {variable.kind}",
            property=variable.name,
            value=value,
            relationshipType=self.type_of(found.relationship),
            neighbor=None if neighbour is None else _plain(self._keys[neighbour], None),
            count=found.size,
        )

    def _value(self, node: int, found: Finding) -> Any:
        variable = found.variable
        if variable.kind == LABELS:
            return self._labels_of(node) or None
        if variable.is_on_nodes:
            return _plain(variable.values[node if found.neighbour is None else found.neighbour])
        return None if variable.name is None else _plain(variable.values[found.relationship])

    def _text(self, found: Finding, value: Any) -> str:
        name, neighbour = found.variable.name, found.neighbour
        fact = f"{name} is missing" if value is None else f"{name} = {_spelt(value)}"
        if neighbour is None:
            return fact
        type_ = self.type_of(found.relationship)
        other = f"{self._labels_of(neighbour) or 'node'} {self._keys[neighbour]}"
        if found.variable.is_on_nodes:
            place = f"{other} ({type_})" if type_ else other
        else:
            place = f"{type_ or 'relationship'} with {other}"
        more = f", and {found.size - 1:,} more" if found.size > 1 else ""
        return (place if name is None else f"{fact} on {place}") + more

    def _labels_of(self, node: int) -> str:
        return ":".join(name for name, has in self._labels.items() if has[node])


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
