"""A report's figures for the importance of inputs, and for the reasons for answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gpart_neo4j.graph import Column, Floats, columns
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
    keys: Sequence[Column], answers: Column, reasons: Column, certainty: Floats
) -> Iterator[Figure]:
    """Which reasons come first most often, and all those of some nodes."""
    first = Counter(_subject(own[0]) for own in reasons if own)
    if bars := [Bar(name, count, f"{count:,}") for name, count in first.most_common(_MAX_BARS)]:
        yield Bars("Commonest reasons", "For how many nodes each comes first.", bars, bars[0].value)
    given = [", ".join(map(str, columns.items(answer))) for answer in answers]
    nodes = [
        Explained(
            str(next((key[i] for key in keys if key[i] is not None), "")), given[i], reasons[i]
        )
        for i in _surest_of_each(given, certainty)[:_MAX_NODES]
    ]
    note = "The most certain nodes of each answer. A strength is the log-odds that a reason adds."
    yield Reasons("Reasons", note, nodes)


def _surest_of_each(answers: Sequence[str], certainty: Floats) -> list[int]:
    """The nodes by falling certainty, with the answers taking turns, so that a rare one shows."""
    turn, seen = {}, Counter[str]()
    for node in np.argsort(-certainty, kind="stable").tolist():
        turn[node] = seen[answers[node]]
        seen[answers[node]] += 1
    return sorted(turn, key=turn.__getitem__)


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
