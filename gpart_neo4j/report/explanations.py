"""A report's figures for the importance of inputs, and for the reasons for answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gpart_neo4j.graph import Column
from gpart_neo4j.graph.outputs import Reason
from gpart_neo4j.report.figures import Bar, Bars, Explained, Figure, Reasons

_MAX_BARS = 20
_MAX_NODES = 20


def from_importance(importance: Sequence[Mapping[str, Any]], metric: str) -> Iterator[Figure]:
    bars = [
        Bar(_input_name(entry), entry["importance"], f"{100 * entry['importance']:.1f}")
        for entry in importance[:_MAX_BARS]
    ]
    note = f"The points of validation {metric} that are lost without each input."
    if any(entry["group_size"] > 1 for entry in importance[:_MAX_BARS]):
        note += " * marks an even share of a group's loss."
    if len(importance) > _MAX_BARS:
        note += f" The first {_MAX_BARS} of {len(importance):,}."
    if bars:
        yield Bars("Importance", note, bars, bars[0].value)


def from_reasons(
    keys: Sequence[Column], answers: Sequence[str], reasons: Column, order: Sequence[int], note: str
) -> Iterator[Figure]:
    """Which reasons come first most often, and all those of the first nodes in `order`."""
    first = Counter(_subject(own[0]) for own in reasons if own)
    if bars := [Bar(name, count, f"{count:,}") for name, count in first.most_common(_MAX_BARS)]:
        yield Bars("Commonest reasons", "For how many nodes each comes first.", bars, bars[0].value)
    nodes = [
        Explained(
            str(next((key[i] for key in keys if key[i] is not None), "")), answers[i], reasons[i]
        )
        for i in order[:_MAX_NODES]
    ]
    yield Reasons("Reasons", note, nodes)


def _input_name(entry: Mapping[str, Any]) -> str:
    suffix = {"relationship property": " (on relationships)", "relationship type": " (type)"}
    return f"{entry['name']}{suffix.get(entry['kind'], '')}{' *' * (entry['group_size'] > 1)}"


def _subject(reason: Reason) -> str:
    """What a reason is about, whatever the value and the neighbour."""
    name, link = reason["property"], reason["relationshipType"] or "relationships"
    if reason["neighbor"] is None:
        return str(name)
    if name is None:
        return link
    return f"{name} on {link}" if reason["kind"] == "relationship property" else f"{name} by {link}"
