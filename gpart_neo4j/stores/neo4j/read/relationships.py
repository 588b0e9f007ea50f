"""Pulling the relationships among a set of nodes as packed lists."""

import threading
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Graph, Indices, Integers, columns
from gpart_neo4j.runtime.spill import spilled
from gpart_neo4j.stores import checks
from gpart_neo4j.stores.checks import relationship_weights, selected_types
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Stripe, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.driver.user_query import UserQuery
from gpart_neo4j.stores.neo4j.read import nodes, relationship_properties, sizing
from gpart_neo4j.stores.request import NO_TYPE, NodeSelection, Request, Size

# Two offsets below this, packed into one integer, fit in 63 bits.
_WIDEST_ID_RANGE = 3_000_000_000
# Going through every relationship id is the quicker route once this share of them is wanted.
_RANGE_SHARE = 0.3
# A scan takes half the time of seeks by id, but the server holds all of its result at once.
_MAX_SCANNED_CHUNKS = 12


def pull(
    connection: Connection, schema: Schema, request: Request, ids: Integers, sources: Integers
) -> Graph:
    """The relationships from `sources` to `ids`, whose positions become the node numbers."""
    numbering = Numbering(ids, sources)
    if request.relationship_query is not None:
        query = UserQuery(
            connection, "relationship_query", request.relationship_query, ["source", "target"]
        )
        source, target, *optional = query.pull(optional="weight")
        found = numbering.keep_inside(source.astype(np.int64), target.astype(np.int64), optional)
        weight = None
        if optional:
            weight = columns.as_weights(found.extras[0], "weight", "relationship_query")
        return Graph(len(ids), found.source, found.target, weight)

    request = replace(request, relationship_types=selected_types(request, schema.types))
    named = tuple(name for name in request.relationship_types or schema.types if name != NO_TYPE)
    type_names = named if request.with_types else ()
    extras = {}
    if type_names:
        extras["type"] = "coalesce($codes[type(r)], -1)"
    if request.weight_property:
        extras["weight"] = f"coalesce(r.{cypher.quote(request.weight_property)}, $missing)"
    constants = {"codes": {name: i for i, name in enumerate(type_names)}, "missing": np.nan}
    types = cypher.any_of(request.relationship_types)
    width = sizing.with_relationship_properties(connection, schema, request, Size(0, 0), ids)
    size = int(nodes.VALUES_PER_CHUNK / (1 + len(extras) + 2 * width.values_per_relationship)) + 1
    reads_all = len(sources) == len(ids)
    split = chunks if reads_all else by_source
    # Each pass reads every relationship, so a second at once pays only if there is more to read.
    passes = min(request.threads, 2) if extras or request.reads_relationship_properties else 1
    work = _scans(schema, ids, size, passes) if reads_all else []
    work = work or split(connection, types, sources, size, request.threads)
    found, properties = _pull_stored(
        connection, request, numbering, work, [*extras.values()], constants
    )
    extra = dict(zip(extras, found.extras, strict=True))
    hints = schema.property_hints(connection, "relationship")
    return Graph(
        len(ids),
        found.source,
        found.target,
        weight=relationship_weights(extra.get("weight"), request, hints),
        relationship_properties=checks.relationship_properties(
            properties, len(found.source), request, hints
        ),
        type_names=type_names,
        type_code=extra["type"].astype(np.int32) if type_names else None,
    )


def values_by_id(connection: Connection, request: Request, ids: Integers) -> dict[str, Any]:
    """What the request reads of the relationships `ids`, as fields of a `Graph`."""
    weight = request.weight_property
    names = (*(request.named_relationship_properties or ()), *filter(None, [weight]))
    if not (names and len(ids)):
        return {}
    distinct, place = np.unique(ids, return_inverse=True)
    values = [f"n.{cypher.quote(name)}" for name in names]
    pulled = nodes.evaluate(
        connection, distinct, values, "Reading relationships", pattern="()-[n]->()"
    )
    found = {name: nodes.as_plain(own)[place] for name, own in zip(names, pulled, strict=True)}
    read = {name: own for name, own in found.items() if request.reads_of_relationships(name)}
    return {
        "weight": relationship_weights(found.get(weight or ""), request, ()),
        "relationship_properties": checks.relationship_properties(read, len(ids), request, ()),
    }


