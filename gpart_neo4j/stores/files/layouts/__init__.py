"""The ways in which a graph can be laid out in files, and the choice among them."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files import archives
from gpart_neo4j.stores.files.layouts import mapping
from gpart_neo4j.stores.files.listing import entries, visible_files
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.plain_assembly import PlainSheets
from gpart_neo4j.stores.files.shares import IndivisibleError, RowShare
from gpart_neo4j.stores.files.sheet_reader import everything
from gpart_neo4j.stores.files.tables import Tables

LAYOUTS = {
    "mapping": "mapping",
    "ogb": "ogb",
    "apoc-csv": "apoc_csv",
    "neo4j-admin": "bulk_csv",
    "neptune": "bulk_csv",
    "tables": "folder",
    "splits": "splits",
    "matrix-market": "matrix_market",
    "graphml": "graphml",
    "metis": "metis",
    "apoc-json": "apoc_json",
    "networkx": "networkx_edges",
    "edge-list": "edge_list",
}
"""The module for each value of the key `format`. The first that matches reads the files."""


class Layout(Protocol):
    """What each module of this package defines."""

    def matches(self, path: Path, options: FileOptions) -> bool:
        """Whether the names or the first lines of a file or folder show this layout."""

    def read(self, path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
        """Read the graph. A node property that is not `wanted` may come back empty."""


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool] = everything) -> Tables:
    """Read the graph in a file or folder."""
    if path.is_file() and archives.is_archive(path):
        return archives.read_archive(path, lambda folder: read(_inside(folder), options, wanted))
    layout, path = _found(path, options)
    return layout.read(path, options, wanted)


def read_sheets(
    path: Path, options: FileOptions, wanted: Callable[[str], bool], share: RowShare
) -> PlainSheets:
    """Read a share of each table's rows, if the layout's module has a function of this name."""
    if not archives.is_archive(path):
        layout, path = _found(path, options)
        if reader := getattr(layout, "read_sheets", None):
            return cast("PlainSheets", reader(path, options, wanted, share))
    raise IndivisibleError(f"{path} can only be read whole.")


def _found(path: Path, options: FileOptions) -> tuple[Layout, Path]:
    """The layout of a file or folder, and the path that it reads."""
    if not (path.is_file() or path.is_dir()):
        raise UsageError(f"there is no file or folder at {path}.")
    if options.format:
        return _layout(options.format), path
    for candidate in dict.fromkeys([path, _inside(path)]):
        for layout in map(_layout, LAYOUTS):
            if layout.matches(candidate, options):
                return layout, candidate
    if len(tables := visible_files(path)) > 1:
        raise UsageError(mapping.advice(path, tables))
    raise UsageError(
        f"{path} has no table of edges, such as edges.csv or edges.parquet. "
        "Give the path of the graph's file."
    )


def files_of(path: Path, options: FileOptions) -> list[Path]:
    """Every file on which the graph at `path` may depend."""
    is_mapped = options.format == "mapping" or mapping.matches(path, options)
    if is_mapped and not archives.is_archive(path):
        return mapping.files_of(path, options)
    return visible_files(path)


def would_read(path: Path, file: Path) -> bool:
    """Whether `file` is the graph at `path`, or has the name of one of its tables."""
    from gpart_neo4j.stores.files.layouts.folder import is_table

    return file in (path, _inside(path)) or (file.parent == path and is_table(file))


def _inside(path: Path) -> Path:
    """What a folder holds if that is one file or folder, and otherwise the folder itself."""
    found = entries(path)
    return found[0] if len(found) == 1 and not archives.is_archive(found[0]) else path


def _layout(name: str) -> Layout:
    return cast("Layout", import_module(f"{__name__}.{LAYOUTS[name]}"))
