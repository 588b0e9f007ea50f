"""Unique keys: what names a node to the user, and to a write that cannot trust ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpart_neo4j import columns
from gpart_neo4j.graph import Column
from gpart_neo4j.stores.neo4j import cypher
from gpart_neo4j.stores.neo4j.schema import Schema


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

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for _, name in self.rules))

    @property
    def expressions(self) -> list[str]:
        """Cypher for the key of `n` and, where there is a choice, for the rule that gave it."""
        values = [f"n.{cypher.quote(name)}" for _, name in self.rules]
        tests = [
            f"{value} IS NOT NULL" + (f" AND n{cypher.any_of(labels)}" if labels else "")
            for value, (labels, _) in zip(values, self.rules, strict=True)
        ]
        outcomes = [values, [str(rule) for rule in range(len(values))]][: len(values)]
        return [
            f"CASE {' '.join(map('WHEN {} THEN {}'.format, tests, results))} END"
            for results in outcomes
        ]

    def identifiers(self, pulled: Sequence[Column]) -> tuple[dict[str, Column], bool]:
        """A column per key name, and whether these alone tell all nodes apart."""
        if not pulled:
            return {}, False
        value = pulled[0]
        everyone = bool(columns.present(value).all())
        used, rule = columns.categories(pulled[1], "key") if len(pulled) > 1 else ([0], None)
        names = [self.rules[number][1] for number in used]
        if len(used) <= 1 or rule is None:
            named = dict.fromkeys(names if columns.present(value).any() else [], value)
            return named, everyone
        named = {name: np.full(len(value), None, object) for name in names}
        for code, name in enumerate(names):
            named[name][rule == code] = value[rule == code]
        # Two labels may each have an `id`, with values in common.
        return named, everyone and len(named) == len(names)