class _Found(NamedTuple):
    source: Indices
    target: Indices
    extras: list[Column]


class Numbering:
    """Maps the server's node ids to positions in `ids`, and any other id to -1.

    If `sources` are given, `keep_inside` keeps only the relationships that start at those ids.
    """

    def __init__(self, ids: Integers, sources: Integers | None = None) -> None:
        self.ids, self._is_source = ids, None
        if sources is not None and len(sources) < len(ids):
            self._is_source = np.isin(ids, sources, assume_unique=True)
        self.first = int(ids[0])
        self.width = int(ids[-1]) - self.first + 1
        if self.width > _WIDEST_ID_RANGE:
            raise UsageError(f"the selected nodes' ids spread over more than {_WIDEST_ID_RANGE:,}.")
        self._table = None
        if self.width < 16 * len(ids):
            self._table = np.full(self.width + 2, -1, np.int32)
            self._table[ids - self.first + 1] = np.arange(len(ids))

    def number(self, ids: Integers) -> Indices:
        if self._table is not None:
            return self._table.take(ids - (self.first - 1), mode="clip")
        place = np.searchsorted(self.ids, ids)
        return np.where(self.ids.take(place, mode="clip") == ids, place, -1).astype(np.int32)

    def keep_inside(self, source_id: Integers, target_id: Integers, extras: list[Column]) -> _Found:
        source, target = self.number(source_id), self.number(target_id)
        inside = (source >= 0) & (target >= 0)
        if self._is_source is not None:
            inside &= self._is_source[source]
        return _Found(source[inside], target[inside], [extra[inside] for extra in extras])


@dataclass(frozen=True)
class SourceChunk(Stripe):
    """The relationships from `ids` to the nodes for which `id % stride == offset`."""

    ids: Integers


def _pull_stored(
    connection: Connection,
    request: Request,
    numbering: Numbering,
    work: list[Any],
    extras: list[str],
    constants: dict[str, Any],
) -> tuple[_Found, dict[str, Column]]:
    types = cypher.any_of(request.relationship_types)
    first, width = numbering.first, numbering.width
    # Checking labels on the server takes twice as long as dropping unselected nodes here.
    packed = "(id(a) - $first) * $width + id(b) - $first"
    within = "AND 0 <= id(a) - $first < $width AND 0 <= id(b) - $first < $width"
    if request.nodes == NodeSelection() and numbering.ids[-1] < _WIDEST_ID_RANGE // 4:
        # Only new nodes are unselected, and their ids fit too. This saves a third of the time.
        first, width, packed, within = 0, _WIDEST_ID_RANGE, "id(a) * $width + id(b)", ""
    constants |= {"first": first, "width": width}
    lists = ", ".join(f"collect({value})" for value in [packed, *extras])
    # Properties take a second pass, which begins only once some relationship turns out to have one.
    probe = ", count(head(keys(r)))" * request.reads_relationship_properties
    has_properties = threading.Event()

    def read(
        tx: Transaction, chunk: Span | Stripe
    ) -> tuple[_Found, relationship_properties.Values]:
        match, parameters = match_chunk(chunk, "r", types)
        match, parameters = f"{match} {within}", parameters | constants
        values: relationship_properties.Values = {}
        if not has_properties.is_set():
            pulled = [*rows(tx, f"{match} RETURN {lists}{probe}", **parameters)[0]]
            if probe and pulled.pop():
                has_properties.set()
        if has_properties.is_set():
            query = f"{match} RETURN {lists}, collect(id(r))"
            pulled = [*rows(tx, query, **parameters)[0]]
            values = relationship_properties.pull(tx, request, match, parameters)
        pairs, *others = pulled
        source, target = np.divmod(np.fromiter(pairs, np.int64, len(pairs)), width)
        found = numbering.keep_inside(
            source + first, target + first, [*map(columns.from_values, others)]
        )
        return found, values and relationship_properties.by_row(values, found.extras[-1])

    pieces, values = zip(
        *connection.in_chunks("Reading relationships", read, work, request.threads), strict=True
    )
    found = _Found(
        spilled(np.concatenate([piece.source for piece in pieces])),
        spilled(np.concatenate([piece.target for piece in pieces])),
        [columns.concatenate([piece.extras[i] for piece in pieces]) for i in range(len(extras))],
    )
    return found, relationship_properties.as_columns(values, [len(own.source) for own in pieces])


