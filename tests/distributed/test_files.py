"""Graphs in files, of which each rank reads a share."""

import gzip

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import UsageError
from gpart_neo4j.stores.files import layouts, on_ranks
from gpart_neo4j.stores.files.options import FileOptions
from gpart_neo4j.stores.files.sheet_reader import everything
from tests.ranks import on_threads

SOURCE, TARGET = np.random.default_rng(0).integers(40, size=(2, 300))
EDGES = pd.DataFrame({"source": SOURCE, "target": TARGET, "type": ["A"] * 290 + ["B"] * 10})
NODES = pd.DataFrame({"id": range(40)[::-1], "age": range(40), ":LABEL": ["X"] * 39 + ["Y"]})
CSV = EDGES.to_csv(index=False)
LINES = CSV.splitlines(keepends=True)
DIVISIBLE = {
    "csv": {"edges.csv": CSV, "nodes.csv": NODES.to_csv(index=False)},
    "parquet": {
        "edges.parquet": EDGES.to_parquet(row_group_size=70),
        "nodes.parquet": NODES.to_parquet(),
    },
    "gzip": {"edges.csv.gz": gzip.compress(CSV.replace("\n", "\r\n").encode())},
    "words": {"g.txt": "# a\n" + "".join(f"n{a}  n{b}\n" for a, b, _ in EDGES.to_numpy())},
    "parts": {f"part-{n}.csv": EDGES[60 * n :][:60].to_csv(index=False) for n in range(5)},
}
INDIVISIBLE = {
    "a total": {"edges.csv": CSV + "Total,,\n"},
    "a word among numbers": {"edges.csv": CSV + "x,1,A\n"},
    "a cell of two lines": {"edges.csv": CSV + '1,2,"two\nlines"\n'},
    "one row": {"edges.csv": "".join(LINES[:2])},
    "metis": {"g.graph": "3 2\n2\n1 3\n2\n"},
}


def written(folder, files):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def content(tables):
    """The nodes, and each edge with its place in the files."""
    nodes = {name: tables.node_values(name).to_pylist() for name in tables.nodes.column_names}
    rows = range(len(tables.source))
    types = [] if tables.type_code is None else np.array(tables.type_names)[tables.type_code]
    edges = [[*own] for own in (tables.source, tables.target, types, map(tables.where_edge, rows))]
    return (nodes, tables.label_sets, dict(tables.left_out)), edges


@pytest.mark.parametrize("name", [*DIVISIBLE, *INDIVISIBLE])
def test_the_shares_add_up_to_what_one_process_reads(tmp_path, monkeypatch, name):
    path = written(tmp_path, (DIVISIBLE | INDIVISIBLE)[name])
    nodes, edges = content(layouts.read(path, FileOptions()))
    if name in DIVISIBLE:
        monkeypatch.delattr(layouts, "read")
    shares = on_threads(lambda c: content(on_ranks.read(path, FileOptions(), everything, c)), 3)
    assert [own for own, _ in shares] == [nodes] * 3
    assert [[v for _, own in shares for v in own[at]] for at in range(4)] == edges
    assert max(len(own[0]) for _, own in shares) <= 0.4 * len(edges[0]) + 1


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"edges.csv": "1,99,A\n"}, "edges.csv, line 302: the 'target' 99 is no node's"),
        ({"nodes.csv": "39,1,X\n"}, "nodes.csv, line 2 and at .*nodes.csv, line 42"),
        ({"edges.csv": "1,2\n"}, "edges.csv, line 302 has 2 cells"),
    ],
)
def test_an_error_in_the_last_share_names_its_line(tmp_path, more, message):
    path = written(tmp_path, {k: v + more.get(k, "") for k, v in DIVISIBLE["csv"].items()})
    with pytest.raises(UsageError, match=message):
        on_threads(lambda comm: on_ranks.read(path, FileOptions(), everything, comm), 3)
