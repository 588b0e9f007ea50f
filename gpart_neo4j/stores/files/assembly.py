"""Joining sheets of nodes and of edges into one graph, with every check of keys and ends."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, compress, pairwise
from operator import not_
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import UsageError, unknown_name
from gpart_neo4j.graph import LABEL_COLUMN, Indices, columns
from gpart_neo4j.stores.files import key_lookup
from gpart_neo4j.stores.files.node_rows import all_gather
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.stacking import stacked
from gpart_neo4j.stores.files.tables import KEY, STRUCTURE, Tables, where

_UNIT_SEPARATOR = "\x1f"


class _End(NamedTuple):
    """The column of a sheet that holds its edges' sources, or their targets."""

    sheet: Sheet
    column: str
    space: str | None


def assemble(
    nodes: Sequence[NodeSheet],
    edges: Sequence[EdgeSheet],
    left_out: Mapping[str, str] = {},
    unlisted: Collection[str] = (),
    comm: Communicator = SINGLE_PROCESS,
) -> Tables:
    """Make one graph of the sheets. With no node sheets, the nodes are the edges' ends.

    `left_out` names what the files hold and the sheets do not, and goes into every result. The
    id spaces in `unlisted` have no sheet, so their nodes too are the ends that occur.
    On several ranks it is collective, and each has its own rows of the edges.
    """
    nodes = [replace(own, sheet=_decoded(own.sheet)) for own in nodes]
    edges = [replace(own, sheet=_decoded(own.sheet)) for own in edges]
    holders = [own.sheet for own in nodes] + [own.sheet for own in edges if unlisted or not nodes]
    if not any(len(own.table) for own in holders):
        empty = [own.name for own in holders]
        raise UsageError(f"the graph has no nodes: {' and '.join(empty) or 'it'} is empty.")
    ends = [_End(own.sheet, own.source, own.source_space) for own in edges]
    ends += [_End(own.sheet, own.target, own.target_space) for own in edges]
    nodes, rows = _located(nodes, ends, unlisted, comm)
    types = _types(edges, comm)
    sheets = [own.sheet for own in nodes] + [own.sheet for own in edges]
    noted = {name: why for own in sheets for name, why in own.left_out.items()}
    properties = [
        own.sheet.table.drop_columns([*{own.source, own.target, own.type_column} - {None}])
        for own in edges
    ]
    return Tables(
        stacked([own.sheet.table for own in nodes]),
        stacked(properties),
        _concatenated(rows[: len(edges)]),
        _concatenated(rows[len(edges) :]),
        *types,
        *_labels(nodes),
        nodes,
        edges,
        {**left_out, **noted},
    )


def joined(nodes: Sequence[NodeSheet], more: Sequence[NodeSheet]) -> list[NodeSheet]:
    """The sheets of one id space, with the columns that `more` has for the same keys."""
    nodes, more = ([replace(n, sheet=_decoded(n.sheet)) for n in own] for own in (nodes, more))
    _unique_keys(more)
    rows = _concatenated(_rows_among(nodes, [_End(own.sheet, own.key, own.space) for own in more]))
    position = np.full(sum(len(own.sheet.table) for own in nodes), -1)
    position[rows] = np.arange(len(rows))
    added = stacked([own.sheet.table.drop_columns(own.key) for own in more])
    left_out = {name: why for own in more for name, why in own.sheet.left_out.items()}
    result, start = list[NodeSheet](), 0
    for own in nodes:
        table, here = own.sheet.table, position[start : (start := start + len(own.sheet.table))]
        if shared := [name for name in added.column_names if name in table.column_names]:
            raise UsageError(
                f"{own.sheet.name} and {more[0].sheet.name} both have a column {shared[0]!r}. "
                "Give one another name with 'rename'."
            )
        wider = [*table.columns, *added.take(pa.array(here, mask=here < 0)).columns]
        table = pa.table(wider, [*table.column_names, *added.column_names])
        sheet = replace(own.sheet, table=table, left_out={**own.sheet.left_out, **left_out})
        result.append(replace(own, sheet=sheet))
    return result


def plain_graph(nodes: pa.Table, edges: pa.Table) -> Tables:
    """The graph of two tables in memory, with the columns `id`, `source`, `target` and `type`."""
    source, target, kind = STRUCTURE
    typed_by = kind if kind in edges.column_names else None
    return assemble(
        [NodeSheet(_in_memory(nodes, "nodes"), KEY)],
        [EdgeSheet(_in_memory(edges, "edges"), source, target, typed_by)],
    )


def _in_memory(table: pa.Table, name: str) -> Sheet:
    return Sheet(table, name, lambda row: f"{name}, row {row + 1:,}")


def _decoded(sheet: Sheet) -> Sheet:
    """The sheet with plain values in place of categories, which sheets number differently."""
    table = sheet.table
    for number, own in enumerate(table.schema):
        if pa.types.is_dictionary(own.type):
            table = table.set_column(number, own.name, table[number].cast(own.type.value_type))
        elif pa.types.is_string_view(own.type):
            table = table.set_column(number, own.name, table[number].cast(pa.large_string()))
    return replace(sheet, table=table)


