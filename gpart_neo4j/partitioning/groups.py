"""Groups of nodes that a partition must spread evenly: labels, or the values of a property."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import Column, Floats, Indices, Integers, Mask, columns

# Up to this many values are categories, however few nodes have each.
_FEW_VALUES = 20
# Several tables with a number for each group and part are alive at once.
_MAX_GROUPS_TIMES_PARTS = 10_000_000


@dataclass(frozen=True)
class Groups:
    """Named sets of nodes, none of them empty. A node may be in several, or in none."""

    names: Sequence[Any]
    members: "sparse.csr_array[np.float64]"
    """[num_nodes, num_groups], with 1 where the node is in the group."""

    @classmethod
    def of_labels(cls, labels: Mapping[str, Mask], is_counted: Mask) -> "Groups":
        """A group for each label, of the nodes that are counted."""
        nodes = {name: np.flatnonzero(labels[name] & is_counted) for name in sorted(labels)}
        nodes = {name: own for name, own in nodes.items() if len(own)}
        if not nodes:
            raise UsageError("`balance_by` is labels, but no node to balance has a label.")
        group = np.repeat(np.arange(len(nodes)), [*map(len, nodes.values())])
        return cls._of_pairs([*nodes], np.concatenate([*nodes.values()]), group, len(is_counted))

    @classmethod
    def of_values(cls, column: Column, name: str, is_counted: Mask) -> "Groups | None":
        """A group for each value of the property `name`, or for each item of its lists.

        `None` if no node has it, as when a newer result has taken those that do.
        """
        if not (has_value := columns.present(column)).any():
            return None
        node = np.flatnonzero(has_value & is_counted)
        values = column[node]
        if values.dtype == object:
            lists = [[(*v.tolist(),)] if columns.is_point(v) else columns.items(v) for v in values]
            node = np.repeat(node, [*map(len, lists)])
            values = columns.from_values([item for own in lists for item in own])
        _require_no_fractions(values, name)
        distinct, group = columns.categories(values, name)
        if not distinct:
            raise UsageError(f"`balance_by` is {name!r}, but no node to balance has a value of it.")
        groups = cls._of_pairs(
            [*map(_plain, distinct)], node[group >= 0], group[group >= 0], len(column)
        )
        alone = np.count_nonzero(groups.sizes == 1)
        if len(distinct) > _FEW_VALUES and 2 * alone > groups.members.nnz:
            raise UsageError(
                f"{name!r} is nearly unique: {alone:,} of its {len(distinct):,} values are on one "
                "node each, so there is nothing to spread. Give `balance_by` a category."
            )
        return groups

    @classmethod
    def _of_pairs(cls, names: list[Any], node: Any, group: Any, num_nodes: int) -> "Groups":
        pairs = (np.ones(len(node), np.bool_), (node, group))
        return cls(names, sparse.csr_array(pairs, (num_nodes, len(names))).astype(np.float64))

    def of_nodes(self, keep: Mask) -> "Groups":
        """The same groups on the kept nodes, which must include every member."""
        return Groups(self.names, self.members[np.flatnonzero(keep)])

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.members.indices, minlength=len(self.names))

    @property
    def is_member(self) -> Mask:
        """Which nodes are in any group."""
        return np.diff(self.members.indptr) > 0

    def even_share(self, num_parts: int) -> Floats:
        """For each group, how many of it the fullest part has when the spread is perfect."""
        return np.ceil(self.sizes / num_parts)

    def capacity(self, num_parts: int, imbalance: float) -> Floats:
        """For each group, the most of its nodes that a part may have."""
        return np.floor((1 + imbalance) * self.even_share(num_parts))

    def counts(self, part: Indices, num_parts: int) -> Integers:
        """[num_groups, num_parts]: how many nodes of each group each part has. -1 is no part."""
        count = len(self.names)
        if count * num_parts > _MAX_GROUPS_TIMES_PARTS:
            raise UsageError(
                f"`balance_by` makes {count:,} groups, and those times {num_parts:,} parts are "
                f"past the limit of {_MAX_GROUPS_TIMES_PARTS:,}. Give it a coarser category."
            )
        pairs = self.members.tocoo()
        cell = (pairs.col.astype(np.int64) * num_parts + part[pairs.row])[part[pairs.row] >= 0]
        return np.bincount(cell, minlength=count * num_parts).reshape(count, num_parts)


def _require_no_fractions(values: Column, name: str) -> None:
    """Whole floats pass, since a file's column of integers with gaps is read as floats."""
    floats = values
    if values.dtype.kind != "f":
        floats = np.array([value for value in values.tolist() if isinstance(value, float)])
    if len(fractions := floats[np.isinf(floats) | (floats > np.floor(floats))]):
        raise UsageError(
            f"{name!r} holds {columns.describe(fractions[0])}, which is a measure and no category. "
            "Give `balance_by` a property that holds its range, or balance its sum with "
            "`node_weight_property`."
        )


def _plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, float):
        return int(value) if abs(value) < 2**63 else value
    return value if isinstance(value, str | int) else str(value)