def _scans(schema: Schema, ids: Integers, size: int, passes: int) -> list[Any]:
    """Passes over all relationships, unless they are too many, or too few nodes are selected."""
    count = schema.relationship_count
    if count > _MAX_SCANNED_CHUNKS * size or len(ids) <= _RANGE_SHARE * schema.node_count:
        return []
    stride = 1 if count <= size else passes
    return [Stripe(stride, offset) for offset in range(stride)]


def chunks(connection: Connection, types: str, ids: Integers, size: int, threads: int) -> list[Any]:
    """Split the relationships from `ids` into chunks of about `size`, for `match_chunk`."""
    ranges = _id_ranges(connection, types, ids, size)
    return ranges or by_source(connection, types, ids, size, threads)


def match_chunk(chunk: Span | Stripe, variable: str, types: str = "") -> tuple[str, dict[str, Any]]:
    """Cypher and parameters that match a chunk's relationships, from `a` to `b`."""
    if isinstance(chunk, SourceChunk):
        share = {"ids": chunk.ids.tolist(), "stride": chunk.stride, "offset": chunk.offset}
        return match_by_source(variable + types), share
    match = f"MATCH (a)-[{variable}{types}]->(b) WHERE"
    if isinstance(chunk, Stripe):
        return f"{match} {chunk.holding(variable)}", vars(chunk)
    # `IN range(...)` is planned as a seek. `>=` and `<=` would scan everything each time.
    bounds = {"low": chunk.start, "high": chunk.stop - 1}
    return f"{match} id({variable}) IN range($low, $high)", bounds


def _id_ranges(connection: Connection, types: str, ids: Integers, size: int) -> list[Span]:
    """Split the range of relationship ids into chunks, unless too few of them are selected."""
    sample = ids[:: len(ids) // 1000 + 1]
    degrees = connection.value(
        f"UNWIND $ids AS i MATCH (n) WHERE id(n) = i RETURN sum(COUNT {{ (n)-[{types}]->() }})",
        ids=sample.tolist(),
    )
    wanted = degrees * len(ids) / len(sample)
    if wanted <= _RANGE_SHARE * connection.value("MATCH ()-[r]->() RETURN count(r)"):
        return []
    ((low, high),) = connection.read(f"MATCH ()-[r{types}]->() RETURN min(id(r)), max(id(r))")
    # Ids have gaps, and in some store formats vast ones.
    if low is None or wanted <= _RANGE_SHARE * (high - low):
        return []
    return Span.covering(low, high + 1, size)


def match_by_source(relationship: str) -> str:
    """Cypher that matches `(a)-[relationship]->(b)` for the parameters of a `SourceChunk`."""
    # Without the subquery, a graph with few relationships is planned as a scan for each id. That
    # scan also reads the record of every relationship that was deleted.
    return (
        "UNWIND $ids AS i CALL (i) { MATCH (a) WHERE id(a) = i RETURN a }"
        f" MATCH (a)-[{relationship}]->(b) WHERE id(b) % $stride = $offset"
    )


def by_source(
    connection: Connection, types: str, ids: Integers, size: int, threads: int
) -> list[SourceChunk]:
    """Chunks of source nodes with about `size` relationships each. A hub takes several passes."""
    counting = [f"COUNT {{ (n)-[{types}]->() }}"]
    (degree,) = nodes.evaluate(connection, ids, counting, "Counting relationships", threads)
    cost = np.where(columns.present(degree), degree, 0).astype(np.int64) + 1
    cuts = np.flatnonzero(np.diff(np.cumsum(cost) // size)) + 1
    found = []
    for group, costs in zip(np.split(ids, cuts), np.split(cost, cuts), strict=True):
        stride = max(1, int(costs.sum()) // size)
        found += [SourceChunk(stride, offset, group) for offset in range(stride)]
    return found