def _filled(sheet: Sheet, name: str, holder: str) -> pa.ChunkedArray:
    """A column in which each row needs a single value."""
    if name not in sheet.table.column_names:
        raise unknown_name(f"{sheet.name} has no column", name, sheet.table.column_names)
    values = sheet.table[name]
    if pa.types.is_nested(values.type):
        raise UsageError(f"{name!r} in {sheet.name} must hold single values, not {values.type}.")
    may_lack = values.null_count or pa.types.is_floating(values.type)
    if may_lack and (row := pc.index(values.is_null(nan_is_null=True), True).as_py()) >= 0:
        raise UsageError(f"{sheet.where(row)}: this {holder} has no {name!r}.")
    return values


def _located(
    nodes: Sequence[NodeSheet], ends: Sequence[_End], unlisted: Collection[str], comm: Communicator
) -> tuple[list[NodeSheet], list[Indices]]:
    """The sheets of all nodes, with those that no file lists, and the rows of each end column."""
    is_listed = [bool(nodes) and own.space not in unlisted for own in ends]
    among = iter(_rows_among(nodes, [*compress(ends, is_listed)]))
    start = sum(len(own.sheet.table) for own in nodes)
    found, rows = _nodes_at([*compress(ends, map(not_, is_listed))], start, comm)
    others = iter(rows)
    return [*nodes, *found], [next(among if own else others) for own in is_listed]


def _rows_among(nodes: Sequence[NodeSheet], ends: Sequence[_End]) -> list[Indices]:
    """For each column of ends, the rows of its nodes among those of all sheets."""
    spaces, rows = _by_space(nodes), dict[int, Indices]()
    starts = [*accumulate((len(own.sheet.table) for own in nodes), initial=0)]
    wanted = _by_space(ends)
    for space, (first, *_) in wanted.items():
        if space not in spaces:
            raise _unknown_space(ends[first], [*spaces])
    for space, members in spaces.items():
        sheets = [nodes[number] for number in members]
        keys = _unique_keys(sheets)
        if space not in wanted:
            continue
        own = [ends[number] for number in wanted[space]]
        found = key_lookup.rows_of(_keys_at(own), keys)
        if found.min(initial=0) < 0:
            raise _dangling(own, found, sheets)
        if members != [*range(len(members))]:
            spans = [np.arange(starts[n], starts[n + 1], dtype=np.int32) for n in members]
            found = np.concatenate(spans)[found]
        rows |= zip(wanted[space], _split(found, own), strict=True)
    return [rows[number] for number in range(len(ends))]


def _nodes_at(
    ends: Sequence[_End], start: int, comm: Communicator
) -> tuple[list[NodeSheet], list[Indices]]:
    """A sheet of the keys that occur in each id space, and the rows of each column of ends."""
    nodes, rows = list[NodeSheet](), dict[int, Indices]()
    for space, members in _by_space(ends).items():
        own = [ends[number] for number in members]
        keys, found = _distinct_ends(own, comm)
        sheet = _in_memory(pa.table({KEY: keys}), f"the nodes of {own[0].sheet.name}")
        nodes.append(NodeSheet(sheet, KEY, space, [space] if space else [], is_listed=False))
        rows |= zip(members, _split(found + np.int32(start) if start else found, own), strict=True)
        start += len(keys)
    return nodes, [rows[number] for number in range(len(ends))]


def _distinct_ends(ends: Sequence[_End], comm: Communicator) -> tuple[pa.Array, Indices]:
    """Collective. The keys at the ends on all ranks, and the position of each of this rank's."""
    if comm.size == 1:
        return key_lookup.distinct(_keys_at(ends))
    own = [key_lookup.distinct(_keys_at([end]))[0] for end in ends]
    keys, _ = key_lookup.distinct(
        key_lookup.joined([all_gather(pa.chunked_array([each]), comm) for each in own])
    )
    return keys, key_lookup.rows_of(_keys_at(ends), pa.chunked_array([keys]))


def _by_space(members: Sequence[NodeSheet | _End]) -> dict[str | None, list[int]]:
    positions = defaultdict(list)
    for number, own in enumerate(members):
        positions[own.space].append(number)
    return dict(positions)


def _keys_at(ends: Sequence[_End]) -> pa.ChunkedArray:
    return key_lookup.joined([_filled(own.sheet, own.column, "relationship") for own in ends])


def _split(rows: Indices, ends: Sequence[_End]) -> list[Indices]:
    bounds = accumulate((len(own.sheet.table) for own in ends), initial=0)
    return [rows[start:stop] for start, stop in pairwise(bounds)]


def _concatenated(pieces: Sequence[Indices]) -> Indices:
    return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, np.int32), *pieces])


