"""`--workload FILE`: queries and how often each runs."""

import json
import re
from pathlib import Path
from typing import Any

import click

# A semicolon inside a string, a quoted name or a comment does not end a query.
_QUERY = re.compile(
    r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|//.*|/\*[\s\S]*?\*/|[^;])+"""
)
_FREQUENCY = re.compile(r"//\s*frequency\s*[:=]?\s*(.*)", re.IGNORECASE)


def read(ctx: click.Context, param: click.Parameter, path: Path | None) -> Any:
    """Read a workload file: JSON, or Cypher with a `// frequency: 10` before each query."""
    if path is None:
        return None
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            return json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"{path} is not UTF-8, or not JSON: {error}") from error
    queries = [q.strip() for q in _QUERY.findall(text) if re.sub("//.*", "", q).strip()]
    return [
        {
            "query": query,
            "frequency": found[1].strip() if (found := _FREQUENCY.search(query)) else 1,
        }
        for query in queries
    ]
