"""The steps of `shard load`: compare a database with a shard, check for conflicts, and write."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from gpart_neo4j.errors import DatabaseError, GPartError, UsageError
from gpart_neo4j.graph import Integers, Mask, hashing
from gpart_neo4j.graph.batches import NO_KEY, Nodes
from gpart_neo4j.graph.entities import MARK_LABELS
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.operations.shard import scope
from gpart_neo4j.runtime import progress
from gpart_neo4j.sharding import examples
from gpart_neo4j.sharding.archive import Archive
from gpart_neo4j.sharding.diff import DatabaseHashes, ShardDiff, ShardHashes
from gpart_neo4j.sharding.hashes import concatenate, content_hashes, filter_batches, node_hashes
from gpart_neo4j.sharding.stand_ins import is_stand_in
from gpart_neo4j.stores.neo4j.driver.chunks import Transaction
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.guard import Guard
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.metadata.shard_record import ShardRecord
from gpart_neo4j.stores.neo4j.read.entities import EntityReader
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels
from gpart_neo4j.stores.neo4j.write import definitions, shard, tokens
from gpart_neo4j.stores.neo4j.write.batch_writer import BatchWriter
from gpart_neo4j.stores.neo4j.write.definitions import NodeConstraint, SchemaChanges


class ShardUpdate:
    """The changes that turn a database into shard `number` of an export. Only `apply` writes."""

    def __init__(
        self,
        connection: Connection,
        guard: Guard,
        record: ShardRecord,
        archive: Archive,
        number: int,
        discard_changes: bool,
    ) -> None:
        self._connection, self._discard_changes = connection, discard_changes
        self._record, self._archive, self._number = record, archive, number
        self._nodes = partial(archive.nodes, number)
        self._relationships = partial(archive.relationships, number)
        self._wanted = ShardHashes.of(archive.rules, self._nodes(), self._relationships())
        schema, ids = Schema.read(connection), shard.node_ids(connection)
        self._writer = BatchWriter(connection, guard, schema.clustered, record.require_claim)
        self._reader = EntityReader(connection, ids, archive.rules)

        self._written = list(map(ShardHashes.from_bytes, record.contents())) if len(ids) else []
        created, self._is_guessed = record.definitions, False
        if len(ids) and not self._written:
            if earlier := archive.misread_export(record.fields["exportId"], number):
                entities = earlier.nodes(number), earlier.relationships(number)
                self._written = [ShardHashes.of(earlier.rules, *entities)]
                created = scope.source_schema(earlier) if created is None else created
            else:
                self._written, self._is_guessed = [self._guess_written(schema)], True

        rule_sets = list(dict.fromkeys(c.rules for c in (*self._written, self._wanted)))
        # Read the keys first: if an id is then reused, a write misses, and hits no other node.
        self._keyed = shard.read_keys(connection, ids, rule_sets)
        self._held, self._relationship_ids = read_hashes(self._reader, archive.rules, rule_sets)
        self._was_finished = bool(self._written) and record.was_finished
        self.changes = ShardDiff(self._written, self._held, self._wanted, self._was_finished)
        # A guess may take loaded nodes for the user's, but must not delete the user's as well.
        if discard_changes and not self._is_guessed:
            labels, own = scope.exported_labels(archive, number), self.changes.own_nodes
            self.changes.discard(self._held, foreign_nodes(connection, schema, ids, own, labels))

        wanted, weakened = scope.shard_schema(archive, number)
        if created is None:  # 0.1 created all of its export's, and a first load has created none.
            created = wanted if record.fields else []
        held_schema = definitions.read(connection)[0]
        self._schema = SchemaChanges(created, held_schema, wanted)
        self._missing_schema = [d for d in self._schema.owned if not d.is_among(held_schema)]
        self.left_out = scope.as_recorded(archive) + weakened

    def require_harmless(self) -> None:
        """Refuse an update that would damage the user's own data, or undo their edits unasked."""
        changes, held = self.changes, self._reader.nodes
        or_discard = "" if self._discard_changes else ", or pass `discard_changes`"
        if self._schema.clashing:
            raise UsageError(
                f"the export has another constraint or index named {self._schema.clashing[0]!r} "
                "than the one that you created in the shard. Drop yours."
            )
        for definition in self._schema.extra:
            if (rule := definition.uniqueness) and self._repeats_values(rule):
                raise UsageError(
                    f"the export's nodes break the shard's constraint {definition.name!r}, which "
                    "no load is known to have created. Drop it."
                )
        clashing = changes.clashing_nodes | self._sharing_unique_values()
        if clashing.any():
            raise UsageError(
                f"{clashing.sum():,} nodes that no load wrote have a key or a unique value that "
                f"the export needs: {'; '.join(examples.of_nodes(held(), clashing))}. "
                f"Change or delete them{or_discard}."
            )
        if (stranded := changes.stranded_relationships).any():
            shown = examples.of_relationships(self._reader.relationships_alone(), stranded, held())
            raise UsageError(
                f"{stranded.sum():,} relationships join your own nodes to loaded ones that this "
                f"export removes or gives another key: {'; '.join(shown)}. "
                f"Delete them first{or_discard}."
            )
        if not self._discard_changes:
            self._require_unedited()

    def apply(self, identity: Mapping[str, Any]) -> None:
        """Write the changes. If interrupted, each entity still matches a recorded export."""
        changes, record, schema = self.changes, self._record, self._schema
        wanted = self._wanted.to_bytes()
        tokens.create(self._connection, self._archive.manifest.get("tokens", {}))
        if changes.is_empty and not schema.dropped and not self._missing_schema:
            record.rewrite(identity, wanted, schema.owned)
            return
        contents = dict.fromkeys(each.to_bytes() for each in self._written)
        record.claim(
            {**identity, "wasFinished": self._was_finished},
            [*(c for c in contents if c != wanted), wanted],
            schema.claimed,
        )
        record.change_schema(definition.drop for definition in schema.dropped)

        writer = shard.ShardWriter(
            self._writer, self._keyed, changes.position, self._require_as_read
        )
        gone = changes.deleted_relationships
        ends = self._held.source[gone], self._held.target[gone]
        writer.delete_relationships(self._relationship_ids[gone], *ends)
        writer.delete_nodes(np.flatnonzero(changes.deleted_nodes))
        rows_of = pd.Index(self._wanted.keys).get_indexer
        masks = changes.updated_nodes, changes.new_nodes, changes.new_relationships
        with progress.stage("Loading", sum(int(mask.sum()) for mask in masks)) as advance:
            for mask, are_new in [(changes.updated_nodes, False), (changes.new_nodes, True)]:
                for nodes in filter_batches(self._nodes(), mask):
                    rows = rows_of(pd.Index(nodes.keys))
                    self._put_nodes(writer, nodes, rows, are_new)
                    advance(len(nodes))
            for batch in filter_batches(self._relationships(), changes.new_relationships):
                sources, targets = (rows_of(pd.Index(end)) for end in (batch.source, batch.target))
                writer.create_relationships(batch, sources, targets)
                advance(len(batch))
        record.change_schema(definition.create for definition in schema.owned)
        record.finish(schema.owned)

    def _require_as_read(self, tx: Transaction, ids: Integers, are_nodes: bool) -> None:
        """Lock what a batch is about to replace, and fail if it was edited since the comparison."""
        if self._discard_changes:
            return
        if are_nodes:
            now = node_hashes(self._reader.locked_nodes(tx, ids))
            before = self._held.nodes[np.searchsorted(self._reader.ids, np.sort(ids))]
        else:
            now = content_hashes(self._reader.locked_relationships(tx, ids))
            before = self._held.content[
                self._relationship_index.get_indexer(pd.Index(np.sort(ids)))
            ]
        if not np.array_equal(now, before):
            raise GPartError("the shard was written to while it was being loaded. Run again.")

    @cached_property
    def _relationship_index(self) -> "pd.Index[int]":
        return pd.Index(self._relationship_ids)

    def _put_nodes(
        self, writer: shard.ShardWriter, nodes: Nodes, rows: Integers, are_new: bool
    ) -> None:
        try:
            writer.put_nodes(nodes, rows, are_new)
        except DatabaseError as error:
            if are_new or not shard.breaks_a_constraint(error):
                raise
            # A node needs a unique value that one in a later batch still has.
            self._record.change_schema(d.drop for d in self._schema.owned if d.is_constraint)
            writer.put_nodes(nodes, rows, are_new)

    def _guess_written(self, schema: Schema) -> ShardHashes:
        """Guess which nodes a load wrote, for a shard that has no record of them."""
        rules = KeyRules.from_pairs([*self._wanted.rules.pairs, *schema.unique_keys])
        listed = (labels for batch in self._nodes() for labels in batch.label_sets()[0])
        exported = {label for labels in listed for label in labels or [""]}
        name = self._archive.manifest["partitionProperty"]

        def keys_that_look_loaded(nodes: Nodes) -> Integers:
            is_in_part = [own.get(name) == self._number for own in nodes.properties.maps()]
            is_exported = nodes.where(lambda labels: not exported.isdisjoint(labels or [""]))
            keys = Nodes.of(nodes.labels, nodes.properties, rules).keys
            looks_loaded: Mask = is_stand_in(nodes) | (is_exported & is_in_part)
            return np.setdiff1d(keys[looks_loaded], [NO_KEY])

        likely = concatenate(map(keys_that_look_loaded, self._reader.nodes()))
        placed = self._wanted.keys[np.isin(self._wanted.keys, self._reader.keys)]
        return ShardHashes(rules, concatenate([likely, placed]), *[concatenate([])] * 3)

    def _require_unedited(self) -> None:
        changes, held = self.changes, self._reader.nodes
        count = sum(
            int(mask.sum())
            for mask in (
                changes.edited_nodes,
                changes.edited_relationships,
                changes.removed_nodes,
                changes.removed_relationships,
            )
        )
        if not count:
            return
        held_links = self._reader.relationships_alone()
        edited = [
            *examples.of_nodes(held(), changes.edited_nodes),
            *examples.of_relationships(held_links, changes.edited_relationships, held()),
        ]
        if self._is_guessed:
            raise UsageError(
                f"{count:,} nodes or relationships differ from the export, and the shard has no "
                f"record of whether a load wrote them: {'; '.join(edited)}. Load its present "
                "export once more, which makes that record, or pass `discard_changes`."
            )
        removed = [
            *examples.of_nodes(self._nodes(), changes.removed_nodes),
            *examples.of_relationships(
                self._relationships(), changes.removed_relationships, self._nodes()
            ),
        ]
        shown = "; ".join([*edited, *(f"deleted {text}" for text in removed)])
        raise UsageError(
            f"{count:,} loaded nodes or relationships between them were changed in the shard: "
            f"{shown}. Pass `discard_changes` to undo that."
        )

    def _repeats_values(self, rule: NodeConstraint) -> bool:
        values = concatenate(_unique_values(nodes, [rule])[1] for nodes in self._nodes())
        return len(np.unique(values)) < len(values)

    def _sharing_unique_values(self) -> Mask:
        """Find the user's nodes that would clash with an exported node on a unique value."""
        own = self.changes.own_nodes
        rules = [r for d in (*self._schema.wanted, *self._schema.extra) if (r := d.uniqueness)]
        found = np.zeros(len(own), np.bool_)
        if rules and own.any():
            rows, start = np.flatnonzero(own), 0
            needed = concatenate(_unique_values(nodes, rules)[1] for nodes in self._nodes())
            for nodes in filter_batches(self._reader.nodes(), own):
                holders, values = _unique_values(nodes, rules)
                found[rows[start + holders[np.isin(values, needed)]]] = True
                start += len(nodes)
        return found


