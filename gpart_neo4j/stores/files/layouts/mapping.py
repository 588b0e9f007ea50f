"""A table for each label and for each relationship type, as a mapping lists them."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.stores.checks import require_known
from gpart_neo4j.stores.files import column_roles, mapped_ends, plain_keys
from gpart_neo4j.stores.files.assembly import assemble, joined
from gpart_neo4j.stores.files.delimited import cells
from gpart_neo4j.stores.files.first_row import FirstRow
from gpart_neo4j.stores.files.listing import entries, unread, visible_files
from gpart_neo4j.stores.files.mapping_keys import Entry, NodeEntry, RelationshipEntry, TableMapping
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import everything, read_sheet
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.tables import KEY, Tables

_FILE_NAME = re.compile(r"(?i)(.*[._-])?mapping\.(toml|json)")


def matches(path: Path, options: FileOptions) -> bool:
    is_toml = path.is_file() and path.suffix.lower() == ".toml"
    return options.mapping is not None or is_toml or bool(_mapping_files(path))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    mapping, own_files = _mapping(path, options)
    nodes, edges = list[NodeSheet](), list[EdgeSheet]()
    foreign_keys = [own.foreign_key for _, own in mapping.relationships if own.foreign_key]
    for label, entry in mapping.nodes:
        foreign = [column for holder, column in foreign_keys if holder == label]
        sheets = [_nodes(own, label, entry, foreign, wanted) for own in entry.paths(mapping.folder)]
        if entry.join:
            earlier = [own for own in nodes if own.space == label]
            nodes, sheets = [own for own in nodes if own.space != label], joined(earlier, sheets)
        nodes += sheets
    for kind, each in mapping.relationships:
        edges += [_edges(own, kind, each, nodes) for own in each.paths(mapping.folder)]
        edges += _from_foreign_key(kind, each, nodes)
    left_out = _unread(mapping.folder, [*mapping.paths(), *own_files])
    return assemble(*plain_keys.as_meant(nodes, edges), left_out, mapping.unlisted)


def files_of(path: Path, options: FileOptions) -> list[Path]:
    mapping, own_files = _mapping(path, options)
    return [*own_files, *(file for own in mapping.paths() for file in visible_files(own))]


def advice(folder: Path, tables: Sequence[Path]) -> str:
    """What to write for a folder of several tables that has no mapping."""
    names = column_roles.listed([own.relative_to(folder).as_posix() for own in tables])
    return (
        f"{folder} has {len(tables):,} files, but no edges.csv or edges.parquet: {names}. For an "
        "edge list, give its own path. For tables of nodes too, fill in a file like this one, and "
        "save it there as mapping.toml or name it with `mapping`. It has a line for each label "
        "and type, and a column is a name or a position from 1:\n\n"
        '[nodes]\nLabel = { file = "...", idColumn = 1 }\n\n[relationships]\nTYPE = { source = '
        '"Label", target = "Label", file = "...", sourceColumn = 1, targetColumn = 2 }'
    )


def _mapping_files(path: Path) -> list[Path]:
    return [
        own for own in entries(path) or [path] if own.is_file() and _FILE_NAME.fullmatch(own.name)
    ]


def _mapping(path: Path, options: FileOptions) -> tuple[TableMapping, list[Path]]:
    """The mapping, and the file that holds it, if any."""
    if options.mapping is not None and not path.is_dir():
        raise UsageError(f"with `mapping`, give the folder of the tables, and not {path}.")
    if isinstance(options.mapping, dict):
        return TableMapping.of(options.mapping, path, options), []
    if path.is_file():
        return TableMapping.of(path, path.parent, options), [path]
    files = [Path(options.mapping)] if options.mapping else _mapping_files(path)
    if len(files) != 1:
        raise UsageError(f"{path} has {len(files) or 'no'} mappings. Name one with `mapping`.")
    return TableMapping.of(files[0], path, options), files


def _nodes(
    path: Path, label: str, entry: NodeEntry, foreign: Sequence[str], wanted: Callable[[str], bool]
) -> NodeSheet:
    usual = [KEY, column_roles.folded(f"{label}id")]
    first = FirstRow.read(path, entry, lambda cells: _names_key(cells, entry, usual))
    names = _names(first, entry)
    key = column_roles.named(names, _by_position(entry.id_column, names), usual, str(path))
    if not key:
        raise UsageError(
            f"{path} starts with {column_roles.listed(first.rows[0])}. "
            f"Name the key of {label} with 'idColumn', or give its position from 1."
        )
    labelled_by = column_roles.named(names, _by_position(entry.label_column, names), (), str(path))
    foreign = [name for name in foreign if name in names]
    text = [*foreign, *(name for name in names if name in (labelled_by, LABEL_COLUMN))]
    sheet = first.confirmed_nodes(_sheet(first, entry, names, [key], text, wanted))
    for name in {*foreign} - {key}:
        sheet = _as_foreign_key(sheet, name)
    if labelled_by:
        if labelled_by != LABEL_COLUMN and LABEL_COLUMN in names:
            raise UsageError(
                f"{path} has labels in {LABEL_COLUMN!r}, so it takes no 'labelColumn'."
            )
        sheet = sheet.with_column(LABEL_COLUMN, _label_cells(sheet.table[labelled_by], entry))
    return NodeSheet(sheet, key, label, [label, *entry.labels])


def _edges(
    path: Path, kind: str, entry: RelationshipEntry, nodes: Sequence[NodeSheet]
) -> EdgeSheet:
    first = FirstRow.read(path, entry, lambda cells: mapped_ends.are_named(cells, entry, nodes))
    names = _names(first, entry)
    mapped_ends.require_no_contrary_name(names, entry, nodes, str(path))
    given = [_by_position(own, names) for own in (entry.source_column, entry.target_column)]
    named = mapped_ends.columns(names, given, entry, nodes)
    ends = column_roles.ends(names, named, str(path), first.sample(names))
    typed_by = column_roles.named(names, _by_position(entry.type_column, names), (), str(path))
    sheet = _sheet(first, entry, names, ends, [typed_by] if typed_by else [], everything)
    edges = first.confirmed_edges(
        EdgeSheet(sheet, *ends, typed_by, kind, entry.source, entry.target)
    )
    if not (named.source_column or named.target_column or column_roles.end_pairs(names, named)):
        mapped_ends.require_one_direction(edges, nodes)
    return edges


def _from_foreign_key(
    kind: str, entry: RelationshipEntry, nodes: Sequence[NodeSheet]
) -> Iterator[EdgeSheet]:
    """An edge for each node that has a value in the foreign key."""
    label, column = entry.foreign_key or (None, "")
    for own in (own for own in nodes if own.space == label):
        require_known([column], own.sheet.table.column_names, f"{own.sheet.name} has no column")
        ends = (column, own.key) if entry.source_column else (own.key, column)
        sheet = _filled_rows(own.sheet, column, ends)
        edges = EdgeSheet(sheet, *ends, None, kind, entry.source, entry.target)
        # A foreign key has gaps, so it may hold 1.0 for 1 where no other key does.
        yield from plain_keys.as_meant([], [edges])[1]


def _filled_rows(sheet: Sheet, column: str, kept: Sequence[str]) -> Sheet:
    rows = np.flatnonzero(~sheet.table[column].is_null(nan_is_null=True).to_numpy())
    table = sheet.table.select([*dict.fromkeys(kept)]).take(rows)
    return Sheet(table, sheet.name, lambda row: sheet.where(int(rows[row])))


def _names_key(cells: Sequence[str], entry: NodeEntry, usual: Collection[str]) -> bool:
    """Whether a row has the name of the nodes' key, in the key's place if that is known."""
    given, names = entry.id_column, entry.columns or ()
    given = next((old for old, new in entry.rename.items() if new == given), given)
    wanted = {*usual, *([column_roles.folded(given)] if given and not given.isdecimal() else [])}
    places = [at for at, name in enumerate(names) if column_roles.folded(name) in wanted]
    if given and given.isdecimal():
        places = [at for at in range(len(cells)) if str(at + 1) == given]
    elif not names:
        return given in cells if given else bool(wanted & {*map(column_roles.folded, cells)})
    return any(column_roles.folded(cells[at]) in wanted for at in places if at < len(cells))


def _names(first: FirstRow, entry: Entry) -> list[str]:
    """The columns' names, after `columns` and `rename`. With no header they are 1, 2 and so on."""
    cells = first.rows[0]
    numbers = [str(number) for number in range(1, len(cells) + 1)]
    names = [*(entry.columns or (cells if first.has_header else numbers))]
    # The two ends of a relationship within one label often have one name.
    if len(names) > 1 and names[0] == names[1]:
        names[1] += " (2)"
    renamed = {
        column_roles.named(names, _by_position(old, names), (), str(first.path)): new
        for old, new in entry.rename.items()
    }
    return [renamed.get(name, name) for name in names]


