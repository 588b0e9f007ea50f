"""The calls of a query with parameters: its samples, and others that start at other nodes."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import Indices, Integers, Mask
from gpart_neo4j.graph.workload import LOOKUP, Calls
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.reach import Footprint, Hop, Reach, Start, footprints, reach_of
from gpart_neo4j.stores.neo4j.read.workload.numbering import NumberedGraph
from gpart_neo4j.stores.neo4j.read.workload.weights import Draw, call_weights

# Limits on the generated calls of a whole workload, and on the nodes that they expand.
_MAX_CALLS = 500_000
_MAX_EXPANDED = 10_000_000
_MIN_CALLS_PER_QUERY = 40
# Where not every start node gets a call, one call in this many is kept for the score alone.
_HOLD_OUT_EVERY = 10


type _Parameters = Sequence[Mapping[str, Any]]


def pull(
    connection: Connection, query: str, samples: _Parameters, numbered: NumberedGraph, effort: float
) -> tuple[Calls, str | None] | None:
    """The query's calls and the label that they start from, or None if no sample matches.

    `effort` is the query's share of the limits on generated calls.
    """
    reach = reach_of(connection, query, samples[0])
    for position, sample in enumerate(samples, 1):
        if lacking := reach.parameters - sample.keys():
            raise UsageError(f"its sample {position} lacks the parameter {min(lacking)!r}.")
    sampled = footprints(connection, reach, samples)
    if start := reach.start:
        is_inside = numbered.number(np.array([found.start for found in sampled])) >= 0
        samples, sampled = [*compress(samples, is_inside)], [*compress(sampled, is_inside)]
    if not any(connection.run(query, sample).records for sample in samples):
        return None
    can_start = numbered.graph.having(start.label) if start else np.zeros(len(numbered.ids), bool)
    hashes, ids, num_active = _draw(
        can_start, sampled, numbered, effort, zlib.crc32(query.encode())
    )
    generated = []
    if start:
        further = [
            {**samples[own % len(samples)], start.parameter: key}
            for own, key in zip(hashes.tolist(), _keys(connection, start, ids), strict=True)
        ]
        generated = _within_limit(connection, reach, further, effort * _MAX_EXPANDED)
    is_held_out = hashes[: len(generated)] // 2**32 % _HOLD_OUT_EVERY == 0
    draw = Draw(
        is_held_out & (len(generated) < num_active), num_active, int(can_start.sum()) - num_active
    )
    # The last call stands for those whose start node leads nowhere.
    starts = np.array([found.start for found in (*sampled, *generated)] + [-1])
    unweighted = np.ones(len(starts))
    reads = _reads([*sampled, *generated], numbered)
    calls = Calls.of(numbered.number(starts), reads, unweighted, unweighted)
    sizes = np.bincount(calls.reads[calls.reads[:, 2] != LOOKUP, 0], minlength=len(starts))
    weight, test_weight = call_weights(sizes[: len(sampled)], sizes[len(sampled) : -1], draw)
    return replace(calls, weight=weight, test_weight=test_weight), start.label if start else None


def _draw(
    can_start: Mask, sampled: Sequence[Footprint], numbered: NumberedGraph, effort: float, seed: int
) -> tuple[Integers, Integers, int]:
    """Choose start nodes for further calls: all of them, if the limit allows.

    Gives their hashes, their ids and the number that they were drawn from. They are drawn by hash,
    so that a change of the graph leaves most of the choice as it was.
    """
    limit = max(_MIN_CALLS_PER_QUERY, int(effort * _MAX_CALLS))
    active = np.flatnonzero(can_start).astype(np.int32)
    if len(active) > limit:
        hops = {hop for found in sampled for hop, ids in found.expansions if found.start in ids}
        rows = [numbered.expand(active, *hop)[:, 0] for hop in hops]
        active = active[np.unique(np.concatenate([np.empty(0, np.int64), *rows]))]
    ids = numbered.ids[active]
    hashes = node_hashes(replace(numbered.graph, key_digest=ids), seed)
    chosen = np.argsort(hashes)[:limit]
    return hashes[chosen], ids[chosen], len(active)


def _within_limit(
    connection: Connection, reach: Reach, calls: _Parameters, max_expanded: float
) -> list[Footprint]:
    """The footprints of the first calls, in growing batches, until they expand too many nodes."""
    found, expanded = list[Footprint](), 0
    while len(found) < len(calls) and expanded <= max_expanded:
        batch = footprints(
            connection, reach, calls[len(found) : 2 * len(found) + _MIN_CALLS_PER_QUERY]
        )
        expanded += sum(len(ids) for each in batch for _, ids in each.expansions)
        found += batch
    return found


def _keys(connection: Connection, start: Start, ids: Integers) -> list[Any]:
    """The value by which a call looks up each node, or None."""
    key = f"n.{cypher.quote(start.property)}"
    query = f"UNWIND $ids AS i MATCH (n) WHERE id(n) = i RETURN collect([i, {key}])"
    keys = dict(connection.value(query, ids=ids.tolist()))
    return [keys.get(own) for own in ids.tolist()]


def _reads(found: Sequence[Footprint], numbered: NumberedGraph) -> Integers:
    """The footprints as `Calls.reads`, less the nodes that are not in the graph."""
    by_hop: dict[Hop | None, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for call, footprint in enumerate(found):
        for hop, own in [(None, footprint.nodes), *footprint.expansions]:
            by_hop[hop][0].extend([call] * len(own))
            by_hop[hop][1].extend(own)
    reads = []
    for hop, (calls, ids) in by_hop.items():
        node: Indices = numbered.number(np.array(ids, np.int64))
        pairs = np.column_stack([np.array(calls, np.int64), node])[node >= 0]
        if hop is None:
            reads.append(np.column_stack([pairs, np.tile([LOOKUP, 0], (len(pairs), 1))]))
        else:
            rows = numbered.expand(node[node >= 0], *hop)
            reads.append(np.column_stack([pairs[rows[:, 0]], rows[:, 1:]]))
    return np.concatenate(reads)
