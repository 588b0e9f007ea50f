"""`--output`: a row per node, as CSV or Parquet."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpart_neo4j.errors import UsageError
from gpart_neo4j.graph.outputs import EXPLANATION
from gpart_neo4j.runtime import atomic

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run. A plain negative number is harmless.
_FORMULA = re.compile(r"(?![-+][\d.]+\Z)(?:\s*[-+=@]|[\t\r])")
_json = json.JSONEncoder(ensure_ascii=False).encode


def option() -> click.Parameter:
    return click.Option(
        ["--output"],
        metavar="FILE",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Writes a row per node to this .csv or .parquet file.",
    )


def require_writable(path: Path, graphs: Sequence[Path]) -> None:
    atomic.require_writable(path, "output", (".csv", ".parquet"))
    is_table = path.stem.lower() in ("nodes", "edges")
    if is_table and path.resolve().parent in {folder.resolve() for folder in graphs}:
        raise UsageError(f"`output` would take the place of the graph's own {path.stem}.")


def write(nodes: "pd.DataFrame", path: Path) -> None:
    if EXPLANATION in nodes:  # Its values have mixed types, so both formats get JSON.
        nodes = nodes.assign(**{EXPLANATION: nodes[EXPLANATION].map(_json)})
    with atomic.replacing(path) as draft:
        if path.suffix.lower() == ".csv":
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