def read_hashes(
    reader: EntityReader, rules: KeyRules, others: Sequence[KeyRules] = ()
) -> tuple[DatabaseHashes, Integers]:
    """Hash what a database holds, and return its relationships' ids too.

    `rules` are the reader's own. The nodes' keys are also hashed under each of `others`.
    """
    hashes = []
    former: dict[KeyRules, list[Integers]] = {each: [] for each in others if each != rules}
    for batch in reader.nodes():
        hashes.append(node_hashes(batch))
        for each, pieces in former.items():
            pieces.append(Nodes.of(batch.labels, batch.properties, each).keys)
    keys = {each: concatenate(pieces) for each, pieces in former.items()}
    keys[rules] = reader.keys
    found: list[tuple[Any, ...]] = [
        (content_hashes(batch), *rest) for batch, *rest in reader.relationships()
    ]
    content, ids, source, target = (concatenate(piece[i] for piece in found) for i in range(4))
    return DatabaseHashes(concatenate(hashes), keys, content, source, target), ids


def foreign_nodes(
    connection: Connection, schema: Schema, ids: Integers, among: Mask, exported: Collection[str]
) -> Mask:
    """Mask the nodes `among` the `ids` that have labels, but none that an export's nodes have."""
    used = {*exported, *MARK_LABELS}
    found = among.copy()
    if among.any():
        labels = NodeLabels.read(connection, schema, ids[among], threads=1)
        found[among] = labels.where(lambda own: bool(own) and used.isdisjoint(own))
    return found


def _unique_values(nodes: Nodes, rules: Iterable[NodeConstraint]) -> tuple[Integers, Integers]:
    """Pairs of a node's row and a hash of the values that one of the constraints keeps unique."""
    rows, hashes = [], []
    for rule in rules:
        counts, total = np.zeros((2, len(nodes)), np.int64)
        for entries in nodes.properties.named(rule.properties):
            np.add.at(counts, entries.rows, 1)
            np.add.at(total, entries.rows, entries.hashes(by_number=True))
        has_label = nodes.having(rule.label)
        rows.append(np.flatnonzero(has_label & (counts == len(rule.properties))))
        hashes.append(total[rows[-1]] + hashing.of_texts([rule.label]))
    return concatenate(rows), concatenate(hashes)
