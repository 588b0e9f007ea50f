"""GAP's cuts as ratios to METIS's, beside controls that show what the learning adds.

python -m benchmarks.gap DATA [--studies direct features structure]
"""

from dataclasses import replace
from statistics import mean

import numpy as np
import pandas as pd
import torch

from benchmarks import common
from gpart_neo4j.partitioning import multilevel
from gpart_neo4j.partitioning.gap.api import cut_by_training, train
from gpart_neo4j.partitioning.gap.settings import PAPER, STRUCTURE, GapSettings
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.repair import repair
from gpart_neo4j.runtime.devices import resolve

UNTRAINED = replace(GapSettings(), epochs=0)
TRAINING_GRAPHS = ["amazon-photo", "facebook-pages", "wn18rr"]


def cut_of(problem, part):
    goal = Goal(problem.num_parts, problem.imbalance, np.ones(problem.num_nodes))
    return problem.cut(repair(problem, goal, part))


def compare(problem, cutters, options):
    """A row of mean ratios. The first cutter is also timed, and refined beside a random start."""
    seeds = range(1, options.seeds + 1)
    metis = mean(problem.cut(common.metis(problem, seed)) for seed in seeds)

    def ratio(parts):
        return mean(cut_of(problem, part) for part in parts) / metis

    def refined(parts):
        return [multilevel.refine(problem, part, options.device, 1) for part in parts]

    (name, first), *controls = cutters.items()
    parts, seconds = common.timed(lambda: [first(seed) for seed in seeds])
    random = [np.random.default_rng(s).permutation(problem.num_nodes) for s in seeds]
    return {
        "k": problem.num_parts,
        name: ratio(parts),
        **{label: ratio(map(cutter, seeds)) for label, cutter in controls},
        "refined": ratio(refined(parts)),
        "random, refined": ratio(refined(r % problem.num_parts for r in random)),
        "seconds": seconds / len(seeds),
    }


def small_graphs(options):
    for name in options.graphs or common.graph_names(options.data):
        problem = Problem.from_graph(common.load_graph(options.data / name), 2)
        if options.graphs or problem.num_edges < 500_000:
            yield name, problem


def direct(options):
    """Trained on the graph that it cuts."""
    variants = {"GAP": GapSettings(), "untrained": UNTRAINED}
    if options.paper:
        variants["as published"] = PAPER
    for name, whole in small_graphs(options):
        for problem in (replace(whole, num_parts=k) for k in (3, 8)):
            cutters = {
                label: lambda seed, s=settings, p=problem: cut_by_training(
                    p, None, s, options.device, seed
                )
                for label, settings in variants.items()
            }
            yield {"graph": name} | compare(problem, cutters, options)


def features(options):
    """Trained on a random half of a graph, with its features, and applied to the other half."""
    for name in ("amazon-photo", "amazon-computers"):
        graph = common.load_graph(options.data / name)
        x = np.stack(pd.read_parquet(options.data / name / "nodes.parquet").features)
        half = np.random.default_rng(0).random(graph.num_nodes) < 0.5
        for k in (3, 8):
            seen, unseen = (Problem.from_graph(graph.subgraph(mask), k) for mask in (half, ~half))
            models, seconds = {}, {}
            for label, settings in {"GAP": GapSettings(), "untrained": UNTRAINED}.items():
                for seed in range(1, options.seeds + 1):
                    arguments = ([(seen, x[half])], settings, options.device, seed)
                    models[label, seed], seconds[label] = common.timed(
                        lambda a=arguments: train(*a)
                    )
            cutters = {
                label: lambda seed, label=label, m=models, given=(unseen, x[~half]): m[
                    label, seed
                ].cut(*given, options.device, seed)
                for label in seconds
            }
            row = compare(unseen, cutters, options)
            yield {"graph": name} | row | {"of training": row["seconds"] / seconds["GAP"]}


def structure(options):
    """One model with no features, trained at k = 8 and applied to other graphs and other k."""
    examples = [
        (Problem.from_graph(common.load_graph(options.data / name), 8), None)
        for name in TRAINING_GRAPHS
    ]
    model, seconds = common.timed(lambda: train(examples, STRUCTURE, options.device, 1))
    models = {"GAP": model, "untrained": train(examples, UNTRAINED, options.device, 1)}
    for name, whole in small_graphs(options):
        for problem in (replace(whole, num_parts=k) for k in (3, 8, 32)):
            if name not in TRAINING_GRAPHS:
                cutters = {
                    label: lambda seed, m=m, p=problem: m.cut(p, None, options.device, seed)
                    for label, m in models.items()
                }
                row = compare(problem, cutters, options)
                yield {"graph": name} | row | {"of training": row["seconds"] / seconds}


STUDIES = {study.__name__: study for study in (direct, features, structure)}


def main():
    parser = common.arguments(__doc__)
    parser.add_argument("--device", default="cpu", type=lambda name: torch.device(resolve(name)))
    parser.add_argument("--paper", action="store_true", help="add the method as published")
    common.run_studies(parser, STUDIES, means=True)


if __name__ == "__main__":
    main()
