"""A few nodes or relationships as text, to show what differs."""

from collections.abc import Iterable, Iterator

import numpy as np

from gpart_neo4j.graph import Mask
from gpart_neo4j.graph.batches import NO_KEY, Nodes, Relationships
from gpart_neo4j.graph.entities import dumps
from gpart_neo4j.sharding.hashes import concatenate, filter_batches

MAX_SHOWN = 5
_MAX_CHARACTERS = 300


def of_nodes(batches: Iterable[Nodes], wanted: Mask) -> list[str]:
    """The first few `wanted` nodes, each as its labels and properties."""
    return [
        f"({labels} {dumps(properties)[:_MAX_CHARACTERS]})"
        for batch in _first_few(batches, wanted)
        for labels, properties in zip(
            batch.labels.to_pylist(), batch.properties.maps(), strict=True
        )
    ]


def of_relationships(
    batches: Iterable[Relationships], wanted: Mask, nodes: Iterable[Nodes]
) -> list[str]:
    """The first few `wanted` relationships. The keys of their ends are looked up in `nodes`."""
    shown = list(_first_few(batches, wanted))
    ends = concatenate(end for each in shown for end in (each.source, each.target))
    names: dict[int, str] = {}
    for batch in nodes if shown else ():
        found = batch.take(np.flatnonzero(np.isin(batch.keys, ends) & (batch.keys != NO_KEY)))
        keys = ("{}: {!r}".format(*key) for key in found.key_values())
        names |= dict(zip(found.keys.tolist(), keys, strict=True))
    return [
        f"({names.get(source, 'no key')})-[{name} {dumps(properties)[:_MAX_CHARACTERS]}]"
        f"->({names.get(target, 'no key')})"
        for each in shown
        for source, name, target, properties in zip(
            each.source, each.type_list(), each.target, each.properties.maps(), strict=True
        )
    ]


def _first_few[B: (Nodes, Relationships)](batches: Iterable[B], wanted: Mask) -> Iterator[B]:
    return filter_batches(batches, wanted & (np.cumsum(wanted) <= MAX_SHOWN))
