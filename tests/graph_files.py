"""Writing small graph files, and reading them back in plain Python values."""

from gpart_neo4j.stores.files import layouts
from gpart_neo4j.stores.files.options import FileOptions


def read(path, text=None, **keys):
    if text is not None:
        path.write_bytes(text.encode())
    return layouts.read(path, FileOptions(**keys))


def folder(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(text.encode())
    return path


def edges_of(tables):
    """Each relationship as its two keys, its type if it has one, and its properties."""
    columns = [tables.keys[tables.source].tolist(), tables.keys[tables.target].tolist()]
    if tables.type_code is not None:
        columns.append([tables.type_names[code] for code in tables.type_code])
    return [*zip(*columns, *tables.edges.to_pydict().values(), strict=True)]


def nodes_of(tables):
    """Each node as its labels and the properties that it has."""
    return [
        (tables.label_sets[code], {k: v for k, v in row.items() if v is not None and k != ":LABEL"})
        for code, row in zip(tables.label_code, tables.nodes.to_pylist(), strict=True)
    ]
