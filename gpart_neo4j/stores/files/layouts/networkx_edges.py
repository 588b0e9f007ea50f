"""The edge list that NetworkX writes, with a dict of properties: `1 2 {'weight': 3}`."""

import ast
import re
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from gpart_neo4j.errors import UsageError
from gpart_neo4j.stores.files.assembly import assemble
from gpart_neo4j.stores.files.delimited.cells import LITERAL_FAULTS, as_keys
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.parquet import plain_columns
from gpart_neo4j.stores.files.sheets import EdgeSheet, Sheet
from gpart_neo4j.stores.files.streams import open_bytes, open_text
from gpart_neo4j.stores.files.tables import Tables

_ROW = r"\s*([^\s,]+)[ \t,]([^\s,]+)[ \t,](\{(?:'.*)?\})\s*"
# NumPy 2 prints a number as np.float64(0.5).
_SCALAR = re.compile(r"(?<=: )np\.(?:float|int)\d+\(([^()]*)\)")


def matches(path: Path, options: FileOptions) -> bool:
    if not path.is_file():
        return False
    with open_bytes(path) as file:
        return bool(re.fullmatch(_ROW.encode(), file.readline(2**16)))


def read(path: Path, options: FileOptions, wanted: Callable[[str], bool]) -> Tables:
    """NetworkX's own reader would merge parallel edges, and names no line in its errors."""
    lines, sources, targets, properties = [], [], [], []
    with open_text(path, options) as text:
        for number, line in enumerate(text, 1):
            if not line.strip():
                continue
            try:
                source, target, own = re.findall(rf"\A{_ROW}\Z", line)[0]
                properties.append({**ast.literal_eval(_SCALAR.sub(r"\1", own))})
            except (IndexError, *LITERAL_FAULTS) as error:
                raise UsageError(
                    f"{path}, line {number} is not two keys and a dict: {line.strip()[:60]!r}."
                ) from error
            lines.append(number)
            sources.append(source)
            targets.append(target)
    try:
        table = (
            pa.Table.from_struct_array(pa.array(properties)) if any(properties) else pa.table({})
        )
    except (pa.ArrowException, OverflowError) as error:
        raise UsageError(
            f"{path} has a property with values of different types: {error}"
        ) from error
    sheet = plain_columns(Sheet(table, str(path), lambda row: f"{path}, line {lines[row]}"))
    for name, keys in ((":START_ID", sources), (":END_ID", targets)):
        sheet = sheet.with_column(name, as_keys(pa.chunked_array([keys], pa.string())))
    return assemble([], [EdgeSheet(sheet, ":START_ID", ":END_ID")])
