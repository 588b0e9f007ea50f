"""Whole nodes and relationships, as sharding moves them between databases and files.

Properties are canonical JSON, so that equal values, with their types, have equal text.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpart_neo4j.graph import Integers

GENERATED_KEY = "gpartKey"
HOME_SHARD = "gpartShard"
PROXY_LABEL = "GPartProxy"
REPLICA_LABEL = "GPartReplica"

dumps = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class Node(NamedTuple):
    key: str
    """JSON: the label that the key belongs to, the key's property, and its value."""
    labels: str
    """A sorted list, as JSON."""
    properties: str


class Relationship(NamedTuple):
    source: int
    """The digest of the source's key."""
    type: str
    target: int
    properties: str


@dataclass(frozen=True)
class KeyRules:
    """A node goes by the first pair of label and property that it has. A blank label fits all."""

    rules: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, pairs: Iterable[Sequence[str]]) -> "KeyRules":
        return cls(tuple((label, name) for label, name in pairs))

    def key(self, labels: Sequence[str], properties: Mapping[str, Any]) -> str:
        """Empty for a node that has none."""
        for label, name in (*self.rules, ("", GENERATED_KEY)):
            if name in properties and (not label or label in labels):
                return dumps([label, name, properties[name]])
        return ""

    def key_of(self, node: Node) -> str:
        """The key of a node that was read under other rules."""
        return self.key(json.loads(node.labels), json.loads(node.properties))


def digests(keys: Iterable[str]) -> Integers:
    """64 bits for each key, by which an export's relationships name their ends."""
    hashes = (hashlib.blake2b(ascii(key).encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(hashes), "<i8")
