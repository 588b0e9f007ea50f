"""Which property identifies a node."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gpart_neo4j.graph.entities import GENERATED_KEY

Key = str | int | float
"""A value by which a user asks for a node."""


class UntypedText(str):
    """A value from a command line, which cannot tell a number from its text."""

    __slots__ = ()


@dataclass(frozen=True)
class KeyRules:
    """Rules that say which property is each node's key. The first matching rule applies."""

    rules: tuple[tuple[tuple[str, ...], str], ...] = ()
    """Labels and a property. A node needs the property, and one of the labels if there are any."""

    @classmethod
    def from_pairs(cls, pairs: Iterable[Sequence[str]]) -> "KeyRules":
        """Make a rule of each label and property. A blank label fits every node."""
        return cls(tuple(((label,) if label else (), name) for label, name in pairs))

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The rules as `from_pairs` takes them, and as an export stores them."""
        return [(label, name) for labels, name in self.rules for label in labels or [""]]

    @property
    def names(self) -> list[str]:
        """The properties that are the key of some node."""
        return list(dict.fromkeys(name for _, name in self.rules))

    def __or__(self, others: "KeyRules") -> "KeyRules":
        """These rules, and then the others."""
        return KeyRules(tuple(dict.fromkeys([*self.rules, *others.rules])))


GENERATED_KEYS = KeyRules.from_pairs([("", GENERATED_KEY)])
"""The fallback rule of an export: the key that gpart generates for a node that has none."""


def export_pairs(rules: KeyRules) -> list[tuple[str, str]]:
    """The labels and properties of an export's rules, which end in that for generated keys."""
    return (rules | GENERATED_KEYS).pairs
