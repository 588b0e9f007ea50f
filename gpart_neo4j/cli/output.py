"""`--output`: a row per node or link, as CSV or Parquet, or a METIS partition file."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpart_neo4j.cli import metis_output
from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph.outputs import EMBEDDING, EXPLANATION
from gpart_neo4j.operations.config.base import Config
from gpart_neo4j.runtime import atomic
from gpart_neo4j.stores.base import Store

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run. A plain negative number is harmless.
_FORMULA = re.compile(r"(?![-+][\d.]+\Z)(?:\s*[-+=@]|[\t\r])")
_SUFFIXES = (".csv", ".parquet", ".part")
_json = json.JSONEncoder(ensure_ascii=False).encode


def option() -> click.Parameter:
    return click.Option(
        ["--output"],
        metavar="FILE",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Writes a row per node or link to this .csv or .parquet file, or for partition each "
        "node's part to a METIS .part file.",
    )


def require_writable(path: Path) -> None:
    suffixes = [path.suffix.lower()] if metis_output.is_named(path) else _SUFFIXES
    atomic.require_writable(path, "output", suffixes)


def require_suitable(path: Path, config: Config, store: Store, comm: Communicator) -> None:
    """Refuse a file that the graph is read from, or a format that cannot hold the answer."""
    from gpart_neo4j.stores.files.store import FileStore

    if isinstance(store, FileStore) and store.reads_file(path):
        raise UsageError(f"`output` would take the place of the graph's own {path.name}.")
    if metis_output.is_named(path):
        metis_output.require_line_per_node(config, store, comm)


def write(nodes: "pd.DataFrame", path: Path) -> None:
    if EXPLANATION in nodes:  # Its values have mixed types, so both formats get JSON.
        nodes = nodes.assign(**{EXPLANATION: nodes[EXPLANATION].map(_json)})
    if EMBEDDING in nodes:  # As text, an array would be cut short.
        nodes = nodes.assign(**{EMBEDDING: nodes[EMBEDDING].map(lambda own: own.tolist())})
    with atomic.replacing(path) as draft:
        if metis_output.is_named(path):
            metis_output.write(nodes, draft)
        elif path.suffix.lower() == ".csv":
            table = nodes.rename(columns=_escape_formula)
            for name in table.select_dtypes(exclude=["number", "bool"]):
                table[name] = (
                    table[name].astype(object).map(_escape_formula).where(table[name].notna())
                )
            table.to_csv(draft, index=False)
        else:
            nodes.apply(_one_type).to_parquet(draft, index=False)


def _escape_formula(value: Any) -> str:
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _one_type(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """A Parquet column has one plain type, so keys of other or mixed types become text."""
    if column.dtype != object:
        return column
    kinds = set(map(type, column.dropna()))
    plain = len(kinds) == 1 and kinds <= {int, float, bool, str, list}
    return column if plain else column.map(str, na_action="ignore")