def _by_position(given: str | None, names: Sequence[str]) -> str | None:
    """The column that a number from 1 stands for, unless one has that name."""
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    return given if given is None or given in names else numbered.get(given, given)


def _sheet(
    first: FirstRow,
    entry: Entry,
    names: Sequence[str],
    keys: Collection[str],
    text: Collection[str],
    wanted: Callable[[str], bool],
) -> Sheet:
    sheet = read_sheet(
        first.path,
        entry,
        names=names,
        has_header=first.has_header,
        is_header=first.is_header,
        keys=keys,
        text=[*text, *entry.lists],
        wanted=wanted,
    )
    require_known([*text, *entry.lists], sheet.table.column_names, f"{first.path} has no column")
    for name, separator in entry.lists.items():
        sheet = sheet.with_column(name, _split(sheet, name, separator, entry))
    return sheet


def _split(sheet: Sheet, name: str, separator: str, options: FileOptions) -> pa.Array:
    """A column of lists, whose items have the type that all of them have."""
    if not separator or sheet.table[name].type not in (pa.string(), pa.large_string()):
        raise UsageError(f"{name!r} in {sheet.name} cannot be split at {separator!r}.")
    lists = pc.split_pattern(_without_missing(sheet, name).combine_chunks(), separator)
    texts, rows = pc.utf8_trim_whitespace(lists.flatten()), pc.list_parent_indices(lists)
    items = Sheet(pa.table({name: texts}), sheet.name, lambda at: sheet.where(rows[at].as_py()))
    typed = cells.typed(items, name, options).combine_chunks()
    # No stored list can have a gap, or hold other lists.
    is_plain = not (typed.null_count or pa.types.is_nested(typed.type))
    return pa.ListArray.from_arrays(
        lists.offsets, typed if is_plain else texts, mask=lists.is_null()
    )


