"""Proxies and replicas: the labels and properties that set them apart from a shard's own nodes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gpart_neo4j.graph import Integers, Mask
from gpart_neo4j.graph.batches import Nodes
from gpart_neo4j.graph.entities import (
    HOME_SHARD,
    MARK_LABELS,
    MARK_PROPERTIES,
    PROXY_LABEL,
    REPLICA_LABEL,
)
from gpart_neo4j.graph.properties import Entries

AT_HOME = -1


def marked(nodes: Nodes, homes: Integers, is_proxy: Mask, missing: Entries) -> Nodes:
    """The source's nodes as a shard stores them. In `homes`, its own nodes have `AT_HOME`."""
    away = np.flatnonzero(homes != AT_HOME)
    if len(away):
        sets, code = nodes.label_sets()
        marks = [[], [REPLICA_LABEL], [PROXY_LABEL]]
        sets = [[*labels, *mark] for labels in sets for mark in marks]
        nodes = nodes.relabelled(sets, len(marks) * code + (homes != AT_HOME) + is_proxy)
    home = Entries.of("integers", HOME_SHARD, away, pa.array(homes[away]))
    return replace(nodes, properties=nodes.properties.adding(home, missing))


def unmarked(nodes: Nodes) -> Nodes:
    """A shard's nodes as the source has them."""
    sets, code = nodes.label_sets()
    nodes = nodes.relabelled((set(labels) - MARK_LABELS for labels in sets), code)
    return replace(nodes, properties=nodes.properties.without(MARK_PROPERTIES))


def is_stand_in(nodes: Nodes) -> Mask:
    return nodes.where(lambda labels: not MARK_LABELS.isdisjoint(labels))


def homes(nodes: Nodes) -> Integers:
    """The shard that each proxy or replica names, and `AT_HOME` for the other nodes."""
    found = np.full(len(nodes), AT_HOME)
    for entries in nodes.properties.named([HOME_SHARD]):
        if entries.kind == "integers":
            found[entries.rows] = entries.values
    return np.where(is_stand_in(nodes), found, AT_HOME)


def expansion_names(type_names: Sequence[str]) -> pa.Array:
    """How `MISSING` names each type and direction, at `2 * type_code + is_incoming`."""
    return pa.array([arrow + name for name in type_names for arrow in "><"], pa.string())
