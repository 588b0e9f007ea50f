"""How many of an application's calls one shard answers, and what the shards store for that.

python -m benchmarks.workloads DATA [--studies short_reads two_hops]

Calls are scored by the marks that an export gives its nodes: a call needs a second shard if it
expands a node whose `gpartMissing` has that type and direction.
"""

from collections import defaultdict
from functools import cache

import numpy as np

from benchmarks import common, database, ldbc
from benchmarks.sharding import fresh
from gpart_neo4j import GPart
from gpart_neo4j.operations.config.weighting import CutKeys
from gpart_neo4j.operations.cuts.weights import cut_request
from gpart_neo4j.operations.shard.copying import describe_copies, lay_out
from gpart_neo4j.sharding.layout import Layout
from gpart_neo4j.stores.neo4j.driver import cypher
from gpart_neo4j.stores.neo4j.driver.connection import Connection
from gpart_neo4j.stores.neo4j.reach import Footprint, Hop, footprints, reach_of
from gpart_neo4j.stores.neo4j.store import Neo4jStore
from gpart_neo4j.stores.reader import materialize

SHARDS = 8
DIRECTIONS = {"out": [0], "in": [1], "both": [0, 1]}


def partitioned(driver, parts, options, **keys):
    """Partition, and read what an export would. Gives the graph, its ids and exports by limit."""
    gp, config = GPart(driver), CutKeys.parse(keys)
    gp.partition(
        parts=parts,
        write_property="part",
        random_seed=options.seed,
        quality=options.quality,
        **keys,
    )
    with Neo4jStore(Connection(driver)).open(cut_request(config, "part")) as snapshot:
        graph, ids = materialize(snapshot.reader), snapshot.reader.ids
    gp.remove_result("part")
    part = graph.properties["part"].astype(np.int32)

    @cache
    def export(limit):
        layout = lay_out(config, graph, part, limit)
        return layout, describe_copies(config, graph, layout, limit, {})[0]

    return graph, ids, export


def is_local(layout, ids, calls):
    """For each footprint, whether the home of its start node lacks none of its expansions."""
    names, home = (
        layout.graph.type_names,
        dict(zip(ids.tolist(), layout.part.tolist(), strict=True)),
    )
    missing = {
        (shard, int(ids[node]), names[code], is_incoming)
        for shard in range(layout.num_shards)
        for node, code, is_incoming in layout.missing(shard).tolist()
    }
    return np.array(
        [
            missing.isdisjoint(
                (home[call.start], node, name, is_incoming)
                for hop, nodes in call.expansions
                for node in nodes.tolist()
                for name in hop.types or names
                for is_incoming in DIRECTIONS[hop.direction]
            )
            for call in calls
        ]
    )


def storage(layout):
    """The nodes and relationships on all shards."""
    return sum(sum(held.counts.values()) for held in layout.shards)


def short_reads(options):
    """LDBC's seven short reads in 3 shards: the % of calls with new keys that one shard answers."""
    folder, rng = options.data / "ldbc-snb", np.random.default_rng(options.seed)
    queries = {name: text for name, text in ldbc.queries(folder).items() if "short" in name}
    workload = [
        {"query": q, "parameters": ldbc.calls(folder, q, 20, rng)} for q in queries.values()
    ]
    with database.holding(None) as driver:
        GPart(driver).import_graph(source=folder, mapping=ldbc.MAPPING)
        connection, unseen = Connection(driver), []
        for entry in workload:
            drawn = ldbc.calls(folder, entry["query"], 1000, rng)
            calls = [call for call in drawn if call not in entry["parameters"]]
            reach = reach_of(connection, entry["query"], calls[0])
            unseen.append(footprints(connection, reach, calls))
        for labels in (ldbc.REFERENCE_LABELS, None):
            _, ids, export = partitioned(
                driver, 3, options, workload=workload, replicate_labels=labels
            )
            for limit in (0, 0.25, 0.5):
                layout, result = export(limit)
                shares = [100 * is_local(layout, ids, calls).mean() for calls in unseen]
                homes = [
                    layout.part[np.searchsorted(ids, [c.start for c in own])] for own in unseen
                ]
                yield {
                    "replicateLabels": "reference data" if labels else "none",
                    "maxOverhead": float(limit),
                    "overhead": result["overhead"],
                    **dict(zip(queries, shares, strict=True)),
                    "all": np.mean(shares),
                    "estimated": 100 * result["local_call_share"],
                    "calls to the busiest shard": 100
                    * np.mean([np.bincount(h, minlength=3) / len(h) for h in homes], 0).max(),
                }


