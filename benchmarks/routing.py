"""LDBC's queries on three shards, against the same calls on the source.

python -m benchmarks.routing DATA [--calls 60] [--max-overhead 0.25]
"""

import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import common, database, ldbc
from gpart_neo4j import GPart, RefusedError, Shards
from gpart_neo4j.server import EmbeddedServer
from gpart_neo4j.stores.neo4j.driver.records import as_multiset

SAMPLES = 20


def deployed(source, folder, options, stack):
    """Three more servers, with the shards of a partition that is fitted to the short reads."""
    home, rng = Path(stack.enter_context(TemporaryDirectory())), np.random.default_rng(0)
    workload = [
        {"query": query, "parameters": ldbc.calls(folder, query, SAMPLES, rng)}
        for name, query in ldbc.queries(folder).items()
        if name.startswith("short")
    ]
    gp, uris = GPart(source), []
    gp.partition(
        parts=3, workload=workload, replicate_labels=ldbc.REFERENCE_LABELS, write_property="part"
    )
    gp.shard_export(home / "shards", partition_property="part", max_overhead=options.max_overhead)
    auth = EmbeddedServer.username, EmbeddedServer().password()
    for number in range(3):
        server = EmbeddedServer(home / str(number))
        server.folder.mkdir(parents=True)
        server.password_file.write_text(auth[1])
        uris.append(server.start().uri)
        stack.callback(server.stop)
    gp.shard_deploy(home / "shards", to=uris, auth=auth)
    return stack.enter_context(Shards.connect(uris, auth=auth)), workload


def compare(source, shards, query, calls):
    """Each call runs once on each side. The first half only warms the servers up."""
    wrong, refused, seconds = 0, 0, {True: [], False: []}
    for number, call in enumerate(calls):
        start = time.perf_counter()
        expected = source.execute_query(query, call, routing_="r", database_="neo4j")
        middle = time.perf_counter()
        try:
            answer = shards.execute_query(query, call)
        except RefusedError:
            refused += 1
            continue
        if number >= len(calls) // 2:
            seconds[answer.shard_count == 1].append((middle - start, time.perf_counter() - middle))
        # Row by row, since these queries fix their order.
        own, routed = ([as_multiset([row]) for row in each.records] for each in (expected, answer))
        wrong += own != routed
    row = {"calls": len(calls), "wrong": wrong, "refused": refused}
    row["one shard, %"] = 100 * len(seconds[True]) / sum(map(len, seconds.values()))
    row["source, ms"] = 1000 * median(own for own, _ in seconds[True] + seconds[False])
    for kind, pairs in [("one shard", seconds[True]), ("borrowing", seconds[False])]:
        own, routed = zip(*pairs, strict=True) if pairs else ((), ())
        row[f"{kind} / source"] = median(routed) / median(own) if pairs else ""
    return row


def main(options):
    folder, rng = options.data / "ldbc-snb", np.random.default_rng(1)
    with database.holding(None) as source, ExitStack() as stack:
        GPart(source).import_graph(source=folder, mapping=ldbc.MAPPING)
        shards, workload = deployed(source, folder, options, stack)
        sampled = {entry["query"]: entry["parameters"] for entry in workload}
        table = []
        for name, query in ldbc.queries(folder).items():
            count = options.calls * (10 if query in sampled else 1)
            drawn = ldbc.calls(folder, query, count, rng)
            unseen = [call for call in drawn if call not in sampled.get(query, ())]
            table.append({"query": name} | compare(source, shards, query, unseen))
    common.print_table(table)


if __name__ == "__main__":
    parser = common.arguments(__doc__)
    parser.add_argument(
        "--calls",
        type=int,
        default=60,
        help="of each complex read; ten times as many of each short one",
    )
    parser.add_argument("--max-overhead", type=float, default=0.25)
    main(parser.parse_args())
