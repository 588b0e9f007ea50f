"""The files of a bulk load into Neo4j or Neptune, whose headers name roles and types."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph import LABEL_COLUMN
from gpart_neo4j.stores.files.admin_arguments import FILE_NAME, Arguments, FileGroup
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.delimited.cells import as_keys
from gpart_neo4j.stores.files.listing import unread, visible_files
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import first_rows, read_sheet, separator_of
from gpart_neo4j.stores.files.sheets import EdgeSheet, NodeSheet, Sheet
from gpart_neo4j.stores.files.signature import Signature
from gpart_neo4j.stores.files.streams import plain_name
from gpart_neo4j.stores.files.tables import Tables
from gpart_neo4j.stores.files.typed_header import (
    END,
    ID,
    IGNORE,
    START,
    TYPE,
    Header,
    free_key_name,
    is_header,
)

_TABLES = (".csv", ".tsv", ".psv", ".parquet")
_SIGNATURE = Signature(pattern=r'(.*[,;|\t])?"?(\w*:(START_)?ID|~id|~from)\b')
_FILES_SEARCHED = 8
_FILLER = re.compile(r"(part|data|rows)?\d*")


def matches(path: Path, options: FileOptions) -> bool:
    if (path / FILE_NAME).is_file():
        return True
    files = sorted(visible_files(path), key=lambda file: "header" not in file.name.lower())
    return any(_has_header(file, options) for file in files[:_FILES_SEARCHED])


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    if (path / FILE_NAME).is_file():
        arguments = Arguments.read(path / FILE_NAME, options)
    else:
        arguments = Arguments(_groups_by_name(path, options), options)
    if not arguments.groups:
        raise UsageError(f"{path} has no files whose header names :ID, :START_ID, ~id or ~from.")
    headers = [_header(group.paths[0], arguments.options) for group in arguments.groups]
    key = free_key_name({own.name for header in headers for own in header.fields if not own.role})
    id_types = {
        own[ID].space: own[ID].type or arguments.id_type for own in headers if not own.has(START)
    }
    nodes, edges = list[NodeSheet](), list[EdgeSheet]()
    for group, header in zip(arguments.groups, headers, strict=True):
        for sheet in _read_group(group, header, arguments.options, id_types):
            if header.has(START):
                edges.append(_edges(sheet, header, group.prefix))
            else:
                nodes.append(_nodes(sheet, header, group.prefix, key))
    read_files = {path / FILE_NAME, *(file for own in arguments.groups for file in own.paths)}
    return assemble(nodes, edges, unread(path, read_files) | arguments.left_out)


def _header(file: Path, options: FileOptions) -> Header:
    return Header.parse(next(iter(first_rows(file, options, is_header)), []), str(file))


def _has_header(file: Path, options: FileOptions) -> bool:
    """Whether a file begins with such a header. Neptune's files may have any name."""
    try:
        return is_header(next(iter(first_rows(file, options, is_header)), []))
    except UsageError:
        # Reading it will then say what is wrong, such as its encoding.
        return bool(_SIGNATURE.files(file))


def _groups_by_name(path: Path, options: FileOptions) -> list[FileGroup]:
    """Each file with a header, and after movies-header.csv, such as movies-part1.csv."""
    files = visible_files(path)
    groups = {file: [file] for file in files if _has_header(file, options)}
    by_words = {
        tuple(word for word in words if word not in ("header", "headers")): file
        for file in groups
        if {"header", "headers"} & {*(words := _words(file, path))}
    }
    for file in files:
        if file in groups or not file.stat().st_size:
            continue
        words = _words(file, path)
        while words not in by_words and words and _FILLER.fullmatch(words[-1]):
            words = words[:-1]
        if words in by_words:
            groups[by_words[words]].append(file)
        elif groups and plain_name(file).suffix in _TABLES:
            first_rows(file, options)  # If it cannot be read, that is the better message.
            raise UsageError(
                f"{file} has no header with :ID, :START_ID, ~id or ~from. If its header is in "
                f"another file, write --nodes=HEADER,{file.name} or --relationships=HEADER,"
                f"{file.name} in {path / FILE_NAME}, with the other files. Otherwise, move it away."
            )
    return [FileGroup(own) for own in groups.values()]


