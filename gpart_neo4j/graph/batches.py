"""Batches of whole nodes and relationships, as sharding moves them between databases and files."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from gpart_neo4j.graph import Indices, Integers, Mask, hashing, properties
from gpart_neo4j.graph.entities import dumps
from gpart_neo4j.graph.keys import KeyRules, export_pairs
from gpart_neo4j.graph.properties import Properties

NO_KEY = 0
"""The digest of a node that has no key."""


@dataclass(frozen=True)
class Nodes:
    """Nodes with their labels and properties."""

    SCHEMA: ClassVar = pa.schema([("key", pa.int64()), ("labels", pa.string()), *properties.SCHEMA])

    keys: Integers
    """A digest of each node's key, with its type: an export by gpart 0.1 may have 1 and 1.0."""
    labels: pa.Array
    """Each node's `label_text`."""
    properties: Properties
    rules: KeyRules
    """The rules that say which property is each node's key."""

    @classmethod
    def of(cls, labels: pa.Array, properties: Properties, rules: KeyRules) -> "Nodes":
        """Make a batch, and work out its keys."""
        nodes = cls(np.empty(0, np.int64), labels, properties, rules)
        return replace(nodes, keys=nodes._find_keys()[0])

    @classmethod
    def from_arrow(cls, table: pa.RecordBatch, rules: KeyRules) -> "Nodes":
        return cls(table["key"].to_numpy(), table["labels"], _properties(table), rules)

    def to_arrow(self) -> pa.RecordBatch:
        columns = [self.keys, self.labels, *self.properties.table.columns]
        return pa.record_batch(columns, schema=self.SCHEMA)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Integers) -> "Nodes":
        return Nodes(
            self.keys[rows], self.labels.take(rows), self.properties.take(rows), self.rules
        )

    def label_sets(self) -> tuple[list[list[str]], Indices]:
        """The combinations of labels that occur, and which of them each node has."""
        texts, code = categories(self.labels)
        return list(map(json.loads, texts)), code

    def label_lists(self) -> list[list[str]]:
        sets, code = self.label_sets()
        return [sets[each] for each in code.tolist()]

    def where(self, test: Callable[[list[str]], bool]) -> Mask:
        """The nodes whose labels pass `test`."""
        sets, code = self.label_sets()
        return np.array([*map(test, sets)], np.bool_)[code]

    def having(self, label: str) -> Mask:
        return self.where(lambda labels: label in labels)

    def relabelled(self, sets: Iterable[Iterable[str]], code: Indices | Integers) -> "Nodes":
        """The same nodes with other labels, in the form that `label_sets` gives."""
        return replace(self, labels=pa.array(map(label_text, sets), pa.string()).take(code))

    def keys_by_number(self) -> Integers:
        """Digests of the keys that are the same wherever Cypher finds two keys equal."""
        return self._find_keys(by_number=True)[0]

    def key_values(self) -> list[tuple[str, Any]]:
        """The property and the value of each node's key. Every node must have one."""
        pairs, rule = export_pairs(self.rules), self._find_keys()[1]
        names = [pairs[each][1] for each in rule.tolist()]
        return [(name, own[name]) for name, own in zip(names, self.properties.maps(), strict=True)]

    def key_lookups(self) -> set[tuple[str, str]]:
        """The pairs of label and property by which these nodes, which all have keys, are found."""
        pairs, (sets, code) = export_pairs(self.rules), self.label_sets()
        used = np.flatnonzero(np.bincount(self._find_keys()[1] * len(sets) + code))
        rules = ((*pairs[i // len(sets)], sets[i % len(sets)]) for i in used.tolist())
        return {
            (each, name) for label, name, labels in rules for each in ([label] if label else labels)
        }

    def _find_keys(self, by_number: bool = False) -> tuple[Integers, Integers]:
        """Each node's key digest, and its rule's index in `export_pairs`, or one past the end."""
        pairs, (sets, code) = export_pairs(self.rules), self.label_sets()
        keys, rule = np.full(len(self), NO_KEY), np.full(len(self), len(pairs))
        salts = hashing.of_texts([label for label, _ in pairs])
        for entries in self.properties.named({name for _, name in pairs}):
            names, name_code = categories(entries.names)
            first = [[_first_rule(pairs, labels, name) for name in names] for labels in sets]
            found = np.array(first)[code[entries.rows], name_code]
            np.minimum.at(rule, entries.rows, found)
            is_key = (found == rule[entries.rows]) & (found < len(pairs))
            hashes = entries.hashes(by_number)[is_key]
            keys[entries.rows[is_key]] = hashing.mix(hashes + salts[found[is_key]])
        return keys, rule


@dataclass(frozen=True)
class Relationships:
    """Relationships with their types and properties. They name their ends by key digest."""

    SCHEMA: ClassVar = pa.schema(
        [("source", pa.int64()), ("type", pa.string()), ("target", pa.int64()), *properties.SCHEMA]
    )

    source: Integers
    types: pa.Array
    target: Integers
    properties: Properties

    @classmethod
    def from_arrow(cls, table: pa.RecordBatch) -> "Relationships":
        source, target = (table[end].to_numpy() for end in ("source", "target"))
        return cls(source, table["type"], target, _properties(table))

    def to_arrow(self) -> pa.RecordBatch:
        columns = [self.source, self.types, self.target, *self.properties.table.columns]
        return pa.record_batch(columns, schema=self.SCHEMA)

    def __len__(self) -> int:
        return len(self.source)

    def take(self, rows: Integers) -> "Relationships":
        return Relationships(
            self.source[rows], self.types.take(rows), self.target[rows], self.properties.take(rows)
        )

    def type_list(self) -> list[str]:
        names, code = categories(self.types)
        return [names[each] for each in code.tolist()]


def label_text(labels: Iterable[str]) -> str:
    """A node's labels as a sorted JSON list."""
    return dumps(sorted(labels))


def categories(texts: pa.Array) -> tuple[list[str], Indices]:
    """The distinct texts, and each row's position among them."""
    coded = texts.dictionary_encode()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy()


def _first_rule(pairs: Sequence[tuple[str, str]], labels: Sequence[str], name: str) -> int:
    fitting = (i for i, pair in enumerate(pairs) if pair[1] == name and pair[0] in ("", *labels))
    return next(fitting, len(pairs))


def _properties(table: pa.RecordBatch) -> Properties:
    return Properties(table.select(properties.SCHEMA.names))
