"""Test scores of `regress` on us-counties, beside boosted trees on each node's own properties.

python -m benchmarks.regress DATA [--quality balanced] [--seeds 3]
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor, early_stopping

from benchmarks import common
from gpart_neo4j import GPart

TARGETS = ["income", "education", "unemployment", "election"]
NUMBERS = [*TARGETS, "migration", "births", "deaths"]


def own_properties(nodes, target, features):
    """The test R² of LightGBM without the graph."""
    known = nodes[nodes[target].notna()]
    train, val, test = (known[known.split == name] for name in ("train", "val", "test"))
    trees = LGBMRegressor(n_estimators=2000, learning_rate=0.03, verbosity=-1, n_jobs=1)
    stop = early_stopping(50, verbose=False)
    trees.fit(
        train[features], train[target], eval_X=val[features], eval_y=val[target], callbacks=[stop]
    )
    return trees.score(test[features], test[target])


def counties(options):
    """Each number from the other six, on the given split and one thread. Means over the seeds."""
    folder = options.data / "us-counties"
    gp, nodes = GPart.from_files(folder), pd.read_parquet(folder / "nodes.parquet")
    for target in TARGETS:
        features = [name for name in NUMBERS if name != target]
        keys = {"feature_properties": features, "split_property": "split", "concurrency": 1}
        results = [
            gp.regress(target_property=target, quality=options.quality, random_seed=seed, **keys)
            for seed in range(1, options.seeds + 1)
        ]
        scores = pd.DataFrame([result.metrics["test"] for result in results])
        yield {
            "target": target,
            "R²": f"{scores.r2.mean():.3f} ± {scores.r2.std(ddof=options.seeds > 1):.3f}",
            "trees without the graph": f"{own_properties(nodes, target, features):.3f}",
            "RMSE": f"{scores.rmse.mean():.4g}",
            "the mean's RMSE": f"{scores.baseline_rmse.mean():.4g}",
            "coverage": f"{scores.coverage.mean():.1%}",
            "seconds": float(np.median([result.compute_millis / 1000 for result in results])),
        }


def main():
    parser = common.arguments(__doc__)
    parser.add_argument("--quality", default="balanced")
    common.run_studies(parser, {"counties": counties})


if __name__ == "__main__":
    main()