def _words(file: Path, folder: Path) -> tuple[str, ...]:
    parts = [*file.relative_to(folder).parts[:-1], plain_name(file).stem]
    return tuple(re.findall(r"[^\W_]+", " ".join(parts).lower()))


def _read_group(
    group: FileGroup,
    header: Header,
    options: FileOptions,
    id_types: Mapping[str | None, str | None],
) -> Iterator[Sheet]:
    """Each file's rows, with a column for each role and each property."""
    first = group.paths[0]
    positions = [str(position) for position in range(len(header.fields))]
    options = options.model_copy(update={"separator": separator_of(first, options, is_header)})
    for file in group.paths:
        sheet = read_sheet(
            file,
            options,
            names=positions,
            has_header=file == first,
            is_header=is_header if file == first else None,
            text=positions,
            verbatim=not header.is_gremlin,
        )
        yield _as_declared(sheet, header, options.array_delimiter or ";", id_types)


def _as_declared(
    sheet: Sheet, header: Header, array_delimiter: str, id_types: Mapping[str | None, str | None]
) -> Sheet:
    columns, labels = {}, []
    for field, texts in zip(header.fields, sheet.table.columns, strict=True):
        if field.role == IGNORE:
            if texts.null_count < len(texts):
                name = f"{field.name or 'a column'} in {Path(sheet.name).name}"
                sheet = sheet.noting(name, "by its header, it is not a property")
        elif field.role == LABEL_COLUMN:
            if texts.type == pa.string():
                texts = pc.replace_substring(texts, array_delimiter, ";")
            labels.append(texts)
        elif field.role in (ID, START, END):
            field = replace(field, type=field.type or id_types.get(field.space))
            columns[field.role] = (
                field.convert(texts, sheet.where) if field.type else as_keys(texts)
            )
        else:
            columns[field.role or field.name] = field.convert(texts, sheet.where, array_delimiter)
    if len(labels) > 1:
        labels = [pc.binary_join_element_wise(*labels, ";", null_handling="replace")]
    return replace(sheet, table=pa.table(columns | dict(zip([LABEL_COLUMN], labels, strict=False))))


def _nodes(sheet: Sheet, header: Header, prefix: str, unnamed_key: str) -> NodeSheet:
    key = header[ID]
    name = key.name if key.name and key.name not in sheet.table.column_names else unnamed_key
    # The option says which label the key belongs to, but gives it to no node.
    given = filter(None, prefix.split(":"))
    labels = sorted(given, key=lambda label: label != key.options.get("label"))
    if not labels and not header.has(LABEL_COLUMN):
        sheet = _noting_lack(sheet, "labels", "--nodes=LABEL")
    sheet = replace(sheet, table=sheet.table.rename_columns({ID: name}))
    return NodeSheet(sheet, name, key.space, labels)


def _edges(sheet: Sheet, header: Header, prefix: str) -> EdgeSheet:
    if not header.has(TYPE) and not prefix:
        sheet = _noting_lack(sheet, "type", "--relationships=TYPE")
    elif header.has(TYPE) and prefix:
        sheet = sheet.with_column(TYPE, sheet.table[TYPE].cast(pa.string()).fill_null(prefix))
    typed_by = TYPE if header.has(TYPE) else None
    spaces = header[START].space, header[END].space
    return EdgeSheet(sheet, START, END, typed_by, prefix or None, *spaces)


def _noting_lack(sheet: Sheet, what: str, option: str) -> Sheet:
    name = Path(sheet.name).name
    reason = f"its header has none. List the files in {FILE_NAME}, as in {option}={name}"
    return sheet.noting(f"the {what} of {name}", reason)
