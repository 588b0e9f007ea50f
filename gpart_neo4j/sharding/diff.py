"""What a load must change in a database, and which of those changes would undo someone's work.

Three states are compared: what earlier loads wrote, what the database holds, and the export.
"""

import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpart_neo4j.graph import Integers, Mask, columns
from gpart_neo4j.graph.batches import Nodes, Relationships
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.sharding.hashes import concatenate, node_hashes, relationship_hashes, with_ends

_ARRAYS = ("keys", "nodes", "relationships", "ends")


@dataclass(frozen=True)
class ShardHashes:
    """One shard of an export as hashes: a key and a hash per node, and a hash per relationship."""

    rules: KeyRules
    keys: Integers
    nodes: Integers
    relationships: Integers
    ends: Integers
    """For each relationship, a hash of only its two nodes."""

    @classmethod
    def of(
        cls,
        rules: KeyRules,
        nodes: Iterable[Nodes],
        relationships: Iterable[Relationships],
    ) -> "ShardHashes":
        keys, hashes = [], []
        for batch in nodes:
            keys.append(batch.keys)
            hashes.append(node_hashes(batch))
        edges, ends = [], []
        for links in relationships:
            edges.append(relationship_hashes(links))
            ends.append(with_ends(np.zeros_like(links.source), links.source, links.target))
        return cls(rules, *map(concatenate, (keys, hashes, edges, ends)))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        rules = json.dumps(self.rules.pairs)
        np.savez(file, rules=rules, **{name: getattr(self, name) for name in _ARRAYS})
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "ShardHashes":
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            rules = KeyRules.from_pairs(json.loads(arrays["rules"].item()))
            return cls(rules, *(arrays[name] for name in _ARRAYS))


@dataclass(frozen=True)
class DatabaseHashes:
    """What a database holds, as hashes."""

    nodes: Integers
    keys: Mapping[KeyRules, Integers]
    """The nodes' keys, under the rules of each export that is involved."""
    content: Integers
    """The relationships' `content_hashes`."""
    source: Integers
    """The relationships' ends, as positions in `nodes`."""
    target: Integers

    def relationships(self, keys: Integers) -> Integers:
        return with_ends(self.content, keys[self.source], keys[self.target])


