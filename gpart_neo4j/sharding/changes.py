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
from gpart_neo4j.graph.entities import KeyRules, Node, Relationship, digests
from gpart_neo4j.sharding.comparison import joined, node_hashes, relationship_hashes, with_ends


@dataclass(frozen=True)
class Contents:
    """One shard of one export, in 16 bytes for each node and 8 for each relationship."""

    rules: KeyRules
    keys: Integers
    nodes: Integers
    relationships: Integers

    @classmethod
    def of(
        cls,
        rules: KeyRules,
        nodes: Iterable[Sequence[Node]],
        relationships: Iterable[Sequence[Relationship]],
    ) -> "Contents":
        keys, hashes = [], []
        for batch in nodes:
            keys.append(digests(node.key for node in batch))
            hashes.append(node_hashes(batch))
        links = joined(map(relationship_hashes, relationships))
        return cls(rules, joined(keys), joined(hashes), links)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        rules = json.dumps(self.rules.rules)
        np.savez(
            file, rules=rules, keys=self.keys, nodes=self.nodes, relationships=self.relationships
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Contents":
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            rules = KeyRules.of(json.loads(arrays["rules"].item()))
            return cls(rules, arrays["keys"], arrays["nodes"], arrays["relationships"])


@dataclass(frozen=True)
class Held:
    """What a database holds, as hashes."""

    nodes: Integers
    keys: Mapping[KeyRules, Integers]
    """The nodes' keys, under the rules of each export that is involved."""
    content: Integers
    """The relationships' `content_hashes`."""
    source: Integers
    """Their ends, as positions in `nodes`."""
    target: Integers

    def relationships(self, keys: Integers) -> Integers:
        return with_ends(self.content, keys[self.source], keys[self.target])


class Changes:
    """From `held` to `wanted`, where loads have written `written`.

    A finished load has written one `Contents`. After an interrupted one, each entity is as in one
    of several. A mask is over the held entities, unless it says that it is over the wanted ones.
    """

    def __init__(
        self, written: Sequence[Contents], held: Held, wanted: Contents, is_finished: bool
    ) -> None:
        keys, is_intact, is_loaded = _recognise(written, held, wanted)
        loaded = np.flatnonzero(is_loaded)
        self.position = np.append(loaded, -1)[
            pd.Index(keys[loaded]).get_indexer(pd.Index(wanted.keys))
        ]
        """For each wanted node, the held one that it is, or -1."""
        self.new_nodes = self.position < 0
        """Over the wanted."""
        self.updated_nodes = ~self.new_nodes & (
            np.append(held.nodes, 0)[self.position] != wanted.nodes
        )
        """Over the wanted."""
        self.deleted_nodes = is_loaded & ~np.isin(keys, wanted.keys)

        among_loaded = is_loaded[held.source] & is_loaded[held.target]
        links = held.relationships(keys)[among_loaded]
        self.new_relationships = columns.surplus(wanted.relationships, links)
        """Over the wanted."""
        self.deleted_relationships = among_loaded.copy()
        self.deleted_relationships[among_loaded] = columns.surplus(links, wanted.relationships)

        self.own_nodes = ~is_loaded
        """The user's, which no load wrote. They and their relationships stay."""
        self.own_relationships = ~among_loaded
        self.clashing_nodes = self.own_nodes & np.isin(
            held.keys[wanted.rules], wanted.keys[self.new_nodes]
        )
        """The user's that have the key of a node that is to be created."""
        self.stranded_relationships = self.own_relationships & (
            self.deleted_nodes[held.source] | self.deleted_nodes[held.target]
        )
        """The user's that lead to or from a node that is to be deleted."""

        self.edited_nodes = is_loaded & ~is_intact
        self.edited_relationships = self.deleted_relationships.copy()
        """Those between loaded nodes that were added or edited."""
        self.removed_nodes = np.zeros(len(wanted.keys), np.bool_)
        """Over the wanted: those that a load wrote and someone has deleted."""
        self.removed_relationships = np.zeros(len(wanted.relationships), np.bool_)
        """The same for relationships."""
        for contents in written:
            own_keys = held.keys[contents.rules]
            links = held.relationships(own_keys)[among_loaded]
            self.edited_relationships[among_loaded] &= columns.surplus(
                links, contents.relationships
            )
            if is_finished:
                gone = contents.relationships[columns.surplus(contents.relationships, links)]
                self.removed_relationships |= self.new_relationships & np.isin(
                    wanted.relationships, gone
                )
                self.removed_nodes |= np.isin(wanted.keys, np.setdiff1d(contents.keys, own_keys))


def _recognise(
    written: Sequence[Contents], held: Held, wanted: Contents
) -> tuple[Integers, Mask, Mask]:
    """The key that each held node was loaded under, whether it is as loaded, and whether it was.

    A node that equals a wanted one counts as loaded, whoever wrote it.
    """
    keys = np.zeros(len(held.nodes), np.int64)
    is_loaded = np.zeros(len(held.nodes), np.bool_)

    def claim(candidates: Mask, rules: KeyRules) -> None:
        """A key names one node. A further node that has it is the user's copy."""
        rows = np.flatnonzero(candidates & ~is_loaded)
        found = held.keys[rules][rows]
        is_first = ~pd.Index(found).duplicated() & ~np.isin(found, keys[is_loaded])
        keys[rows[is_first]], is_loaded[rows[is_first]] = found[is_first], True

    for contents in (wanted, *reversed(written)):
        claim(np.isin(held.nodes, contents.nodes), contents.rules)
    is_intact = is_loaded.copy()
    for contents in reversed(written):
        found = held.keys[contents.rules]
        # Of two edited nodes with one key, nothing tells which is the user's own.
        is_alone = ~pd.Index(found).duplicated(keep=False)
        claim(np.isin(found, contents.keys) & is_alone, contents.rules)
    return keys, is_intact, is_loaded
