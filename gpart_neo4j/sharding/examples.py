"""A few nodes or relationships as text, to show what differs."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain, islice

from gpart_neo4j.graph import Mask
from gpart_neo4j.graph.entities import Node, Relationship, digests
from gpart_neo4j.sharding.hashes import filter_batches

MAX_SHOWN = 5
_MAX_CHARACTERS = 300


def of_nodes(batches: Iterable[Sequence[Node]], wanted: Mask) -> list[str]:
    """The first few `wanted` nodes, each as its labels and properties."""
    shown = islice(chain.from_iterable(filter_batches(batches, wanted)), MAX_SHOWN)
    return [f"({node.labels} {node.properties[:_MAX_CHARACTERS]})" for node in shown]


def of_relationships(
    batches: Iterable[Sequence[Relationship]], wanted: Mask, nodes: Iterable[Sequence[Node]]
) -> list[str]:
    """The first few `wanted` relationships. The keys of their ends are looked up in `nodes`."""
    shown = list(islice(chain.from_iterable(filter_batches(batches, wanted)), MAX_SHOWN))
    names = {end: "no key" for each in shown for end in (each.source, each.target)}
    for batch in nodes if shown else ():
        for digest, node in zip(digests(n.key for n in batch).tolist(), batch, strict=True):
            if digest in names and node.key:
                names[digest] = "{1}: {2!r}".format(*json.loads(node.key))
    return [
        f"({names[source]})-[{name} {properties[:_MAX_CHARACTERS]}]->({names[target]})"
        for source, name, target, properties in shown
    ]
