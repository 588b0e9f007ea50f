"""Importing one graph with 300 relationship types, against the same with one.

Each import meets types that the server has not seen, since it keeps the plans of its queries.
"""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import common, database
from gpart_neo4j import GPart


def seconds_to_import(driver, edges, types, run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(edges // 10, size=(edges, 2)), columns=["source", "target"])
    frame["type"] = [f"T{run}_{types}_{own}" for own in rng.integers(types, size=edges)]
    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder) / "edges.csv", index=False)
        result, seconds = common.timed(lambda: GPart(driver).import_graph(source=path))
    assert result.relationships_created == edges
    with driver.session() as session:
        session.run("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS").consume()
    return seconds


def main(options):
    table = []
    with database.holding(None) as driver:
        seconds_to_import(driver, 100_000, 1, "warm")
        for edges in options.edges:
            runs = [
                [seconds_to_import(driver, edges, types, f"{edges}_{run}") for types in (1, 300)]
                for run in range(options.repeats)
            ]
            one, many = map(median, zip(*runs, strict=True))
            table.append({"edges": edges, "1 type, s": one, "300, s": many, "ratio": many / one})
    common.print_table(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="+", default=[300, 30_000, 300_000])
    parser.add_argument("--repeats", type=int, default=3)
    main(parser.parse_args())
