"""The headers of `neo4j-admin`, Neptune and APOC, which give each column a role or a type."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.stores.files import declared_types
from gpart_neo4j.stores.files.tables import KEY

ID, START, END, TYPE, IGNORE = ":ID", ":START_ID", ":END_ID", ":TYPE", ":IGNORE"
ROLES = (ID, LABEL_COLUMN, START, END, TYPE, IGNORE)
GREMLIN_ROLES = {"~id": ID, "~label": LABEL_COLUMN, "~from": START, "~to": END}

_TYPE = re.compile(r"(?P<type>\w+) *(\((?P<group>[^()]*)\))?(?P<array>\[\])?")
_KEY_COLUMN = re.compile(r"(?i)~id|~from|[^:]*:(START_)?ID(\([^()]*\))?(\{[^{}]*\})?")
_OPTIONS = re.compile(r"\{([^{}]*)\}")
_OPTION = re.compile(r"""([\w-]+)\s*:\s*('[^']*'|"[^"]*"|[^,]*)""")


@dataclass(frozen=True)
class Field:
    """One column of a header, such as `born:int`, `code:ID(Airport){id-type:long}` or `~from`."""

    name: str
    role: str | None = None
    """One of `ROLES`, unless it is a property."""
    type: str | None = None
    is_array: bool = False
    space: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    has_escapes: bool = False

    @classmethod
    def parse(cls, text: str, where: str) -> "Field":
        if role := GREMLIN_ROLES.get(text):
            return cls("", role)
        pairs = _OPTION.findall(",".join(_OPTIONS.findall(text)))
        options = {key.lower(): value.strip("'\" ") for key, value in pairs}
        # Neptune writes a colon within a name as \:, and an id space may have one too.
        parts = re.fullmatch(r"(?s)(.*?)(?<!\\):([^:(]*(?:\(.*)?)", _OPTIONS.sub("", text))
        if not parts:
            return cls(text.replace("\\:", ":"), None if text else IGNORE)
        name, declared = parts[1].strip().replace("\\:", ":"), _TYPE.fullmatch(parts[2].strip())
        kind = declared["type"].lower() if declared else ""
        if declared and (role := f":{kind.upper()}") in ROLES:
            id_type = options.get("id-type", "").lower() or None
            found = cls(name, role, id_type, space=declared["group"] or None, options=options)
        elif declared and kind == "vector":
            found = cls(name, None, options.get("coordinatetype", "double").lower(), True)
        else:
            # Neptune's cardinality, as in String(set), changes nothing within one row.
            found = cls(name, None, kind, bool(declared and declared["array"]), None, options)
        if found.type is not None and found.type not in declared_types.CONVERSIONS:
            raise UsageError(
                f"{where} has the column {text!r}, whose type is not one of "
                f"{', '.join(declared_types.CONVERSIONS)}. If the colon belongs to its name, "
                "add :string."
            )
        if not found.name and not found.role:
            raise UsageError(f"{where} has the column {text!r}, which needs a name.")
        return found

    def convert(
        self, texts: pa.ChunkedArray, where: Callable[[int], str], array_delimiter: str = ";"
    ) -> pa.Array:
        """Give a column of text the declared type. A Parquet file's other columns keep theirs."""
        if texts.type not in (pa.string(), pa.large_string()):
            return texts
        item = declared_types.CONVERSIONS[self.type or "string"]
        if self.type == "datetime" and (zone := self.options.get("timezone")):
            item = partial(declared_types.datetimes, zone=zone)
        is_text = self.type in (None, "string", "char")

        def items(some: pa.Array) -> pa.Array:
            return item(some if is_text else declared_types.trimmed(some))

        def arrays(some: pa.Array) -> pa.Array:
            # Neptune writes a semicolon within an item as \;.
            hidden = pc.replace_substring(some, "\\;", "\0") if self.has_escapes else some
            return declared_types.lists_of(restored, pc.split_pattern(hidden, array_delimiter))

        def restored(some: pa.Array) -> pa.Array:
            return items(pc.replace_substring(some, "\0", ";") if self.has_escapes else some)

        expected = (
            f"of the type {self.type}{'[]' * self.is_array} that {self.name or self.role!r} has"
        )
        if self.is_array:
            expected += f". The `array_delimiter` is {array_delimiter!r}"
        return declared_types.convert(texts, arrays if self.is_array else items, expected, where)


@dataclass(frozen=True)
class Header:
    """The header of a file of nodes, or of relationships."""

    fields: Sequence[Field]
    is_gremlin: bool

    @classmethod
    def parse(cls, names: Sequence[str], where: str) -> "Header":
        fields = [Field.parse(name, where) for name in names]
        roles = Counter(own.role for own in fields)
        is_edges, is_gremlin = roles[START] or roles[END], bool({*names} & {*GREMLIN_ROLES})
        for role in (START, END) if is_edges else (ID,):
            if roles[role] != 1:
                raise UsageError(
                    f"{where} has {roles[role]} columns of {role} in its header, and needs one."
                    + " Join a key of several parts into one column." * (roles[role] > 1)
                )
        if is_edges:
            # Neptune gives each edge an id, and Gremlin calls an edge's type its label.
            meaning = {ID: IGNORE, LABEL_COLUMN: TYPE if is_gremlin else IGNORE}
        else:
            meaning = {TYPE: IGNORE}
        fields = [
            replace(own, name=name, role=meaning[own.role]) if own.role in meaning else own
            for name, own in zip(names, fields, strict=True)
        ]
        column_names([own for own in fields if own.role not in (LABEL_COLUMN, IGNORE)], where)
        return cls([replace(own, has_escapes=is_gremlin) for own in fields], is_gremlin)

    def __getitem__(self, role: str) -> Field:
        return next(own for own in self.fields if own.role == role)

    def has(self, role: str) -> bool:
        return any(own.role == role for own in self.fields)


def is_header(names: Sequence[str]) -> bool:
    """Whether a row names a node's id or a relationship's start."""
    return any(map(_KEY_COLUMN.fullmatch, names))


def column_names(fields: Sequence[Field], where: str) -> list[str]:
    """Each field's role, or else its name. No two may be alike."""
    names = [own.role or own.name for own in fields]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"{where} has two columns for {repeated[0]!r}. Remove or rename one.")
    return names


def free_key_name(properties: Collection[str]) -> str:
    """What to call a key that has no name of its own: `id`, or `_id` if a property has that."""
    name = KEY
    while name in properties:
        name = f"_{name}"
    return name
