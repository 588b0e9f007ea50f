"""CALL gpart.* against GDS, the cost of a small call and of a stream, and jobs under fire.

python -m benchmarks.cypher DATA [--studies versus_gds streams small_call under_fire]
"""

import random
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd
from neo4j.exceptions import DriverError

from benchmarks import common, database, gds
from benchmarks.end_to_end import WARM_UP_SECONDS, rounds
from gpart_neo4j import GPart
from gpart_neo4j.server import EmbeddedServer

KEYS = "parts: 16, quality: 'fast'"
WRITE = f"CALL gpart.partition.write({{{KEYS}, writeProperty: $name}})"
STREAM = f"CALL gpart.partition.stream({{{KEYS}}}) YIELD nodeId, partitionId"


def warm_median(action, times):
    return median([common.timed(action)[1] for _ in range(times + 1)][1:])


def ring(folder):
    """100 nodes."""
    folder = Path(folder) / "ring"
    folder.mkdir()
    pd.DataFrame({"id": range(100)}).to_parquet(folder / "nodes.parquet")
    edges = pd.DataFrame({"source": range(100), "target": [*range(1, 100), 0]})
    edges.to_parquet(folder / "edges.parquet")
    return folder


@contextmanager
def serving(options, name):
    """A driver for a graph, on a server that has GDS and a worker."""
    with database.holding(options.data / name, options.keep, gds.install, restore=False) as driver:
        EmbeddedServer().worker.start([])
        yield driver


def seconds_of(driver, query, **parameters):
    with driver.session() as session:
        return common.timed(lambda: sum(1 for _ in session.run(query, parameters)))[1]


def in_python(driver, name, seed):
    gp = GPart(driver)
    _, seconds = common.timed(lambda: gp.partition(parts=16, quality="fast", write_property=name))
    gp.remove_result(name)
    return {"Python": seconds}


def by_call(driver, name, seed):
    seconds = seconds_of(driver, WRITE, name=name)
    GPart(driver).remove_result(name)
    return {"CALL": seconds}


def with_gds(driver, name, seed):
    with driver.session() as session:
        _, seconds = common.timed(lambda: gds.leiden(session, name))
    database.for_each_node(driver, f"REMOVE n.{name}")
    return {"GDS": seconds}


def versus_gds(options):
    """Seconds, warm and taking turns. Each run writes a property that the database has not seen."""
    for name in options.graphs:
        with serving(options, name) as driver:
            sides = [in_python, by_call, with_gds]
            rounds(driver, sides, 1, WARM_UP_SECONDS)
            row = rounds(driver, sides, options.seeds, 0)
        yield {"graph": name} | row | {"times faster than GDS": row["GDS"] / row["CALL"]}


def streams(options):
    """Seconds until the Python driver has every row. `stats` is the same computation, with none."""
    queries = {
        "stream": STREAM,
        "stats": f"CALL gpart.partition.stats({{{KEYS}}})",
        "plain query": "MATCH (n:Node) RETURN elementId(n) AS nodeId, id(n) % 16 AS partitionId",
    }

    def fetch(driver, name, seed):
        return {key: seconds_of(driver, query) for key, query in queries.items()}

    for name in options.graphs:
        with serving(options, name) as driver:
            rounds(driver, [fetch], 1, 0)
            row = rounds(driver, [fetch], options.seeds, 0)
        ratio = (row["stream"] - row["stats"]) / row["plain query"]
        yield {"graph": name} | row | {"(stream - stats) / plain query": ratio}


def small_call(options):
    """Seconds for a warm call on 100 nodes."""
    with (
        TemporaryDirectory() as folder,
        database.holding(ring(folder)) as driver,
        driver.session() as session,
    ):
        EmbeddedServer().worker.start([])
        time.sleep(10)  # It loads torch first.
        yield {
            mode: warm_median(lambda q=query: list(session.run(q)), 20)
            for mode, query in {
                "write": "CALL gpart.partition.write({parts: 4, writeProperty: 'part'})",
                "stream": "CALL gpart.partition.stream({parts: 4})",
            }.items()
        }


def under_fire(options):
    """300 jobs and 4 workers. One is killed after every 40 jobs, and the server restarts once."""
    with TemporaryDirectory() as folder, database.holding(ring(folder)) as driver:
        server, log = EmbeddedServer(), Path(folder) / "workers.log"

        def start():
            with log.open("ab") as file:
                return subprocess.Popen(
                    [sys.executable, "-m", "gpart_neo4j", "worker", "--drain"], stderr=file
                )

        def value(query):
            return driver.execute_query(query).records[0][0]

        driver.execute_query(
            "UNWIND range(1, 300) AS i CREATE (:GPartJob"
            " {operation: 'partition', parts: 2 + i % 7, writeProperty: 'p' + i % 50})"
        )
        workers, killed, restarted, ended = [start() for _ in range(4)], 0, False, 0
        ended_jobs = "MATCH (j:GPartJob) WHERE j.status IN ['succeeded', 'failed']"
        first_seen = {}
        while ended < 300:
            time.sleep(0.2)
            with suppress(DriverError):
                for job, claim in driver.execute_query(
                    f"{ended_jobs} RETURN j.jobId, j.claim"
                ).records:
                    assert first_seen.setdefault(job, claim) == claim, "a job ended twice"
            ended = len(first_seen)
            if ended > 40 * (killed + 1) and ended < 290:
                workers.pop(random.randrange(4)).kill()
                workers.append(start())
                killed += 1
            if ended > 150 and not restarted:
                port = server.status().port
                restarted = server.stop() and server.start(port=port)
        statuses = [worker.wait() for worker in workers]
        reports = [
            line.split()[3] for line in log.read_text().splitlines() if line.endswith("succeeded.")
        ]
        yield {
            "succeeded": value("MATCH (j:GPartJob {status: 'succeeded'}) RETURN count(j)"),
            "failed": value("MATCH (j:GPartJob {status: 'failed'}) RETURN count(j)"),
            "reported twice": len(reports) - len(set(reports)),
            "taken over or retried": value(
                "MATCH (j:GPartJob) WHERE j.attempts > 1 RETURN count(j)"
            ),
            "workers killed": killed,
            "unclean exits": sum(map(bool, statuses)),
            "unfinished results": sum(r.state != "finished" for r in GPart(driver).results()),
        }


STUDIES = {study.__name__: study for study in (versus_gds, streams, small_call, under_fire)}


def main():
    parser = common.arguments(__doc__, ["ego-twitter", "web-cnr-2000", "road-fla"])
    database.add_option(parser)
    common.run_studies(parser, STUDIES, means=True)


if __name__ == "__main__":
    main()
