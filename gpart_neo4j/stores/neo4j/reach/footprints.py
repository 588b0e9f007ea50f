"""Which of the source's nodes the calls of a query reach."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpart_neo4j.graph import Integers
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.reach import probe
from gpart_neo4j.stores.neo4j.reach.steps import (
    Expand,
    Hop,
    Reach,
    RelationshipScan,
)

_CALLS_PER_BATCH = 500


class Footprint(NamedTuple):
    """What one shard must hold to answer a call alone, as node ids."""

    start: int
    """The node at whose home the call runs, or -1 if it has none."""
    nodes: Integers
    """The nodes that the call looks up."""
    expansions: list[tuple[Hop, Integers]]
    """The nodes that must have all their relationships of each hop."""


def footprints(
    connection: Connection, reach: Reach, calls: Sequence[Mapping[str, Any]]
) -> list[Footprint]:
    """The footprint of each call, which is a map of parameters. It may replace literals too."""
    scans = reach.scans
    expansions = [
        (step.hop, step.source if isinstance(step, Expand) else i)
        for i, step in enumerate(reach.steps)
        if isinstance(step, Expand | RelationshipScan)
    ]
    columns = [f"[n IN _s{i} | id(n)]" for i in (*scans, *(i for _, i in expansions))]

    def footprint(sets: Sequence[list[int]]) -> Footprint:
        looked_up = [node for found in sets[: len(scans)] for node in found]
        expanded = (np.array(found, np.int64) for found in sets[len(scans) :])
        hops = (hop for hop, _ in expansions)
        start = next(iter(looked_up), -1)
        return Footprint(start, np.array(looked_up, np.int64), [*zip(hops, expanded, strict=True)])

    found: dict[int, Footprint] = {}
    radius, varying = probe.FIRST_RADIUS, {*reach.parameters, *reach.literals}
    while pending := [i for i in range(len(calls)) if i not in found]:
        query = probe.query(reach, radius, [probe.has_met(reach, radius), *columns], varying)
        for first in range(0, len(pending), _CALLS_PER_BATCH):
            batch = pending[first : first + _CALLS_PER_BATCH]
            maps = [{**reach.literals, **calls[i]} for i in batch]
            rows = connection.read(f"UNWIND $calls AS _call {query}", calls=maps)
            found |= {i: footprint(row[1:]) for i, row in zip(batch, rows, strict=True) if row[0]}
        radius = probe.wider(radius)
    return [found[i] for i in range(len(calls))]
