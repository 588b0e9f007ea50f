"""A knowledge graph's triples, in one edge list each for training, validation and test."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files import plain_keys
from gpart_neo4j.stores.files.layouts.edge_list import read_edges
from gpart_neo4j.stores.files.listing import entries, unread
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.plain_assembly import assemble_plain
from gpart_neo4j.stores.files.streams import plain_name
from gpart_neo4j.stores.files.tables import Tables

_SPLITS = {"train": "train", "valid": "val", "val": "val", "dev": "val", "test": "test"}
_PROPERTY = "split"


def matches(path: Path, options: FileOptions) -> bool:
    return "train" in _files(path).values()


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    """Read all the files as one graph. Each relationship's `split` says which it came from."""
    files, sheets = _files(path), []
    if not files or len({*files.values()}) < len(files):
        raise UsageError(f"{path} must have one file each such as train.txt, valid.txt, test.txt.")
    for file, split in files.items():
        edges = read_edges(file, options)
        # The first file shows whether there is a header, which a small one may leave open.
        options = options.model_copy(update={"columns": edges.sheet.table.column_names})
        if _PROPERTY not in edges.sheet.table.column_names:
            column = pa.repeat(split, len(edges.sheet.table))
            edges = replace(edges, sheet=edges.sheet.with_column(_PROPERTY, column))
        sheets.append(edges)
    return assemble_plain(*plain_keys.as_meant([], sheets), options, unread(path, files))


def _files(folder: Path) -> dict[Path, str]:
    return {
        file: split
        for stem, split in _SPLITS.items()
        for file in entries(folder)
        if re.fullmatch(rf"{stem}(\.(txt|tsv|csv|parquet))?", plain_name(file).name)
        and file.stat().st_size
    }
