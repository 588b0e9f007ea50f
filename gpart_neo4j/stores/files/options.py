"""The keys that say how to read a graph's files, where the files alone leave it open."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from gpart_neo4j.errors import UsageError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_SEPARATOR = re.compile(r'[^"\r\n\0]|[^"\w\s\0\\]{2,8}')


class FileOptions(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True, use_attribute_docstrings=True)

    format: (
        Literal[
            "mapping",
            "tables",
            "splits",
            "networkx",
            "edge-list",
            "neo4j-admin",
            "neptune",
            "apoc-csv",
            "apoc-json",
            "metis",
            "matrix-market",
            "graphml",
            "ogb",
        ]
        | None
    ) = None
    """Reads the files in this layout. By default, their names and first lines show it."""
    mapping: str | Path | dict[str, Any] | None = None
    """Reads a table for each label and relationship type, as this TOML or JSON file lists them.
    In Python it may be a dict."""
    encoding: str | None = None
    """Reads text files in this encoding, such as cp1252 or utf-16. The default is UTF-8."""
    separator: str | None = None
    """Splits lines into cells at this character or at signs such as ::, or at tab, or at space for
    any whitespace."""
    quotes: Literal["doubled", "backslash", "none"] | None = None
    """Reads a quote inside a quoted cell as doubled, which is the default, or as following a
    backslash. With none, quotes are plain text."""
    uneven_rows: Literal["skip", "fit", "join"] | None = None
    """Accepts rows with too few or too many cells: skip leaves them out, fit fills them up or cuts
    them off, and join takes a separator before a space as text."""
    header: bool | None = None
    """Says whether the first row of the edges names their columns."""
    columns: Sequence[str] | None = None
    """Names the edges' columns in order, such as source,target,weight."""
    source_column: str | None = None
    """Reads each relationship's start from this column."""
    target_column: str | None = None
    """Reads each relationship's end from this column."""
    type_column: str | None = None
    """Reads each relationship's type from this column."""
    bipartite: bool | None = None
    """Says whether sources and targets are different nodes even where their keys are equal, as
    user 1 and movie 1 are. If so, each end gets a label of its own."""
    id_column: str | None = None
    """Reads each node's key from this column of the table of nodes."""
    text_columns: Sequence[str] | None = None
    """Keeps these columns as text, even if they look like numbers, lists or dates."""
    array_delimiter: str | None = Field(default=None, min_length=1)
    """Splits the lists and labels of neo4j-admin's files at this text. The default is ;."""
    decimal: Literal["point", "comma"] | None = None
    """Reads numbers with this decimal mark, where 1.234 or 1,234 has two readings."""
    date_order: Literal["day-first", "month-first"] | None = None
    """Reads dates in this order, where 01/02/2024 has two readings."""

    @field_validator("encoding")
    @classmethod
    def _require_known(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise UsageError(f"`encoding` cannot be {encoding!r}: it is unknown.") from error
        return encoding

    @field_validator("separator")
    @classmethod
    def _require_separator(cls, given: str | None) -> str | None:
        separator = given and _SEPARATOR_NAMES.get(given, given)
        if separator is not None and not _SEPARATOR.fullmatch(separator):
            raise UsageError(
                f"`separator` cannot be {given!r}: give a character, signs like ::, tab or space."
            )
        return separator