def _unique_keys(nodes: Sequence[NodeSheet]) -> pa.ChunkedArray:
    """The keys of one id space."""
    keys = key_lookup.joined([_filled(own.sheet, own.key, "node") for own in nodes])
    distinct, code = key_lookup.distinct(keys) if len(keys) else (keys, np.empty(0, np.int32))
    if len(distinct) == len(keys):
        return keys
    counts = np.bincount(code)
    rows = np.flatnonzero(code == code[np.argmax(counts[code] > 1)])
    first, second = (where([own.sheet for own in nodes], row) for row in rows[:2].tolist())
    times = "twice" if len(rows) == 2 else f"{len(rows):,} times, first"
    others = int((counts > 1).sum()) - 1
    has_other_columns = len({tuple(own.sheet.table.column_names) for own in nodes}) > 1
    raise UsageError(
        f"the {nodes[0].key} {columns.describe(keys[rows[0]].as_py())} occurs {times}: at {first} "
        f"and at {second}. Each node needs a key of its own."
        + f" Other keys that are repeated: {others:,}." * bool(others)
        + " To add a table's columns to the nodes of another, give it `join = true` in a mapping."
        * has_other_columns
    )


def _unknown_space(end: _End, known: Sequence[str | None]) -> UsageError:
    named = [*filter(None, known)]
    problem = f"{end.column!r} in {end.sheet.name}"
    if end.space is None:
        return UsageError(f"{problem} must name its nodes' id space: {', '.join(named)}.")
    return unknown_name(f"{problem} leads to no nodes, as none has the id space", end.space, named)


def _dangling(ends: Sequence[_End], rows: Indices, nodes: Sequence[NodeSheet]) -> UsageError:
    pieces = zip(ends, _split(rows, ends), strict=True)
    end, lost = next((end, np.flatnonzero(own < 0)) for end, own in pieces if (own < 0).any())
    key = columns.describe(end.sheet.table[end.column][lost[0]].as_py())
    return UsageError(
        f"{end.sheet.where(int(lost[0]))}: the {end.column!r} {key} is no node's {nodes[0].key!r} "
        f"in {' or '.join(own.sheet.name for own in nodes[:3])}{' and others' * (len(nodes) > 3)}."
        + f" {len(lost):,} rows there have such a {end.column!r}."
        * (len(lost) > 1)
    )


def _types(
    edges: Sequence[EdgeSheet], comm: Communicator
) -> tuple[tuple[str, ...], Indices | None]:
    """The relationship types, and each edge's position among them."""
    if not any(own.type or own.type_column for own in edges):
        return (), None
    pieces = [_types_of(own) for own in edges if len(own.sheet.table)]
    names = comm.union(name for own, _ in pieces for name in own)
    position = {name: code for code, name in enumerate(names)}
    codes = [np.array([position[name] for name in own], np.int32)[code] for own, code in pieces]
    return tuple(names), _concatenated(codes)


def _types_of(edges: EdgeSheet) -> tuple[list[str], Indices]:
    if edges.type_column is None:
        return [edges.type or ""], np.zeros(len(edges.sheet.table), np.int32)
    distinct, code = key_lookup.distinct(_filled(edges.sheet, edges.type_column, "relationship"))
    names = distinct.cast(pa.string()).to_pylist()
    if "" in names:
        place = edges.sheet.where(int(np.argmax(code == names.index(""))))
        raise UsageError(f"{place}: this relationship has no {edges.type_column!r}.")
    return names, code


def _labels(nodes: Sequence[NodeSheet]) -> tuple[list[tuple[str, ...]], Indices]:
    """The combinations of labels that occur, and each node's position among them."""
    position, codes = dict[tuple[str, ...], int](), list[Indices]()
    for own in (own for own in nodes if len(own.sheet.table)):
        listed, code = _label_cells(own.sheet)
        sets = [tuple(sorted({*own.labels, *map(str.strip, cell)} - {""})) for cell in listed]
        numbers = [position.setdefault(labels, len(position)) for labels in sets]
        codes.append(np.array(numbers, np.int32)[code])
    return [*position], _concatenated(codes)


def _label_cells(sheet: Sheet) -> tuple[list[list[str]], Indices]:
    """The distinct cells of `:LABEL`. Each is a list of labels, or one text with `;` between."""
    if LABEL_COLUMN not in sheet.table.column_names:
        return [[]], np.zeros(len(sheet.table), np.int32)
    cells, separator = sheet.table[LABEL_COLUMN], ";"
    try:
        if pa.types.is_nested(cells.type):
            lists, separator = cells.cast(pa.list_(pa.string())).combine_chunks(), _UNIT_SEPARATOR
            filled = pa.ListArray.from_arrays(lists.offsets, lists.values.fill_null(""))
            cells = pa.chunked_array([pc.binary_join(filled, separator)])
        distinct, code = key_lookup.distinct(cells.cast(pa.string()).fill_null(""))
    except pa.ArrowException as error:
        raise UsageError(
            f"{LABEL_COLUMN!r} in {sheet.name} must hold texts or lists of texts, not {cells.type}."
        ) from error
    return [text.split(separator) for text in distinct.to_pylist()], code
