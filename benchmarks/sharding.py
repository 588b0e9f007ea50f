"""Keeping a partition current, and moving it into databases.

python -m benchmarks.sharding DATA [--studies growth resize sync_speed round_trip many_types]
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks import common, database
from gpart_neo4j import GPart
from gpart_neo4j.partitioning import methods, metrics
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.incremental import repartitioning
from gpart_neo4j.partitioning.problem import Problem

CHANGING = ["wn18rr", "cit-hepph", "ego-twitter"]
PARTS = 16


def fresh(graph, parts, method="auto"):
    plan = methods.PartitionOptions(method, device="cpu", threads=torch.get_num_threads())
    return methods.partition(graph, Goal(parts, 0.03, np.ones(graph.num_nodes)), plan).part


def updated(graph, old, parts, share):
    goal, budget = Goal(parts, 0.03, np.ones(graph.num_nodes)), int(share * (old >= 0).sum())
    problem = Problem.from_graph(graph, parts)
    part = repartitioning.repartition(problem, goal, old, PARTS, budget, "cpu", 1)
    ratio = metrics.edge_cut(graph, part) / metrics.edge_cut(graph, fresh(graph, parts))
    return part, ratio, repartitioning.count_moves(old, part).total() / (old >= 0).sum()


def growth(options):
    """Ten steps that each add a random 1% of the nodes, and in the second case also delete 1%."""
    for name in options.graphs or CHANGING:
        whole = common.load_graph(options.data / name)
        arrival = np.random.default_rng(0).random(whole.num_nodes)
        for deleting in (False, True):
            present, part = arrival < 0.9, np.full(whole.num_nodes, -1, np.int32)
            part[present] = fresh(whole.subgraph(present), PARTS)
            ratios, shares = [], []
            for step in range(1, 11):
                present = (arrival < 0.9 + step / 100) & (arrival >= deleting * step / 100)
                part[present], ratio, share = updated(
                    whole.subgraph(present), part[present], PARTS, 0.02
                )
                ratios.append(ratio), shares.append(share)
            yield {
                "graph": name,
                "deletions": "yes" if deleting else "no",
                "cut / fresh, mean": np.mean(ratios),
                "at the end": ratios[-1],
                "most moved, %": 100 * max(shares),
            }


def resize(options):
    """16 parts to 17. An even 17th part takes 5.9% of the nodes."""
    for name in options.graphs or [*CHANGING, "mdual"]:
        graph = common.load_graph(options.data / name)
        _, ratio, share = updated(graph, fresh(graph, PARTS), PARTS + 1, 2 / (PARTS + 1))
        yield {"graph": name, "cut / fresh": ratio, "moved, %": 100 * share}


def sync_speed(options):
    """Seconds, when 1% of the nodes have no part yet, beside a partition into a new property."""
    for name in options.graphs or ["ego-twitter", "road-fla"]:
        with database.holding(options.data / name, options.keep) as driver:
            gp, times = GPart(driver), []
            for _ in range(2):  # The first round warms up.
                whole = common.timed(
                    lambda gp=gp: gp.partition(parts=PARTS, write_property="part")
                )[1]
                driver.execute_query("MATCH (n:Node) WHERE rand() < 0.01 REMOVE n.part")
                times = [whole, common.timed(gp.sync)[1]]
                gp.remove_result("part")
            yield {
                "graph": name,
                "partition": times[0],
                "sync": times[1],
                "times faster": times[0] / times[1],
            }


def command(*words):
    run = common.gpart(*words)
    step = " ".join(word for word in words if isinstance(word, str))
    return {"step": step, "seconds": run.seconds, "peak MB": run.peak // 10**6}


def round_trip(options):
    """Eight shards. Between the two exports 1% of the nodes are edited. Shard 0 is then loaded."""
    (name,) = options.graphs or ["road-fla"]
    with TemporaryDirectory() as temporary:
        old, new = Path(temporary) / "old", Path(temporary) / "new"
        with database.holding(options.data / name, options.keep) as driver:
            GPart(driver).partition(parts=8, write_property="part")
            yield command("shard", "export", old, "--partition-property", "part")
            yield command("shard", "verify", old)
            driver.execute_query("MATCH (n:Node) WHERE n.id % 100 = 0 SET n.edited = true")
            command("shard", "export", new, "--partition-property", "part")
            driver.execute_query("MATCH (n:Node {edited: true}) REMOVE n.edited")
            GPart(driver).remove_result("part")
        with database.holding(None):
            yield command("shard", "load", old, "--shard", "0")
            yield command("shard", "load", new, "--shard", "0", "--update")
            yield command("shard", "verify", new, "--shard", "0")


def many_types(options):
    """Seconds to load 50,000 nodes and 200,000 random relationships, on a server that is warm."""
    clear = [
        "MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS",
        "MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS OF 20000 ROWS",
        "DROP CONSTRAINT by_id IF EXISTS",
    ]
    ends = np.random.default_rng(0).integers(50_000, size=(200_000, 2)).tolist()
    with TemporaryDirectory() as temporary:
        folders = {types: Path(temporary) / str(types) for types in (1, 300)}
        with database.holding(None) as driver, driver.session() as session:
            for types, folder in folders.items():
                for query in [
                    *clear,
                    "CREATE CONSTRAINT by_id FOR (n:Node) REQUIRE n.id IS UNIQUE",
                    "UNWIND range(0, 49999) AS i CREATE (:Node {id: i, part: 0})",
                    "UNWIND range(0, size($ends) - 1) AS i"
                    " MATCH (a:Node {id: $ends[i][0]}), (b:Node {id: $ends[i][1]})"
                    " CREATE (a)-[:$('T' + i % $types)]->(b)",
                ]:
                    session.run(query, ends=ends, types=types).consume()
                GPart(driver).shard_export(folder=folder, partition_property="part")
        # Another server, which has to create the types too.
        with database.holding(None) as driver, driver.session() as session:
            seconds = {}
            for types in (1, 1, 300):  # The first round warms up.
                for query in clear:
                    session.run(query).consume()
                load = partial(GPart(driver).shard_load, folder=folders[types], shard=0)
                seconds[types] = common.timed(load)[1]
    yield {"1 type": seconds[1], "300 types": seconds[300], "ratio": seconds[300] / seconds[1]}


STUDIES = {s.__name__: s for s in (growth, resize, sync_speed, round_trip, many_types)}

if __name__ == "__main__":
    parser = common.arguments(__doc__)
    database.add_option(parser)
    common.run_studies(parser, STUDIES)
