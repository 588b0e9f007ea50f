"""From Neo4j to written partition ids: gpart against the usual script.

python -m benchmarks.end_to_end DATA
"""

from statistics import median

import pandas as pd
import pymetis

from benchmarks import common, database
from gpart_neo4j import GPart

PARTS = 16


def usual_script(driver):
    """A record per relationship into a DataFrame, pymetis, and a write of maps by key."""
    with driver.session() as session:
        keys = session.run("MATCH (n:Node) RETURN n.id AS id").to_df().id
        edges = session.run("MATCH (a:Node)-->(b:Node) RETURN a.id AS a, b.id AS b").to_df()
        index = pd.Index(keys)
        neighbors = [set() for _ in keys]
        for a, b in zip(*(index.get_indexer(edges[end]).tolist() for end in "ab"), strict=True):
            if a != b:
                neighbors[a].add(b)
                neighbors[b].add(a)
        _, parts = pymetis.part_graph(PARTS, [list(row) for row in neighbors], recursive=False)
        rows = [{"id": key, "part": part} for key, part in zip(keys.tolist(), parts, strict=True)]
        for start in range(0, len(rows), 10_000):
            session.run(
                "UNWIND $rows AS row MATCH (n:Node {id: row.id}) SET n.usual = row.part",
                rows=rows[start : start + 10_000],
            ).consume()


def stages(result):
    keys = {"read": "preProcessingMillis", "compute": "computeMillis", "write": "writeMillis"}
    return {name: result[key] / 1000 for name, key in keys.items()}


def in_python(gp, seed):
    """Each run writes a property that the nodes do not have yet, as the script does."""
    result, seconds = common.timed(
        lambda: gp.partition(parts=PARTS, write_property="part", random_seed=seed)
    )
    gp.remove_result("part")
    return {"gpart": seconds} | stages(result.model_dump(by_alias=True)) | {"cut": result.edge_cut}


def medians(runs):
    return {key: median(run[key] for run in runs) for key in runs[0]}


def main():
    parser = common.arguments(__doc__, ["ego-twitter", "web-cnr-2000", "road-fla"])
    database.add_option(parser)
    options = parser.parse_args()
    rows = []
    for name in options.graphs:
        with database.holding(options.data / name, options.keep) as driver:
            gp = GPart(driver)
            in_python(gp, 0)  # Warms the server, for both sides.
            ours = medians([in_python(gp, seed) for seed in range(1, options.seeds + 1)])
            _, seconds = common.timed(lambda driver=driver: usual_script(driver))
            cut = ours.pop("cut") / gp.evaluate(partition_property="usual").edge_cut
            ratios = {"times faster": seconds / ours["gpart"], "cut / script's": cut}
            rows.append({"graph": name, "script": seconds} | ours | ratios)
            with driver.session() as session:
                session.run("MATCH (n:Node) CALL (n) { REMOVE n.usual } IN TRANSACTIONS").consume()
    common.print_table(common.with_means(rows, "graph"))


if __name__ == "__main__":
    main()
