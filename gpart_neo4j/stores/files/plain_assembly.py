"""Making a graph of plain tables, which do not say whether both ends are nodes of one kind."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import columns
from gpart_neo4j.stores.files import column_roles, plain_keys
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet
from gpart_neo4j.stores.files.tables import Tables

_SIDES = {"source", "target", "src", "dst", "from", "to", "start", "end", "a", "b"}
_ROLES = [
    *({"parent", "child"}, {"payer", "payee"}, {"sender", "receiver"}, {"sender", "recipient"}),
    *({"follower", "followee"}, {"caller", "callee"}, {"citing", "cited"}),
]
"""Pairs of words for the two ends of a relationship between things of one kind."""
_GEPHI_TYPE, _DIRECTIONS = "Type", {"Directed", "Undirected", "Mutual"}


class PlainSheets(NamedTuple):
    """A table of edges and perhaps one of nodes, as they were read, or a share of their rows."""

    nodes: Sequence[NodeSheet]
    edges: Sequence[EdgeSheet]
    options: FileOptions
    left_out: Mapping[str, str] = {}

    def assembled(self) -> Tables:
        meant = plain_keys.as_meant(self.nodes, self.edges)
        return assemble_plain(*meant, self.options, self.left_out)


def assemble_plain(
    nodes: Sequence[NodeSheet],
    edges: Sequence[EdgeSheet],
    options: FileOptions,
    left_out: Mapping[str, str] = {},
    comm: Communicator = SINGLE_PROCESS,
) -> Tables:
    """`assemble`, with a label for each end if the graph is `bipartite`, or else one id space."""
    if not options.type_column:
        edges = [replace(own, type_column=None) if has_directions(own) else own for own in edges]
    labels = _labels(edges[0])
    if options.bipartite:
        if nodes:
            raise UsageError(
                f"`bipartite` needs edges alone, since {nodes[0].sheet.name} does not say which "
                "end its nodes are. Give each label its table with a `mapping`."
            )
        source, target = labels or ("Source", "Target")
        edges = [replace(own, source_space=source, target_space=target) for own in edges]
    tables = assemble(nodes, edges, left_out, comm=comm)
    if labels and options.bipartite is None:
        _require_no_shared_key(tables, edges[0], bool(nodes), comm)
    return tables


def has_directions(edges: EdgeSheet) -> bool:
    """Gephi's column `Type` says whether an edge is directed, so it is only a property."""
    if edges.type_column != _GEPHI_TYPE:
        return False
    values = edges.sheet.table[_GEPHI_TYPE]
    return not pa.types.is_nested(values.type) and {*values.unique().to_pylist()} <= _DIRECTIONS


def _labels(edges: EdgeSheet) -> tuple[str, str] | None:
    """The two kinds of thing that the ends' names speak of: User and Item for user_id,item_id."""
    source, target = _thing(edges.source), _thing(edges.target)
    if not (source and target) or source == target or {source, target} in _ROLES:
        return None
    if column_roles.end_pairs([edges.source, edges.target], FileOptions()):
        return None
    return source.capitalize(), target.capitalize()


def _thing(column: str) -> str | None:
    """What a column has the ids of: user for userId, from_user_id or userid2."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())
    words = [word for word in words if word not in _SIDES]
    if words and words[-1].endswith("id"):
        words[-1:] = words[-1].removesuffix("id"), "id"
    stems = [word for word in words if word not in ("", "id")]
    return stems[-1] if stems and "id" in words else None


def _require_no_shared_key(
    tables: Tables, edges: EdgeSheet, has_nodes: bool, comm: Communicator
) -> None:
    is_source = np.zeros(len(tables.nodes), np.bool_)
    is_source[tables.source] = True
    is_source = np.logical_or.reduce(comm.all_gather(is_source))
    if not (is_shared := is_source[tables.target]).any():
        return
    row = int(is_shared.argmax())
    key = columns.describe(tables.nodes[tables.key_names[0]][int(tables.target[row])].as_py())
    apart = "give each label its table with a `mapping`" if has_nodes else "set it to true"
    raise UsageError(
        f"{tables.where_edge(row)}: the {edges.target!r} {key} is also a {edges.source!r}. "
        f"If they are the same node, set `bipartite` to false. If not, {apart}."
    )
