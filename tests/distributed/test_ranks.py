"""Operations on several ranks, played by threads, on graphs in files."""

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j import GPart
from gpart_neo4j.distributed import local_graph
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.operations.classify import CLASSIFY
from gpart_neo4j.operations.predict import PREDICT
from gpart_neo4j.stores.files import layouts
from tests.graphs import communities, noisy_features, write_folder
from tests.ranks import run_on_threads


@pytest.mark.parametrize("method", ["sage", "gat", "rgcn"])
def test_ranks_predict_what_one_process_does(folder, method):
    gp = GPart.from_files(folder)
    keys = {"method": method, "epochs": 5, "relationship_weight_property": "w"}
    alone = gp.classify(target_property="y", model_name="one", replace_model=True, **keys)
    shared = run_on_threads(PREDICT, gp, model_name="one", partition_property="part")
    pd.testing.assert_frame_equal(shared.nodes, alone.nodes, atol=1e-4)


@pytest.mark.parametrize("method", ["sage", "rgcn"])
def test_training_on_ranks_gives_the_same_answers_each_time(folder, method):
    gp = GPart.from_files(folder)
    keys = {"target_property": "y", "partition_property": "part", "method": method, "epochs": 3}
    first, second = (run_on_threads(CLASSIFY, gp, ranks=3, **keys).nodes for _ in range(2))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@pytest.mark.parametrize("keys", [{"method": "sage"}, {"method": "gcn", "parts": 4}])
def test_with_no_partition_the_ranks_cut_the_graph_and_read_no_whole_file(
    folder, monkeypatch, keys
):
    gp, halos, split = GPart.from_files(folder), [], local_graph.split

    def measuring(*arguments):
        inside, halo = split(*arguments)
        halos.append(len(halo.relationships["source"]))
        return inside, halo

    with monkeypatch.context() as patch:
        patch.delattr(layouts, "read")
        patch.setattr(local_graph, "split", measuring)
        training = {"target_property": "y", "epochs": 3, "replace_model": True, **keys}
        run_on_threads(CLASSIFY, gp, ranks=3, model_name="cut", **training)
        shared = run_on_threads(PREDICT, gp, ranks=3, model_name="cut")
    assert max(halos) < 0.1 * shared.relationship_count
    pd.testing.assert_frame_equal(shared.nodes, gp.predict(model_name="cut").nodes, atol=1e-4)


def test_each_of_two_ranks_holds_half_of_the_features(tmp_path, monkeypatch):
    held, encode = [], FeatureEncoding.__call__

    def measuring(encoding, graph, *device):
        x = encode(encoding, graph, *device)
        if getattr(graph, "halo", None):
            held.append(sum(value.nbytes for value in graph.properties["x"]) + x.nbytes)
        return x

    monkeypatch.setattr(FeatureEncoding, "__call__", measuring)
    y, edges = communities()
    graph = write_folder(tmp_path, edges, y=y, x=noisy_features(y, 1, 64), part=np.arange(600) % 2)
    keys = {"target_property": "y", "partition_property": "part", "method": "sage", "epochs": 1}
    run_on_threads(CLASSIFY, GPart.from_files(graph), **keys)
    assert held == [pytest.approx(600 * 64 * 4 * 2 / 2, rel=0.05)] * 2
