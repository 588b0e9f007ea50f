"""What a mapping says: which files hold the nodes of each label, and the edges of each type."""

import json
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from gpart_neo4j.errors import UsageError, nearest, unknown_name
from gpart_neo4j.graph.columns import describe
from gpart_neo4j.stores.files.options import FileOptions

_SECTIONS = ("nodes", "relationships")
_NOT_IN_A_MAPPING = ("format", "mapping", "bipartite")


class Entry(FileOptions):
    """How to read one table. It may have any key that reads files."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    file: str | Sequence[str] = ()
    """Paths or glob patterns, from the graph's folder."""
    rename: Mapping[str, str] = {}
    """New names for columns. The other keys go by the new names."""
    lists: Mapping[str, str] = {}
    """For each column of lists, what stands between the items."""

    @classmethod
    def parse(cls, given: object, defaults: Mapping[str, Any], place: str) -> Self:
        """Validate keys that are spelt as in Python or as in Cypher."""
        spelt = {own: name for name in cls.model_fields for own in (name, to_camel(name))}
        keys = dict(defaults)
        for key, value in _table(given, place).items():
            if key not in spelt or key in _NOT_IN_A_MAPPING:
                raise unknown_name(
                    f"{place} cannot have the key", key, map(to_camel, spelt.values())
                )
            keys[spelt[key]] = value
        try:
            return cls.model_validate(keys)
        except ValidationError as error:
            fault = error.errors()[0]
        key, reason = to_camel(str(fault["loc"][0])), fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            raise UsageError(f"{place} needs the key {key!r}.")
        raise UsageError(
            f"{place} has {describe(fault['input'])} in {key!r}. {reason.rstrip('.')}."
        )

    def paths(self, folder: Path) -> list[Path]:
        found = list[Path]()
        for pattern in [self.file] if isinstance(self.file, str) else self.file:
            if not pattern or "\0" in pattern:
                raise UsageError(f"the mapping has {pattern!r} for the name of a file.")
            is_literal = (folder / pattern).exists()
            names = [pattern] if is_literal else sorted(glob(pattern, root_dir=folder))  # noqa: PTH207  # It takes absolute patterns too.
            if not names:
                known = [own.name for own in (folder / pattern).parent.glob("*")]
                raise unknown_name(f"{folder} has no file", pattern, known)
            found += [folder / name for name in names]
        return [*dict.fromkeys(found)]


class NodeEntry(Entry):
    """With no keys at all, its nodes are the relationships' ends that occur."""

    join: bool = False
    """Adds its columns to the nodes of the label's earlier entries, by their key."""
    labels: Sequence[str] = ()
    """More labels for all of its nodes."""
    label_column: str | None = None
    """The column that holds more labels for each node."""
    rename_labels: Mapping[str, str] = {}
    """New names for the labels in `label_column`."""


class RelationshipEntry(Entry):
    """With no `file`, it is a foreign key: a column in the table of one of its two labels."""

    source: str
    target: str
    """The labels of its ends, among those of the mapping's nodes."""

    @property
    def foreign_key(self) -> tuple[str, str] | None:
        """The label whose table has the foreign key, and its column."""
        if self.file:
            return None
        if self.source_column:
            return self.target, self.source_column
        return self.source, self.target_column or ""


