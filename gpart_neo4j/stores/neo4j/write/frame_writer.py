"""Writing the columns of a user's DataFrame to the nodes that its rows name.

Each column becomes a result of its own, since each may have values for other nodes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, takewhile
from typing import Any

import numpy as np
import pandas as pd

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN, Column, columns
from gpart_neo4j.graph.entities import NODE_ID
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.graph.outputs import Outputs
from gpart_neo4j.stores.neo4j.driver import frames
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import guarded
from gpart_neo4j.stores.neo4j.metadata.results.provenance import ProvenanceReader
from gpart_neo4j.stores.neo4j.metadata.results.records import FRAME_COLUMN
from gpart_neo4j.stores.neo4j.metadata.results.written import Identities
from gpart_neo4j.stores.neo4j.read import lookup
from gpart_neo4j.stores.neo4j.read.ambiguity import require_no_other_key, require_one_label
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels
from gpart_neo4j.stores.neo4j.read.selection import checked_schema, require_unread
from gpart_neo4j.stores.neo4j.write.result_writer import ResultWriter, Targets
from gpart_neo4j.stores.request import Request
from gpart_neo4j.stores.results import Destination, RunMetadata, WriteCounts


@dataclass(frozen=True)
class FrameWritten:
    """What became of a frame's rows."""

    key_names: Sequence[str]
    labels: Sequence[str]
    """The labels of the matched nodes."""
    matched_rows: int
    unmatched_example: str
    """The keys of the first row that names no node, if there is one."""
    missing_values: Mapping[str, int]
    """By column, the rows that name a node and have no value for it."""
    counts: WriteCounts


def write_frame(
    connection: Connection,
    frame: pd.DataFrame,
    request: Request,
    destination: Destination,
    configuration: Mapping[str, Any],
    is_from_result: bool,
) -> FrameWritten:
    """Write the columns that `destination` names. Every refusal comes before the first value."""
    values = {name: frames.column(frame, name) for name in destination.properties}
    with guarded(connection) as guard:
        schema = checked_schema(connection, request)
        keys = lookup.possible_keys(connection, schema, request.nodes.labels, request.key_property)
        given = _key_columns(frame, keys, request, destination)
        row_labels = frames.column(frame, LABEL_COLUMN) if LABEL_COLUMN in frame else None
        kinds = lookup.row_kinds(given, row_labels)
        require_one_label(connection, schema, keys, request.nodes.labels, kinds, is_from_result)
        ids = lookup.find_nodes(connection, schema, keys, request.nodes.labels, given, row_labels)
        example = lookup.describe_row(given, int(ids.argmin())) if (ids < 0).any() else ""
        if example and (ids < 0).all():
            raise UsageError(f"no row names a node that exists. The first has {example}.")
        rows = np.argsort(ids)[np.count_nonzero(ids < 0) :]
        keyed = KeyedNodes.read(connection, ids[rows], keys, request.threads)
        labels = NodeLabels.read(connection, schema, keyed.ids, request.threads)
        matched_labels = sorted({*chain(*labels.in_use())})
        is_stated = request.nodes.labels or request.key_property or row_labels is not None
        if kinds and not (is_stated or is_from_result) and {*schema.labels} - {*matched_labels}:
            before_key = takewhile(lambda name: name not in given, frames.names(frame))
            leading = [
                n for n in before_key if n not in values and frames.is_distinct_text(frame, n)
            ]
            require_no_other_key(connection, leading, keyed.ids, matched_labels)
        # Another label's key is an ordinary property here.
        own_keys = schema.key_rules(tuple(matched_labels), request.key_property)
        require_unread(request, own_keys, destination)
        provenance = ProvenanceReader.with_known_nodes(
            connection, schema, request.threads, lambda: Identities.of(keyed, labels)
        )

        planned, missing = [], {}
        for name, target in destination.properties.items():
            has_value = columns.present(values[name][rows])
            missing[name] = int(np.count_nonzero(~has_value))
            if has_value.any():
                own = replace(destination, properties={FRAME_COLUMN: target}, is_partial=True)
                targets = Targets(
                    request.nodes, partial(keyed.__getitem__, has_value), keyed.ids[has_value]
                )
                writer = ResultWriter(provenance, guard, guard.started, own, targets)
                writer.inspect()
                column = frames.as_stored(connection, values[name][rows[has_value]])
                planned.append((writer, Outputs({FRAME_COLUMN: column})))
        guard.require_holding()

        written = unchanged = missed = 0
        for writer, outputs in planned:
            counts = writer.write(outputs, RunMetadata(configuration, {}))
            written, missed = written + counts.properties, max(missed, counts.missed_nodes)
            unchanged += counts.unchanged
    edited = {node for writer, _ in planned for node in writer.edited_ids().tolist()}
    counts = WriteCounts(written, missed, len(edited), unchanged=unchanged)
    return FrameWritten([*given], matched_labels, len(rows), example, missing, counts)


def _key_columns(
    frame: pd.DataFrame, keys: KeyRules, request: Request, destination: Destination
) -> dict[str, Column]:
    """By key, the frame's column that holds it."""
    if request.key_property:
        frames.column(frame, request.key_property)
    unwritten = set(frames.names(frame)) - destination.properties.keys()
    given = {
        name: frames.column(frame, name) for name in [*keys.names, NODE_ID] if name in unwritten
    }
    if not given:
        known = " or ".join(map(repr, [*keys.names, NODE_ID]))
        raise UsageError(
            f"the frame needs a column or an index that names the nodes: {known}. "
            "For any other property, name it as the `key_property`."
        )
    return given