def _without_missing(sheet: Sheet, name: str) -> pa.ChunkedArray:
    """A column of text, with no value where it has a word such as NULL."""
    written = sheet.table[name].cast(pa.string()).fill_null("")
    # To `typed`, a null is an NA, which is a value only among two-letter codes.
    text = sheet.with_column(name, pc.if_else(pc.equal(written, cells.NA), None, written))
    return cells.typed(text, name, FileOptions(text_columns=[name]))


def _as_foreign_key(sheet: Sheet, name: str) -> Sheet:
    if sheet.table[name].type != pa.string():
        return sheet
    return sheet.with_column(name, cells.as_keys(_without_missing(sheet, name).fill_null("")))


def _label_cells(values: pa.ChunkedArray, entry: NodeEntry) -> pa.ChunkedArray:
    if not entry.rename_labels or pa.types.is_nested(values.type):
        return values
    old, new = (pa.array(own) for own in zip(*entry.rename_labels.items(), strict=True))
    values = values.cast(pa.string())
    return pc.coalesce(new.take(pc.index_in(values, old)), values)


def _unread(folder: Path, read: Sequence[Path]) -> dict[str, str]:
    """What else the folder holds, and the subfolders from which tables were read."""
    used = {own for path in read for own in (path, *path.parents)}
    holders = sorted(own for own in used - {*read} if own == folder or folder in own.parents)
    return {name: why for own in holders for name, why in unread(own, used).items()}
