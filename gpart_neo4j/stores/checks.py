"""The checks that every store makes on a request, so that all refuse it in the same words."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import Column, Floats, columns
from gpart_neo4j.stores.request import NO_TYPE, Request, Size

IS_KEY = "it is the nodes' key"


def relationship_weights(
    column: Column | None, request: Request, known: Iterable[str]
) -> Floats | None:
    """The weights that the request asks for, from the column that holds its weight property."""
    name = request.weight_property
    if name is None or column is None:
        return None
    # A few nodes' relationships may all lack it.
    is_whole = not request.neighbourhoods and request.comm.any(len(column))
    if is_whole and not request.comm.any(columns.present(column).any()):
        raise unknown_name("no selected relationship has the property", name, known)
    return columns.as_weights(column, name, "relationship_weight_property")


def selected_types(request: Request, known: Sequence[str]) -> tuple[str, ...]:
    """Check the requested relationship types, and return those to read. Empty means all."""
    kept = tuple(t for t in request.relationship_types or known if t not in request.excluded_types)
    named = request.not_inherited([*request.relationship_types, *request.excluded_types])
    require_known(named, known, "no relationship has the type")
    weighted = request.not_inherited(request.weighted_types)
    require_known(weighted, kept, "no selected relationship has the type")
    return (kept or (NO_TYPE,)) if request.excluded_types else request.relationship_types


def with_values(
    properties: Mapping[str, Column], request: Request, known: Iterable[str]
) -> dict[str, Column]:
    """Drop the properties that no node has, and refuse if a required one is among them."""
    filled = request.comm.union(n for n, c in properties.items() if columns.present(c).any())
    for name in request.properties:
        if name not in filled:
            raise unknown_name("no selected node has the property", name, known)
    return {name: column for name, column in properties.items() if name in filled}


def relationship_properties(
    found: Mapping[str, Column], size: int, request: Request, known: Iterable[str]
) -> dict[str, Column]:
    """Collective. The columns that have a value on some rank. Refuses if a named one has none."""
    if not request.reads_relationship_properties:
        return {}
    filled = request.comm.union(name for name, own in found.items() if columns.present(own).any())
    for name in request.relationship_properties:
        if name not in filled:
            raise unknown_name("no selected relationship has the property", name, known)
    return {name: found[name] if name in found else np.full(size, None) for name in filled}


def with_relationship_sample(
    size: Size, sample: Sequence[Mapping[str, Any]], request: Request
) -> Size:
    """Add the relationship properties that the request reads, judging by a sample."""
    reads = request.reads_of_relationships
    names = {n for own in sample for n, v in own.items() if v is not None and reads(n)}
    values = _mean_values(sample, names.__contains__)
    return replace(size, values_per_relationship=values, relationship_properties=len(names))


def values_per_node(sample: Sequence[Mapping[str, Any]], request: Request) -> float:
    """How many values the request reads per node, judging by a sample of nodes."""
    return _mean_values(sample, request.reads)


def _mean_values(sample: Sequence[Mapping[str, Any]], reads: Callable[[str], bool]) -> float:
    return sum(
        len(value) if isinstance(value, Sized) else 1
        for own in sample
        for name, value in own.items()
        if reads(name)
    ) / max(1, len(sample))


def require_known(names: Iterable[str], known: Sequence[str], problem: str) -> None:
    for name in names:
        if name not in known:
            raise unknown_name(problem, name, known)


def require_key(column: Column, name: str) -> None:
    """Refuse a key that does not tell all nodes apart."""
    if missing := len(column) - int(columns.present(column).sum()):
        raise UsageError(f"{name!r} cannot be the key: {missing:,} of the nodes lack it.")
    if repeats := len(column) - len(columns.categories(column, name)[0]):
        raise UsageError(f"{name!r} cannot be the key: {repeats:,} of its values are repeats.")
