"""Ranks a model's inputs by what the validation score loses without them."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpart_neo4j.learning.requirements.ablation import Group
from gpart_neo4j.learning.requirements.checks import ALL_RELATIONSHIPS, TYPE, Input
from gpart_neo4j.learning.requirements.effects import Effect


def ranking(effects: Mapping[Group, Effect], types: Sequence[str]) -> list[dict[str, Any]]:
    """An entry for each property and each of the graph's `types`, the most important first.

    An input that was measured only in a group gets an even share. The loss decides between equal
    scores, which are common with few validation nodes.
    """
    smallest: dict[Input, Group] = {}
    for group in sorted(effects, key=len, reverse=True):
        smallest |= dict.fromkeys(group, group)
    # A model tells no types apart where there is only one.
    if (whole := smallest.pop(ALL_RELATIONSHIPS, None)) and len(types) < 2:
        smallest[Input(TYPE, types[0] if types else ALL_RELATIONSHIPS.name)] = whole
    entries: list[dict[str, Any]] = [
        {
            "name": one.name,
            "kind": one.kind,
            "importance": effects[group].score_drop / len(group),
            "loss_increase": effects[group].loss_rise / len(group),
            "group_size": len(group),
        }
        for one, group in smallest.items()
        if one.is_ranked
    ]
    return sorted(entries, key=lambda e: (-e["importance"], -e["loss_increase"], e["name"]))
