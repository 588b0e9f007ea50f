"""METIS's and Chaco's graph files: a header, then a line for each node with its neighbours."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Integers, columns
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.listing import unread
from gpart_neo4j.stores.files.number_lines import NumberLines
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.signature import Signature
from gpart_neo4j.stores.files.tables import KEY, Tables

_SIGNATURE = Signature((".graph", ".metis", ".mgraph", ".chaco"))
_HEADER = re.compile(r"(\d{1,18}) (\d{1,18})(?: 0*([01]{1,3})(?: (\d{1,3}))?)?", re.ASCII)
_ODD_MULTIPLIER = 0x2545F4914F6CDD1D


def matches(path: Path, options: FileOptions) -> bool:
    return bool(_SIGNATURE.files(path))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    """Nodes are numbered from 1 in the file's order, and each edge is one relationship."""
    given, path = path, _SIGNATURE.file(path)
    lines = NumberLines.read(path, options, keep_blank=True)
    num_nodes, num_edges, properties, has_weights = _header(lines)
    _require_lines(lines, num_nodes)
    first, stride = lines.starts[1 : num_nodes + 1], 1 + has_weights
    listed = lines.starts[2 : num_nodes + 2] - first - len(properties)
    if len(misfits := np.flatnonzero((listed < 0) | (listed % stride > 0))):
        line = int(misfits[0]) + 1
        expected = [*properties, "each neighbour" + " with its weight" * has_weights]
        raise UsageError(
            f"{lines.where(line)} has {columns.describe(lines.text(line))}, "
            f"but the header announces {', then '.join(expected)}."
        )
    ids, degree = np.arange(1, num_nodes + 1), listed // stride
    values = {name: lines.numbers(first + column) for column, name in enumerate(properties)}
    nodes = Sheet(pa.table({KEY: ids, **values}), str(path), lambda row: lines.where(row + 1))

    source = np.repeat(ids, degree)
    # What precedes a neighbour is the header, all earlier neighbours, and the nodes' own values.
    positions = lines.starts[1] + stride * np.arange(len(source)) + len(properties) * source
    target = lines.node_numbers(positions, num_nodes)
    weights = {"weight": lines.numbers(positions + 1)} if has_weights else {}
    listings = pa.table({"source": source, "target": target, **weights})
    _require_symmetry(listings, lines)
    if len(listings) != 2 * num_edges:
        raise UsageError(
            f"{lines.where(0)} announces {num_edges:,} edges, but the file has "
            f"{len(listings) // 2:,}. An edge is listed at both its ends, and counts once."
        )
    once = listings.filter(source < target)
    edges = Sheet(once, str(path), lambda row: lines.where(once["source"][row].as_py()))
    return assemble(
        [NodeSheet(nodes, KEY)], [EdgeSheet(edges, "source", "target")], unread(given, [path])
    )


def _header(lines: NumberLines) -> tuple[int, int, list[str], bool]:
    """The numbers of nodes and edges, the nodes' own values, and whether edges have weights."""
    if not (header := _HEADER.fullmatch(lines.text(0))):
        raise UsageError(
            f"{lines.where(0)} has {columns.describe(lines.text(0))}, but METIS's header is the "
            "numbers of nodes and edges, then optionally fmt and ncon. "
            "If this is no METIS file, set `format`."
        )
    has_sizes, has_node_weights, has_edge_weights = (d == "1" for d in (header[3] or "").zfill(3))
    num_weights = int(header[4] or 0) or int(has_node_weights)
    if num_weights and not has_node_weights:
        raise UsageError(f"{lines.where(0)} has an ncon, but its fmt gives the nodes no weights.")
    weights = ["weight"] if num_weights == 1 else [f"weight{i + 1}" for i in range(num_weights)]
    return int(header[1]), int(header[2]), ["size"] * has_sizes + weights, has_edge_weights


def _require_lines(lines: NumberLines, num_nodes: int) -> None:
    """Each node has one line, and only blank ones follow."""
    last_filled = int(np.searchsorted(lines.starts, lines.starts[-1])) - 1
    if not last_filled <= num_nodes < len(lines.line_numbers):
        raise UsageError(
            f"{lines.where(0)} announces {num_nodes:,} nodes, but {last_filled:,} lines follow. "
            "A node with no neighbours has a blank line. If this is no METIS file, set `format`."
        )


def _require_symmetry(listings: pa.Table, lines: NumberLines) -> None:
    source, target = listings["source"].to_numpy(), listings["target"].to_numpy()
    if len(loops := source[source == target]):
        raise UsageError(
            f"{lines.where(loops[0])} lists node {loops[0]} as its own neighbour, "
            "which METIS's format forbids. Nodes are numbered from 1."
        )
    edge: Integers = np.minimum(source, target) << 32 | np.maximum(source, target)
    if has_weights := "weight" in listings.column_names:
        edge = edge * _ODD_MULTIPLIER + columns.digests(listings["weight"].to_numpy())
    for own in (source < target, source > target):
        if (unmatched := columns.surplus(edge[own], edge[~own])).any():
            (listing,) = listings.slice(np.flatnonzero(own)[unmatched.argmax()], 1).to_pylist()
            node, neighbour = listing["source"], listing["target"]
            weighing = f" with the weight {listing['weight']}" if has_weights else ""
            raise UsageError(
                f"{lines.where(node)} gives node {node} the neighbour {neighbour}{weighing}, "
                f"but line {lines.line_numbers[neighbour]} does not list that edge back."
            )
