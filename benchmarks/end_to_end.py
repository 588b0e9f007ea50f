"""From Neo4j to parts in a fresh property: gpart against the floor, and against the usual script.

python -m benchmarks.end_to_end DATA
"""

import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from unittest.mock import patch

import numpy as np
import pymetis
from scipy import sparse

from benchmarks import common, database
from gpart_neo4j import GPart
from gpart_neo4j.graph import Graph
from gpart_neo4j.partitioning.native import portfolio
from gpart_neo4j.partitioning.native.process import LibraryProcess
from gpart_neo4j.partitioning.problem import Problem

PARTS, BATCH, THREADS = 16, 20_000, os.process_cpu_count()
WARM_UP_SECONDS, MIN_SECONDS = 30, 15


def value(driver, query, **parameters):
    with driver.session() as session:
        return session.run(query, parameters).single()[0]


def bare_pull(driver):
    """The nodes' ids and the packed relationships, each as one list, side by side."""
    queries = [
        "MATCH (n:Node) RETURN collect(id(n))",
        "MATCH (a)-[r]->(b) RETURN collect(id(a) * 4294967296 + id(b))",
    ]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda query: np.array(value(driver, query)), queries))


def library_call(problem, seed):
    """The parts, and the seconds spent inside the library that gpart chooses for this graph."""
    call, spent = LibraryProcess.call, []

    def timed(*arguments, **keys):
        result, seconds = common.timed(lambda: call(*arguments, **keys))
        spent.append(seconds)
        return result

    with patch.object(LibraryProcess, "call", timed):
        part, _ = portfolio.solve(problem, "balanced", seed, THREADS)
    return part, sum(spent)


def bare_write(driver, name, ids, values):
    """Parallel lists by id, on every core, with no check of any kind."""
    query = (
        "UNWIND range(0, size($ids) - 1) AS i MATCH (n) WHERE id(n) = $ids[i]"
        f" SET n.{name} = $values[i] RETURN count(*)"
    )

    def send(start):
        rows = slice(start, start + BATCH)
        value(driver, query, ids=ids[rows].tolist(), values=values[rows].tolist())

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(send, range(0, len(ids), BATCH)))


def floor(driver, name, seed):
    """The three steps that no program can skip. What lies between them is not timed."""
    (ids, packed), pull = common.timed(lambda: bare_pull(driver))
    ids.sort()
    ends = (np.searchsorted(ids, end).astype(np.int32) for end in np.divmod(packed, 2**32))
    part, cut = library_call(Problem.from_graph(Graph(len(ids), *ends), PARTS), seed)
    _, write = common.timed(lambda: bare_write(driver, name, ids, part))
    database.for_each_node(driver, f"REMOVE n.{name}")
    return {"pull": pull, "library": cut, "write": write, "floor": pull + cut + write}


def usual_script(driver, name, seed):
    """A pull of collected keys, a SciPy matrix, pymetis's CSR route and a batched write by key."""
    with driver.session() as session:
        keys = np.sort(value(driver, "MATCH (n:Node) RETURN collect(n.id)"))
        ends = session.run("MATCH (a:Node)-->(b:Node) RETURN collect(a.id), collect(b.id)").single()
        source, target = np.searchsorted(keys, np.array([*ends]))
        part = _metis(len(keys), source, target, seed)
        rows = [*zip(keys.tolist(), part, strict=True)]
        for start in range(0, len(rows), BATCH):
            session.run(
                f"UNWIND $rows AS row MATCH (n:Node {{id: row[0]}}) SET n.{name} = row[1]",
                rows=rows[start : start + BATCH],
            ).consume()
    return int((np.take(part, source) != np.take(part, target)).sum())


def _metis(size, source, target, seed):
    ends = source[source != target], target[source != target]
    directed = sparse.csr_array((np.ones(len(ends[0]), np.int64), ends), shape=(size, size))
    matrix = directed + directed.T
    adjacency = pymetis.CSRAdjacency(*(a.astype(np.int64) for a in (matrix.indptr, matrix.indices)))
    options = pymetis.Options(seed=seed)
    return pymetis.part_graph(
        PARTS, adjacency, eweights=matrix.data, recursive=False, options=options
    ).vertex_part


def with_script(driver, name, seed):
    cut, seconds = common.timed(lambda: usual_script(driver, name, seed))
    database.for_each_node(driver, f"REMOVE n.{name}")
    return {"script": seconds, "script's cut": cut}


def with_gpart(driver, name, seed):
    gp = GPart(driver)
    result, seconds = common.timed(
        lambda: gp.partition(parts=PARTS, write_property=name, random_seed=seed)
    )
    gp.remove_result(name)
    return {"gpart": seconds, "cut": result.edge_cut}


def rounds(driver, sides, at_least, seconds):
    """The sides take turns. Each run writes a property that the database has never seen."""
    end, runs = time.monotonic() + seconds, []
    while len(runs) < at_least or time.monotonic() < end:
        timings = [side(driver, f"part_{uuid.uuid4().hex}", len(runs)) for side in sides]
        runs.append({key: own for each in timings for key, own in each.items()})
    return medians(runs)


def medians(runs):
    return {key: median(run[key] for run in runs) for key in runs[0]}


def against_the_floor(options):
    """Seconds for 16 parts at the default quality, as medians after both sides have warmed up."""
    for name in options.graphs:
        with database.holding(options.data / name, options.keep, restore=False) as driver:
            rounds(driver, [floor, with_gpart], 1, WARM_UP_SECONDS)
            row = rounds(driver, [floor, with_gpart], options.seeds, MIN_SECONDS)
            row |= rounds(driver, [with_script], options.seeds, MIN_SECONDS / 3)
        row["gpart / floor"] = row["gpart"] / row["floor"]
        row["script / gpart"] = row["script"] / row["gpart"]
        row["cut / script's"] = row.pop("cut") / row.pop("script's cut")
        yield {"graph": name} | row


def main():
    graphs = ["cora", "wn18rr", "cit-hepph", "ego-twitter", "road-fla"]
    parser = common.arguments(__doc__, graphs)
    database.add_option(parser)
    common.run_studies(parser, {"against_the_floor": against_the_floor})


if __name__ == "__main__":
    main()
