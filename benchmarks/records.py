"""What it costs to record which node got which value, beside the write itself.

python -m benchmarks.records DATA
"""

from collections import Counter
from contextlib import ExitStack
from functools import wraps
from unittest.mock import patch

import numpy as np

from benchmarks import common, database
from benchmarks.end_to_end import bare_write, medians, value
from gpart_neo4j import GPart
from gpart_neo4j.stores.neo4j.metadata.results.written import WrittenValues
from gpart_neo4j.stores.neo4j.read.keys import KeyedNodes
from gpart_neo4j.stores.neo4j.read.labels import NodeLabels
from gpart_neo4j.stores.neo4j.write import result_writer
from gpart_neo4j.stores.neo4j.write.claim import Claim
from gpart_neo4j.stores.neo4j.write.result_writer import ResultWriter

STEPS = {
    "write": [(result_writer, "set_properties")],
    "record": [
        (NodeLabels, "read"),
        (KeyedNodes.digests, "func"),
        (ResultWriter, "_plans"),
        (WrittenValues, "save"),
    ],
    "claim": [(Claim, "acquire"), (Claim, "replace"), (Claim, "finish")],
}
FORMS = {
    "one label, integer keys": None,
    "two labels, text keys": "SET n.id = randomUUID() WITH n WHERE id(n) % 2 = 1 SET n:Odd",
}


def with_gpart(gp, driver):
    spent = Counter()

    def counted(step, function):
        @wraps(function)
        def timed(*arguments):
            before = spent.total()
            result, seconds = common.timed(lambda: function(*arguments))
            # A step within this one has counted itself.
            spent[step] += seconds - (spent.total() - before)
            return result

        return timed

    with ExitStack() as patches:
        for step, places in STEPS.items():
            for owner, name in places:
                patches.enter_context(
                    patch.object(owner, name, counted(step, getattr(owner, name)))
                )
        count = gp.partition(parts=16, quality="fast", write_property="part").node_count
    stored = driver.execute_query("MATCH (c:GPartResultChunk) RETURN sum(c.length)").records[0][0]
    gp.remove_result("part")
    return {**spent, "bytes per node": stored / count}


def with_bare_write(driver):
    ids = np.array(value(driver, "MATCH (n:Node) RETURN collect(id(n))"))
    _, seconds = common.timed(lambda: bare_write(driver, "part", ids, ids % 16))
    database.for_each_node(driver, "REMOVE n.part")
    return {"bare write": seconds}


def main():
    options = common.arguments(__doc__, ["ego-twitter", "road-fla"]).parse_args()
    rows = []
    for name in options.graphs:
        with database.holding(options.data / name, bulk=True) as driver:
            driver.execute_query("CREATE CONSTRAINT FOR (n:Node) REQUIRE n.id IS UNIQUE")
            gp = GPart(driver)
            for form, change in FORMS.items():
                if change:
                    database.for_each_node(driver, change)
                runs = [
                    with_gpart(gp, driver) | with_bare_write(driver)
                    for _ in range(options.seeds + 1)
                ]
                row = medians(runs[1:])  # The first warms the server.
                share = {"record / write": row["record"] / row["write"]}
                rows.append({"graph": name, "nodes": form} | row | share)
    common.print_table(rows)


if __name__ == "__main__":
    main()
