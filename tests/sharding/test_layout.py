"""What each shard's files hold, against the definitions worked out one relationship at a time."""

import json
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpart_neo4j import GPartError
from gpart_neo4j.graph import Graph
from gpart_neo4j.graph.batches import Nodes, Relationships, label_text
from gpart_neo4j.graph.keys import KeyRules
from gpart_neo4j.graph.properties import Properties
from gpart_neo4j.sharding.archive import Archive, ArchiveWriter, write_manifest
from gpart_neo4j.sharding.hashes import node_hashes, relationship_hashes
from gpart_neo4j.sharding.layout import Copies, Layout
from gpart_neo4j.sharding.reassembly import Reassembly
from gpart_neo4j.sharding.splitting import Splitter

TYPES, RULES = ("b", "É", "A"), KeyRules.from_pairs([("", "n")])


def random_layout(seed):
    """With loops, parallel relationships, empty shards, replicas and copies, or with none."""
    rng = np.random.default_rng(seed)
    size, shards, links = rng.integers(1, [12, 6, 40]).tolist()
    source, target, code = rng.integers([size, size, 3], size=(links - 1, 3), dtype=np.int32).T
    labels = {"L": rng.random(size) < 0.3, "M": np.ones(size, np.bool_)}
    graph = Graph(size, source, target, type_names=TYPES, type_code=code, labels=labels)
    copies = Copies(
        rng.integers([shards, size], size=(seed % 4, 2)),
        rng.integers([shards, size, 3, 2], size=(seed % 5 * 2, 4)),
    )
    part = rng.integers(shards, size=size, dtype=np.int32)
    return Layout(graph, part, rng.random(size) < seed % 3 / 6, shards, copies)


def labels_of(graph, node):
    return [name for name, has in graph.labels.items() if has[node]]


def entities(graph):
    labels = pa.array(label_text(labels_of(graph, n)) for n in range(graph.num_nodes))
    maps = [{"n": n, "name": f"p{n}"} for n in range(graph.num_nodes)]
    nodes = Nodes.of(labels, Properties.from_maps(maps), RULES)
    properties = Properties.from_maps([{"r": r} for r in range(graph.num_relationships)])
    types = pa.array(TYPES).take(graph.type_code)
    return nodes, Relationships(
        nodes.keys[graph.source], types, nodes.keys[graph.target], properties
    )


def export(layout, folder, graph=None):
    graph, splitter = graph or layout.graph, Splitter(layout)
    nodes, relationships = entities(graph)
    with ExitStack() as files:
        writer = ArchiveWriter(folder, layout.num_shards, files)
        for rows in np.array_split(np.arange(len(nodes)), min(3, len(nodes))):
            for piece in splitter.nodes(nodes.take(rows)):
                writer.add(*piece)
        for rows in np.array_split(np.arange(len(relationships)), 2):
            ends = graph.source[rows], graph.target[rows]
            for piece in splitter.relationships(relationships.take(rows), *ends):
                writer.add(*piece)
    splitter.require_same_graph()
    shards = [held.counts for held in layout.shards]
    write_manifest(folder, {"format": "parquet", "keys": RULES.pairs, "shards": shards})
    return Archive.open(folder)


def stored(path):
    """Each row's labels and properties, read without gpart."""
    return [
        (
            json.loads(row.get("labels", "[]")),
            dict(row["integers"] + row["strings"] + row["stringLists"]),
        )
        for row in pq.read_table(path).to_pylist()
    ]


