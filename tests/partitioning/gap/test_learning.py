from dataclasses import replace

import numpy as np
import pytest

from benchmarks.common import load_graph, metis
from gpart_neo4j.errors import UsageError
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.partitioning.gap.api import cut_by_training, load, train
from gpart_neo4j.partitioning.gap.file_format import codec
from gpart_neo4j.partitioning.gap.settings import PAPER, GapSettings
from gpart_neo4j.partitioning.problem import Problem
from tests.graphs import communities, graph_of, noisy_features


def saved_and_loaded(model):
    content = SavedModel("gap", {}, *codec().encode(model)).to_bytes()
    return load(SavedModel.from_bytes(content, "the model"))


def planted(seed, parts=3):
    """A problem, features that hint at its communities, and the cut between those."""
    y, edges = communities(300, parts, degree=10, seed=seed)
    problem = Problem.from_graph(graph_of(300, edges), parts)
    return problem, noisy_features(y, 3, seed=seed).astype(np.float32), problem.cut(y)


@pytest.mark.parametrize(
    "settings",
    [GapSettings(), GapSettings(embedder="gcn"), GapSettings(batch_size=100, epochs=60)],
    ids=["sage", "gcn", "mini-batches"],
)
def test_training_on_the_graph_finds_its_communities(device, settings):
    problem, _, best = planted(0)
    assert problem.fitness(cut_by_training(problem, None, settings, device, 1)) < (0, 1.2 * best)


def test_the_papers_loss_falls_in_training(device):
    problem, x, _ = planted(0)
    history = train([(problem, x)], PAPER, device, 1).history
    assert min(history[-20:]) < history[0] / 2


def test_a_network_with_features_cuts_an_unseen_graph_better_than_untrained(device):
    examples = [planted(seed)[:2] for seed in (1, 2)]
    unseen, x, best = planted(3)
    trained, untrained = (train(examples, GapSettings(epochs=e), device, 1) for e in (100, 0))
    restored = saved_and_loaded(trained)
    assert unseen.cut(restored.cut(unseen, x, device, 1)) < 1.3 * best
    assert unseen.cut(untrained.cut(unseen, x, device, 1)) > 1.5 * best
    with pytest.raises(UsageError, match="for 3 parts"):
        restored.cut(replace(unseen, num_parts=4), x, device, 1)


def test_a_model_without_features_serves_another_graph_and_another_k(device):
    model = train([(planted(1)[0], None)], GapSettings(epochs=3), device, 1)
    unseen, _, best = planted(2, parts=5)
    part = saved_and_loaded(model).cut(unseen, None, device, 1)
    assert unseen.fitness(part) < (0, 1.2 * best)


def test_the_raw_cut_of_a_real_graph_is_at_most_metis(data, device):
    problem = Problem.from_graph(load_graph(data / "amazon-photo"), 8)
    part = cut_by_training(problem, None, GapSettings(), device, 1)
    assert problem.fitness(part) <= (0, problem.cut(metis(problem, 1)))
