"""`--workload FILE`: queries, how often each runs, and sample parameters."""

import json
import re
from itertools import chain
from pathlib import Path
from typing import Any

import click

# A semicolon inside a string, a quoted name or a comment does not end a query.
_QUERY = re.compile(
    r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|//.*|/\*[\s\S]*?\*/|[^;])+"""
)
_FREQUENCY = re.compile(r"//\s*frequency\s*[:=]?\s*(.*)", re.IGNORECASE)
_PARAMETERS = re.compile(
    r"^[ \t]*//\s*parameters\s*[:=]?\s*([\[{].*)\n?", re.IGNORECASE | re.MULTILINE
)


def read(ctx: click.Context, param: click.Parameter, path: Path | None) -> Any:
    """Read a workload file: JSON, or Cypher with comments before each query.

    These are `// frequency: 10` and any number of `// parameters: {"id": 42}`.
    """
    if path is None:
        return None
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            return json.loads(text)
        return [_entry(q.strip()) for q in _QUERY.findall(text) if re.sub("//.*", "", q).strip()]
    except ValueError as error:
        raise click.BadParameter(f"{path} is not UTF-8, or its JSON is invalid: {error}") from error


def _entry(text: str) -> dict[str, Any]:
    query = _PARAMETERS.sub("", text)
    entry = {
        "query": query,
        "frequency": found[1].strip() if (found := _FREQUENCY.search(query)) else 1,
    }
    if lines := [*map(json.loads, _PARAMETERS.findall(text))]:
        entry["parameters"] = [*chain(*(c if isinstance(c, list) else [c] for c in lines))]
    return entry