def expected_contents(layout, shard):
    graph, part, everywhere = layout.graph, layout.part.tolist(), layout.is_replica
    copied = {tuple(row[1:]) for row in layout.copies.expansions.tolist() if row[0] == shard}
    replicas = {n for s, n in layout.copies.nodes.tolist() if s == shard}
    replicas |= set(np.flatnonzero(everywhere).tolist())
    nodes = {n for n, home in enumerate(part) if home == shard} | replicas
    links, missing = [], {n: set() for n in range(graph.num_nodes)}
    for r, (a, b, code) in enumerate(zip(graph.source, graph.target, graph.type_code, strict=True)):
        is_at_home = any(part[n] == shard and not everywhere[n] for n in (a, b))
        if is_at_home or everywhere[[a, b]].all() or copied & {(a, code, 0), (b, code, 1)}:
            links.append(r)
            nodes |= {a, b}
        else:
            missing[a].add(f">{TYPES[code]}")
            missing[b].add(f"<{TYPES[code]}")
    found = []
    for n in sorted(nodes):
        labels, properties = labels_of(graph, n), {"n": n, "name": f"p{n}"}
        if part[n] != shard:
            labels.append("GPartReplica" if n in replicas else "GPartProxy")
            properties["gpartShard"] = part[n]
        if missing[n]:
            properties["gpartMissing"] = sorted(missing[n])
        found.append((sorted(labels), properties))
    return found, links


@pytest.mark.parametrize("seed", range(40))
def test_own_nodes_are_whole_and_every_node_says_exactly_what_it_lacks(seed, tmp_path):
    layout = random_layout(seed)
    graph, whole = layout.graph, Reassembly(export(layout, tmp_path))
    for shard, held in enumerate(layout.shards):
        nodes = stored(tmp_path / f"shard-{shard}" / "nodes.parquet")
        links = [p["r"] for _, p in stored(tmp_path / f"shard-{shard}" / "relationships.parquet")]
        assert (nodes, links) == expected_contents(layout, shard)
        is_own = (layout.part == shard) & ~layout.is_replica
        assert {*np.flatnonzero(is_own[graph.source] | is_own[graph.target])} <= {*links}
        counts = Counter(label for labels, _ in nodes for label in labels)
        own = len(nodes) - counts["GPartReplica"] - counts["GPartProxy"]
        assert [*held.counts.values()] == [
            own,
            counts["GPartReplica"],
            counts["GPartProxy"],
            len(links),
        ]
        complete = [name for name, has in graph.labels.items() if counts[name] == has.sum() > 0]
        assert layout.whole_labels()[shard] == complete
    nodes, relationships = entities(graph)
    assert whole.faults == []
    assert sorted(whole.node_hashes) == sorted(node_hashes(nodes))
    assert sorted(whole.relationship_hashes) == sorted(relationship_hashes(relationships))


@pytest.fixture
def path():
    """Nodes 0 to 3 in a row, cut between 1 and 2."""
    source, part = np.arange(3, dtype=np.int32), np.array([0, 0, 1, 1], np.int32)
    graph = Graph(4, source, source + 1, type_names=TYPES, type_code=0 * source)
    return Layout(graph, part, np.zeros(4, np.bool_), 2)


@pytest.mark.parametrize(
    ("file", "change", "fault"),
    [
        ("nodes", {"strings": [("name", "other")]}, "copies of nodes that differ"),
        ("nodes", {"integers": [("n", 1), ("gpartShard", 1)]}, "wrong home"),
        ("nodes", {"stringLists": []}, "gpartMissing is wrong"),
        ("nodes", None, "ends it lacks"),
        ("relationships", {"booleans": [("new", True)]}, "copies of relationships that differ"),
        ("relationships", None, "gpartMissing is wrong"),
    ],
)
def test_a_shard_that_disagrees_with_another_is_named(path, tmp_path, file, change, fault):
    archive, file = export(path, tmp_path), tmp_path / "shard-1" / f"{file}.parquet"
    table = pq.read_table(file)
    first, *rows = table.to_pylist()
    pq.write_table(
        pa.Table.from_pylist([first | change, *rows] if change else rows, table.schema), file
    )
    assert any(text.startswith("shard 1") and fault in text for text in Reassembly(archive).faults)


@pytest.mark.parametrize(
    "change",
    [
        {"target": np.array([1, 2, 0], np.int32)},
        {"type_code": np.array([0, 0, 1], np.int32)},
        {"labels": {"New": np.arange(4) == 2}},
    ],
)
def test_a_graph_that_changes_between_the_two_reads_is_refused(path, tmp_path, change):
    with pytest.raises(GPartError, match="changed during the export"):
        export(path, tmp_path, replace(path.graph, **change))
