"""The groups that `balance_by` spreads, and the result that reports how even they are."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

import numpy as np

from gpart_neo4j.graph import Graph, Indices, Mask
from gpart_neo4j.operations.config.weighting import CutKeys
from gpart_neo4j.operations.core.results import LeftOut, Printed, Summary, TextForm

if TYPE_CHECKING:
    from gpart_neo4j.partitioning.groups import Groups
    from gpart_neo4j.report.figures import Figure

_MAX_SHOWN = 20
_HEADER = ("group", "nodes", "fewest in a part", "most in a part", "imbalance")


class GroupScore(TypedDict):
    """One label or value, its nodes in all, and those in its emptiest and its fullest part."""

    group: Any
    nodes: int
    fewest: int
    most: int
    imbalance: float


class GroupScores(Summary):
    """How evenly the groups of `balance_by` are spread."""

    group_imbalance: float | None = None
    """The largest fraction by which any part exceeds an even split of any group of `balance_by`."""
    groups: Annotated[list[GroupScore] | None, Printed.NEVER] = None
    """Each group of `balance_by`, the least even first, with its number of nodes, the fewest and
    the most that a part has, and its imbalance."""

    def text_form(self) -> TextForm:
        form = super().text_form()
        if self.groups:
            form.tables.append([_HEADER, *self._group_rows()])
        return form

    def _field_figures(self) -> "Iterator[Figure]":
        from gpart_neo4j.report.figures import Table

        yield from super()._field_figures()
        if self.groups:
            note = "How evenly each group is spread over the parts, the least even first."
            yield Table("Groups", note, _HEADER, self._group_rows())

    def _group_rows(self) -> list[list[Any]]:
        groups = self.groups or []
        rows = [
            [str(g["group"]), g["nodes"], g["fewest"], g["most"], f"{g['imbalance']:.1%}"]
            for g in groups[:_MAX_SHOWN]
        ]
        rest = len(groups) - len(rows)
        return [*rows, [f"{rest:,} more", "", "", "", ""]] if rest else rows


def node_groups(keys: CutKeys, graph: Graph, is_replica: Mask) -> "Groups | None":
    """The groups of `balance_by`. A replica is on every shard, so it is in none."""
    if not keys.balance_by:
        return None
    from gpart_neo4j.partitioning.groups import Groups

    if name := keys.balance_property:
        values = graph.properties.get(name)
        return None if values is None else Groups.of_values(values, name, ~is_replica)
    return Groups.of_labels(graph.labels, ~is_replica)


def group_scores(groups: "Groups", part: Indices, num_parts: int) -> dict[str, Any]:
    """The fields of `GroupScores`."""
    counts = groups.counts(part, num_parts)
    imbalance = (counts.max(axis=1) / groups.even_share(num_parts) - 1).round(12)
    columns = (groups.sizes, counts.min(axis=1), counts.max(axis=1), imbalance)
    scores = [
        GroupScore(group=name, nodes=nodes, fewest=fewest, most=most, imbalance=own)
        for name, nodes, fewest, most, own in zip(
            groups.names, *(column.tolist() for column in columns), strict=True
        )
    ]
    scores.sort(key=lambda score: -score["imbalance"])
    return {"group_imbalance": scores[0]["imbalance"], "groups": scores}


def ungrouped(keys: CutKeys, groups: "Groups | None", num_nodes: int) -> Iterator[LeftOut]:
    """Name the nodes that are in no group."""
    count = num_nodes - (np.count_nonzero(groups.is_member) if groups else 0)
    if keys.balance_by and count:
        reason = "they are in no group of `balance_by`, so only the parts' weights count them"
        yield LeftOut(name=f"{count:,} nodes", reason=reason)