def two_hop_calls(outgoing, count, rng):
    """Triples of a start and two types: a random relationship, and one that goes on from it."""
    first = [
        (node, *step)
        for node, steps in outgoing.items()
        for step in steps
        if node != step[1] in outgoing
    ]
    return [
        (start, kind, outgoing[middle][rng.integers(len(outgoing[middle]))][0])
        for start, kind, middle in (first[i] for i in rng.integers(len(first), size=count))
    ]


def two_hops(options):
    """Calls of (start)-[:A]->()-[:B]->() that need a second of 8 shards, in % of 5,000 new ones."""
    for name in options.graphs or ["fb15k-237", "wn18rr"]:
        rng, outgoing, keys = np.random.default_rng(options.seed), defaultdict(list), {}
        with database.holding(options.data / name, options.keep) as driver:
            everything = (
                "MATCH (a)-[r]->(b) RETURN id(a), a.id, type(r) AS t, id(b) ORDER BY a.id, t, b.id"
            )
            for node, key, kind, other in driver.execute_query(everything).records:
                keys[node] = key
                outgoing[node].append((kind, other))
            seen, samples = two_hop_calls(outgoing, options.samples, rng), defaultdict(list)
            for start, *types in seen:
                samples[*map(cypher.quote, types)].append({"id": keys[start]})
            text = "MATCH (:Node {{id: $id}})-[:{}]->()-[:{}]->(end) RETURN end.id"
            workload = [
                {"query": text.format(*types), "frequency": len(calls), "parameters": calls}
                for types, calls in samples.items()
            ]
            graph, ids, export = partitioned(driver, SHARDS, options, workload=workload)
        known = set(seen)
        drawn = [call for call in two_hop_calls(outgoing, 50_000, rng) if call not in known][:5000]
        unseen = [
            Footprint(
                start,
                np.array([start]),
                [
                    (Hop((first,), "out"), np.array([start])),
                    (Hop((then,), "out"), np.array([n for t, n in outgoing[start] if t == first])),
                ],
            )
            for start, first, then in drawn
        ]
        nobody = np.zeros(graph.num_nodes, np.bool_)
        hashed = rng.integers(SHARDS, size=graph.num_nodes, dtype=np.int32)
        layouts = {
            "hash": Layout(graph, hashed, nobody, SHARDS),
            "METIS": Layout(graph, fresh(graph, SHARDS, "metis"), nobody, SHARDS),
        }
        limit = largest_limit(export, 1.1 * storage(layouts["METIS"]))
        layouts |= {f"gpart, maxOverhead {each:.3f}": export(each)[0] for each in (0.25, limit)}
        remote = {
            key: 100 - 100 * is_local(own, ids, unseen).mean() for key, own in layouts.items()
        }
        for key, layout in layouts.items():
            yield {
                "graph": name,
                "layout": key,
                "second shard": remote[key],
                "/ METIS's": remote[key] / remote["METIS"],
                "/ hash's": remote[key] / remote["hash"],
                "storage / METIS's": storage(layout) / storage(layouts["METIS"]),
                "storage / source": storage(layout) / (graph.num_nodes + graph.num_relationships),
            }


def largest_limit(export, max_storage):
    """A `maxOverhead` that just keeps the storage within the bound. No score is looked at."""
    low, high = 0, 2 * export(0)[1]["overhead"]
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (middle, high) if storage(export(middle)[0]) <= max_storage else (low, middle)
    return low


if __name__ == "__main__":
    parser = common.arguments(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quality", default="balanced", help="of the partition")
    parser.add_argument("--samples", type=int, default=5000, help="two-hop calls in the workload")
    database.add_option(parser)
    common.run_studies(parser, {study.__name__: study for study in (short_reads, two_hops)})
