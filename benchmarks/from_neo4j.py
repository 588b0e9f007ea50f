"""`gpart classify` as a whole process, from Neo4j to written labels, and a GDS pipeline beside it.

python -m benchmarks.from_neo4j DATA
"""

import subprocess
import sys

import numpy as np

from benchmarks import common, database, gds
from gpart_neo4j import GPart

COMMAND = (
    "classify --node-labels Node --target-property category --feature-properties features"
    " --split-property split --write-property predicted --random-seed"
)


def test_accuracy(session, condition):
    query = f"MATCH (n:Node {{split: 'test'}}) RETURN avg(toInteger({condition}))"
    return 100 * session.run(query).single()[0]


def main():
    parser = common.arguments(__doc__, ["amazon-photo", "amazon-computers"])
    parser.add_argument("--gds", nargs="*", default=["amazon-computers"], help="its graphs")
    database.add_option(parser)
    options = parser.parse_args()
    rows = []
    for name in options.graphs:
        prepare = gds.install if name in options.gds else None
        with (
            database.holding(options.data / name, options.keep, prepare) as driver,
            driver.session() as session,
        ):
            runs = []
            for seed in range(1, options.seeds + 1):
                words = [sys.executable, "-m", "gpart_neo4j", *COMMAND.split(), str(seed)]
                _, seconds = common.timed(lambda words=words: subprocess.check_output(words))
                runs.append((test_accuracy(session, "n.predicted = n.category"), seconds))
                GPart(driver).remove_result("predicted")
            accuracy, seconds = np.mean(runs, axis=0).tolist()
            row = {"graph": name, "accuracy": f"{accuracy:.2f}", "seconds": seconds}
            if prepare:
                session.run(gds.PREPARE_CLASSES).consume()
                _, theirs = common.timed(lambda: [session.run(q).consume() for q in gds.PIPELINE])
                rival = test_accuracy(session, "n.gdsClass = n.class")
                row |= {
                    "GDS": f"{rival:.2f}",
                    "its seconds": theirs,
                    "time ratio": seconds / theirs,
                }
                row["error ratio"] = (100 - accuracy) / (100 - rival)
            rows.append(row)
    common.print_table(rows)


if __name__ == "__main__":
    main()
