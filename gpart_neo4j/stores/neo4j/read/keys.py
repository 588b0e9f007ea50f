"""Unique keys: what names a node to the user, and to a write that cannot trust ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpart_neo4j.graph import Column, Indices, Integers, Mask, columns
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.driver.schema import Schema
from gpart_neo4j.stores.neo4j.read import nodes

NO_KEY = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Keys:
    """The keys in force. A node goes by the first rule whose labels and property it has."""

    rules: tuple[tuple[tuple[str, ...], str], ...]

    @classmethod
    def of(cls, schema: Schema, labels: tuple[str, ...], key_property: str | None) -> "Keys":
        if key_property:
            return cls(((labels, key_property),))
        return cls(
            tuple(
                ((label,), name)
                for label, name in schema.unique_keys
                if label in (labels or schema.labels)
            )
        )

    def __or__(self, others: "Keys") -> "Keys":
        """These rules, and then the others."""
        return Keys(tuple(dict.fromkeys([*self.rules, *others.rules])))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self.rules))

    def expressions(self, node: str = "n") -> list[str]:
        """Cypher for a node's key and, where there is a choice, for the rule that gave it."""
        values = [f"{node}.{cypher.quote(name)}" for _, name in self.rules]
        tests = [
            f"{value} IS NOT NULL" + (f" AND {node}{cypher.any_of(labels)}" if labels else "")
            for value, (labels, _) in zip(values, self.rules, strict=True)
        ]
        outcomes = [values, [str(rule) for rule in range(len(values))]][: len(values)]
        return [
            f"CASE {' '.join(map('WHEN {} THEN {}'.format, tests, results))} END"
            for results in outcomes
        ]


@dataclass(frozen=True)
class KeyedNodes:
    """Nodes by id, with the keys that they had when they were read."""

    ids: Integers
    keys: Keys
    values: Sequence[Column]
    """A column for each of `keys.expressions`."""
    is_keyless: Mask
    """A node that was gone by then does not count as keyless."""

    @classmethod
    def read(
        cls, connection: Connection, ids: Integers, keys: Keys, threads: int = 1
    ) -> "KeyedNodes":
        """`ids` must ascend. Afterwards, indexing gives any order."""
        values = nodes.evaluate(connection, ids, keys.expressions(), "Reading keys", threads)
        if not values:
            return cls(ids, keys, values, np.ones(len(ids), np.bool_))
        keyless = ~columns.present(values[0])
        (found,) = nodes.evaluate(connection, ids[keyless], ["id(n)"], "Reading keys", threads)
        keyless[keyless] = columns.present(found)
        return cls(ids, keys, values, keyless)

    def __getitem__(self, rows: Mask | Integers | Indices | slice) -> "KeyedNodes":
        values = [column[rows] for column in self.values]
        return KeyedNodes(self.ids[rows], self.keys, values, self.is_keyless[rows])

    @cached_property
    def all_have_keys(self) -> bool:
        return not self.is_keyless.any()

    @cached_property
    def digests(self) -> Integers:
        """Each key as `columns.digests` gives it, or `NO_KEY`."""
        digests = np.full(len(self.ids), NO_KEY)
        if self.values:
            given = columns.present(self.values[0])
            digests[given] = columns.digests(self.values[0][given])
        return digests

    def identifiers(self) -> tuple[dict[str, Column], bool]:
        """A column per key name, and whether these alone tell all nodes apart."""
        if not self.values:
            return {}, False
        value, *rules = self.values
        given = columns.present(value)
        used, rule = columns.categories(rules[0], "key") if rules else ([0], None)
        names = [self.keys.rules[number][1] for number in used]
        if len(used) <= 1 or rule is None:
            return dict.fromkeys(names if given.any() else [], value), bool(given.all())
        named = {name: np.full(len(value), None, object) for name in names}
        for code, name in enumerate(names):
            named[name][rule == code] = value[rule == code]
        # Two labels may each have an `id`, with values in common.
        return named, bool(given.all()) and len(named) == len(names)