@dataclass(frozen=True)
class TableMapping:
    folder: Path
    nodes: Sequence[tuple[str, NodeEntry]]
    relationships: Sequence[tuple[str, RelationshipEntry]]
    """Each entry comes with its label or its type."""

    @classmethod
    def of(cls, given: Path | Mapping[str, Any], folder: Path, options: FileOptions) -> Self:
        """Check a mapping. Its top-level keys, and below them `options`, hold for every table."""
        name = str(given) if isinstance(given, Path) else "the mapping"
        content = _table(_load(given) if isinstance(given, Path) else given, name)
        if not content.get("nodes"):
            raise UsageError(f"{name} needs 'nodes', with an entry for each label.")
        shared = {key: value for key, value in content.items() if key not in _SECTIONS}
        for key in shared:
            if nearest(key, _SECTIONS):
                raise unknown_name(f"{name} cannot have the key", key, _SECTIONS)
        inherited = options.model_dump(include={*FileOptions.model_fields} - {*_NOT_IN_A_MAPPING})
        defaults = dict(Entry.parse(shared, inherited, name))

        nodes = list[tuple[str, NodeEntry]]()
        for label, own in _entries(content["nodes"], f"'nodes' in {name}"):
            place = f"nodes.{label} in {name}"
            node = NodeEntry.parse(own, defaults, place)
            _require_table(node, bool(own), [one for same, one in nodes if same == label], place)
            nodes.append((label, node))
        relationships = []
        for kind, own in _entries(content.get("relationships", {}), f"'relationships' in {name}"):
            place = f"relationships.{kind} in {name}"
            entry = RelationshipEntry.parse(
                own, defaults if "file" in _table(own, place) else {}, place
            )
            _require_ends(entry, [label for label, _ in nodes], place)
            relationships.append((kind, entry))
        mapping = cls(folder, nodes, relationships)
        ends = {label for _, own in relationships for label in (own.source, own.target)}
        holders = {own.foreign_key[0] for _, own in relationships if own.foreign_key}
        for label in mapping.unlisted:
            if label in holders or label not in ends:
                raise UsageError(f"nodes.{label} in {name} needs the key 'file'.")
        return mapping

    @property
    def unlisted(self) -> list[str]:
        """The labels that have no table."""
        return [label for label, entry in self.nodes if not entry.file]

    def paths(self) -> list[Path]:
        """Every table that it names."""
        entries = [entry for _, entry in (*self.nodes, *self.relationships)]
        return [path for entry in entries for path in entry.paths(self.folder)]


def _load(path: Path) -> object:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for name, count in Counter(name for name, _ in pairs).items():
            if count > 1:
                raise ValueError(f"{name!r} occurs twice. Give it a list of entries")
        return dict(pairs)

    try:
        text = path.read_text("utf-8-sig")
        is_json = path.suffix.lower() == ".json"
        return json.loads(text, object_pairs_hook=unique) if is_json else tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a readable mapping: {error}.") from error


def _table(given: object, place: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not all(isinstance(key, str) and key for key in given):
        raise UsageError(f"{place} must have names with values, and not {describe(given)}.")
    return given


def _entries(section: object, place: str) -> list[tuple[str, object]]:
    """Each name with each of its entries, of which it may have a list."""
    return [
        (name, entry)
        for name, own in _table(section, place).items()
        for entry in (own if isinstance(own, list) and own else [own])
    ]


def _require_table(
    entry: NodeEntry, has_keys: bool, earlier: Sequence[NodeEntry], place: str
) -> None:
    if (has_keys or earlier) and not all(own.file for own in (entry, *earlier)):
        raise UsageError(
            f"{place} needs the key 'file'. A label with no table has one entry, which is {{}}."
        )
    if entry.join and not earlier:
        raise UsageError(f"{place} has 'join', so it must follow the entry that lists the nodes.")
    if entry.join and entry.labels:
        raise UsageError(f"{place} has 'join', so its 'labels' belong in the entry before it.")


def _require_ends(entry: RelationshipEntry, labels: Sequence[str], place: str) -> None:
    for label in (entry.source, entry.target):
        if label not in labels:
            raise unknown_name(f"{place} needs an entry among 'nodes' for", label, labels)
    given = entry.model_fields_set - {"source", "target"}
    if not entry.file and given not in ({"source_column"}, {"target_column"}):
        raise UsageError(
            f"{place} needs a 'file'. For a foreign key it has only one more key: 'targetColumn' "
            f"for a column of {entry.source}, or 'sourceColumn' for one of {entry.target}."
        )
