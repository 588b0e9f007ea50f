"""Whole nodes and relationships, as sharding moves them between databases and files.

Properties are canonical JSON, so that equal values, with their types, have equal text.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpart_neo4j.graph import Integers

NODE_ID = "nodeId"
"""The column of a table of nodes that holds their element ids."""
GENERATED_KEY = "gpartKey"
HOME_SHARD = "gpartShard"
MISSING = "gpartMissing"
"""Lists what a node lacks on a shard: `>TYPE` for outgoing relationships, `<TYPE` for incoming."""
PROXY_LABEL = "GPartProxy"
REPLICA_LABEL = "GPartReplica"

dumps = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class Node(NamedTuple):
    """A node with its key, labels and properties, each as JSON text."""

    key: str
    """JSON: the label that the key belongs to, the key's property, and its value."""
    labels: str
    """A sorted list, as JSON."""
    properties: str


class Relationship(NamedTuple):
    """A relationship with its type, its properties as JSON text, and hashes of its ends' keys."""

    source: int
    """The digest of the source's key."""
    type: str
    target: int
    properties: str


def digests(keys: Iterable[str]) -> Integers:
    """Hash each key to 64 bits. An export's relationships refer to their nodes by these hashes."""
    hashes = (hashlib.blake2b(ascii(key).encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(hashes), "<i8")
