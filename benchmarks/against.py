"""This checkout against another: are the answers the same, and is any job slower?

python -m benchmarks.against DATA OTHER_CHECKOUT [--runs 5] [--jobs NAME ...]

Each run is a fresh process that uses only the public interface, and the checkouts take turns.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import common, jobs


def run(checkout, data, names):
    """For each job, a digest of its answer and its seconds."""
    with TemporaryDirectory() as home:
        line = [sys.executable, "-P", jobs.__file__, data, *names]
        environment = os.environ | {"PYTHONPATH": str(checkout), "GPART_HOME": home}
        output = subprocess.run(line, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(output)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of graphs")
    parser.add_argument("other", type=Path, help="a checkout of another commit")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--jobs", nargs="+", default=[*jobs.JOBS], choices=jobs.JOBS)
    options = parser.parse_args()
    checkouts = (Path(__file__).parents[1], options.other.resolve())
    turns = [[run(c, options.data, options.jobs) for c in checkouts] for _ in range(options.runs)]
    rows = []
    for name in options.jobs:
        ours, theirs = (median(turn[side][name][1] for turn in turns) for side in (0, 1))
        same = len({found[name][0] for turn in turns for found in turn}) == 1
        rows.append(
            {"job": name, "same answer": str(same), "seconds": ours, "time / other": ours / theirs}
        )
    common.print_table(common.with_means(rows, "job"))


if __name__ == "__main__":
    main()
