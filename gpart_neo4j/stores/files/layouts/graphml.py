"""GraphML, as NetworkX, igraph, Gephi, yEd, TinkerPop and APOC write it.

NetworkX's reader merges repeated nodes, invents missing ones and knows no line numbers, so this
one takes the elements straight from expat.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from xml.parsers import expat

import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.graph.columns import describe
from gpart_neo4j.stores.files import declared_types
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.delimited import cells
from gpart_neo4j.stores.files.exported_graph import joined_by_keys
from gpart_neo4j.stores.files.listing import unread
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheets import Sheet
from gpart_neo4j.stores.files.signature import Signature
from gpart_neo4j.stores.files.sparse_table import SparseTable
from gpart_neo4j.stores.files.streams import open_bytes, read_utf8
from gpart_neo4j.stores.files.tables import Tables
from gpart_neo4j.stores.files.typed_header import END, ID, START, TYPE

_SIGNATURE = Signature((".graphml",), r"(?s)\s*(<[?!].*)?<graphml")
_STRUCTURE = {"node": {"id": ID}, "edge": {"source": START, "target": END}}
_MAX_DEFAULT_CHARACTERS = 2**29
_CAPTIONS = ("NodeLabel", "EdgeLabel")
_CONVERSIONS: dict[str, declared_types.Conversion] = {
    "boolean": lambda texts: texts.cast(pa.bool_()),
    "int": declared_types.integers,
    "integer": declared_types.integers,
    "long": declared_types.integers,
    "float": declared_types.floats,
    "double": declared_types.floats,
}


@dataclass
class _Key:
    """The declaration of a property."""

    name: str
    type: str | None = None
    is_list: bool = False
    default: str | None = None


@dataclass
class _Element:
    """An element that is still open."""

    tag: str
    attributes: dict[str, str]
    line: int
    values: dict[str, str] = field(default_factory=dict)


@dataclass
class _Views:
    """The drawings of a yEd group, open and closed, of which the active one is shown."""

    depth: int
    active: str
    current: int = -1


def matches(path: Path, options: FileOptions) -> bool:
    return bool(_SIGNATURE.files(path))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    given, path = path, _SIGNATURE.file(path)
    document = _Document(path)
    document.parse(options)
    nodes, edges = document.sheet("node", options), document.sheet("edge", options)
    # In Gephi's and yEd's files, an edge's label is only a caption.
    names = edges.table.column_names
    if LABEL_COLUMN in nodes.table.column_names and "label" in names and TYPE not in names:
        edges = replace(edges, table=edges.table.rename_columns({"label": TYPE}))
    return assemble(*joined_by_keys(nodes, edges), document.left_out | unread(given, [path]))


class _Document:
    """Gathers nodes and edges, with their values as text, while expat reads the file."""

    def __init__(self, path: Path) -> None:
        self.left_out: dict[str, str] = {}
        self._path = path
        self._parser = expat.ParserCreate()
        self._keys: dict[tuple[str, str], _Key] = {}
        self._records = {kind: SparseTable(str(path)) for kind in _STRUCTURE}
        self._open: list[_Element] = []
        self._text: list[str] = []
        self._depth_in_value = 0
        self._captions: list[str] | None = None
        """The captions in the current value, if it holds elements, as yEd's drawings do."""
        self._has_graph = self._has_drawings = False
        self._views: _Views | None = None

    def parse(self, options: FileOptions) -> None:
        parser = self._parser = expat.ParserCreate("utf-8" if options.encoding else None)
        # A DTD's default attributes would multiply as entities do.
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._refuse_entity
        try:
            if options.encoding:
                parser.Parse(read_utf8(self._path, options), True)
            else:
                with open_bytes(self._path) as file:
                    parser.Parse(file.read(), True)
        except UsageError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise UsageError(
                f"{self._path} cannot be read as XML: {error}. "
                "If it is not in the encoding that it declares, give its `encoding`."
            ) from error

    def sheet(self, kind: str, options: FileOptions) -> Sheet:
        """The nodes or the edges, with each property in its declared type."""
        declared = defaultdict[str, list[_Key]](list)
        for (domain, _), key in self._keys.items():
            if domain in (kind, "all"):
                declared[key.name].append(key)
        if self._has_drawings:
            declared["caption"].append(_Key("caption", "string"))
        defaults = {k.name: k.default for own in declared.values() for k in own if k.default}
        sheet = self._records[kind].sheet(
            lambda name, values, where: pa.array(values, pa.string()),
            [*_STRUCTURE[kind].values(), *defaults],
        )
        if len(sheet.table) * sum(map(len, defaults.values())) > _MAX_DEFAULT_CHARACTERS:
            raise UsageError(f"{self._path} has defaults too long to give to each {kind}.")
        columns = {}
        for name, texts in zip(sheet.table.column_names, sheet.table.columns, strict=True):
            texts = texts.fill_null(defaults[name]) if name in defaults else texts
            if name in (ID, LABEL_COLUMN, START, END, TYPE):
                columns[name] = texts
            elif typed := [key for key in declared[name] if key.type]:
                columns[name] = _as_declared(texts.combine_chunks(), typed, sheet.where)
            else:
                # Unless it is asked to, APOC declares no types.
                columns[name] = cells.typed(
                    replace(sheet, table=pa.table({name: texts})), name, options
                )
        return replace(sheet, table=pa.table(columns))

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if not self._depth_in_value or tag in _CAPTIONS:
            self._text.clear()
        if self._depth_in_value:
            self._depth_in_value += 1
            self._captions = self._captions or []
            if tag == "Realizers":
                self._views = _Views(self._depth_in_value + 1, attributes.get("active", "0"))
            elif self._views and self._views.depth == self._depth_in_value:
                self._views.current += 1
            return
        parent = self._open[-1].tag if self._open else None
        if tag in ("data", "default") and parent:
            self._depth_in_value, self._captions = 1, None
        elif parent is None and tag != "graphml":
            raise self._error(f"begins with <{tag}>, so it is not GraphML")
        elif tag in ("hyperedge", "locator"):
            raise self._error(f"has a <{tag}>, which gpart cannot read")
        elif tag == "graph" and parent != "graphml":
            self.left_out["nested graphs"] = "their nodes are read, but not which node holds them"
        elif tag == "graph":
            if self._has_graph:
                raise self._error("begins a second graph. Save each in a file of its own")
            self._has_graph = True
        self._open.append(_Element(tag, attributes, self._parser.CurrentLineNumber))

    def _end(self, name: str) -> None:
        if self._depth_in_value > 1:
            self._depth_in_value -= 1
            is_shown = not self._views or self._views.active == str(self._views.current)
            if name.rpartition(":")[2] in _CAPTIONS and self._captions is not None and is_shown:
                self._captions += filter(None, ["".join(self._text).strip()])
                self._text.clear()
            return
        element = self._open.pop()
        if self._depth_in_value:
            self._depth_in_value, self._views = 0, None
            self._add_value(element, self._open[-1])
        elif element.tag in _STRUCTURE:
            self._add_record(element)
        elif element.tag == "key":
            own = element.attributes
            self._keys[own.get("for", "all"), own.get("id", "")] = _Key(
                own.get("attr.name") or own.get("yfiles.type") or own.get("id", ""),
                (own.get("attr.list") or own.get("attr.type", "")).lower(),
                "attr.list" in own,
                element.values.get("default"),
            )

    def _add_value(self, element: _Element, owner: _Element) -> None:
        text, key_id = "".join(self._text), element.attributes.get("key", element.tag)
        key = self._keys.get((owner.tag, key_id)) or self._keys.get(("all", key_id))
        name = key.name if key else key_id
        if self._captions is not None:
            self.left_out[name] = "it holds XML, of which only yEd's captions are read"
            self._has_drawings = True
            if self._captions:
                owner.values.setdefault("caption", "\n".join(self._captions))
        elif owner.tag == "key":
            owner.values[element.tag] = text
        elif owner.tag not in _STRUCTURE:
            if text.strip():
                self.left_out[name] = f"it belongs to the {owner.tag}, not to a node or an edge"
        elif owner.values.setdefault(name, text) != text:
            raise self._error(f"gives {name!r} a second value, {describe(text)}")

    def _add_record(self, element: _Element) -> None:
        attributes, values = element.attributes, element.values
        record = {}
        for attribute, column in _STRUCTURE[element.tag].items():
            if column in values or attribute not in attributes:
                raise self._error(f"has a <{element.tag}> without a {attribute!r} of its own")
            record[column] = attributes[attribute]
        # APOC writes labels as :A:B, and a type as `label`. TinkerPop has labelV and labelE.
        if element.tag == "node":
            if labels := attributes.get("labels") or values.get("labelV"):
                values.pop("labelV", None)
            if values.get("labels", "").startswith(":"):
                labels = f"{labels or ''}{values.pop('labels')}"
            if labels:
                record[LABEL_COLUMN] = labels.replace(":", ";")
        elif kind := attributes.get("label") or values.pop("labelE", None):
            record[TYPE] = kind
            if values.get("label") == kind:
                del values["label"]
        self._records[element.tag].add(record | values, element.line)

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self._error(f"has the XML entity {name!r}, and gpart expands none")

    def _error(self, problem: str) -> UsageError:
        return UsageError(f"{self._path}, line {self._parser.CurrentLineNumber} {problem}.")


def _as_declared(texts: pa.Array, keys: list[_Key], where: Callable[[int], str]) -> pa.Array:
    """NetworkX declares a name once for each type that it has."""
    key, kinds = keys[0], {_CONVERSIONS.get(own.type or "") for own in keys}
    if kinds == {declared_types.integers, declared_types.floats}:
        kinds = {declared_types.floats}
    conversion = kinds.pop() if len(kinds) == 1 else None
    if key.is_list:
        conversion = partial(_json_lists, conversion or declared_types.CONVERSIONS["string"])
    if not conversion:
        return texts
    expected = f"of the type {key.type}{'[]' * key.is_list} that {key.name!r} has"
    return declared_types.convert(declared_types.trimmed(texts), conversion, expected, where)


def _json_lists(conversion: declared_types.Conversion, texts: pa.Array) -> pa.Array:
    """APOC's lists."""

    def items(text: str) -> list[str]:
        if not isinstance(found := json.loads(text), list):
            raise ValueError(text)
        return [item if isinstance(item, str) else json.dumps(item) for item in found]

    lists = pa.array([text and items(text) for text in texts.to_pylist()], pa.list_(pa.string()))
    return declared_types.lists_of(conversion, lists)
