"""Writing a result's HTML report to a file."""

from pathlib import Path

from gpart_neo4j.operations.core.results import Summary
from gpart_neo4j.runtime import atomic


def require_writable(path: Path) -> None:
    atomic.require_writable(path, "report", (".html", ".htm"))


def write(result: Summary, path: Path) -> None:
    with atomic.replacing(path) as draft:
        draft.write_text(result.to_html(), encoding="utf-8")
