"""What the first line of KONECT's edge lists says."""

import re
from pathlib import Path

from gpart_neo4j.stores.files.listing import visible_files
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.streams import open_bytes


def is_edge_list(path: Path) -> bool:
    """Whether this is the file of edges in one of KONECT's folders."""
    return path.name.startswith("out.") and path.is_file() and bool(_structure(path))


def with_sides(path: Path, options: FileOptions) -> FileOptions:
    """Set `bipartite` for a file whose two sides are each numbered from 1."""
    is_marked = options.bipartite is None and _structure(visible_files(path)[0]) == b"bip"
    return options.model_copy(update={"bipartite": True}) if is_marked else options


def _structure(path: Path) -> bytes | None:
    with open_bytes(path) as file:
        found = re.match(rb"% (sym|asym|bip) ", file.read(7))
    return found[1] if found else None
