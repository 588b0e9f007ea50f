"""What is known of each variable at one point of a plan."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpart_neo4j.stores.neo4j.reach.steps import Lookup

UNKNOWN = -1
"""In place of a step, for a variable whose nodes are not known. Nothing may expand from it."""

# These depend on their arguments alone, and see neither relationships nor gpart's marks.
_PURE_FUNCTIONS = frozenset(
    "abs ceil coalesce date datetime duration floor head isempty last left localdatetime lower"  # noqa: SIM905  # Shorter.
    " ltrim range replace right round rtrim sign size split substring toboolean tofloat"
    " tointeger tolower tostring toupper trim type upper".split()
)
_KEYWORDS = frozenset(
    "AND CASE CONTAINS ELSE END ENDS IN IS NOT NULL OR STARTS THEN WHEN WITH XOR true false".split()  # noqa: SIM905  # Shorter.
)
_WORD = re.compile(r"(?<![\w.$:|&!])([A-Za-z_]\w*)(\()?")
# A value that the plan hides, a map, a subquery, a comprehension, a subscript, a dynamic label, a
# wildcard, or the present time.
_IMPURE = re.compile(r"\$auto|\{| \| | WHERE |\[\w+ IN |[\w)\]]\[|:\$|[:|&!(]%|\(\)|\.\w+\(")


@dataclass(frozen=True, eq=False)
class Domain:
    """A list that has every value of one variable. Two variables never share a `Domain`."""

    values: str
    depends_on_nodes: bool


class Value(NamedTuple):
    """An expression of parameters and, if there is a domain, of `n`, which is one of its values."""

    expression: str
    domain: Domain | None = None

    def as_list(self, flatten: bool) -> Domain:
        """All the values that the expression can take or, with `flatten`, all their items."""
        items = f"coalesce({self.expression}, [])"
        if not self.domain:
            return Domain(f"([] + {items})" if flatten else f"[{self.expression}]", False)
        if flatten:
            values = f"reduce(found = [], n IN {self.domain.values} | found + {items})"
        else:
            values = f"[n IN {self.domain.values} | {self.expression}]"
        return Domain(values, self.domain.depends_on_nodes)


@dataclass(frozen=True)
class Binding:
    """What is known of one name."""

    holds: frozenset[int] = frozenset()
    """The steps that have all nodes in its value: in a list, map or path, or at either end."""
    value: Value | None = None
    is_entity: bool = False
    """Whether it is certain to be a node or a relationship, so that its properties hold no node."""
    has_entity: bool = False
    """Whether it is known to have one inside it, as a path, a list or a map may."""
    variables: frozenset[object] = field(default_factory=lambda: frozenset([object()]))
    """A token for each variable that the name may mean. A plan prints them all alike."""

    @classmethod
    def of_node(cls, step: int, **fields: frozenset[object]) -> "Binding":
        # An optional node may be null, and an expression of null need not be null.
        value = Value("n", Domain(f"(_s{step} + [null])", True))
        return cls(frozenset([step]), value, True, False, **fields)

    @property
    def is_node(self) -> bool:
        """Whether it is certain to be one node, or null."""
        return self.is_entity and self.value is not None

    @property
    def has_ids(self) -> bool:
        """Whether Neo4j would sort its values by ids."""
        return self.is_entity or self.has_entity

    @property
    def is_ambiguous(self) -> bool:
        return len(self.variables) > 1

    def __or__(self, other: "Binding") -> "Binding":
        """The binding of a name that may mean either."""
        if self is other:
            return self
        return Binding(
            self.holds | other.holds,
            is_entity=self.is_entity and other.is_entity,
            has_entity=self.has_ids and other.has_ids,
            variables=self.variables | other.variables,
        )


type Scope = Mapping[str, Binding]


def extended(scope: Scope, more: Scope) -> Scope:
    """The scope with further variables. What `more` has learnt of the old ones is dropped."""
    merged = dict(scope)
    for name, new in more.items():
        old = merged.setdefault(name, new)
        if not new.variables <= old.variables:
            merged[name] = old | new
    return merged


def nodes_in(expression: str, scope: Scope) -> frozenset[int]:
    """The steps that have every node which the expression's variables can bring into it."""
    return frozenset(
        step
        for name, dot in re.findall(r"(?<![\w$])(?<![\w)]\.)(\w+)(\.(?!\.))?", expression)
        if name in scope and not (dot and scope[name].is_entity)
        for step in scope[name].holds
    )


def substituted(expression: str, replacements: Mapping[str, str]) -> str | None:
    """The expression with other text for its variables, if it is pure and has no other variable."""
    if _IMPURE.search(expression):
        return None
    for word, call in _WORD.findall(expression):
        if not (word.lower() in _PURE_FUNCTIONS if call else word in {*_KEYWORDS, *replacements}):
            return None
    return _WORD.sub(lambda w: w[0] if w[2] else replacements.get(w[1], w[1]), expression)


def variables_of(expression: str) -> set[str]:
    return {word for word, call in _WORD.findall(expression) if not call} - _KEYWORDS


def constants(names: Iterable[str], scope: Scope) -> dict[str, str]:
    """The expressions for those of `names` that depend on parameters alone."""
    values = {name: scope[name].value for name in names if name in scope}
    return {name: f"({v.expression})" for name, v in values.items() if v and not v.domain}


def value_of(expression: str, scope: Scope) -> Value | None:
    """The expression in terms of at most one variable whose values are known, if it can be."""
    if expression in scope:
        return scope[expression].value
    known = {n: v for n in variables_of(expression) if n in scope and (v := scope[n].value)}
    domains = {value.domain for value in known.values() if value.domain}
    rewritten = substituted(expression, {n: f"({v.expression})" for n, v in known.items()})
    if rewritten is None or len(domains) > 1:
        return None
    return Value(rewritten, next(iter(domains), None))


def lookup_of(name: str, values: str, is_list: bool, scope: Scope) -> Lookup | None:
    """The lookup of a property that equals `values` or, with `is_list`, is among them."""
    if not (value := value_of(values, scope)):
        return None
    domain = value.as_list(flatten=is_list)
    return Lookup(name, domain.values, domain.depends_on_nodes)
