"""`--workload FILE`: queries, how often each runs, and sample parameters."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from gpart_neo4j.errors import UsageError
from gpart_neo4j.runtime.text_files import read_utf8

# A semicolon or two slashes inside a string, a quoted name or a comment are plain text.
_TOKEN = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|//.*|/\*[\s\S]*?\*/|[^\s;'"`/]+|[\s\S]"""
)
_FREQUENCY = re.compile(r"//\s*frequency\s*[:=]?\s*(.*)", re.IGNORECASE)
_PARAMETERS = re.compile(r"//\s*parameters\s*[:=]?\s*([\[{].*)", re.IGNORECASE)


@dataclass
class _Statement:
    """A query with the comments before it, in it, and after it on its last line."""

    tokens: list[str] = field(default_factory=list)
    has_query: bool = False
    comments: list[tuple[int, str]] = field(default_factory=list)
    """Each with the number of its line."""

    def values(self, pattern: re.Pattern[str]) -> list[tuple[int, str]]:
        """What the comments of one kind say, each with the number of its line."""
        found = ((line, pattern.match(comment)) for line, comment in self.comments)
        return [(line, match[1].strip()) for line, match in found if match]


def read(ctx: click.Context, param: click.Parameter, path: Path | None) -> Any:
    """Read a workload file: JSON, or Cypher with comments before each query or on its last line.

    These are `// frequency: 10` and any number of `// parameters: {"id": 42}`.
    """
    if path is None:
        return None
    text = read_utf8(path)
    if path.suffix.lower() == ".json":
        return _json(text, str(path))
    entries = []
    for statement in _statements(text):
        if statement.has_query:
            entries.append(_entry(statement, path))
        elif stray := statement.values(_FREQUENCY) + statement.values(_PARAMETERS):
            raise UsageError(
                f"{path}, line {stray[0][0]}: no query follows this comment. Put each comment "
                "before its query, or on the line of its semicolon."
            )
    return entries


def _statements(text: str) -> list[_Statement]:
    statements, line = [current := _Statement()], 1
    ended: _Statement | None = None  # The one whose semicolon is last on this line so far.
    for token in _TOKEN.findall(text):
        if token.startswith("//"):
            (ended or current).comments.append((line, token))
            if not ended and not _PARAMETERS.match(token):
                current.tokens.append(token)
        elif token == ";":
            ended, current = current, _Statement()
            statements.append(current)
        else:
            current.tokens.append(token)
            current.has_query |= not (token.isspace() or token.startswith("/*"))
            ended = None if current.has_query or "\n" in token else ended
        line += token.count("\n")
    return statements


def _entry(statement: _Statement, path: Path) -> dict[str, Any]:
    frequencies = statement.values(_FREQUENCY)
    if len(frequencies) > 1:
        (first, _), (second, _), *_ = frequencies
        raise UsageError(f"{path} gives one query two frequencies, on lines {first} and {second}.")
    entry: dict[str, Any] = {
        "query": "".join(statement.tokens).strip(),
        "frequency": frequencies[0][1] if frequencies else 1,
    }
    for line, text in statement.values(_PARAMETERS):
        calls = _json(text, f"{path}, line {line},")
        entry.setdefault("parameters", []).extend(calls if isinstance(calls, list) else [calls])
    return entry


def _json(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{where} has invalid JSON: {error}.") from error