class ShardDiff:
    """The changes that turn the database (`current`) into the export's shard (`wanted`).

    `written` is what earlier loads wrote: one shard if the last load finished, or several if it was
    interrupted, in which case each entity is as in one of them. `was_finished` says that the first
    was written whole. The attributes are masks over the database's nodes or relationships, unless
    they say that they are over the export's.
    """

    def __init__(
        self,
        written: Sequence[ShardHashes],
        current: DatabaseHashes,
        wanted: ShardHashes,
        was_finished: bool,
    ) -> None:
        keys, is_intact, is_loaded = _recognise(written, current, wanted)
        loaded = np.flatnonzero(is_loaded)
        self.position = np.append(loaded, -1)[
            pd.Index(keys[loaded]).get_indexer(pd.Index(wanted.keys))
        ]
        """For each of the export's nodes, its position in the database, or -1."""
        self.new_nodes = self.position < 0
        """Over the export's nodes: those that the database lacks."""
        self.updated_nodes = ~self.new_nodes & (
            np.append(current.nodes, 0)[self.position] != wanted.nodes
        )
        """Over the export's nodes: those whose labels or properties differ in the database."""
        self.deleted_nodes = is_loaded & ~np.isin(keys, wanted.keys)

        among_loaded = is_loaded[current.source] & is_loaded[current.target]
        hashes = current.relationships(keys)[among_loaded]
        self.new_relationships = columns.surplus(wanted.relationships, hashes)
        """Over the export's relationships: those that the database lacks."""
        self.deleted_relationships = among_loaded.copy()
        self.deleted_relationships[among_loaded] = columns.surplus(hashes, wanted.relationships)

        self.own_nodes = ~is_loaded
        """The user's nodes, which no load wrote. They and their relationships stay."""
        self.own_relationships = ~among_loaded
        self.clashing_nodes = self.own_nodes & np.isin(
            current.keys[wanted.rules], wanted.keys[self.new_nodes]
        )
        """The user's nodes that have the key of a node that is to be created."""
        self.stranded_relationships = self.own_relationships & (
            self.deleted_nodes[current.source] | self.deleted_nodes[current.target]
        )
        """The user's relationships that lead to or from a node that is to be deleted."""

        self.edited_nodes = is_loaded & ~is_intact
        self.edited_relationships = self.deleted_relationships.copy()
        """The relationships between loaded nodes that the user has added or edited."""
        self.removed_nodes = np.full(len(wanted.keys), was_finished)
        """Over the export's nodes: those that a load wrote and the user has deleted."""
        self.removed_relationships = self.new_relationships & was_finished
        """The same for relationships."""
        # What one of the written shards lacks, an interrupted load may have deleted or not reached.
        for earlier in written:
            own_keys = current.keys[earlier.rules]
            hashes = current.relationships(own_keys)[among_loaded]
            self.edited_relationships[among_loaded] &= columns.surplus(
                hashes, earlier.relationships
            )
            gone = columns.surplus(earlier.relationships, hashes)
            if len(written) == 1:  # Then it was the user, even if the export has changed it too.
                self.removed_relationships &= np.isin(wanted.ends, earlier.ends[gone])
            else:
                gone_hashes = earlier.relationships[gone]
                self.removed_relationships &= np.isin(wanted.relationships, gone_hashes)
            self.removed_nodes &= np.isin(wanted.keys, np.setdiff1d(earlier.keys, own_keys))

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to write."""
        nodes = self.new_nodes, self.updated_nodes, self.deleted_nodes
        return not any(
            m.any() for m in (*nodes, self.new_relationships, self.deleted_relationships)
        )

    def visible_additions(self, current: DatabaseHashes, is_foreign: Mask) -> tuple[Mask, Mask]:
        """The user's nodes and relationships that a query on the exported graph could see.

        `is_foreign` masks the user's nodes whose labels the export does not use.
        """
        is_apart = is_foreign[current.source] & is_foreign[current.target]
        return self.own_nodes & ~is_foreign, self.own_relationships & ~is_apart

    def discard(self, current: DatabaseHashes, is_foreign: Mask) -> None:
        """Delete the `visible_additions` too, so that only the user's foreign nodes stay."""
        nodes, relationships = self.visible_additions(current, is_foreign)
        self.deleted_nodes |= nodes
        self.deleted_relationships |= relationships
        self.own_nodes &= ~nodes
        self.clashing_nodes &= ~nodes
        self.own_relationships &= ~relationships
        self.stranded_relationships &= ~relationships


def _recognise(
    written: Sequence[ShardHashes], current: DatabaseHashes, wanted: ShardHashes
) -> tuple[Integers, Mask, Mask]:
    """Match the database's nodes with those that loads wrote.

    For each node, this returns the key that it was loaded under, whether it is unchanged since, and
    whether a load wrote it. A node that equals one of the export's counts as loaded in any case.
    """
    keys = np.zeros(len(current.nodes), np.int64)
    is_loaded = np.zeros(len(current.nodes), np.bool_)

    def claim(candidates: Mask, rules: KeyRules) -> None:
        """Mark the first of `candidates` with each key as loaded. Any other is the user's copy."""
        rows = np.flatnonzero(candidates & ~is_loaded)
        found = current.keys[rules][rows]
        is_first = ~pd.Index(found).duplicated() & ~np.isin(found, keys[is_loaded])
        keys[rows[is_first]], is_loaded[rows[is_first]] = found[is_first], True

    for shard in (wanted, *reversed(written)):
        claim(np.isin(current.nodes, shard.nodes), shard.rules)
    is_intact = is_loaded.copy()
    for earlier in reversed(written):
        found = current.keys[earlier.rules]
        # Of two edited nodes with one key, nothing tells which is the user's own.
        is_unique = ~pd.Index(found).duplicated(keep=False)
        claim(np.isin(found, earlier.keys) & is_unique, earlier.rules)
    return keys, is_intact, is_loaded
