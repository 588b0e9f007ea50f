"""Reading nodes' unique keys, which name them to users and check writes when ids are unsafe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpart_neo4j.graph import Column, Indices, Integers, Mask, columns
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.stores.neo4j.driver import cypher, temporal
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.read import nodes

NO_KEY = np.iinfo(np.int64).min


def key_expressions(keys: KeyRules, node: str = "n", as_text: bool = False) -> list[str]:
    """Cypher for a node's key and, where there are several rules, for the number of its rule.

    With `as_text`, a key that is a date or a time comes as text, which the driver cannot spoil.
    """
    values = [f"{node}.{cypher.quote(name)}" for _, name in keys.rules]
    tests = [node + cypher.any_of(labels) if labels else "true" for labels, _ in keys.rules]
    if len(values) > 1:  # A node that lacks one rule's property falls to the next rule.
        tests = [*map("{} IS NOT NULL AND {}".format, values, tests)]
    outcomes = [values, [str(rule) for rule in range(len(values))]][: len(values)]
    expressions = [
        f"CASE {' '.join(map('WHEN {} THEN {}'.format, tests, results))} END"
        for results in outcomes
    ]
    if as_text:
        text = f"CASE WHEN {temporal.is_temporal('k')} THEN toStringList([] + k) ELSE k END"
        expressions[0] = f"[k IN [{expressions[0]}] | {text}][0]"
    return expressions


@dataclass(frozen=True)
class KeyedNodes:
    """Nodes by id, with the keys that they had when they were read."""

    ids: Integers
    keys: KeyRules
    values: Sequence[Column]
    """A column for each of `key_expressions`."""
    is_keyless: Mask
    """Which nodes have no key. A node that was deleted before the read does not count."""
    as_text: bool = False
    """Whether dates and times were read as text."""

    @classmethod
    def read(
        cls,
        connection: Connection,
        ids: Integers,
        keys: KeyRules,
        threads: int = 1,
        as_text: bool = False,
    ) -> "KeyedNodes":
        """Read the keys of ascending `ids`. Index the result for any other order."""
        expressions = key_expressions(keys, as_text=as_text)
        values = nodes.evaluate(connection, ids, expressions, "Reading keys", threads)
        if not values:
            return cls(ids, keys, values, np.ones(len(ids), np.bool_))
        keyless = ~columns.present(values[0])
        (found,) = nodes.evaluate(connection, ids[keyless], ["id(n)"], "Reading keys", threads)
        keyless[keyless] = columns.present(found)
        return cls(ids, keys, values, keyless, as_text)

    def __getitem__(self, rows: Mask | Integers | Indices | slice) -> "KeyedNodes":
        values = [column[rows] for column in self.values]
        return replace(self, ids=self.ids[rows], values=values, is_keyless=self.is_keyless[rows])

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
