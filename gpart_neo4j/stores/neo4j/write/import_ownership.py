"""Whether the stored nodes under an import's labels are its own, and if not, a node that shows it.

Nodes carry no mark of the import that made them, and a record outlives its nodes. So a node counts
as imported by what it holds: its row's values, or one of its relationships from the tables.
"""

from dataclasses import dataclass

import numpy as np

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN, Integers, Mask
from gpart_neo4j.graph.columns import describe
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.chunks import Span, Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection, rows
from gpart_neo4j.stores.neo4j.write.import_source import Source
from gpart_neo4j.stores.neo4j.write.imported import Imported

# Up to this many nodes may differ from their rows and still count as imported and then edited.
# For the file that was recorded, this share may, if that is more.
_MAX_EDITED, _MAX_EDITED_SHARE = 3, 0.1
# A list with NaN in it differs even from itself.
_IS_KEPT = "coalesce(n[k] = row[k] OR n[k] <> n[k] AND row[k] <> row[k], false)"


@dataclass(frozen=True)
class NodeComparison:
    """Each row of the nodes against its stored node. The counts are 0 where there is none."""

    connection: Connection
    imported: Imported
    given: Integers
    """How many values the row has, beside its key."""
    kept: Integers
    """How many of those the node has."""
    held: Integers
    """How many values the node has, beside its key."""

    @classmethod
    def read(cls, connection: Connection, imported: Imported) -> "NodeComparison":
        source, present = imported.source, np.flatnonzero(imported.has_node)
        counts = np.zeros((len(imported.has_node), 3), np.int64)

        def compare(tx: Transaction, batch: Span) -> None:
            own = present[batch.rows]
            ((counts[own],),) = rows(
                tx,
                "UNWIND range(0, size($ids) - 1) AS i OPTIONAL MATCH (n) WHERE id(n) = $ids[i]"
                " WITH i, n, $cells[i] AS row ORDER BY i RETURN collect([size(keys(row)),"
                f" size([k IN keys(row) WHERE {_IS_KEPT}]),"
                " size([k IN coalesce(keys(n), []) WHERE k <> $labels]) - 1])",
                ids=imported.nodes.ids[own].tolist(),
                cells=source.cells(own),
                labels=LABEL_COLUMN,
            )

        batches = Span.covering(0, len(present), source.nodes_per_batch)
        connection.in_chunks("Comparing nodes", compare, batches, threads=2)
        return cls(connection, imported, *counts.T)

    @property
    def differs(self) -> Mask:
        return self.kept < self.given

    def require_own(self, is_same: bool) -> None:
        """Refuse to link or add to nodes that the import did not make."""
        source, has_node = self.imported.source, self.imported.has_node
        has_edge = self.imported.has_edge
        is_proven = source.touches(has_edge) | (~self.differs & (self.given > 0))
        # A row with only a key fits any node, unless that has values of its own.
        is_own = is_proven | (has_node & (self.given == 0) & (self.held == 0))
        is_doubtful = has_node & ~is_own & source.touches(~has_edge)
        is_replaced = is_doubtful & (self.kept == 0) & (self.given > 1)
        tolerated = max(_MAX_EDITED, _MAX_EDITED_SHARE * has_node.sum() * is_same)
        # Any two graphs that number their nodes have keys in common.
        is_unrelated = not is_same and 2 * is_proven.sum() <= has_node.sum()
        is_too_many = is_doubtful.sum() > min(tolerated, int(is_own.sum()) - 1)
        if is_replaced.any() or is_too_many or is_unrelated:
            suspects = (is_replaced, is_doubtful, self.differs, has_node & ~is_proven)
            row = next((int(own.argmax()) for own in suspects if own.any()), 0)
            label = source.labelling.key_labels[int(source.tables.sheet_code[row])]
            raise other_data(self.connection, source, label, self.evidence(row))

    def evidence(self, row: int) -> str | None:
        """How a row's stored node differs from it, if it has one."""
        source, number = self.imported.source, int(self.imported.nodes.ids[row])
        if number < 0:
            return None
        (cells,), tables = source.cells(np.array([row])), source.tables
        key = tables.node_sheets[int(tables.sheet_code[row])].key
        node = (
            f"{tables.where_node(row)}: the stored node with {key!r} {describe(tables.keys[row])}"
        )
        for name, value in self.connection.read(
            "MATCH (n) WHERE id(n) = $id WITH n, $row AS row UNWIND keys(row) AS k"
            f" WITH n, row, k WHERE NOT {_IS_KEPT} RETURN k, n[k] ORDER BY k LIMIT 1",
            id=number,
            row=cells,
        ):
            held = f"no {name!r}" if value is None else f"{name!r} {describe(value)}"
            return f"{node} has {held}, where the file has {describe(cells[name])}"
        return None if cells else f"{node} has none of the file's relationships"


def other_data(
    connection: Connection, source: Source, label: str, evidence: str | None = None
) -> UsageError:
    """The refusal of a label. With no `evidence`, it shows any one of the label's nodes."""
    if evidence is None:
        found = connection.read(
            f"MATCH (n:{cypher.quote(label)}) WITH n LIMIT 1 UNWIND keys(n) AS k"
            " RETURN k, n[k] ORDER BY NOT k IN $keys, k LIMIT 3",
            keys=source.tables.key_names,
        )
        values = ", ".join(f"{name!r} {describe(value)}" for name, value in found)
        evidence = f"one has {values or 'no properties'}"
    is_added = label not in source.own_labels
    way_out = "Choose another `label`" if is_added else "Import into another database"
    keys = " or ".join(map(repr, source.tables.key_names))
    return UsageError(
        f"nodes with other data already have the label {label!r} ({evidence}). "
        f"{way_out}, or pass `overwrite` to update them by {keys}."
    )
