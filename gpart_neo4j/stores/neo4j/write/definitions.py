"""Constraints and indexes, as the statements that create them."""

import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpart_neo4j.errors import GPartError
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection

_NAME = r"`(?:[^`]|``)*`"
_STATEMENT = re.compile(
    rf"CREATE (?P<kind>(?:\w+ )?INDEX|CONSTRAINT) (?P<name>{_NAME})(?: IF NOT EXISTS)?"
    rf" (?P<body>FOR (?:{_NAME}|[^`])+?)(?P<options> OPTIONS \{{.*)?",
    re.S,
)
_NODE_CONSTRAINT = re.compile(
    rf"FOR \(n:(?P<label>{_NAME})\) REQUIRE \((?P<properties>(?:n\.{_NAME}(?:, )?)+)\)"
    r" IS (?P<rule>.+)"
)
_OPTION = re.compile(r"`([^`]+)`: (\[[^]]*]|[^,}]+)")
_RULES = {"UNIQUENESS": "UNIQUE", "KEY": "KEY", "PROPERTY_EXISTENCE": "NOT NULL"}


@dataclass(frozen=True)
class NodeConstraint:
    label: str
    properties: tuple[str, ...]
    is_unique: bool
    is_required: bool


@dataclass(frozen=True)
class Definition:
    """One constraint or index."""

    kind: str
    name: str
    body: str
    """What it applies to and what it demands, as in `FOR (n:...) REQUIRE ...`."""
    options: str = ""

    @classmethod
    def parse(cls, statement: str) -> "Definition":
        # A manifest is only a file, and must not be a way to run any Cypher.
        if not (found := _STATEMENT.fullmatch(statement)):
            raise GPartError(f"this creates no constraint or index: {statement[:60]!r}")
        # Cypher 5 and 25 both take the shorter spelling.
        body = re.sub(r" IS (NODE|RELATIONSHIP) KEY$", " IS KEY", found["body"])
        return cls(found["kind"], _unquoted(found["name"]), body, found["options"] or "")

    @property
    def statement(self) -> str:
        """The `CREATE` statement as the server prints it, and as manifests and records store it."""
        return f"CREATE {self.kind} {_quoted(self.name)} IF NOT EXISTS {self.body}{self.options}"

    @property
    def create(self) -> str:
        """The `CREATE` statement to run, with the backslashes in names escaped."""
        return re.sub(_NAME, lambda name: cypher.quote(_unquoted(name[0])), self.statement)

    @property
    def drop(self) -> str:
        return f"DROP {self.kind.split()[-1]} {cypher.quote(self.name)} IF EXISTS"

    @property
    def is_constraint(self) -> bool:
        return self.kind == "CONSTRAINT"

    @property
    def on_nodes(self) -> NodeConstraint | None:
        if not (found := _NODE_CONSTRAINT.fullmatch(self.body)):
            return None
        return NodeConstraint(
            _unquoted(found["label"]),
            tuple(map(_unquoted, re.findall(_NAME, found["properties"]))),
            is_unique=found["rule"] in ("UNIQUE", "KEY"),
            is_required=found["rule"] in ("NOT NULL", "KEY"),
        )

    @property
    def uniqueness(self) -> NodeConstraint | None:
        return rule if (rule := self.on_nodes) and rule.is_unique else None

    def is_among(self, others: Iterable["Definition"]) -> bool:
        """Whether one of them has the same effect, under any name."""
        return any(map(self._has_the_effect_of, others))

    def _has_the_effect_of(self, other: "Definition") -> bool:
        # Each version of Neo4j lists options that the others lack.
        ours, theirs = (dict(_OPTION.findall(d.options)) for d in (self, other))
        agree = all(theirs.get(name, value) == value for name, value in ours.items())
        return (self.kind, self.body) == (other.kind, other.body) and agree


