"""Selecting the nodes of a graph in files by their labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN, Mask
from gpart_neo4j.stores.checks import require_known
from gpart_neo4j.stores.files.tables import Tables
from gpart_neo4j.stores.request import Request


@dataclass(frozen=True)
class Selection:
    """The nodes that a request reads. Each mask has a value for each row of the table."""

    is_read: Mask
    is_named: Mask
    """The nodes of `Request.nodes`. Any others are read only as context."""

    @classmethod
    def of(cls, tables: Tables, request: Request) -> "Selection":
        everything = np.ones(len(tables.nodes), np.bool_)
        labels = tables.labels if request.labels or request.needs_labels else {}
        if request.labels and not labels:
            raise UsageError(
                "`node_labels`, `target_node_labels` and `replicate_labels` need node labels. In "
                f"files, put them in a column {LABEL_COLUMN!r} of the nodes."
            )

        def having(names: Sequence[str]) -> Mask:
            masks = [labels.get(name, ~everything) for name in names] or [everything]
            return np.asarray(np.logical_or.reduce(masks))

        require_known(request.not_inherited(request.labels), [*labels], "no node has the label")
        named = having(request.nodes.labels)
        wanted = request.target_labels
        targets = named & having(wanted)
        if request.labels and not targets.any():
            lacking = " or ".join(map(repr, wanted if named.any() else request.nodes.labels))
            raise UsageError(f"no selected node has the label {lacking}.")
        around = [having(selection.labels) for selection in request.context] or [named]
        is_read = next((own for own in around if own[targets].all()), around[-1] | named)
        return cls(is_read, named)