class SchemaChanges:
    """The difference between `held` and `wanted` definitions. Only `created` ones are dropped."""

    def __init__(
        self,
        created: Sequence[Definition],
        held: Sequence[Definition],
        wanted: Sequence[Definition],
    ) -> None:
        def is_in(definition: Definition, others: Sequence[Definition]) -> bool:
            return definition.is_among(d for d in others if d.name == definition.name)

        users = [d for d in held if not is_in(d, created)]
        self.wanted = wanted
        self.extra = [d for d in users if not d.is_among(wanted)]
        """The user's definitions, which stay although the export lacks them."""
        self.dropped = [d for d in held if is_in(d, created) and not is_in(d, wanted)]
        self.owned = [d for d in wanted if not d.is_among(users)]
        """The definitions that this load creates, unless they exist already."""
        self.claimed = [*self.dropped, *self.owned]
        """The definitions to record as gpart's while this load is unfinished."""
        self.clashing = sorted({d.name for d in self.owned} & {d.name for d in users})
        """The names that the export needs and the user has taken."""


def read(connection: Connection) -> tuple[list[Definition], dict[str, str]]:
    """The database's definitions, and the reason for each that no statement can create."""
    constraints = connection.read("SHOW CONSTRAINTS YIELD *")
    indexes = connection.read(
        "SHOW INDEXES YIELD * WHERE type <> 'LOOKUP' AND owningConstraint IS NULL"
    )
    return from_rows(map(dict, [*constraints, *indexes]))


def from_rows(listed: Iterable[Mapping[str, Any]]) -> tuple[list[Definition], dict[str, str]]:
    """Parse the rows of `SHOW CONSTRAINTS` and `SHOW INDEXES` into what `read` returns."""
    found, left_out = [], {}
    for row in listed:
        if row["createStatement"]:
            found.append(Definition.parse(row["createStatement"]))
        elif body := _constraint_body(row):
            found.append(Definition("CONSTRAINT", row["name"], body))
        else:
            left_out[row["name"]] = "only the source's graph type can declare this constraint"
    return found, left_out


def _constraint_body(row: Mapping[str, Any]) -> str | None:
    """Rebuild the body of a constraint that a graph type owns, if it can stand alone."""
    rule = next((rule for name, rule in _RULES.items() if row["type"].endswith(name)), None)
    if row["type"].endswith("PROPERTY_TYPE"):
        rule = f":: {row['propertyType']}"
    if rule is None:
        return None
    token = _quoted(row["labelsOrTypes"][0])
    variable, pattern = (
        ("n", f"(n:{token})") if row["entityType"] == "NODE" else ("r", f"()-[r:{token}]-()")
    )
    properties = ", ".join(f"{variable}.{_quoted(name)}" for name in row["properties"])
    return f"FOR {pattern} REQUIRE ({properties}) IS {rule}"


def key_indexes(
    keys: Iterable[tuple[str, str]], existing: Sequence[Definition]
) -> list[Definition]:
    """A range index for each pair of label and key property that has none among `existing`."""
    indexes = {d.body for d in existing if d.kind == "RANGE INDEX"}
    unique = {(rule.label, *rule.properties) for d in existing if (rule := d.uniqueness)}
    bodies = [
        f"FOR (n:{_quoted(label)}) ON (n.{_quoted(name)})" for label, name in {*keys} - unique
    ]
    return [
        Definition("RANGE INDEX", f"gpart_key_{zlib.crc32(body.encode()):08x}", body)
        for body in sorted({*bodies} - indexes)
    ]


def compatible_with_proxies(
    definitions: Iterable[Definition], proxy_keys: Collection[tuple[str, str]]
) -> tuple[list[Definition], dict[str, str]]:
    """The definitions that can hold on a shard, and the reason for each that cannot.

    A proxy of version 1 has only its key. `proxy_keys` pairs each label of a proxy with its key's
    property.
    """
    kept, left_out = [], {}
    for definition in definitions:
        rule = definition.on_nodes
        if not (
            rule
            and rule.is_required
            and any(label == rule.label and rule.properties != (key,) for label, key in proxy_keys)
        ):
            kept.append(definition)
            continue
        reason = f"proxies of {rule.label!r} hold only their key, so this constraint is"
        if rule.is_unique:
            body = definition.body.removesuffix("KEY") + "UNIQUE"
            kept.append(Definition(definition.kind, definition.name, body))
        left_out[definition.name] = reason + (
            " weakened to uniqueness" if rule.is_unique else " not created"
        )
    return kept, left_out


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _unquoted(text: str) -> str:
    return text[1:-1].replace("``", "`")
